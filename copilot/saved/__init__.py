"""Work that lasts: worksheets saved under a name, and conditions that are watched."""

from copilot.saved.sheets import Sheets
from copilot.saved.shelf import SavedSheet
from copilot.saved.watches import Alert, Check, Watch, Watches

__all__ = ["Alert", "Check", "SavedSheet", "Sheets", "Watch", "Watches"]
