"""A stand-in model for tests, benchmarks and notebooks. It shows the mechanics, and says nothing about accuracy."""

import re
from collections.abc import Mapping
from typing import Any

from copilot.models import Request, ScriptedModel
from copilot.models.schemas import WRAPPER


def question_in(request: Request) -> str:
    """The question of a planner's request."""
    return [text.rpartition("\nQ: ")[2] for _, text in request.messages[1:] if "\nQ: " in text][-1]


def planner(worksheets: Mapping[str, str]) -> Any:
    """Replies with the worksheet listed for the question. Any other question is taken to be a worksheet itself."""
    return lambda request: {"worksheet": worksheets.get(question_in(request), question_in(request))}


def _refer(request: Request) -> dict[str, str]:
    """Each result's own sentence, and each table and chart."""
    lines = re.findall(r"(?m)^- (\{\w+\} )?(.+)$", request.messages[-1][1].partition("\nYour draft")[0])
    blocks = [name for name, _ in lines if name.startswith(("{table", "{chart"))]
    facts = [text for name, text in lines if name not in blocks]
    return {"answer": "\n\n".join([" ".join(facts[:8]), *blocks]).strip() or "Nothing was found."}


def _argue(request: Request) -> dict[str, Any]:
    """The first result is the conclusion, and the next few are its evidence."""
    first, *others = re.findall(
        r"(?m)^- (?:\{r\d+\} )?([^{\n].*)$", request.messages[-1][1].partition("\nYour draft")[0]
    )
    return {"conclusion": first, "supporting": others[:6], "opposing": [], "unknown": []}


def _first_tool(request: Request) -> dict[str, Any]:
    """The tool on file where one is offered: it is the one that takes no arguments."""
    schema = request.schema.get("properties", {}).get(WRAPPER, request.schema)  # as it is sent to a server
    calls = [action["properties"] for action in schema["anyOf"] if "tool" in action["properties"]]
    on_file = [call["tool"]["enum"][0] for call in calls if "arguments" not in call]
    return {"action": "call", "tool": on_file[0]} if on_file else {"action": "decline"}


SCRIPT: dict[str, Any] = {
    "planner": planner({}),
    "agent": _first_tool,
    "writer": _refer,
    "questioner": {"questions": []},
    "arguer": _argue,
    "reviewer": {
        "objections": [],
        "groundedness": 5,
        "relevance": 5,
        "coherence": 5,
        "verdict": "approve",
        "data_requests": [],
    },
    "master": {},
    "ticker": {"ticker": ""},
    "analyst": {"view": "A scripted model holds no view of its own."},
    "explainer": {"answer": "A scripted model has no knowledge of its own."},
}


def instant_model(
    latency: float = 0.0, profile: str = "medium", worksheets: Mapping[str, str] | None = None, **roles: Any
) -> ScriptedModel:
    """It reads no English: `worksheets` gives each question's plan. `roles` replace entries of SCRIPT."""
    return ScriptedModel(SCRIPT | {"planner": planner(worksheets or {})} | roles, latency=latency, profile=profile)
