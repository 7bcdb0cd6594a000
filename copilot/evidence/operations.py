"""From a timeline to findings: a value, a change, an extreme, an average. The model never does this arithmetic."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date, timedelta
from itertools import pairwise
from typing import Literal

from copilot.evidence.findings import Finding, Unit
from copilot.evidence.formulas import NoValue, evaluate
from copilot.evidence.periods import When
from copilot.evidence.selection import HOLIDAY, Selection, at, day, latest, periods_in, within
from copilot.evidence.sources import Formula, Source, of_all
from copilot.evidence.timeline import YEAR, Observation, Timeline
from copilot.evidence.vocabulary import Measure

Operation = Literal[
    "value", "history", "change", "difference", "each_change", "sequential", "cagr",
    "highest", "lowest", "best_step", "worst_step", "average", "median", "total", "count",
]  # fmt: skip
CHANGES = ("change", "difference", "each_change", "sequential", "cagr")
MOST_LISTED = 12  # a longer run of values is summed up by its ends
FEWEST_DAYS = 10  # for a correlation
AGGREGATES = {"average": "mean", "median": "median", "total": "sum", "count": "len"}
A_YEAR = When(count=1, grain="year")


def apply(line: Timeline, operation: Operation, when: When, today: date) -> Selection:
    into = Selection()
    if line.observations[-1].day is None:
        into.findings.append(line.finding(line.observations[-1]))
    elif isinstance(line.observations[-1].value, str):
        _values(line, "value", when, today, into)
    else:
        handler = _changes if operation in CHANGES else _HANDLERS[operation]
        handler(line, operation, when, today, into)
    return into


def _values(line: Timeline, operation: Operation, when: When, today: date, into: Selection) -> None:
    by_quarter = line.quarterly and any(point.grain == "year" for point in when.points)
    if operation == "history" or when.span or by_quarter or (when.count and not when.points):
        daily = line.dataset.shape == "series"
        rows = within(line, A_YEAR if daily and not when.historical else when, today, into)
        if daily and len(rows) > MOST_LISTED:
            _add_change(line, rows[0], rows[-1], into)
        else:
            into.findings += [line.finding(row) for row in reversed(rows[-MOST_LISTED:])]
        if rows and not when.points:
            latest(line, today, into)
        return
    chosen = [at(line, point, today, into) for point in when.points] or [latest(line, today, into)]
    if any(point.relative for point in when.points):
        latest(line, today, into)
    for observation in filter(None, reversed(chosen)):
        into.findings.append(line.finding(observation))
        if line.dataset.shape == "events":
            _add_ties(line, observation, into)


def _add_ties(line: Timeline, chosen: Observation, into: Selection) -> None:
    ties = [o for o in line.observations if o.day == chosen.day and o.row != chosen.row]
    if ties:
        into.findings[-1].label = f"latest {line.measure.label}"
        into.findings += [line.finding(o, label=f"earlier {line.measure.label} of the same day") for o in ties[:-3:-1]]
        into.notes.append(
            f"That day has {len(ties) + 1} {line.measure.label}s with no time of day, "
            "so the vendor's order decides which is the latest."
        )


def _changes(line: Timeline, operation: Operation, when: When, today: date, into: Selection) -> None:
    pairs = (_fiscal_pairs if line.dataset.shape == "statement" else _daily_pairs)(line, operation, when, today, into)
    if not pairs and when.points:
        # Half of a change is still worth having.
        ends = [at(line, point, today, Selection()) for point in reversed(when.points)]
        into.findings += [line.finding(end) for end in ends if end]
    for before, after in reversed(pairs):
        if operation == "cagr":
            _add_cagr(line, before, after, into)
        else:
            _add_change(line, before, after, into, amount=operation == "difference", ends=len(pairs) == 1)


def _fiscal_pairs(
    line: Timeline, operation: Operation, when: When, today: date, into: Selection
) -> list[tuple[Observation, Observation]]:
    rows = line.observations
    if len(when.points) > 1 or when.span:
        ends = [at(line, point, today, into) for point in when.points] + rows[-1:] * (len(when.points) == 1)
        found = [end for end in ends if end]
        if len(found) < len(ends):
            return []
        if operation != "each_change" and (when.span or len(found) == 2):
            return [(found[0], found[-1])]
        targets = [o for o in rows if day(found[0]) <= day(o) <= day(found[-1])] if when.span else found
        targets = targets[1:] if when.span and line.near(day(targets[0]) - YEAR) is None else targets
    else:
        last = at(line, when.points[0], today, into) if when.points else latest(line, today, into)
        if last is None:
            return []
        earlier = [o for o in rows if day(o) <= day(last)]
        steps = periods_in(line, when) if when.count else len(earlier) - 1 if operation == "cagr" else 1
        if steps > 1 and operation != "each_change":
            if steps >= len(earlier):
                into.missing.append(f"all of {when}: the data has only {len(earlier)}")
            return [(earlier[max(0, len(earlier) - 1 - steps)], last)] if len(earlier) > 1 else []
        targets = earlier[-max(steps, 1) :]
    step = YEAR / 4 if operation == "sequential" and line.quarterly else YEAR
    priors = [(line.near(day(target) - step), target) for target in targets]
    into.missing += [f"the period before {line.name_of(day(after))}" for before, after in priors if not before]
    return [(before, after) for before, after in priors if before]


def _daily_pairs(
    line: Timeline, operation: Operation, when: When, today: date, into: Selection
) -> list[tuple[Observation, Observation]]:
    if len(when.points) > 1 or (when.span and when.points[0].grain == "day"):
        ends = [at(line, point, today, into) for point in when.points]
        if len(ends) == 1:
            ends.append(latest(line, today, into))
        found = [end for end in ends if end]
        if len(found) < len(ends):
            return []
        return list(pairwise(found)) if operation == "each_change" else [(found[0], found[-1])]
    if not when.points:
        last = latest(line, today, into)
        if line.dataset.shape == "events" or (when.latest and not when.count):
            return list(pairwise(line.observations[-2:]))
        start = (when.window(day(last)) or A_YEAR.window(day(last)) or (day(last),))[0]
        first = line.until(start) or line.observations[0]
        if day(first) - start > HOLIDAY:
            into.missing.append(f"all of {when if when.count else A_YEAR}")
        return [(first, last)]
    # A period's change starts from the last close before it.
    inside = within(line, when, today, into)
    base = line.until(when.points[0].start - timedelta(1))
    return [(base or inside[0], inside[-1])] if inside else []


def change_between(line: Timeline, before: Observation, after: Observation, *, amount: bool = False) -> Finding:
    """A relative change; for a rate or ratio, or from a base that is not positive, the difference."""
    unit: Unit = "fraction"
    formula = "after / before - 1"
    if line.unit in ("fraction", "points", "percent"):
        unit, formula = "points", "(after - before) / 100" if line.unit == "percent" else "after - before"
    elif amount or line.unit == "ratio" or float(before.value) <= 0 or float(after.value) < 0:
        unit, formula = line.unit, "after - before"
    source = Formula(formula=formula, inputs={"after": after.source(), "before": before.source()})
    return derived(line, source, before, after, line.measure.label, unit, change=True)


def _add_change(
    line: Timeline, before: Observation, after: Observation, into: Selection, *, amount: bool = False, ends: bool = True
) -> None:
    relative = change_between(line, before, after)
    into.findings.append(relative)
    if amount and relative.unit == "fraction":
        into.findings.append(change_between(line, before, after, amount=True))
    into.findings += [line.finding(after, key=ends), line.finding(before, key=ends)]


def _add_cagr(line: Timeline, before: Observation, after: Observation, into: Selection) -> None:
    years = (day(after) - day(before)).days / 365.25
    if min(float(before.value), float(after.value)) <= 0 or years <= 0:
        into.notes.append("A compound growth rate needs two positive values, so the plain change is given.")
        _add_change(line, before, after, into)
        return
    years = round(years * 4) / 4 if line.dataset.shape == "statement" else round(years, 4)
    inputs = {"after": after.source(), "before": before.source()}
    source = Formula(formula=f"(after / before) ** (1 / {years:g}) - 1", inputs=inputs)
    growth = derived(line, source, before, after, f"{line.measure.label} CAGR", "fraction")
    into.findings += [growth, line.finding(after, key=False), line.finding(before, key=False)]


def rows_meant(line: Timeline, when: When, today: date, into: Selection) -> list[Observation]:
    if not when.points:
        latest(line, today, into)
    if line.dataset.shape == "statement" or when.historical:
        return within(line, when, today, into)
    into.notes.append("No period was named, so the last year of data is used.")
    return within(line, A_YEAR, today, Selection())


def _extreme(line: Timeline, operation: Operation, when: When, today: date, into: Selection) -> None:
    if rows := rows_meant(line, when, today, into):
        best = (max if operation == "highest" else min)(rows, key=lambda observation: observation.value)
        into.findings.append(line.finding(best, label=f"{operation} {line.measure.label}"))


def _extreme_step(line: Timeline, operation: Operation, when: When, today: date, into: Selection) -> None:
    """The largest rise or fall from one row to the next."""
    inside = {row.day for row in rows_meant(line, when, today, into)}
    pairs = [(before, after) for before, after in pairwise(line.observations) if after.day in inside]
    pick = max if operation == "best_step" else min
    if pairs:
        _add_change(line, *pick(pairs, key=lambda pair: change_between(line, *pair).value), into)
        into.notes.append(f"That is the {'highest' if pick is max else 'lowest'} change from one period to the next.")
    elif not into.missing:
        into.missing.append("two periods in a row")


def _aggregate(line: Timeline, operation: Operation, when: When, today: date, into: Selection) -> None:
    rows = rows_meant(line, when, today, into)
    if rows and operation == "count":
        label = f"number of {line.measure.label}s"
        into.findings.append(derived(line, over("len", line, rows), rows[0], rows[-1], label, "count"))
    elif len(rows) == 1:
        into.findings.append(line.finding(rows[0]))
    elif rows:
        source = over(AGGREGATES[operation], line, rows)
        into.findings.append(derived(line, source, rows[0], rows[-1], f"{operation} {line.measure.label}", line.unit))


def correlation(first: Timeline, second: Timeline, when: When, today: date) -> Selection:
    """Of two companies' daily returns, over the days on which both traded."""
    into = Selection()
    rows = [rows_meant(line, when, today, into) for line in (first, second)]
    shared = set.intersection(*({row.day for row in own} for own in rows))
    if len(shared) < FEWEST_DAYS:
        return Selection(missing=[f"{str(when) or 'the last year'}, in which the two share too few days"])
    parts, inputs = [], dict[str, Source]()
    for name, line, own in zip("ab", (first, second), rows, strict=True):
        kept = [row for row in own if row.day in shared]
        values = over("", replace(line, measure=line.measure.model_copy(update={"name": "x"})), kept)
        parts.append(values.formula[1:-1].replace("x", name))
        inputs |= {key.replace("x", name): source for key, source in values.inputs.items()}
    source = Formula(formula=f"return_correlation({', '.join(parts)})", inputs=inputs)
    label = f"correlation of daily returns with {second.entity.name or second.entity.symbol}"
    both = replace(first, measure=Measure(name="correlation", label=label, unit="ratio"))
    both.tables = [*first.tables, *second.tables]
    into.findings.append(derived(both, source, kept[0], kept[-1], label, "ratio"))
    return into


