"""One call as one provider must be asked it, and the rows of its reply as the caller asked for them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from typing import TYPE_CHECKING, Any

from tools_index.calls import dates
from tools_index.calls.known import known_by, sees_ahead
from tools_index.calls.quirks import (
    ENTITIES,
    LIMITS_NOT_ROWS,
    LOOKS_AHEAD,
    PANELS,
    WINDOWS,
    Quirk,
    look_up,
    matches,
    quirk_of,
)
from tools_index.calls.rows import take, to_table
from tools_index.spec import Provider, Tool, ToolError

if TYPE_CHECKING:
    import pyarrow as pa

# How far back to look, in turn, when the usual window holds nothing.
_FURTHER_BACK = (timedelta(days=3653), timedelta(days=27394))
_CALENDAR_AHEAD = timedelta(days=7)
# Columns that a provider's dates surely refer to. It may filter filings, say, by another than the one that dates them.
_PLAINLY_DATED = ("date", "month", "auction_date")


@dataclass(frozen=True)
class Request:
    tool: Tool
    provider: Provider
    arguments: dict[str, Any]  # to send
    as_of: date | None = None
    limit: int | None = None  # to apply here
    window: timedelta | None = None  # set where the caller gave no start, so that an earlier one would do too
    widenings: int = 0
    notes: list[str] = field(default_factory=list)
    asked: dict[str, Any] = field(default_factory=dict)  # by the caller
    start: date | None = None  # of the rows that the caller wants
    end: date | None = None

    @classmethod
    def of(cls, tool: Tool, provider: Provider, checked: dict[str, Any], as_of: date | None) -> Request:
        if tool.kind == "analytics":
            panel = {"data": _panel(tool, checked["data"])} if matches(tool.name, PANELS) else {}
            return cls(tool, provider, checked | panel, asked=checked)
        quirk = quirk_of(tool.name, provider)
        takes = {parameter.name for parameter in provider.parameters}
        arguments = dict(checked)
        notes: list[str] = []
        # A provider's newest rows may all lie after a past today, so there too the limit must wait.
        dated = any(output.name in dates.DATING for output in provider.outputs)
        waits = as_of and dated and tool.kind != "user" and not matches(tool.name, LIMITS_NOT_ROWS)
        limit = arguments.get("limit") if quirk.own_limit or waits else None
        if limit is not None:
            del arguments["limit"]
        arguments = {**quirk.send, **(quirk.send_as_of if as_of else {}), **arguments}
        if quirk.reverse in takes:
            arguments[quirk.reverse] = not arguments.get(quirk.reverse, _default(provider, quirk.reverse))
        if tool.kind == "user":
            notes += _clamp(arguments, as_of) if as_of else []
            return cls(tool, provider, arguments, as_of, limit or None, notes=notes, asked=checked)
        today, ahead = as_of or date.today(), sees_ahead(provider, quirk)
        if not ahead and (as_of or not matches(tool.name, LOOKS_AHEAD)):
            notes += _clamp(arguments, today)
        start, end = _dates_as_taken(arguments, set() if quirk.own_dates else takes)
        if as_of and "date" in takes and quirk.wants_a_date:
            arguments.setdefault("date", str(today - timedelta(days=max(0, today.weekday() - 4))))
        window = None
        if {"start_date", "end_date"} <= takes and not quirk.own_dates:
            if as_of and ahead and matches(tool.name, "*calendar*"):
                arguments.setdefault("start_date", str(min(as_of, end or as_of)))
                arguments.setdefault("end_date", str(max(as_of, start or as_of) + _CALENDAR_AHEAD))
            elif as_of and not ahead:
                arguments["end_date"] = arguments.get("end_date") or str(as_of)
            if start and (months := _months(provider, quirk, arguments)):
                # Asked from the middle of a month, a provider of monthly data would leave that month out.
                arguments["start_date"] = str(dates.period_around(start, months)[0])
            elif not arguments.get("start_date"):
                last, usual = dates.last_day(arguments.get("end_date")) or as_of, look_up(WINDOWS, tool.name)
                if not quirk.whole_history:
                    window = usual or (timedelta(days=365) if last else None)
                if usual and window:
                    arguments["start_date"] = str(_before(last or today, window))
        return cls(tool, provider, arguments, as_of, limit or None, window, 0, notes, checked, start, end)

    @property
    def quirk(self) -> Quirk:
        return quirk_of(self.tool.name, self.provider)

    def months(self, rows: pa.Table) -> int:
        """The length of the calendar period that each row is of; 0 where they are of days, or not known to be."""
        if self.tool.kind in ("analytics", "user") or dates.date_column(rows) not in ("date", "month"):
            return 0
        return _months(self.provider, self.quirk, self.arguments) or dates.months_seen(rows)

    def about(self, symbol: str) -> Request:
        return replace(self, arguments={**self.arguments, "symbol": symbol})

    def wider(self) -> Request | None:
        """The same from an earlier start, for when nothing lay within the usual window."""
        if self.window is None:
            return None
        # Where we didn't choose the start, the provider counted it back from the clock, perhaps to after the end.
        spans = _FURTHER_BACK if look_up(WINDOWS, self.tool.name) else (self.window,)
        if self.widenings == len(spans):
            return None
        end = dates.last_day(self.arguments.get("end_date")) or self.as_of or date.today()
        start = str(_before(end, spans[self.widenings]))
        return replace(self, arguments={**self.arguments, "start_date": start}, widenings=self.widenings + 1)

    def symbols(self) -> list[str]:
        """The symbols that need a call each; none where one call does."""
        given = self.arguments.get("symbol")
        several = any(p.name == "symbol" and p.multiple for p in self.provider.parameters)
        if several and not self.quirk.one_symbol:
            return []
        symbols = given.split(",") if isinstance(given, str) else given or []
        return symbols if len(symbols) > 1 else []

    def shape(self, rows: pa.Table, taken: date) -> tuple[pa.Table, list[str]]:
        """The rows that were asked for and could be known, with what a reader must be told of them."""
        notes: list[str] = []
        months = self.months(rows)
        if look_up(WINDOWS, self.tool.name):
            start, end = (dates.last_day(self.arguments.get(name)) for name in ("start_date", "end_date"))
            rows = dates.between(rows, start, end, months)
        elif dates.date_column(rows) in _PLAINLY_DATED or not {"start_date", "end_date"} & self.arguments.keys():
            rows = dates.between(rows, self.start, self.end, months)
        if self.as_of:
            rows, notes = known_by(rows, self.as_of, self.quirk, months, taken)
        column = dates.date_column(rows)
        if self.window and column and self.widenings and look_up(WINDOWS, self.tool.name) and rows.num_rows:
            last = max(day for day in dates.days(rows, column) if day)
            rows = dates.between(rows, last - self.window, None)
            notes.append(f"The {self.subject} data from {self.provider.name} is stale: it ends on {last}.")
        if self.limit and rows.num_rows > self.limit:
            rows = self._limited(rows, self.limit, notes)
        return rows, notes

    @property
    def subject(self) -> str:
        symbol, query = self.arguments.get("symbol"), self.arguments.get("query")
        about = symbol.upper() if isinstance(symbol, str) else query
        return f"{self.tool.name} ({about[:80]})" if isinstance(about, str) else self.tool.name

    @property
    def span(self) -> str:
        """The dates that the caller asked for, to end a sentence with."""
        start, end = self.start, self.end or self.as_of
        return (f" from {start}" if start else "") + (f" up to {end}" if end else "")

    def as_json(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The arguments that have a value, with a table's size in place of its rows."""
        tables = {parameter.name for parameter in self.provider.parameters if parameter.type == "table"}
        sent = {name: value for name, value in arguments.items() if value is not None}
        return {name: f"table of {len(value)} rows" if name in tables else value for name, value in sent.items()}

    def nothing_within(self, rows: pa.Table) -> str:
        """Why none of these rows is left."""
        column = dates.date_column(rows)
        known = [day for day in dates.days(rows, column) if day and day <= (self.as_of or date.max)] if column else []
        held = f" Its data ends on {max(known)}." if known and self.start and max(known) < self.start else ""
        return f"{self.provider.name} has no data for {self.subject}{self.span}.{held}"

    def _limited(self, rows: pa.Table, limit: int, notes: list[str]) -> pa.Table:
        if column := dates.date_column(rows):
            order, moments = dates.newest_first(rows, column), rows[column].to_pylist()
            if (last := moments[order[limit - 1]]) and last == moments[order[limit]]:
                notes.append(f"{self.subject} has more rows dated {last} than the limit let through.")
        elif "market_cap" in rows.column_names:
            caps = rows["market_cap"].to_pylist()
            order = sorted(range(len(caps)), key=lambda n: -(caps[n] or 0))
        else:
            order = list(range(limit))
        return take(rows, sorted(order[:limit]))


