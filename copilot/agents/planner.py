"""The planner reads the question and writes the worksheet. Code only checks it, and hands each fault back."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from copilot.agents.hints import hints_for
from copilot.agents.prompts import render
from copilot.errors import BadReply
from copilot.market.measures import measures
from copilot.market.periods import SPELLINGS
from copilot.models import Message, Model, Request
from copilot.runtime.run import Run
from copilot.worksheet import manual
from copilot.worksheet.faults import Fault
from copilot.worksheet.lint import checked, require_no_identity, unused_numbers
from copilot.worksheet.parse import Sheet

SCHEMA = {"type": "object", "properties": {"worksheet": {"type": "string"}}, "required": ["worksheet"]}
TOKENS_A_LINE = 40


@dataclass(frozen=True)
class Turn:
    """An earlier question of the conversation."""

    question: str
    worksheet: str
    outcome: str = ""  # what the worksheet alone does not tell: a question back, or an answer that had none


class Planner:
    """One question's exchange with the model."""

    def __init__(self, run: Run, question: str, earlier: Sequence[Turn] = ()) -> None:
        self._run, self._question, self._earlier = run, question, earlier
        self.context: Sequence[str] = ()  # what else it is told, such as the user's own material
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

    async def _valid(self, on_text: Callable[[str], None] | None = None) -> Sheet:
        model = await self._begin()
        lines = model.profile.max_lines
        grammar = manual.grammar(lines, self._run.owns)
        request = Request("planner", list(self._messages), SCHEMA, TOKENS_A_LINE * lines, grammar)
        text = await self._run.reply(model, request, _text, on_text=on_text)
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
        profile, said = model.profile, " ".join([*(turn.question for turn in self._earlier[-1:]), self._question])
        embedder = await self._run.services.embedder()
        settings, tables = self._run.settings, self._run.tables.values()
        material = {"data" for table in tables if table.info.tool == "data"} | {"docs" for _ in settings.docs}
        hints = await asyncio.to_thread(hints_for, said, embedder, settings.home, profile, material)
        if settings.docs and not profile.replans:
            # A small model copies the nearest example. The documents bring their own, and a measure would ignore them.
            hints = replace(hints, examples=[], functions=[])
        listed = manual.built_in(core=not profile.replans)
        self._messages = render(
            "planner",
            thorough=bool(profile.replans),
            periods=SPELLINGS,
            measures=list(measures()),
            functions=[manual.entry(function) for function in listed if not function.reads],
            for_material=[manual.entry(function) for function in listed if function.reads in material],
            hints=hints,
            owns=list(self._run.owns.values()),
            today=self._run.today,
            context=self.context,
            earlier=self._earlier,
            question=self._question,
        )
        self._model = model
        return model


def _text(reply: dict[str, Any]) -> str:
    lines = [line for line in str(reply["worksheet"]).strip().splitlines() if not line.startswith("```")]
    return "\n".join(lines)


def _calculates_nothing(sheet: Sheet) -> bool:
    return all(line.text.startswith(("decline(", "ask(", "explain(")) for line in sheet.lines)