def over(function: str, line: Timeline, rows: list[Observation]) -> Formula:
    """A function of the observations: over one stretch of a column where they are one, else over their cells."""
    numbers = [row.row for row in rows if row.row is not None]
    if line.column and len(numbers) == len(rows) and _is_stretch(line, numbers):
        series = line.tables[0].series(line.column, numbers[0], numbers[-1])
        return Formula(formula=f"{function}({line.measure.name})", inputs={line.measure.name: series})
    return of_all(function, (row.source() for row in rows))


def _is_stretch(line: Timeline, numbers: list[int]) -> bool:
    low, high = min(numbers), max(numbers)
    column = line.tables[0].rows[line.column].slice(low, high - low + 1)
    return len(column) - column.null_count == len(numbers) and numbers in (sorted(numbers), sorted(numbers)[::-1])


def windowed(measure: Measure, base: Timeline, when: When, today: date) -> Selection:
    """A measure over many days of another, such as an average of closes or their volatility."""
    into = Selection()
    if measure.window:
        last = at(base, when.points[-1], today, into) if when.points else latest(base, today, into)
        rows = [o for o in base.observations if last and day(o) <= day(last)][-measure.window :]
        # A year has 250 to 253 trading days.
        if last and len(rows) < measure.window - 3 * (measure.window > 250):
            into.missing.append(f"{measure.window} trading days: the data has only {len(rows)}")
            return into
    else:
        rows = rows_meant(base, when, today, into)
    if len(rows) > 2:
        source = over(measure.formulas[0].partition("(")[0], base, rows)
        finding = derived(replace(base, measure=measure), source, rows[0], rows[-1], measure.label, measure.unit)
        if measure.window:
            finding.period = base.period(rows[-1].day)
        into.findings.append(finding)
    elif not into.missing:
        into.missing.append(f"{when}, which has too few days")
    return into


def derived(
    line: Timeline, source: Source, first: Observation, last: Observation, label: str, unit: Unit, change: bool = False
) -> Finding:
    value = evaluate(source, {table.id: table for table in line.tables})
    if not isinstance(value, float):
        raise NoValue(f"the {label} is not a number")
    return Finding(
        entity=line.entity,
        measure=line.measure.name,
        label=label,
        period=line.span(day(first), day(last)),
        value=value,
        unit=unit,
        currency=line.currency if unit in ("money", "price") else None,
        change=change,
        source=source,
    )


_HANDLERS: dict[str, Callable[[Timeline, Operation, When, date, Selection], None]] = {
    "value": _values,
    "history": _values,
    "highest": _extreme,
    "lowest": _extreme,
    "best_step": _extreme_step,
    "worst_step": _extreme_step,
    **dict.fromkeys(AGGREGATES, _aggregate),
}
