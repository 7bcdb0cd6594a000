"""Where data comes from: the measures on file, and `find` for any other tool."""

import inspect
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import pandas as pd

from copilot.evidence.findings import Entity
from copilot.market.assets import WORDS, kind_of
from copilot.market.directory import name_words
from copilot.market.measures import Measure, histories_of, parts_of
from copilot.market.periods import SLACK, Grain, Point, When, read_when, spelling_of
from copilot.worksheet.checking import cross_checked, providers_of
from copilot.worksheet.describe import in_full
from copilot.worksheet.evaluate import Scope, attempt, together
from copilot.worksheet.faults import MAX_COMPANIES, Fault, Missing
from copilot.worksheet.feed import Need
from copilot.worksheet.found import find_value, read_pin
from copilot.worksheet.functions.screens import GROUPS
from copilot.worksheet.reader import Reader, as_measure, work_out
from copilot.worksheet.registry import MEASURES, Function, function
from copilot.worksheet.selection import select
from copilot.worksheet.values import Remark, Value, stack
from tools_index.spec import ToolError

MOST_PROVIDERS = 3
OUTAGES = ("throttled", "timed_out", "unauthorised", "unavailable")
MOST_PERIODS = 300  # named one by one


class Outage(Missing):
    """A vendor failed, so the data may well exist."""


def measure_function(measure: Measure) -> Function:
    run = partial(_measure, measure)
    parameters = list(inspect.signature(run).parameters.values())[1:]
    if measure.choices:
        parameters[0] = parameters[0].replace(name="maturity")
    elif not any(dataset.company for dataset in histories_of(measure)) and histories_of(measure):
        run, parameters = partial(_of_the_market, measure), parameters[1:]
    doc = measure.label.format("|".join(measure.choices))
    return Function(measure.name, MEASURES, inspect.Signature(parameters), doc, run, scoped=True)


async def _of_the_market(measure: Measure, scope: Scope, *arguments: Any, **keywords: Any) -> Value:
    return await _measure(measure, scope, None, *arguments, **keywords)


async def _measure(
    measure: Measure,
    scope: Scope,
    who: Any,
    when: Any = None,
    *,
    before: Any = None,
    after: Any = None,
    provider: str = "",
    **filters: Any,
) -> Value:
    if not measure.own:
        measure = scope.work.measure(measure.name, measure) or measure
    if measure.choices:
        chosen = [_chosen(measure, choice) for choice in (who if isinstance(who, list) else [who])]
        keywords = {"before": before, "after": after, "provider": provider}
        return stack(await together(_measure(each, scope, None, when, **keywords) for each in chosen))
    entities = (
        [Entity()] if who is None and not any(d.company for d in histories_of(measure)) else await scope.entities(who)
    )
    whens = periods_of(scope, when, before, after)
    several = isinstance(who, list) or (isinstance(who, Value) and "entity" in who.by)
    if not entities:
        raise Missing(f"No company is left to give the {measure.label} of: none has {in_full(who)}.")
    found = await _listed(scope, measure, entities, who) if isinstance(who, Value) and whens[0].latest else None
    if found is None:
        if len(entities) > MAX_COMPANIES:
            raise Fault(
                f"{len(entities):,} companies would be fetched one by one; the limit is {MAX_COMPANIES}. Use top(x, n)"
            )
        works = [
            _of_one(scope, measure, e, each, provider, filters, isinstance(when, Value))
            for e in entities
            for each in whens
        ]
        found = await gathered(works)
    return keyed(found, several, who, when)


def keyed(found: Value, several: bool, who: Any, when: Any) -> Value:
    """Keyed as its arguments are, with the picks that led to them."""
    spans = "period" in found.by or isinstance(when, list) or (isinstance(when, Value) and "period" in when.by)
    by = ("entity",) * several + ("period",) * spans + tuple(key for key in found.by if key not in ("entity", "period"))
    sources = [part for given in (who, when) for part in (given if isinstance(given, list) else [given])]
    picks = [part for part in sources if isinstance(part, Value) and not part.constant]
    among = who.among if isinstance(who, Value) and several else found.among
    if isinstance(who, Value):
        # A list's own columns, such as the sector, stay with its companies.
        known = who.rows.drop_duplicates("entity").set_index("entity")
        found = found.but(
            rows=found.rows.assign(**{g: found.rows["entity"].map(known[g]) for g in GROUPS if g in known})
        )
    asked = when if isinstance(when, str) else None
    return found.but(by=by, among=among, asked=asked).noting(
        *picks, via=[pick for pick in picks if pick.listing or not pick.by]
    )


