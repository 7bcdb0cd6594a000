"""The planner reads the question and writes the worksheet. Code only checks it, and hands each fault back."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from copilot.agents.hints import Hints, examples, hints_for
from copilot.agents.leads import described, lead_in
from copilot.agents.prompts import render
from copilot.errors import BadReply
from copilot.market.measures import measures
from copilot.market.periods import SPELLINGS
from copilot.material.documents.menus import Menu
from copilot.models import Message, Model, Request
from copilot.models.profiles import Profile
from copilot.runtime.run import Run
from copilot.worksheet import manual
from copilot.worksheet.faults import Fault
from copilot.worksheet.grammar import grammar
from copilot.worksheet.lint import checked, require_no_identity, unused_numbers
from copilot.worksheet.parse import Sheet

SCHEMA = {"type": "object", "properties": {"worksheet": {"type": "string"}}, "required": ["worksheet"]}
TOKENS_A_LINE = 40
AFRESH = 0.7  # the temperature of a second try


@dataclass(frozen=True)
class Turn:
    """An earlier question of the conversation."""

    question: str
    worksheet: str
    outcome: str = ""  # what the worksheet alone does not tell: a question back, or an answer that had none


@dataclass(frozen=True)
class Context:
    """What else the planner is told, such as the user's own material."""

    lines: Sequence[str] = ()
    menus: Sequence[Menu] = ()  # where there are any, the grammar admits no other cell of a document


class Planner:
    """One question's exchange with the model."""

    def __init__(self, run: Run, question: str, earlier: Sequence[Turn] = ()) -> None:
        self._run, self._question, self._earlier = run, question, earlier
        self.said = " ".join([*(turn.question for turn in earlier[-1:]), question])  # a follow-up alone names little
        self.context = Context()
        self._opening: list[Message] = []
        self._messages: list[Message] = []
        self._repairs = 0
        self._model: Model | None = None

    @property
    def may_mend(self) -> bool:
        return self._model is None or self._repairs < self._model.profile.plan_repairs

    async def plan(self, on_text: Callable[[str], None] | None = None) -> Sheet:
        """`on_text` gets the first try as it is written. Raises BadReply where no valid worksheet comes."""
        sheet = await self._valid(on_text)
        if (unused := unused_numbers(self._question, sheet)) and not _calculates_nothing(sheet):
            way_out = f" If a number needs no formula, add the line ignore({unused[0].replace(',', '')})."
            try:
                return await self.again(
                    f"No line uses the question's {', '.join(unused)}. Write the whole worksheet again, so that it "
                    f"does all that the question asks.{way_out * (await self._begin()).profile.dismisses}"
                )
            except BadReply:
                pass  # the first one is valid
        return sheet

    async def mend(self, fault: str, *, of_form: bool = False) -> Sheet:
        """A small model declines as soon as it is reminded that it may, so a mere fault of form does not remind it."""
        self._repairs += 1
        way = "Follow the nearest example." if of_form else "If no data can answer, use decline."
        return await self.again(f"{fault}\nWrite the whole worksheet again, mended. {way}")

    async def again(self, words: str) -> Sheet:
        """The model is told this, and writes the worksheet anew."""
        await self._begin()
        self._messages.append(("user", words))
        return await self._valid()

    async def resumed(self, text: str) -> None:
        await self._begin()
        self._messages.append(("assistant", text))

    async def afresh(self) -> Sheet:
        """Another try at the question, which knows nothing of the earlier ones. Raises Fault."""
        model = await self._begin()
        request = replace(self._request(model, self._opening), temperature=AFRESH)
        return checked(await self._run.reply(model, request, _text), self._run.owns)

    def _request(self, model: Model, messages: list[Message]) -> Request:
        lines = model.profile.max_lines
        admitted = grammar(lines, self._run.owns, self.context.menus)
        return Request("planner", list(messages), SCHEMA, TOKENS_A_LINE * lines, admitted)

    async def _valid(self, on_text: Callable[[str], None] | None = None) -> Sheet:
        model = await self._begin()
        text = await self._run.reply(model, self._request(model, self._messages), _text, on_text=on_text)
        self._messages.append(("assistant", text))
        try:
            require_no_identity(sheet := checked(text, self._run.owns))
            return sheet
        except Fault as fault:
            if not self.may_mend:
                raise BadReply(f"{model.name} wrote no valid worksheet. {fault}") from None
            return await self.mend(str(fault), of_form=True)

    async def _begin(self) -> Model:
        if self._model:
            return self._model
        model = await self._run.services.models.planner()
        profile, settings, tables = model.profile, self._run.settings, self._run.tables.values()
        material = {"data" for table in tables if table.info.tool == "data"} | {"docs" for _ in settings.docs}
        # A small model copies its examples, and those of measures would keep it from documents and from other tools.
        lead = "" if profile.replans or self.context.lines else await self._lead()
        kind = "documents" if "docs" in material and not profile.replans else "leads" if lead else ""
        hints = Hints(examples()[kind], [], []) if kind else await self._nearest(profile, material)
        listed = manual.built_in(core=not profile.replans)
        self._opening = render(
            "planner",
            thorough=bool(profile.replans),
            periods=SPELLINGS,
            measures=list(measures()),
            functions=[manual.entry(function) for function in listed if not function.reads],
            for_material=[manual.entry(function) for function in listed if function.reads in material],
            hints=hints,
            of_documents=kind == "documents",
            lead=lead,
            owns=list(self._run.owns.values()),
            today=self._run.today,
            context=self.context.lines,
            earlier=self._earlier,
            question=self._question,
        )
        self._model, self._messages = model, list(self._opening)
        return model

    async def _lead(self) -> str:
        lead = await lead_in(self._run, self.said)
        return described(lead, self.said) if lead else ""

    async def _nearest(self, profile: Profile, material: set[str]) -> Hints:
        embedder = await self._run.services.embedder()
        return await asyncio.to_thread(hints_for, self.said, embedder, self._run.settings.home, profile, material)


def _text(reply: dict[str, Any]) -> str:
    lines = [line for line in str(reply["worksheet"]).strip().splitlines() if not line.startswith("```")]
    return "\n".join(lines)


def _calculates_nothing(sheet: Sheet) -> bool:
    return all(line.text.startswith(("decline(", "ask(", "explain(")) for line in sheet.lines)
