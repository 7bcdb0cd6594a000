"""A stand-in model for tests, benchmarks and notebooks. It shows the mechanics, and says nothing about accuracy."""

import re
from typing import Any

from copilot.models import Request, ScriptedModel


def _last(request: Request) -> str:
    return request.messages[-1][1]


def _plan(request: Request) -> dict[str, Any]:
    """One step, which code then splits into the question's clauses."""
    step = {"id": 1, "question": _last(request).splitlines()[-1], "depends_on": [], "keywords": []}
    return {"companies": [], "subtasks": [step]}


def _restate(request: Request) -> dict[str, str]:
    return {"answer": " ".join(re.findall(r"(?m)^- (.+)$", _last(request))[:8]) or "Nothing was found."}


SCRIPT: dict[str, Any] = {
    "planner": _plan,
    "replanner": {"subtasks": []},
    "agent": {"actions": [{"action": "decline", "missing": "a scripted model cannot choose tools"}], "done": True},
    "writer": _restate,
    "reviewer": {
        "objections": [],
        "groundedness": 5,
        "relevance": 5,
        "coherence": 5,
        "verdict": "approve",
        "data_requests": [],
    },
    "questioner": {"questions": []},
    "reader": _restate,
    "master": {"statements": [], "risks": [], "competitors": []},
    "ticker": {"ticker": ""},
    "explainer": {"answer": "A scripted model has no knowledge of its own."},
}


def instant_model(latency: float = 0.0, profile: str = "medium", **roles: Any) -> ScriptedModel:
    """`roles` replace entries of SCRIPT."""
    return ScriptedModel(SCRIPT | roles, latency=latency, profile=profile)