async def gathered(works: list[Any]) -> Value:
    """One company's or period's failure is a gap in the whole."""
    results = await together(map(attempt, works))
    gaps = list(dict.fromkeys(str(result) for result in results if isinstance(result, Missing)))
    if not (values := [result for result in results if isinstance(result, Value)]):
        raise (Outage if any(isinstance(result, Outage) for result in results) else Missing)(" ".join(gaps[:3]))
    return stack(values).noting(gaps=gaps)


def _chosen(measure: Measure, choice: Any) -> Measure:
    if not isinstance(choice, str) or choice.lower() not in measure.choices:
        raise Fault(f"{measure.name} takes one of {', '.join(map(repr, measure.choices))} first")
    column = measure.choices[choice.lower()]
    words = "-".join(reversed(column.split("_")))
    return measure.model_copy(
        update={"label": measure.label.format(words), "at": {name: [column] for name in measure.at}, "choices": {}}
    )


def periods_of(scope: Scope, when: Any, before: Any = None, after: Any = None) -> list[When]:
    """From quoted periods, or from the dates of another value's rows."""
    try:
        limits = {"before": "".join(_spellings(before)[:1]), "after": "".join(_spellings(after)[-1:])}
        spellings = _spellings(when) or [""]
        if len(spellings) > MOST_PERIODS:
            raise Fault(
                f"{len(spellings):,} periods are named one by one; the limit is {MOST_PERIODS}. Use a range, or asof"
            )
        return [read_when(spelling, scope.feed.today, **limits) for spelling in spellings]
    except ValueError as error:
        raise Fault(str(error)) from None


def _spellings(when: Any) -> list[str]:
    if when is None or isinstance(when, str | int):
        return [] if when is None else [str(when)]
    if isinstance(when, list):
        return [spelling for part in when for spelling in _spellings(part)]
    if not isinstance(when, Value):
        raise ValueError("a period is quoted text, or a line whose rows have dates")
    if when.rows.empty:
        raise Missing(f"No period is left: none has {in_full(when)}.")
    if when.unit == "date" or when.constant:
        return [str(cell).removesuffix(".0") for cell in when.rows["value"].unique()]
    if not when.grain:
        raise ValueError(f"{when.label} has no period to take")
    return [spelling_of(when.grain, number) for number in when.rows["period"].unique()]


async def _listed(scope: Scope, measure: Measure, entities: list[Entity], who: Value) -> Value | None:
    """For companies out of a list, the market's own list serves: it takes one call, and ranks them on one day."""
    for dataset, columns in measure.places:
        if dataset.shape == "snapshot" and not dataset.company:
            if await Reader(scope, entities[0], "year").routed(measure):
                return None
            everyone = await Reader(scope, Entity(), "year").snapshot(measure, dataset, columns)
            if everyone and (found := _among(everyone, entities)):
                return found
    return None


def _among(everyone: Value, entities: list[Entity]) -> Value | None:
    names = {entity.symbol: entity.name or entity.symbol for entity in entities}
    at = pd.Index(everyone.rows["entity"].drop_duplicates())
    places = everyone.rows.drop_duplicates("entity").index[[n for n in at.get_indexer(list(names)) if n >= 0]]
    if not len(places):
        return None
    found = everyone.taking(places)
    absent = [name for symbol, name in names.items() if symbol not in at]
    gaps = [f"The stock list has no {everyone.label} for {', '.join(absent[:5])}."] * bool(absent)
    return found.but(rows=found.rows.assign(name=found.rows["entity"].map(names))).noting(gaps=gaps)


async def _of_one(
    scope: Scope,
    measure: Measure,
    entity: Entity,
    when: When,
    provider: str = "",
    filters: Any = None,
    derived: bool = False,
) -> Value:
    key = ("measure", measure.name, measure.label, entity.symbol, when, provider, repr(filters), derived)
    value: Value = await scope.once(key, partial(_read, scope, measure, entity, when, provider, filters or {}, derived))
    return value


