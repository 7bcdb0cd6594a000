"""The price analyst: trend, volume, averages, volatility, drawdown, return against a benchmark, and P/E."""

import asyncio
from datetime import date, timedelta

from copilot.agents.charting import draw, drawdowns, moving_average, rebased, tables_of
from copilot.agents.companies import identify
from copilot.agents.measuring import measure_of
from copilot.agents.shelf import Shelf
from copilot.charts.plot import Panel, Plot, Trace
from copilot.evidence.findings import Entity, Finding
from copilot.evidence.formatting import format_value
from copilot.evidence.formulas import evaluate
from copilot.evidence.operations import change_between, over, windowed
from copilot.evidence.periods import Point, When
from copilot.evidence.selection import HOLIDAY, Selection, day, latest
from copilot.evidence.sources import Formula
from copilot.evidence.timeline import Observation, Timeline, from_column
from copilot.evidence.vocabulary import measures
from copilot.reports.desks import Task, table
from copilot.reports.valuation import is_past, on_last_close
from copilot.reports.wording import said
from tools_index.sample.companies import FUND_SYMBOL
from tools_index.spec import ToolError

AVERAGES = ("average_50", "average_200")
LOOKBACK = timedelta(days=310)  # so that the 200-day average is there from the period's first day
RETURN = "share price"  # the label of its change
EXCESS = "excess_return"


async def closes(task: Task, entity: Entity, lookback: timedelta = HOLIDAY) -> tuple[Timeline | None, list[ToolError]]:
    shelf = Shelf(task.run, task.subtask.id, entity, task.options.period, history=True, lookback=lookback)
    return await shelf.line(measures()["close"]), shelf.errors


def in_period(line: Timeline, period: When) -> list[Observation]:
    """Counted back from the newest close, so that stale prices still give a whole period."""
    start, _ = period.window(day(line.observations[-1])) or (date.min, None)
    return [observation for observation in line.observations if day(observation) >= start]


def return_between(line: Timeline, first: date, last: date) -> Finding | None:
    """None where the line does not have both days: returns over different spans are not comparable."""
    before, after = line.until(first), line.until(last)
    if not (before and after) or max(first - day(before), last - day(after)) > HOLIDAY or before is after:
        return None
    change = change_between(line, before, after)
    return change.model_copy(update={"label": RETURN}) if change.unit == "fraction" else None


async def analyse_prices(task: Task) -> None:
    outcome, period = task.outcome, task.options.period
    if task.again:
        quoted = await measure_of(task.run, task.subtask.id, task.company, measures()["price"], When())
        outcome.findings, outcome.notes = [] if is_past(task) else quoted.findings, quoted.notes
        task.still_lacks()
        return
    line, errors = await closes(task, task.company, LOOKBACK)
    if line is None:
        task.lacks("price history", errors)
        return
    rows, selection = in_period(line, period), Selection()
    outcome.findings.append(line.finding(latest(line, task.run.today, selection)))
    outcome.notes += selection.notes
    first, last = day(rows[0]), day(rows[-1])
    if len(rows) < 3:
        task.lacks("price history", cause=f"there are too few closes in {period}")
        return
    if first - (period.window(last) or (first,))[0] > HOLIDAY:
        outcome.gaps.append(f"No prices of {task.company.title} before {first}, so they do not cover all of {period}.")
    volume = _volume(line, first)
    outcome.findings += _of_period(task, line, rows, volume)
    for name in AVERAGES:
        average = windowed(measures()[name], line, When(), task.run.today)
        outcome.findings += average.findings
        outcome.gaps += [
            f"No {measures()[name].label} for {task.company.title}: it takes {m}." for m in average.missing
        ]
    benchmark, (ratio, _) = await asyncio.gather(_benchmark(task, first, last), on_last_close(task, task.company, "pe"))
    outcome.findings += filter(None, [ratio])
    outcome.notes.append(
        "Returns are those of the price alone, without dividends. Volatility is the sample standard deviation of "
        "daily returns, annualised over 252 trading days."
    )
    outcome.charts += await draw(task.run, "price", _price_plot(task, line, first, volume))
    if any(finding.measure == "drawdown" for finding in outcome.findings):
        outcome.charts += await draw(task.run, "performance", _performance_plot(task, line, first, benchmark))


def _volume(line: Timeline, first: date) -> Timeline | None:
    if "volume" not in line.tables[0].columns:
        return None
    volume = from_column(line.entity, measures()["volume"], line.dataset, line.tables[0], "volume")
    volume.observations = [observation for observation in volume.observations if day(observation) >= first]
    return volume if any(observation.value for observation in volume.observations) else None


