"""Lines that shape the answer, and those that calculate nothing."""

from typing import Any

from copilot.worksheet.faults import Fault, Missing
from copilot.worksheet.registry import function
from copilot.worksheet.values import Display, Remark, as_value

GROUP = "The answer"


def _display(kind: Any, given: tuple[Any, ...]) -> Display:
    """A part without data is a gap, and the others are still shown."""
    if not given:
        raise Fault("a value is needed between the brackets")
    flat = [part for each in given for part in (each if isinstance(each, list) else [each])]
    gaps = tuple(dict.fromkeys(str(part) for part in flat if isinstance(part, Missing) and str(part)))
    parts = tuple(
        part if isinstance(part, Display) else as_value(part) for part in flat if not isinstance(part, Missing)
    )
    if not parts:
        raise Missing(" ".join(gaps[:2]))
    return Display(kind, parts, gaps=gaps)


@function(GROUP, tolerant=True)
def table(*x: Any) -> Display:
    """Shows values side by side."""
    return _display("table", x)


@function(GROUP, tolerant=True)
def chart(*x: Any) -> Display:
    """Draws values over their periods or companies."""
    return _display("chart", x)


@function(GROUP, tolerant=True)
def discuss(*x: Any) -> Display:
    """For an open question: has an analysis written from these values and tables."""
    return _display("analysis", x)


@function(GROUP)
def decline(reason: str) -> Remark:
    """Says what is missing, where no data can answer or the question's premise is false."""
    return Remark("decline", reason)


@function(GROUP)
def ask(question: str) -> Remark:
    """Asks the user back, where the question could mean several things."""
    return Remark("ask", question)


@function(GROUP)
def explain(topic: str) -> Remark:
    """Has a concept explained from general knowledge, with no data."""
    return Remark("explain", topic)


@function(GROUP, core=False)
def look() -> Remark:
    """As the last line: shows you the results so far, so that you can add lines."""
    return Remark("look")


@function(GROUP)
def ignore(*numbers: Any) -> Remark:
    """Dismisses numbers of the question that no formula needs, such as one in a name."""
    return Remark("ignore")
