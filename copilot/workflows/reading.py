"""What the planner is shown of the user's documents: their names, and the tables and passages for its question."""

import asyncio

from copilot.agents.prompts import render as prompt
from copilot.material.documents import Library, Passage, render
from copilot.material.documents.figures import outline
from copilot.runtime.run import Run

MOST_TOKENS = 6_000
SHARE = {False: 9, True: 4}  # of the model's context. One that only names rows needs no figures, and reads slowly
NAMED = 12
OPENING_WORDS = 90


async def documents_context(run: Run, question: str) -> list[str]:
    if not (library := await run.documents()):
        return []
    profile = (await run.services.models.planner()).profile
    thorough = bool(profile.replans)
    show = render if thorough else outline
    budget = min(profile.context_tokens // SHARE[thorough], MOST_TOKENS)
    passages = await asyncio.to_thread(library.gather, question, budget, show)
    names = list(dict.fromkeys([*(passage.document for passage in passages), *library.documents]))
    [(_, text)] = prompt(
        "documents",
        thorough=thorough,
        names=names[:NAMED],
        more=len(names) - NAMED,
        openings={name: _opening(library, name, passages) for name in names[:2] if thorough},
        passages=list(map(show, passages)),
        whole=len(passages) == len(library.passages),
    )
    return [text]


def _opening(library: Library, name: str, shown: list[Passage]) -> str:
    """A filing's first page says whose it is, after some lines that every one has."""
    first = library.documents[name][:12]
    words = " ".join(dict.fromkeys(part for p in first if p not in shown for part in (*p.headings, p.text))).split()
    return " ".join(words[:OPENING_WORDS])