async def _read(
    scope: Scope, measure: Measure, entity: Entity, when: When, provider: str, filters: dict[str, Any], derived: bool
) -> Value:
    reader, kind = Reader(scope, entity, "year", provider, when), kind_of(entity.symbol)
    if kind != "security" and not (histories_of(measure) and all(table.of(kind) for table in histories_of(measure))):
        raise Fault(
            f"{entity.name} is {WORDS[kind]}, which has no {measure.label}. "
            'For a company write its ticker, as in "$ACME"; for other data use find("what", who, when)'
        )
    if kind != "security":
        measure = measure.model_copy(update={"label": measure.label.removeprefix("share ")})
    if pin := await reader.routed(measure):
        return as_measure(await read_pin(scope, pin, reader.need(measure)), measure)
    found = await _from_file(reader, measure, filters, derived)
    if not scope.feed.cross_check or not (used := providers_of(found)):
        return found
    with suppress(Missing):
        second = Reader(scope, entity, "year", when=when, skip=sorted(used))
        other = await _from_file(second, measure, filters, derived)
        if providers_of(other) != used:
            return cross_checked(found, other, providers_of(other))
    return cross_checked(found, None, [])


async def _from_file(reader: Reader, measure: Measure, filters: dict[str, Any], derived: bool) -> Value:
    """From the first provider that has all that is asked for, or else from the one that has most."""
    when, today, skipped = reader.when, reader.scope.feed.today, reader.skip
    current = when.latest or (when.start == Point("day", today.toordinal()) and not when.several)
    if current and not filters and not when.trailing and (found := await _current(reader, measure)):
        return found
    tables = histories_of(measure)
    attempts: list[Value] = []
    failure: Missing | None = None
    for grain in _grains(measure, when, derived) if tables else ():
        reader.grain, reader.skip = grain, skipped
        for _ in range(MOST_PROVIDERS):
            reader.providers, reader.said, reader.unnamed = set(), [], False
            if whole := await reader.history(measure):
                try:
                    found = select(_filtered(whole, filters), when, today, min(t.stale for t in tables))
                    found = _newest(reader.explained(found), reader)
                    if _is_whole(found):
                        return found
                    attempts.append(found)
                except Missing as error:
                    failure = failure or error
            if reader.provider or not reader.providers or (when.start and when.start.first.year > today.year + 1):
                break
            reader.skip = sorted({*reader.skip, *reader.providers})
    if attempts:
        return max(attempts, key=lambda value: (not value.remarks.gaps, len(value.rows), value.rows["date"].max()))
    raise _missing(reader, measure, failure, tables)


def _missing(reader: Reader, measure: Measure, failure: Missing | None, tables: Sequence[Any]) -> Missing:
    """A vendor that failed is named before one that merely lacks the data."""
    outages = [error for error in reader.errors if isinstance(error, ToolError) and error.kind in OUTAGES]
    kind = Outage if outages else Missing
    if failure:
        return kind(" ".join(map(str, [failure, *outages[:1]])))
    own = [error for error in reader.errors if isinstance(error, Missing)][-1:]
    plain = "no provider gives it for that period." if tables else "only its current value is known."
    about = f" of {reader.entity.title}" if reader.entity.title else ""
    return kind(f"There is no {measure.label}{about} for {reader.when}: {[*outages, *own, *reader.errors, plain][0]}")


def _newest(found: Value, reader: Reader) -> Value:
    """An older period's figure does not answer for the latest."""
    if not (reader.when.latest and found.fiscal) or found.rows["date"].max().date() + SLACK >= reader.newest:
        return found
    return found.noting(
        gaps=[f"The newest statement of {reader.entity.name}, to {reader.newest}, has no {found.label}."]
    )


def _is_whole(found: Value) -> bool:
    """Whether no other provider need be asked. A later line may want the year before, for a growth rate."""
    if found.remarks.gaps or not found.fiscal:
        return not found.remarks.gaps
    year_before = found.rows["period"].iloc[0] - (1 if found.grain == "year" else 4)
    return bool((found.history.rows["period"] <= year_before).any())


async def _current(reader: Reader, measure: Measure) -> Value | None:
    """From a snapshot, or from a formula over something that has one."""
    for dataset, columns in reader.places(measure):
        found = await reader.snapshot(measure, dataset, columns) if dataset.shape == "snapshot" else None
        if found and (found := found if dataset.company else _among(found, [reader.entity])):
            return found
    for formula in measure.formulas if not reader.skip else ():
        parts = parts_of(formula)
        if any(dataset.shape == "snapshot" for part in parts for dataset, _ in part.places):
            values = await together(_beside_a_price(reader, part) for part in parts)
            worked = await work_out(
                reader.scope, formula, {p.name: v for p, v in zip(parts, values, strict=True)}, "year"
            )
            if worked.rows.empty:
                raise Missing(worked.remarks.voids[-1][2])
            return as_measure(worked, measure).noting(notes=[f"The {measure.label} is {worked.label}."])
    return None