def _panel(tool: Tool, data: Any) -> list[dict[str, Any]]:
    rows = to_table(data)
    entity, column = next((name for name in ENTITIES if name in rows.column_names), None), dates.period_column(rows)
    if not (entity and column):
        raise ToolError(f"Wrong arguments for {tool.name}. data: it needs a symbol or country column, and dates.")
    index = {"is_multiindex": True, "multiindex_names": repr([entity, "panel_day"])}
    dated = zip(rows.to_pylist(), dates.days(rows, column), strict=True)
    return [{**row, **index, "panel_day": day.toordinal()} for row, day in dated if day]


def _before(day: date, span: timedelta) -> date:
    return max(day, date.min + span) - span


def _default(provider: Provider, name: str) -> Any:
    return next((parameter.default for parameter in provider.parameters if parameter.name == name), None)


def _months(provider: Provider, quirk: Quirk, arguments: dict[str, Any]) -> int:
    # Some of Fama-French's portfolios are daily, whatever the frequency.
    if any(str(value).endswith(("_daily", "_weekly")) for value in arguments.values()):
        return 0
    named = (dates.months_named(arguments.get(name) or _default(provider, name)) for name in ("frequency", "interval"))
    return quirk.months or max(named)


def _dates_as_taken(arguments: dict[str, Any], takes: set[str]) -> tuple[date | None, date | None]:
    """Put the caller's dates into the parameters that the provider has. Gives the days to cut its rows to."""
    if "date" not in takes and (day := arguments.pop("date", None)):
        arguments.update({name: arguments.get(name) or day for name in ("start_date", "end_date")})
    start, end = (dates.last_day(arguments.get(name)) for name in ("start_date", "end_date"))
    for name in {"start_date", "end_date"} - takes:
        arguments.pop(name, None)
    if "date" in takes and "end_date" not in takes and end:
        arguments.setdefault("date", str(end))
    return start, end


def _clamp(arguments: dict[str, Any], today: date) -> list[str]:
    """Move dates that lie after today back to it, and say so."""
    notes = []
    for name in ("start_date", "date"):
        for value in str(arguments.get(name)).split(","):
            if len(value) >= len("YYYY-MM-DD") and (dates.last_day(value) or today) > today:
                raise ToolError(f"There is no data for {value} yet: today is {today}.", "empty")
    if (dates.last_day(asked := arguments.get("end_date")) or today) > today:
        arguments["end_date"] = str(today)
        notes.append(f"Data was asked for up to {asked}, which lies in the future; it ends today, {today}, instead.")
    return notes
