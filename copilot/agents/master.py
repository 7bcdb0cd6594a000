"""A report's master reads the first results and directs the rest: assumptions, rivals, risks and further analyses."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from pydantic import BaseModel

from copilot.agents.prompts import fitting, render
from copilot.errors import BadReply
from copilot.evidence.findings import Entity
from copilot.models import Request
from copilot.runtime.run import Run

MOST = {"risks": 3, "analyses": 3, "competitors": 5}


class Directions(BaseModel):
    risks: list[str] = []  # topics
    analyses: list[str] = []
    competitors: list[str] = []
    assumptions: dict[str, float] = {}


async def direct(
    run: Run,
    company: Entity,
    facts: Sequence[str],
    analyses: Mapping[str, str],
    starts: Mapping[str, tuple[str, float]],
) -> Directions:
    """`starts` are the assumptions, each with its meaning and the rule's number. A small model leaves them alone."""
    model = await run.services.models.planner()
    capable = model.profile.refers
    words = {"type": "string"}
    lists = {"risks": words, "analyses": words | {"enum": list(analyses)}} | ({"competitors": words} if capable else {})
    fields: dict[str, Any] = {
        name: {"type": "array", "items": item, "maxItems": MOST[name] - (not capable)} for name, item in lists.items()
    }
    if capable:
        fields["assumptions"] = _object({name: {"type": "number"} for name in starts})
    room = model.profile.context_tokens // 3 if capable else 150
    variables = {"company": company, "facts": fitting(facts, room), "analyses": analyses, "starts": starts}
    request = Request("master", render("master", capable=capable, **variables), _object(fields), 600 if capable else 70)

    def accepted(reply: dict[str, Any]) -> Directions:
        given = Directions.model_validate({name: part for name, part in reply.items() if name in fields})
        numbers = {name: number for name, number in given.assumptions.items() if name in starts}
        _require_sense({name: start for name, (_, start) in starts.items()} | numbers, numbers)
        return Directions(
            risks=list(dict.fromkeys(filter(None, map(_topic, given.risks))))[: MOST["risks"]],
            analyses=[name for name in dict.fromkeys(given.analyses) if name in analyses][: MOST["analyses"]],
            competitors=given.competitors[: MOST["competitors"]],
            assumptions=numbers,
        )

    return await run.reply(model, request, accepted)


def _require_sense(numbers: Mapping[str, float], chosen: Mapping[str, float]) -> None:
    for name, number in chosen.items():
        if name == "years" and number not in range(1, 31):
            raise ValueError("years is a whole number from 1 to 30")
        if name != "years" and not -1 < number < (10 if name == "reinvestment" else 1):
            raise ValueError(f"{name} is out of range; write 9% as 0.09")
        if f"bear_{name}" in numbers and not numbers[f"bear_{name}"] <= number <= numbers[f"bull_{name}"]:
            raise ValueError(f"{name} must lie between bear_{name} and bull_{name}")
    if chosen and numbers["terminal"] >= numbers["discount"]:
        raise ValueError("terminal must be below discount")


async def proposed_ticker(run: Run, name: str) -> str:
    """Of the listed company behind a brand or a former name. Only data can confirm it."""
    request = Request("ticker", render("ticker", name=name), _object({"ticker": {"type": "string"}}), 20)
    with suppress(BadReply):
        return await run.reply(await run.services.models.planner(), request, lambda reply: str(reply["ticker"]).strip())
    return ""


def _object(properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _topic(text: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+", text)[:6])
