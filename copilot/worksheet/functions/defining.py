"""What analyses are built from: names in words, fallbacks, one company at a time, and formulas over measures."""

import ast
import re
from dataclasses import replace
from typing import Any, cast, get_args

from copilot.evidence.findings import Entity, Unit
from copilot.market.measures import Measure, measures, parts_of
from copilot.market.periods import PER_YEAR
from copilot.worksheet.align import Meaningless, TwoCurrencies
from copilot.worksheet.arithmetic import renamed
from copilot.worksheet.evaluate import Scope, attempt, together
from copilot.worksheet.faults import MAX_COMPANIES, Fault, Missing
from copilot.worksheet.functions.data import gathered, measure_function
from copilot.worksheet.functions.statistics import median
from copilot.worksheet.functions.time import previous
from copilot.worksheet.kinds import KINDS, require_suited
from copilot.worksheet.parse import parse
from copilot.worksheet.registry import function, function_named
from copilot.worksheet.values import ATOM, Display, Value, as_value, stack

GROUP = "Building analyses"


def _in_definition(scope: Scope, name: str) -> None:
    """A planner may not say what a number is called: its label must come from its formula."""
    if not scope.depth:
        raise Fault(f"{name} works only inside a definition")


@function(GROUP, core=False)
def called(scope: Scope, x: Any, words: str) -> Value | Display:
    """Inside a definition only: gives a value its label, or a table or chart its title."""
    _in_definition(scope, "called")
    if isinstance(x, Display):
        return replace(x, title=words)
    return renamed(as_value(x), label=words, binding=ATOM, winner=False, pool=None, beside=None)


@function(GROUP, core=False)
def undated(x: Value) -> Value:
    """Without a period, for an estimate that rests on figures of several dates."""
    by = tuple(key for key in x.by if key != "period")  # companies' latest periods may differ
    if by != x.by and x.rows.duplicated(["entity", *by]).any():
        raise Fault(f"{x.label} has a range of periods here. Give one period")
    fields = {"grain": "", "moment": "", "during": "", "nature": "", "whole": None, "open_ended": False, "pool": None}
    return x.but(rows=x.rows.assign(period=0, since=0), by=by, **fields)


@function(GROUP, core=False)
def yearly(x: Value) -> Value:
    """x without its period, refused where it covers only a quarter."""
    if x.grain == "quarter" and x.nature == "flow":
        raise Fault(f'{x.label} covers a quarter here, and a valuation needs a year. Write a year, or "ttm"')
    return undated(x)


@function(GROUP, core=False)
async def otherwise(scope: Scope, x: ast.expr, fallback: ast.expr) -> Any:
    """x, or the fallback where x has no data. A refusal of x stands."""
    try:
        return await scope.evaluate(x)
    except Meaningless:
        raise
    except Missing:
        return await scope.evaluate(fallback)


@function(GROUP, core=False)
def year_before(x: Value) -> Value:
    """In each year, quarter or month, the value of a year earlier."""
    if x.grain not in PER_YEAR:
        raise Fault(f"{x.label} has no years, quarters or months")
    return previous(x, PER_YEAR[x.grain])


@function(GROUP, core=False)
async def twelve_months(scope: Scope, who: Any, when: Any = None) -> Any:
    """As a period: `when`, or else the newest twelve months that the statements cover, trailing or a fiscal year."""
    if when is not None:
        return when

    async def newest() -> str | None:
        revenue = function_named("revenue")
        trailing, annual = await together(attempt(scope.call(revenue, [who, each], {})) for each in ("ttm", None))
        if isinstance(annual, Missing):
            if isinstance(trailing, Missing):
                raise annual
            return "ttm"
        whole = isinstance(trailing, Value) and len(trailing.rows) >= len(annual.rows)
        later = whole and trailing.rows["date"].max() >= annual.rows["date"].max()
        return "ttm" if later else str(annual.rows["period"].min())

    return await scope.once(("twelve months", *await scope.entities(who)), newest)


@function(GROUP, core=False)
async def not_for(scope: Scope, who: Any, kinds: str, what: str) -> Any:
    """Refuses `what` for a company of these kinds: "bank insurer reit"."""
    for entity in await scope.entities(who):
        await require_suited(scope, entity, _kinds(kinds), what)
    return who


