"""The two ways in which a line gives no value, and the limits on a worksheet."""

from collections.abc import Iterable

from copilot.errors import CopilotError

MAX_CHARACTERS = 20_000
MAX_LINES = 200
MAX_DEPTH = 40  # of one formula, and of definitions that call each other
MAX_ROWS = 5_000_000
MAX_COMPANIES = 200  # that are fetched one by one
MAX_SECONDS = 30.0  # of calculating; waiting for vendors and models does not count


class Fault(CopilotError):
    """The worksheet is wrong. The message says how to mend it, to a user or to the planner."""


class UnknownName(Fault):
    def __init__(self, name: str, alike: str = "") -> None:
        other = f"a misspelling of {alike}" if alike else "listed under another name"
        super().__init__(f"No listed company or fund is named “{name}”. It may be private, or {other}")
        self.name = name


class Missing(CopilotError):
    """The worksheet is right, and the data is not there. The message names what is missing."""


def nearest(name: str, known: Iterable[str], limit: int = 4) -> list[str]:
    from rapidfuzz import fuzz, process, utils

    found = process.extract(
        name, list(known), scorer=fuzz.WRatio, processor=utils.default_process, limit=limit, score_cutoff=55
    )
    return [match for match, _, _ in found]


def suggesting(names: list[str]) -> str:
    return f"; the nearest are {', '.join(names)}" if names else ""
