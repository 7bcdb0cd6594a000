"""What is unusual in a company's statements, and what accounts for a change."""

import statistics
import tomllib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any, Literal

from copilot.evidence.findings import Finding
from copilot.evidence.formulas import NoValue, calculate
from copilot.evidence.operations import change_between
from copilot.evidence.selection import day
from copilot.evidence.timeline import YEAR, Observation, Timeline
from copilot.evidence.vocabulary import Measure, inputs, measures

Slant = Literal["bear", "bull"]
STANDOUTS = 3


@cache
def _table() -> dict[str, Any]:
    return tomllib.loads(files("copilot.evidence").joinpath("analysis.toml").read_text(encoding="utf-8"))


def standard_measures() -> list[Measure]:
    return [measures()[name] for name in _table()["ordinary"]]


def drivers_of(measure: Measure) -> list[Measure]:
    names = measure.drivers or [part.name for formula in measure.formulas[:1] for part in inputs(formula).values()]
    return [measures()[name] for name in dict.fromkeys(names)]


def _step(line: Timeline, after: Observation) -> float | None:
    before = line.near(day(after) - YEAR)
    if before is None:
        return None
    difference = float(after.value) - float(before.value)
    if line.unit in ("fraction", "ratio"):
        return difference
    return max(-3.0, min(3.0, difference / abs(float(before.value)))) if before.value else None


def unusualness(line: Timeline, last: Observation) -> float:
    """How many ordinary years' changes it moved, averaged with how far that is from the company's own habit."""
    step = _step(line, last)
    if step is None:
        return 0.0
    earlier = [s for o in line.observations if day(o) < day(last) and (s := _step(line, o)) is not None][-4:]
    habit = statistics.median(earlier) if earlier else 0.0
    ordinary = _table()["ordinary"][line.measure.name]
    # A wild past must not make a quiet year look surprising.
    return float((abs(step) + min(abs(step - habit), 2 * abs(step))) / 2 / ordinary)


def main_driver(measure: Measure, changes: Mapping[str, tuple[float, float]]) -> str | None:
    """The input whose own change, alone, moves the formula furthest in the direction in which it went."""
    formula = measure.formulas[0] if measure.formulas else ""
    if not formula or not all(name in changes for name in inputs(formula)):
        return None
    before = {name: changes[name][0] for name in inputs(formula)}
    try:
        base = calculate(formula, before)
        went = calculate(formula, {name: changes[name][1] for name in before}) - base
        return max(before, key=lambda name: went * (calculate(formula, before | {name: changes[name][1]}) - base))
    except NoValue:
        return None


def analyse(lines: Mapping[str, tuple[Timeline, Observation]], slant: Slant | None = None) -> list[Finding]:
    """Each measure's value and change: the headlines, then the rest by how unusual they are."""
    pairs = {name: (line.near(day(last) - YEAR), last) for name, (line, last) in lines.items()}
    moves = {name: (float(before.value), float(after.value)) for name, (before, after) in pairs.items() if before}
    ranked = sorted(lines, key=lambda name: -unusualness(*lines[name]))
    if slant:
        good = {
            name: (b > a) == (measures()[name].better == "higher" and name != "capex") for name, (a, b) in moves.items()
        }
        headline, standouts = [], [name for name in ranked if good.get(name) == (slant == "bull")][: STANDOUTS + 1]
    else:
        headline = [name for name in _table()["headline"] if name in lines]
        standouts = [name for name in ranked if name in moves][:STANDOUTS]
    fallen = [name for name in headline if name in moves and moves[name][1] < moves[name][0]]
    explained = reversed([*fallen, *standouts])
    causes = {driver: name for name in explained if (driver := main_driver(measures()[name], moves))}
    causes = {
        driver: name for driver, name in causes.items() if driver not in headline and driver not in causes.values()
    }
    others = [name for name in ranked if name in moves and name not in [*headline, *causes]] if not slant else []
    stated = list(dict.fromkeys([*headline, *standouts, *causes, *others[:STANDOUTS]]))
    findings = []
    for name in dict.fromkeys([*stated, *ranked]):
        line, (before, after) = lines[name][0], pairs[name]
        findings.append(line.finding(after, key=name in stated))
        if before:
            change = change_between(line, before, after)
            findings.append(change.model_copy(update={"key": name in stated, "explains": causes.get(name)}))
            findings.append(line.finding(before, key=False))
    return findings
