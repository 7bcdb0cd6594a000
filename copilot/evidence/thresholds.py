"""How often a measure stood beyond a level that the user gave, and when it first or last did."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

from copilot.evidence.formulas import calculate
from copilot.evidence.operations import derived, over, rows_meant
from copilot.evidence.periods import When
from copilot.evidence.selection import Selection
from copilot.evidence.sources import Formula, Given
from copilot.evidence.timeline import Timeline


@dataclass(frozen=True)
class Threshold:
    pick: Literal["count", "first", "last"]
    above: bool
    inclusive: bool
    level: float
    text: str  # as the user wrote it

    @property
    def side(self) -> str:
        return f"{'at or ' * self.inclusive}{'above' if self.above else 'below'}"


def against(line: Timeline, threshold: Threshold, when: When, today: date) -> Selection:
    into = Selection()
    if line.observations[-1].day is None or not (rows := rows_meant(line, when, today, into)):
        return into
    level = threshold.level * (100 if line.unit == "percent" else 1)
    # Those at or above a level are all but those below it.
    function = f"count_{'above' if threshold.above != threshold.inclusive else 'below'}"
    test = f"len(values) - {function}(values, level)" if threshold.inclusive else f"{function}(values, level)"
    beyond = f"{line.measure.label} {threshold.side} {threshold.text}"
    passing = [row for row in rows if calculate(test, {"values": [row.value], "level": level})]
    if threshold.pick != "count" and passing:
        row = passing[0 if threshold.pick == "first" else -1]
        into.findings.append(line.finding(row, label=f"{threshold.pick} {beyond}"))
        return into
    values = over("", line, rows)
    inputs = values.inputs | {"level": Given(quote=threshold.text, value=level)}
    source = Formula(formula=test.replace("(values", values.formula.removesuffix(")")), inputs=inputs)
    periods = "days" if line.dataset.shape == "series" else "quarters" if line.quarterly else "years"
    things = f"{line.measure.label}s {threshold.side} {threshold.text}"
    label = f"number of {things if line.dataset.shape == 'events' else f'{periods} with {beyond}'}"
    into.findings.append(derived(line, source, rows[0], rows[-1], label, "count"))
    return into
