"""The subtask agent: given the retrieved tools, it finds the call and the column that serve one need."""

import json
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from copilot.agents.offers import LENGTHS, TEXT, TICKERS, Offer, an_object, kinds_of_row, offer, one_of, preview
from copilot.agents.prompts import fitting, render
from copilot.evidence.findings import Entity, Unit
from copilot.evidence.tables import Table
from copilot.market.assets import kind_of
from copilot.market.companies import TICKER
from copilot.market.periods import read_when
from copilot.material.passages import content_of
from copilot.models import Message, Model, Request
from copilot.runtime.run import Run
from copilot.worksheet.columns import unit_by_type
from copilot.worksheet.faults import Missing, UnknownName
from copilot.worksheet.feed import PRICES, SYMBOL, WHO, Feed, Need, Pin
from copilot.worksheet.found import YEAR, read_found
from copilot.worksheet.pins import as_named, fetch, spelled
from copilot.worksheet.values import Value
from tools_index import ToolIndex
from tools_index.calls.quirks import HOME_COUNTRIES, look_up
from tools_index.calls.units import unit_of
from tools_index.spec import Match, ToolError

# An index's level is written like a price, with no currency, and an exchange rate with all its digits.
UNITS: dict[str, Unit] = {
    **{"money": "money", "price": "price", "fraction": "fraction", "ratio": "ratio", "count": "count"},
    **{"quantity": "count", "points": "price"},
}
LONGEST_FAILURE = 400
MOST_FILTERS = 8