def _of_period(task: Task, line: Timeline, rows: list[Observation], volume: Timeline | None) -> list[Finding]:
    span = line.span(day(rows[0]), day(rows[-1]))

    def derived(name: str, source: Formula, label: str = "") -> Finding:
        measure, value = measures()[name], evaluate(source, task.run.tables)
        fields = {"measure": name, "label": label or measure.label, "unit": measure.unit, "period": span}
        return Finding(entity=line.entity, value=value, source=source, **fields)

    found = [
        return_between(line, day(rows[0]), day(rows[-1])),
        line.finding(max(rows, key=lambda row: row.value), label="highest close"),
        line.finding(min(rows, key=lambda row: row.value), label="lowest close"),
    ]
    if all(float(row.value) > 0 for row in rows):
        found += [derived("volatility", over("volatility", line, rows))]
        found += [derived("drawdown", over("max_drawdown", line, rows))]
    if volume:
        found.append(derived("volume", over("mean", volume, volume.observations), "average daily volume"))
    return [finding for finding in found if finding]


async def _benchmark(task: Task, first: date, last: date) -> Timeline | None:
    run, outcome = task.run, task.outcome
    symbol = task.options.benchmark or (FUND_SYMBOL if run.settings.sample else table()["benchmark"])
    if symbol == task.company.symbol:
        return None
    entity = next(
        iter((await identify(run, symbol if symbol[0] == "^" else f"${symbol}")).companies), Entity(symbol=symbol)
    )
    # Asked for by date, since the company's prices may end earlier than the benchmark's.
    shelf = Shelf(run, task.subtask.id, entity, _between(first, last), history=True)
    line, own = await shelf.line(measures()["close"]), next((f for f in outcome.findings if f.label == RETURN), None)
    theirs = return_between(line, first, last) if line else None
    if not (line and own and theirs):
        cause = str(shelf.errors[0]).rstrip(".") if shelf.errors else "its prices do not cover the same days"
        outcome.gaps.append(f"No return of the benchmark {entity.title}: {cause}.")
        return None
    source = Formula(formula="company - benchmark", inputs={"company": own.source, "benchmark": theirs.source})
    excess = {"measure": EXCESS, "label": "excess return", "unit": "points", "change": False, "source": source}
    outcome.findings += [theirs, own.model_copy(update=excess | {"value": evaluate(source, run.tables)})]
    if line.currency != outcome.findings[0].currency:
        outcome.notes.append(f"The returns of {task.company.title} and {entity.title} are each in its own currency.")
    return line


def _between(first: date, last: date) -> When:
    return When(points=(Point("day", first, first), Point("day", last, last)), span=True)


def _values(line: Timeline, first: date = date.min, last: date = date.max) -> dict[date, float]:
    return {day(o): float(o.value) for o in line.observations if first <= day(o) <= last}


def _price_plot(task: Task, line: Timeline, first: date, volume: Timeline | None) -> Plot:
    close, *others = task.outcome.findings
    traces, sides = [Trace("Close", _values(line, first))], []
    for average in (finding for finding in others if finding.measure in AVERAGES):
        window = measures()[average.measure].window or 1
        traces.append(Trace(average.label, moving_average(_values(line), window, first)))
        side = (
            "above" if float(close.value) > float(average.value) else "below" if close.value != average.value else "at"
        )
        sides.append(f"{side} its {average.label} of {format_value(average)}")
    caption = f"The last close was {format_value(close)}{', ' * bool(sides)}{' and '.join(sides)}."
    panels = [Panel("days", "Share price", "price", line.currency, traces)]
    if volume:
        panels.append(Panel("area", "Shares traded", "count", None, [Trace("Volume", _values(volume))]))
    return Plot(f"{task.company.title}: share price and volume", caption, panels, tables_of([close]))


def _performance_plot(task: Task, line: Timeline, first: date, benchmark: Timeline | None) -> Plot:
    own, last = _values(line, first), day(line.observations[-1])
    traces, fall = [Trace(task.company.symbol, rebased(own))], drawdowns(own)
    if benchmark and (start := benchmark.until(first)):
        traces.append(Trace(benchmark.entity.symbol, rebased(_values(benchmark, day(start), last))))
    returns = [finding for finding in task.outcome.findings if finding.label == RETURN]
    moves = [
        f"{f.entity.symbol} {'fell' if float(f.value) < 0 else 'rose'} {format_value(f, signed=False)}" for f in returns
    ]
    drawdown = [finding for finding in task.outcome.findings if finding.measure == "drawdown"]
    caption = f"The share price of {', while that of '.join(moves)}." if len(moves) > 1 else " ".join(said(drawdown))
    panels = [
        Panel("days", "Price return", "fraction", None, traces),
        Panel("area", f"Drawdown of {task.company.symbol} from its peak", "fraction", None, [Trace("Drawdown", fall)]),
    ]
    against = f" against {benchmark.entity.symbol}" if benchmark else ""
    return Plot(f"{task.company.title}: return{against} and drawdown", caption, panels, tables_of(returns))
