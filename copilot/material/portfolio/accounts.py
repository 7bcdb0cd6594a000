"""The user's tables as one portfolio: which of them speak of the same account, and what became of every row."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property

from copilot.errors import UsageError
from copilot.material.grid import shown
from copilot.material.layouts import vocabulary
from copilot.material.portfolio.entries import NO_DATE, Entry, Reading, read_entries
from copilot.material.portfolio.meaning import Meaning, NoPortfolio, column_headed, recognise
from copilot.material.tables import UserTable

MAX_ROWS = 250_000
NAMED_ROWS = 5  # of those that are left out for one reason


@dataclass
class Portfolio:
    readings: list[Reading]
    others: dict[str, str]  # the tables that are no part of it, with the reason
    entries: list[Entry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # how the files were read
    gaps: list[str] = field(default_factory=list)  # what may be missing from a figure

    def symbols(self) -> dict[str, date]:
        """The listed securities whose splits and prices the ledger needs, each with its first day, if that is known."""
        first: dict[str, date] = {}
        for entry in self.entries:
            if entry.kind == "security" and entry.quantity:
                days = [day for day in (entry.day, entry.acquired, first.get(entry.symbol)) if day and day != NO_DATE]
                first[entry.symbol] = min(days, default=NO_DATE)
        return first

    @cached_property
    def names(self) -> dict[str, str]:
        """What accounts are called, where the files have that beside their numbers."""
        found: dict[str, str] = {}
        for reading in self.readings:
            for column in column_headed(reading.table, "account name")[:1]:
                cells = reading.table.rows[column].to_pylist()
                found |= {
                    e.account: str(cells[e.row]) for e in reading.entries if cells[e.row] not in (None, e.account)
                }
        return found

    def place(self, entry: Entry) -> str:
        return next(r.table for r in self.readings if r.table.name == entry.table).place(entry.row)


def read_portfolio(tables: Sequence[UserTable], meanings: Mapping[str, Meaning] | None = None) -> Portfolio:
    """`meanings` are those of the tables that were recognised with help, by name."""
    found, others = [], {}
    for table in tables:
        try:
            found.append((table, (meanings or {}).get(table.name) or recognise(table)))
        except NoPortfolio as reason:
            others[table.name] = str(reason)
    if not found:
        causes = (
            "; ".join(f"{t.file} {others[t.name]}" for t in tables) or "give a file of holdings or trades with --data"
        )
        raise NoPortfolio(f"There is no portfolio: {causes}.")
    if (count := sum(table.rows.num_rows for table, _ in found)) > MAX_ROWS:
        raise UsageError(
            f"The portfolio has {count:,} rows, and the limit is {MAX_ROWS:,}. Give fewer years or accounts."
        )
    portfolio = Portfolio([read_entries(table, meaning) for table, meaning in found], others)
    _distrust_titles(portfolio)
    _name_accounts(portfolio)
    _drop_repeats(portfolio)
    for reading in portfolio.readings:
        portfolio.entries += reading.entries
        _account_for(reading, portfolio)
    files = {table.file for table, _ in found}
    for table in (table for table in tables if table.name in others and not table.section):
        telling = (header for role in ("symbol", "quantity", "value") for header in vocabulary()["columns"][role])
        doubtful = table.file in files or any(column_headed(table, header) for header in telling)
        told = f"The table {table.name} in {table.file} is not counted in the portfolio, since it {others[table.name]}."
        (portfolio.gaps if doubtful else portfolio.notes).append(told)
    return portfolio


def _distrust_titles(portfolio: Portfolio) -> None:
    """A date in a title is not that of the positions if the same download has later trades."""
    for reading in portfolio.readings:
        if reading.meaning.kind == "positions" and not reading.meaning.columns.keys() & {"as_of", "date"}:
            beside = (
                r for r in portfolio.readings if r.table.file == reading.table.file and r.meaning.kind == "trades"
            )
            last = max((entry.day for other in beside for entry in other.entries), default=NO_DATE)
            reading.entries = [replace(e, day=NO_DATE) if NO_DATE < e.day < last else e for e in reading.entries]


def _name_accounts(portfolio: Portfolio) -> None:
    """Where files name no account, lists of trades are one history, and each list of positions is its own account."""
    for reading in portfolio.readings:  # as in a spreadsheet, a name holds for the rows under it
        last = ""
        for at, entry in enumerate(reading.entries):
            last = entry.account or last
            reading.entries[at] = entry if entry.account == last else replace(entry, account=last)
    unnamed = [r for r in portfolio.readings if any(not entry.account for entry in r.entries)]
    history = [r for r in unnamed if r.meaning.kind == "trades"]
    earlier = [r for r in portfolio.readings if all(r is not other for other in unnamed)]
    for reading in (r for r in unnamed if r.meaning.kind == "positions"):
        files = [r.table.file for r in portfolio.readings if r.meaning.kind == "positions"]
        own = (
            reading.table.file if files.count(reading.table.file) == 1 or reading.table.section else reading.table.name
        )
        name = next((r.entries[0].account for r in earlier if _is_later_view(reading, r)), None)
        if name:
            portfolio.notes.append(f"{reading.table.file} is taken as the account {name} on another day.")
        elif twin := next((r for r in earlier if _held(r) and _held(r) == _held(reading)), None):
            portfolio.gaps.append(f"{own} holds the same as {twin.table.file}. They are added up, as two accounts.")
        _rename(reading, name or own)
        earlier.append(reading)
    if history:
        name = _account_of(history, earlier, portfolio)
        for reading in history:
            _rename(reading, name)


def _rename(reading: Reading, name: str) -> None:
    reading.entries = [entry if entry.account else replace(entry, account=name) for entry in reading.entries]


def _held(reading: Reading) -> set[tuple[str, float]]:
    return {(entry.symbol, entry.quantity) for entry in reading.entries if entry.action == "hold" and entry.symbol}


def _is_later_view(one: Reading, other: Reading) -> bool:
    """The same layout on other days, with mostly the same holdings."""
    days = [{entry.day for entry in reading.entries} for reading in (one, other)]
    if one.table.written != other.table.written or days[0] & days[1] or NO_DATE in days[0] | days[1]:
        return False
    symbols = [{symbol for symbol, _ in _held(reading)} for reading in (one, other)]
    return len(symbols[0] & symbols[1]) > min(map(len, symbols)) / 2


def _account_of(history: list[Reading], others: list[Reading], portfolio: Portfolio) -> str:
    """Trades belong to the account that holds what they bought: counted apart, it would be held twice."""
    bought: dict[str, float] = defaultdict(float)
    for entry in (entry for reading in history for entry in reading.entries if entry.symbol):
        bought[entry.symbol] += entry.quantity
    held: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for entry in (entry for reading in others for entry in reading.entries if entry.action == "hold"):
        held[entry.account][entry.symbol] += entry.quantity
    own = history[0].table.file
    shared = {account: len(bought.keys() & symbols.keys()) for account, symbols in held.items()}
    same_file = [r.entries[0].account for r in others if r.table.file == own and r.entries and len(held) == 1]
    if not any(shared.values()):
        return same_file[0] if same_file else own
    account = max(shared, key=shared.__getitem__)
    agree = all(math.isclose(held[account].get(symbol, 0), net, abs_tol=1e-6) for symbol, net in bought.items())
    told = f"The trades in {own} name no account, and are taken as those of {account}."
    if agree or same_file:
        portfolio.notes.append(told)
    else:
        portfolio.gaps.append(f"{told} If they are another account's, give both files a column Account.")
    return account


def _drop_repeats(portfolio: Portfolio) -> None:
    """Downloads overlap. What an earlier file has for the same account is not counted again."""
    seen: Counter[Entry] = Counter()
    for reading in portfolio.readings if len(portfolio.readings) > 1 else ():
        own: Counter[Entry] = Counter()
        kept = []
        for entry in reading.entries:
            bare = replace(entry, table="", row=0)
            own[bare] += 1
            if own[bare] > seen[bare]:
                kept.append(entry)
        if again := {entry.row for entry in reading.entries} - {entry.row for entry in kept}:
            portfolio.notes.append(
                f"{reading.table.file}: {len(again):,} of its rows are in an earlier table, and count once."
            )
        reading.entries, reading.repeated = kept, sorted({*reading.repeated, *again})
        seen |= own


def _account_for(reading: Reading, portfolio: Portfolio) -> None:
    table, used = reading.table, len(reading.used)
    told = (
        f"{table.file} is read as {reading.meaning.describe(table)}: {used:,} of {table.rows.num_rows:,} rows are used."
    )
    reasons: dict[str, list[int]] = defaultdict(list)
    for row, reason in reading.left_out.items():
        reasons[reason].append(row)
    for reason, rows in reasons.items():
        lines = ", ".join(str(table.lines[row]) for row in rows[:NAMED_ROWS])
        more = f" and {len(rows) - NAMED_ROWS:,} more" if len(rows) > NAMED_ROWS else ""
        each = "is left out, since it" if len(rows) == 1 else "are left out, since each"
        portfolio.gaps.append(f"{table.file}: {table.line_word}{'s' * (len(rows) > 1)} {lines}{more} {each} {reason}.")
    headers = [f'"{table.headers[name]}"' for name in reading.meaning.columns.values()]
    portfolio.gaps += [gap for gap in table.gaps if any(header in gap for header in headers)]
    name = reading.meaning.columns.get("value" if reading.meaning.kind == "positions" else "amount", "")
    totals = [total for total in table.totals if name in total.stated]
    if wrong := [total for total in totals if name not in total.agreeing and total.agreeing and not table.section]:
        portfolio.gaps.append(
            f"{table.file}: The total on {table.line_word} {wrong[0].line} is {wrong[0].stated[name]:,.2f}, "
            f"but its rows add up to {wrong[0].found[name]:,.2f}."
        )
    elif totals and name in totals[-1].agreeing and not reading.left_out:
        stated = ", ".join(f"{t.stated[name]:,.2f} on {table.line_word} {t.line}" for t in totals if name in t.agreeing)
        told += f" They agree with what it states as a total: {shown([stated])}."
    portfolio.notes.append(told)