@dataclass
class Agent:
    run: Run
    feed: Feed
    model: Model
    index: ToolIndex
    need: Need
    subject: Entity  # without a symbol where `who` names nothing that is known
    waiting: list[Match]  # retrieved, and not yet offered
    search: Callable[[str], Awaitable[list[Match]]]
    known: Sequence[str] = ()  # the results of the lines that this one depends on
    offered: dict[str, Match] = field(default_factory=dict)
    _offers: dict[str, Offer] = field(default_factory=dict)
    _called: tuple[Pin, Table] | None = None
    _failure: str = ""
    _unsettled: Pin | None = None  # it reads well, but leaves rows of several kinds

    async def find(self) -> Pin | None:
        """None where it chose the tool on file, whose columns code knows. Raises Missing."""
        profile, tried, only_read = self.model.profile, list[Any](), False
        messages = self._opening(self._offer(profile.tools_shown))
        for left in reversed(range(profile.agent_steps if self._offers else 0)):
            request = Request("agent", list(messages), self._schema(only_read or not left), 200)
            action = await self.run.reply(self.model, request, self._accepted)
            if action["action"] == "decline" or tried.count(action) > (action["action"] == "call"):
                break
            if action["action"] == "call" and action["tool"] == self.need.on_file:
                return None
            only_read, again = False, action in tried
            tried.append(action)
            try:
                if again:
                    only_read, outcome = True, "That was tried already. Read a column, or call another tool."
                elif action["action"] == "read":
                    pin, outcome = self._read(action)
                    if not outcome:
                        return pin
                    self._unsettled = pin
                elif action["action"] == "search":
                    self.waiting[:0] = await self.search(action["words"])
                    outcome = "\n".join(["Further tools:", *self._offer(profile.tools_shown)])
                else:
                    outcome = await self._call(action)
            except (ToolError, Missing, ValueError) as error:
                self._failure = str(error)[:LONGEST_FAILURE]
                further = self._offer(1) if isinstance(error, ToolError) and error.kind != "invalid" else []
                outcome = "\n".join([f"That failed: {self._failure}", *(f"Another tool: {text}" for text in further)])
            messages += [("assistant", json.dumps(action)), ("user", f"{outcome}\nFetch: {self._words}")]
        if self._unsettled:
            return self._unsettled
        raise Missing(f"No data was found for {self._words}: {(self._failure or 'no tool has it').rstrip('.')}.")

    @property
    def _words(self) -> str:
        need = self.need
        who = need.who if kind_of(self.subject.symbol) == "security" and not need.entity else self.subject.title
        return ", ".join(filter(None, [need.keywords[0], who, need.when * (not need.whens[0].latest)]))

    @property
    def _room(self) -> int:
        return 2 + 2 * self.model.profile.preview_rows

    @property
    def _is_thorough(self) -> bool:
        return bool(self.model.profile.replans)

    @property
    def _in_plain_words(self) -> bool:
        """Nothing but the words themselves says of whom and when."""
        return not self.need.who and self.need.whens[0].latest and not self.need.on_file

    def _offer(self, count: int) -> list[str]:
        """So many further tools, in words. The one on file is never left waiting."""
        texts: list[str] = []
        for match in list(self.waiting):
            on_file = match.name == self.need.on_file
            if len(texts) < count or on_file:
                self.waiting.remove(match)
                usable = self.index.usable(match.tool)
                made = Offer(match.tool, {}, {}, []) if on_file else offer(match.tool, usable, self.need, self.subject)
                if made and not self._is_thorough:  # a small model fills in every argument, and guesses at these
                    made.open = [parameter for parameter in made.open if parameter.name not in made.usual]
                if made and match.name not in self._offers:
                    self._offers[match.name], self.offered[match.name] = made, match
                    texts.append(made.text(f"{self._words} {self.run.question}", self._room))
        return texts

    def _opening(self, tools: list[str]) -> list[Message]:
        return render(
            "agent",
            tools=tools,
            may_search=self._is_thorough,
            open_period=self._in_plain_words,
            today=self.run.today,
            question=self.run.question[:1000],
            known=fitting(self.known, self.model.profile.context_tokens // 32),
            need=self._words,
        )

    def _schema(self, only_read: bool) -> dict[str, Any]:
        actions = []
        if self._called:
            table = self._called[1]
            kinds = dict(list(kinds_of_row(table).items())[:MOST_FILTERS])
            where = an_object({column: one_of(cells) for column, cells in kinds.items()}, list(kinds))
            actions.append(_action("read", column=one_of(table.columns), **{"where": where} if kinds else {}))
        for name, made in self._offers.items() if not (only_read and self._called) else ():
            own = {} if name == self.need.on_file else {"arguments": made.schema()}
            call = _action("call", tool=one_of([name]), **own)
            call["properties"] |= {"period": TEXT} if self._in_plain_words else {}
            actions.append(call)
        actions += [_action("search", words=TEXT)] * (self._is_thorough and not self.need.on_file)
        return {"anyOf": [*actions, _action("decline")]}

    def _accepted(self, reply: dict[str, Any]) -> dict[str, Any]:
        """Servers that enforce no schema may send anything."""
        match reply:
            case {"action": "call", "tool": str(tool)} if tool not in self._offers:
                raise ValueError(f"{tool} is not among the tools")
            case {"action": "call", "tool": str()} if isinstance(reply.get("arguments") or {}, dict):
                return reply
            case {"action": "read", "column": str()} if self._called and isinstance(reply.get("where") or {}, dict):
                return reply
            case {"action": "decline"}:
                return reply
            case {"action": "search", "words": str(words)} if words.strip():
                return reply
        raise ValueError("call a tool with an object of arguments, and then read one column of its table")

    async def _call(self, action: dict[str, Any]) -> str:
        made, need = self._offers[action["tool"]], self.need
        given = {name: part for name, part in (action.get("arguments") or {}).items() if part not in (None, "", [])}
        for name, part in given.items():
            if need.who and str(part).casefold() == spelled(as_named(need)).casefold():
                given[name] = WHO
            elif name in TICKERS and not need.who and isinstance(part, str) and not TICKER.fullmatch(part):
                with suppress(UnknownName):
                    given[name] = (await self.feed.resolve(part)).symbol
        period = str(action.get("period") or "") * self._in_plain_words
        whens = (read_when(period, self.run.today),) if period else need.whens
        # What code chose for the period's length may be more than the vendor has.
        tries = [made.usual | given | made.fixed] + [given | made.fixed] * bool(made.usual.keys() - given.keys())
        for arguments in tries:
            pin = Pin(what=need.what, tool=made.tool.name, arguments=arguments, column="", period=period)
            try:
                table = await fetch(self.feed, pin, self._subject_of(pin), whens)
                break
            except ToolError as error:
                if arguments is tries[-1] or error.kind != "empty":
                    raise
        self._called, self._failure, as_of = (pin, table), "", self.feed.as_of
        known = not (as_of and table.info.snapshot and table.info.fetched_at.date() > as_of)
        return preview(table, made.tool, f"{self._words} {self.run.question}", self._room, figures=known)

    def _read(self, action: dict[str, Any]) -> tuple[Pin, str]:
        """The pin, and what the agent should think about once before it stands."""
        assert self._called
        (pin, table), need, subject = self._called, self.need, self.subject
        where = {name: str(part) for name, part in (action.get("where") or {}).items() if part not in (None, "")}
        if "symbol" in kinds_of_row(table) and not pin.has(SYMBOL, WHO) and subject.symbol in table.values("symbol"):
            where.setdefault("symbol", SYMBOL)
        column = WHO if need.who and action["column"] == spelled(as_named(need)) else action["column"]
        pin = pin.model_copy(update={"column": column, "where": where})
        value = read_found(table, pin, self._subject_of(pin), by_year=not need.whens[0].latest)
        general = pin.has(SYMBOL, WHO, PRICES) and not need.alone
        fields = {"who": "" if general else need.who, "when": self._when(pin, value), "doubt": self._doubt(pin, table)}
        pin = pin.model_copy(update=fields | self._unit(table, action["column"], value))
        if not self._unsettled and (unlike := self._unlike(pin, table)):
            further = [f"Another tool: {text}" for text in self._offer(1)]
            return pin, "\n".join([f"{unlike} Read it otherwise, or call another tool.", *further])
        differing = [name for name in value.details if value.rows[name].nunique() > 1 and name in kinds_of_row(table)]
        mixed = len(value.rows) > value.rows["period"].nunique() and differing and "symbol" not in differing
        if where or not mixed or self._unsettled:
            return pin, ""
        return pin, f"The rows differ in {', '.join(differing)}. Read with `where`, or the same again to keep them all."

    def _subject_of(self, pin: Pin) -> Entity:
        return self.subject if pin.has(SYMBOL, PRICES) else as_named(self.need)

    def _when(self, pin: Pin, value: Value) -> str:
        """The periods that the same call serves."""
        chosen = " ".join(map(str, [*pin.arguments.values(), *pin.where.values()]))
        if not value.grain or pin.period or YEAR.search(chosen):
            return self.need.when
        return self.need.alike * any(name in self._offers[pin.tool].tool.parameters for name in LENGTHS)

    def _doubt(self, pin: Pin, table: Table) -> str:
        home, subject = look_up(HOME_COUNTRIES, table.info.provider), self.subject
        named = pin.has(WHO) or subject.name.casefold() in str([pin.arguments, pin.where]).replace("_", " ").casefold()
        if kind_of(subject.symbol) == "country" and home not in (None, subject.name) and not named:
            return f"{pin.tool} is about the {home}, and nothing in its call names {subject.name}."
        if self._is_thorough:
            return ""
        if self.offered[pin.tool].weak:
            return f"No tool matches “{pin.what}” well, so {pin.tool} may give something else."
        call = content_of(f"{pin.tool} {pin.arguments} {pin.where} {pin.column} {home}".replace("_", " "))
        if (who := self.need.who) and not (
            named or pin.has(SYMBOL, PRICES) or call & content_of(f"{who} {subject.name}")
        ):
            return f"Nothing in the call of {pin.tool} names “{who}”, so the figure may be of something else."
        return self._unlike(pin, table)

    def _unlike(self, pin: Pin, table: Table) -> str:
        """Where no column or row fits, a small model reads another rather than decline."""
        if self._is_thorough:
            return ""
        tool, wanted = self._offers[pin.tool].tool, content_of(self.need.keywords[0])
        told = tool.outputs[pin.column].description if pin.column in tool.outputs else ""
        chosen = [part for name, part in pin.arguments.items() if name not in TICKERS]
        read = content_of(f"{pin.tool} {chosen} {pin.where} {pin.column} {told}".replace("_", " "))
        rivals = [column for column in table.columns if unit_by_type(table, column) == "raw" and column != pin.column]
        if rivals and pin.column != WHO and not read & wanted:
            return f"Nothing says that the column {pin.column} of {pin.tool} is “{self.need.keywords[0]}”."
        asked = content_of(f"{self._words} {self.run.question}")
        for column, cell in pin.where.items():
            if cell != SYMBOL and not asked & content_of(str(cell).replace("_", " ")):
                return f"Only rows whose {column} is {cell} were read, which the question does not say."
        return ""

    def _unit(self, table: Table, column: str, value: Value) -> dict[str, Any]:
        """As far as it is the same for everyone: a currency that goes with the ticker or the row is left open."""
        if value.unit != "raw":
            return {}
        tool, info = self.index.get(table.info.tool), table.info
        row = table.rows.slice(int(value.rows["at"].iloc[0]), 1).to_pylist()[0]
        facts = [
            {k: v for k, v in part.items() if k != "symbol" and "currency" not in k} for part in (info.arguments, row)
        ]
        unit = unit_of(tool, info.provider, column, *facts)
        vendors_differ = len(self.index.usable(tool)) > 1 and (unit.kind == "fraction" or unit.scale != 1)
        basis = [unit.label, unit.basis, "index" * (unit.kind == "points"), "rate" * (unit.kind == "rate")]
        return {
            "unit": UNITS.get(unit.kind, "raw"),
            "scale": unit.scale,
            "currency": unit.currency or "",
            "basis": next(filter(None, basis), ""),
            "provider": info.provider * vendors_differ,
        }


def _action(name: str, **properties: Any) -> dict[str, Any]:
    return an_object({"action": one_of([name]), **properties})
