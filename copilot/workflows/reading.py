"""What the planner is shown of the user's documents: their names, and the tables and passages for its question."""

import asyncio
from collections.abc import Callable

from copilot.agents.planner import Context
from copilot.agents.prompts import render as prompt
from copilot.material.documents import Archive, Passage, render
from copilot.material.documents.menus import menus, outline
from copilot.models.profiles import Profile
from copilot.runtime.run import Run

MOST_TOKENS = 6_000
NAMED = 12
OPENING_WORDS = 90


def view_of(profile: Profile) -> tuple[int, Callable[[Passage], str]]:
    """How many tokens of the documents a planner reads, and in which form."""
    if profile.replans:
        return min(profile.context_tokens // 4, MOST_TOKENS), render
    # A small model reads slowly, and can name a row without seeing its figures.
    return min(profile.context_tokens // 14, MOST_TOKENS), outline


async def documents_context(run: Run, question: str) -> Context:
    if not (archive := await run.documents()):
        return Context()
    profile = (await run.services.models.planner()).profile
    thorough, (budget, show) = bool(profile.replans), view_of(profile)
    passages = await asyncio.to_thread(archive.gather, question, budget, show)
    names = list(dict.fromkeys([*(passage.document for passage in passages), *archive.documents]))
    [(_, text)] = prompt(
        "documents",
        thorough=thorough,
        names=names[:NAMED],
        more=len(names) - NAMED,
        openings={name: _opening(archive, name, passages) for name in names[:2] if thorough},
        passages=list(map(show, passages)),
        whole=len(passages) == len(archive.passages),
    )
    return Context([text], [] if thorough else await asyncio.to_thread(menus, passages))


def _opening(archive: Archive, name: str, shown: list[Passage]) -> str:
    """A filing's first page says whose it is, after some lines that every one has."""
    first = archive.documents[name][:12]
    words = " ".join(dict.fromkeys(part for p in first if p not in shown for part in (*p.headings, p.text))).split()
    return " ".join(words[:OPENING_WORDS])
