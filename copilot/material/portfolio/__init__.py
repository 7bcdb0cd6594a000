"""One ledger from positions, dated snapshots and lists of trades.

A table gets a `meaning`, its rows become `entries`, the files are joined into `accounts`, `splits` put all quantities
into today's shares, the `book` matches sales with lots, and the `ledger` gives the result as frames.
"""

from copilot.material.portfolio.accounts import Portfolio, read_portfolio
from copilot.material.portfolio.ledger import Ledger
from copilot.material.portfolio.meaning import Meaning, faults_of
from copilot.material.portfolio.splits import Split

__all__ = ["Ledger", "Meaning", "Portfolio", "Split", "faults_of", "read_portfolio"]