async def _beside_a_price(reader: Reader, part: Measure) -> Value:
    """A flow is that of the last twelve months, where the quarters are known."""
    tables = histories_of(part)
    if tables and all(table.shape == "statement" and not table.balance for table in tables):
        with suppress(Missing):
            found = await _of_one(reader.scope, part, reader.entity, When(trailing=True), reader.provider)
            if not found.remarks.gaps:
                return found
    return await _of_one(reader.scope, part, reader.entity, When(), reader.provider)


def _grains(measure: Measure, when: When, derived: bool) -> list[Grain]:
    """Which statements to read, in turn."""
    tables = histories_of(measure)
    grains = {point.grain for point in when.points} | ({when.recent[1]} if when.recent else set())
    if all(table.shape != "statement" for table in tables):
        return ["day"]
    if any(table.shape == "series" for table in tables) and (when.latest or grains & {"day", "month"}):
        return ["day"]
    if when.trailing or any(point.calendar and point.grain == "year" for point in when.points):
        return ["ttm"]
    if all(table.balance for table in tables) and (when.latest or grains - {"year"}):
        return ["quarter", "year"] if when.latest or "quarter" not in grains else ["quarter"]
    if grains == {"day"} and not when.several:
        if derived:
            return ["year"]
        day = when.points[0].last
        raise Fault(
            f'{measure.name} covers a period, not a day. Write "{day.year}" for a fiscal year, '
            f'or "{day:%Y-%m}" for the quarter that ended then'
        )
    return ["quarter"] if grains - {"year"} else ["year"]


def _filtered(whole: Value, filters: dict[str, Any]) -> Value:
    for name, wanted in filters.items():
        if name not in whole.details:
            others = "".join(f", {detail}" for detail in whole.details)
            raise Fault(f"{whole.name} takes no {name}. It takes who, when, before, after, provider{others}")
        words = name_words(str(wanted.scalar() if isinstance(wanted, Value) else wanted))
        held = [name_words(str(cell)) for cell in whole.rows[name]]
        # A firm may go by the beginning of its name.
        mask = [cell == words for cell in held] if words in held else [cell[: len(words)] == words for cell in held]
        if not any(mask):
            raise Missing(f"No {whole.label} of {whole.rows['name'].iloc[0]} has the {name} {wanted}.")
        whole = whole.taking(mask)
    return whole


@function("Data")
async def find(
    scope: Scope, what: str, who: Any = None, when: Any = None, *, before: Any = None, after: Any = None
) -> Value:
    """Any other data, from whichever tool has it. `what` names one column of data in a few English words."""
    several = isinstance(who, list) or (isinstance(who, Value) and "entity" in who.by)
    if not what.strip():
        raise Fault("say in a few words what to find")
    whens = tuple(periods_of(scope, when, before, after))
    needs = [
        Need(what, (what, name)[: 1 + bool(name)], name, entity, whens) for name, entity in await _named(scope, who)
    ]
    found = await gathered([find_value(scope, need) for need in needs])
    return keyed(found, several or "entity" in found.by, who, when)


async def _named(scope: Scope, who: Any) -> list[tuple[str, Entity | None]]:
    """Words stay words, since they may name a sector or a central bank. A line's rows are of known companies."""
    if who is None or isinstance(who, str):
        return [((who or "").strip(), None)]
    if isinstance(who, list):
        named = [each for part in who for each in await _named(scope, part)]
    elif isinstance(who, Value) and who.constant and who.unit == "text":
        named = [(name, None) for name in who.rows["value"]]
    else:
        named = [(entity.symbol, entity) for entity in await scope.entities(who)]
    if len(named) > MAX_COMPANIES:
        raise Fault(f"{len(named):,} would be fetched one by one; the limit is {MAX_COMPANIES}. Use top(x, n)")
    if not named:
        raise Missing("Nobody is left to find that for.")
    return named


@function("Data", core=False)
def pin(what: str, **call: Any) -> Remark:
    """Keeps the call and column that were found for a `find` or a measure, so that no model is asked again."""
    return Remark("pin")


@function("Data", core=False)
def define(name: str, formula: str, remark: str = "") -> Remark:
    """Gives a measure your own formula over other measures, for the whole worksheet, or adds a new one."""
    return Remark("pin")
