"""From a worksheet's results to what an answer can show: facts, tables, lists and charts."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from copilot.evidence.findings import Finding
from copilot.market.periods import name_of
from copilot.worksheet.describe import CHANGE, findings_of, in_full
from copilot.worksheet.faults import Fault, Missing
from copilot.worksheet.functions.time import growth
from copilot.worksheet.parse import Sheet
from copilot.worksheet.values import KEYS, Display, Remarks, Value

SENTENCES = 4  # a value with more rows becomes a table
COMPARED = 6  # the most rows that are shown beside the one that was picked from them
SUPPORTING = 5
MOST_ROWS = 25
MOST_NAMES = 12
MOST_COLUMNS = 8


@dataclass(frozen=True)
class Grid:
    title: str
    header: list[str]
    rows: list[list[str | Finding]]

    @property
    def findings(self) -> list[Finding]:
        return [cell for row in self.rows for cell in row if isinstance(cell, Finding)]


@dataclass(frozen=True)
class Compared:
    """The rows that a winner was picked from."""

    findings: list[Finding]
    of_others: bool  # they are other companies'


@dataclass(frozen=True)
class Picture:
    title: str
    values: tuple[Value, ...]


Item = Finding | Grid | Compared | Picture | str  # a str is a sentence without figures


@dataclass
class Results:
    items: list[Item] = field(default_factory=list)
    remarks: Remarks = field(default_factory=Remarks)
    is_open: bool = False  # an analysis was asked for
    cut: list[str] = field(default_factory=list)  # results that are too long to show
    invented: list[Finding] = field(default_factory=list)  # results that rest on no data
    _seen: set[Any] = field(default_factory=set)

    @property
    def findings(self) -> list[Finding]:
        nested = ([item] if isinstance(item, Finding) else getattr(item, "findings", []) for item in self.items)
        return [finding for findings in nested for finding in findings]

    def add(self, result: Value | Display, line: int) -> None:
        if isinstance(result, Value):
            self.remarks |= result.remarks
            self._value(result, line, key=True)
            self.invented += findings_of(result.taking(range(min(len(result.rows), 1)))) * result.constant
            return
        values = [part for part in result.parts if isinstance(part, Value)]
        self.remarks |= Remarks(gaps=result.gaps)
        self.is_open |= result.kind == "analysis"
        for part in result.parts:
            if isinstance(part, Display):
                self.add(part, line)
            else:
                self.remarks |= part.remarks
        if result.kind == "chart":
            self.items.append(Picture(result.title, tuple(values)))
            values = [_ends(value) for value in values]
        for value in values if result.kind != "table" else []:
            self._value(value, line, key=result.kind == "chart")
        if result.kind == "table" and values:
            self.items.append(
                result.layout(line) if result.layout else grid(values, line, result.title, changes=self.is_open)
            )

    def support(self, value: Value, line: int) -> None:
        """A step on the way to a result: the peers, the largest of them, a named line with one row."""
        if value.listing and len(value.rows):
            self._say(_names(value))
        elif len(value.rows) == 1 and not value.constant:
            self._value(value, line, key=False)

    def _say(self, sentence: str) -> None:
        self.items += [sentence] * (sentence not in self.items)

    def _value(self, value: Value, line: int, *, key: bool) -> None:
        count = len(value.rows)
        if not count:
            return self._say(f"There is no {in_full(value)}" + f" among {value.among}" * bool(value.among) + ".")
        if count > MOST_ROWS and value.by == ("period",):
            self._say(f"{_capital(in_full(value))} has {count} rows, of which these are the first and the last.")
            self.cut += [in_full(value)] * key
            value = value.taking([0, count - 1])
        elif value.listing or count > SENTENCES:
            self._say(_names(value)) if value.listing else None
            return self.items.append(grid([value], line))
        if len(value.rows) == 1 and _mark(value) in self._seen and not key:
            return None
        self._seen.add(_mark(value))
        self.items += findings_of(value, line=line, key=key)
        self.items += findings_of(value.beside, line=line, key=False) if value.beside and key else []
        pool = value.pool
        if pool and count == 1 and not value.by and 1 < len(pool.rows) <= COMPARED:
            others = pool.rows[["origin", "at"]].ne(value.rows[["origin", "at"]].iloc[0]).any(axis=1)
            self.items.append(Compared(findings_of(pool.taking(others), line=line, key=False), "entity" in pool.by))
        return None


def _ends(value: Value) -> Value:
    """What goes with a chart: where each of its lines begins and ends."""
    if "period" not in value.by or len(value.rows) <= MOST_COLUMNS:
        return value
    lines = value.rows.groupby([key for key in value.by if key != "period"] or "entity")["period"]
    return value.taking(sorted({*lines.idxmin(), *lines.idxmax()}))


def _mark(value: Value) -> Any:
    return id(value.rows["origin"].iloc[0]), int(value.rows["at"].iloc[0])


def _capital(words: str) -> str:
    return words[:1].upper() + words[1:]


def _names(value: Value) -> str:
    rows = value.rows.drop_duplicates("entity")
    names = [
        f"{row.name} ({row.entity})" if row.name != row.entity else row.name
        for row in rows.head(MOST_NAMES).itertuples()
    ]
    more = f" and {len(rows) - MOST_NAMES} more" * (len(rows) > MOST_NAMES)
    return f"{_capital(value.among or 'the companies')} are {', '.join(names)}{more}."


def present(sheet: Sheet, results: Mapping[int, Any], lines: Sequence[int] | None = None) -> Results:
    """The results of these lines, by default of those that no other uses, each after the steps that led to it."""
    shown = Results()
    wanted = [line for line in sheet.lines if line.number in lines] if lines else sheet.results
    parts = [(line, part) for line in wanted for part in _parts(results.get(line.number))]
    finals = list({id(part): (line, part) for line, part in parts}.values())
    # A named constant that nothing uses is a leftover, unless there is nothing else.
    finals = [(line, part) for line, part in finals if not (line.name and getattr(part, "constant", False))] or finals
    shown._seen |= {_mark(part) for _, part in finals if isinstance(part, Value) and len(part.rows) == 1}
    for line, part in finals:
        if isinstance(part, Value):
            steps = [
                (step, line.number) for step in part.remarks.via if not (step.listing and len(step.rows) > MOST_NAMES)
            ]
            steps.sort(key=lambda step: not step[0].listing)
            earlier = [(results.get(number), number) for number in sorted(sheet.behind(line))]
            steps += [(step, number) for step, number in earlier if isinstance(step, Value) and not step.by]
            room = len(shown.findings) + SUPPORTING
            for step, number in steps:
                if len(shown.findings) < room:
                    shown.support(step, number)
        shown.add(part, line.number)
    return shown


def _parts(result: Any) -> Iterator[Value | Display]:
    if isinstance(result, list):
        yield from (part for each in result for part in _parts(each))
    elif isinstance(result, Value | Display):
        yield getattr(result, "said_with", None) or result


def grid(values: Sequence[Value], line: int, title: str = "", *, changes: bool = False) -> Grid:
    """Periods across the top where they are few and shared; else a row for each key and a column for each value."""
    if len(values) == 1 and len(values[0].by) == 2 and not KEYS.keys() & values[0].by:
        return _two_way(values[0], line, title)
    grains = {(value.grain, value.fiscal) for value in values}
    periods = sorted({period for value in values for period in value.rows["period"]})
    by_period = all(value.by in (("period",), ("entity", "period")) and not value.events for value in values)
    several = len(values) > 1 or "entity" in values[0].by
    if by_period and several and len(grains) == 1 and len(periods) <= MOST_COLUMNS:
        return _periods_across(values, periods, line, title, changes)
    cells: dict[tuple[str, ...], dict[str, Finding]] = {}
    owners = len({name for value in values for name in value.rows["name"]}) > 1
    for number, value in enumerate(values):
        for finding in findings_of(value.taking(range(min(len(value.rows), MOST_ROWS))), line=line):
            when = finding.period.label if "period" in value.by else ""
            row = (finding.entity.title * owners, when, "; ".join(finding.details.values()))
            owner = f" of {finding.entity.name}" * (not owners and bool(finding.entity.name))
            column = _capital(
                f"{CHANGE * finding.change}{finding.label}{owner} {'' if when else finding.period.label}".strip()
            )
            while column in cells.setdefault(row, {}):
                row = (*row[:2], f"{row[2]} ({number + len(cells)})")
            cells[row][column] = finding
    columns = list(dict.fromkeys(column for row in cells.values() for column in row))
    if len(cells) == 1:
        return Grid(
            title, ["", "Value"], [[column, finding] for row in cells.values() for column, finding in row.items()]
        )
    kept = [place for place in range(3) if any(row[place] for row in cells)]
    header = [("Name", "Period", "Details")[place] for place in kept] + columns
    rows: list[list[str | Finding]] = [
        [*(row[place] for place in kept), *(found.get(c, "") for c in columns)] for row, found in cells.items()
    ]
    most = max(len(value.rows) for value in values)
    return Grid(title or f"The first {MOST_ROWS} of {most} rows" * (most > MOST_ROWS), header, rows)


def _two_way(value: Value, line: int, title: str) -> Grid:
    """One of its two keys down the side and the other across the top, as for a table over two assumptions."""
    down, across = value.by
    cells = {(f.details[down], f.details[across]): f for f in findings_of(value, line=line)}
    sides, tops = (list(dict.fromkeys(keys)) for keys in zip(*cells, strict=True))
    rows: list[list[str | Finding]] = [[side, *(cells.get((side, top), "") for top in tops)] for side in sides]
    header = [_capital(down), *(f"{_capital(across)} {top}" for top in tops)]
    return Grid(title or in_full(value), [words.replace("_", " ") for words in header], rows)


def _periods_across(values: Sequence[Value], periods: list[int], line: int, title: str, changes: bool) -> Grid:
    first = values[0]
    owners = {name for value in values for name in value.rows["name"]}
    rows: list[list[str | Finding]] = []
    for value in values:
        for name in value.rows["name"].unique()[:MOST_ROWS]:
            own = value.taking(value.rows["name"] == name)
            found = dict(zip(own.rows["period"], findings_of(own, line=line, key=not changes), strict=True))
            label = f"{name}, {value.label}" if len(owners) > 1 and name else _capital(value.label)
            rows.append([label, *(found.get(period, "") for period in periods)])
            if changes:
                rows[-1].append(_last_change(own.taking(own.rows["period"] == periods[-1]), line))
    corner = next(iter(owners)) if len(owners) == 1 else ""
    header = [corner, *(name_of(first.grain, period, fiscal=first.fiscal) for period in periods)]
    return Grid(title, header + ["Change on the year"] * changes, rows)


def _last_change(newest: Value, line: int) -> Finding | str:
    with suppress(Fault, Missing, IndexError):
        return "" if newest.change else findings_of(growth(newest), line=line, key=False)[0]
    return ""