def _kinds(words: str) -> list[str]:
    if unknown := set(words.split()) - KINDS.keys():
        raise Fault(f"there is no kind of company {unknown.pop()!r}. Choose from {', '.join(KINDS)}")
    return words.split()


@function(GROUP, core=False)
async def each(scope: Scope, who: ast.expr, x: ast.expr) -> Value:
    """Works x out for one company of the line `who` at a time, and says why it leaves any out."""
    if not isinstance(who, ast.Name):
        raise Fault("write each(name, formula), where the formula uses that name for one company")
    given = await scope.evaluate(who)
    if not (isinstance(given, list) or (isinstance(given, Value) and "entity" in given.by)):
        return as_value(await scope.evaluate(x))
    if len(entities := await scope.entities(given)) > MAX_COMPANIES:
        raise Fault(f"{len(entities):,} companies would be fetched one by one; the limit is {MAX_COMPANIES}")

    async def one(entity: Entity) -> Value | Missing:
        try:
            return as_value(await replace(scope, names={**scope.names, who.id: _named(entity)}).evaluate(x))
        except TwoCurrencies as error:
            return Meaningless(f"{error}.")
        except Missing as error:
            return error

    found = dict(zip(entities, await together(map(one, entities)), strict=True))
    left_out = {
        f"{entity.name or entity.symbol} is left out. {error}": isinstance(error, Meaningless)
        for entity, error in found.items()
        if isinstance(error, Missing)
    }
    if not (values := [value for value in found.values() if isinstance(value, Value)]):
        reasons = " ".join(list(left_out)[:3]) or "No company is left."
        raise (Meaningless if all(left_out.values()) else Missing)(reasons)
    whole = stack(values)
    return whole.but(by=tuple(dict.fromkeys(["entity", *whole.by])), among=getattr(given, "among", "")).noting(
        notes=[words for words, by_design in left_out.items() if by_design],
        gaps=[words for words, by_design in left_out.items() if not by_design],
    )


def _named(entity: Entity) -> str:
    """The company as the worksheet named it, so that it is not looked up twice."""
    return entity.aliases[0] if entity.aliases else entity.symbol


@function(GROUP, core=False)
async def measure(
    scope: Scope, formula: str, who: Any, when: Any = None, unit: str = "ratio", not_for: str = "", words: str = ""
) -> Value:
    """Inside a definition only: a quoted formula over bare measures, all of one period, such as "debt / equity"."""
    _in_definition(scope, "measure")
    formula = " ".join(formula.split())
    if len(parse(formula).lines) != 1 or parse(formula).lines[0].name or not parts_of(formula):
        raise Fault(f"{formula[:80]!r} is no formula over measures")
    if unit not in get_args(Unit):
        raise Fault(f"unit is one of {', '.join(get_args(Unit))}")
    plain = re.sub(r"\bpositive\((\w+)\)", r"\1", formula)
    label = words or re.sub(r"\w+", lambda name: getattr(measures().get(name[0]), "label", name[0]), plain)
    made = measure_function(Measure(name=formula, label=label, unit=cast(Unit, unit), formulas=[formula]))

    async def one(entity: Entity, named: Any) -> Value:
        await require_suited(scope, entity, _kinds(not_for), label)
        return cast(Value, await scope.call(made, [named, when], {}))

    entities = await scope.entities(who)
    if isinstance(who, str) or (isinstance(who, Value) and "entity" not in who.by):
        return await one(entities[0], who)
    found = await gathered([one(entity, _named(entity)) for entity in entities])
    return found.but(by=tuple(dict.fromkeys(["entity", *found.by])))


@function(GROUP, core=False)
async def median_of(scope: Scope, x: Value, without: Any) -> Value:
    """The median of the companies' rows but for that of `without`, who is not its own comparable."""
    own = [entity.symbol for entity in await scope.entities(without)]
    if (others := x.taking(~x.rows["entity"].isin(own), by=("entity",), among="the others")).rows.empty:
        raise Missing(f"No other company has a {x.label} to compare with.")
    return median(others)
