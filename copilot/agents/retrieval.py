"""A subtask's tools, from the index."""

import asyncio
from collections.abc import Sequence

from copilot.agents.run import Run
from copilot.events import ToolsRetrieved
from copilot.plan import Subtask
from tools_index.spec import Match


async def retrieve(run: Run, subtask: Subtask, keywords: Sequence[str]) -> list[Match]:
    index, settings = await run.services.index(), run.settings
    if subtask.only_tools:
        matches = [Match(index.get(name), 1.0) for name in subtask.only_tools]
    else:
        cap = settings.max_tools + len(subtask.avoid_tools)
        # A small planner's keywords often drop the word that matters. A larger one's are better alone.
        loose = (await run.services.models.planner()).profile.loose_reading
        phrases = [*keywords, *[subtask.question] * loose]
        matches = await asyncio.to_thread(index.select, phrases, settings.threshold, cap)
    matches = [match for match in matches if match.name not in subtask.avoid_tools]
    run.emit(ToolsRetrieved(subtask=subtask.id, keywords=list(keywords), scores={m.name: m.score for m in matches}))
    return matches


def is_own(match: Match) -> bool:
    """Whether it is a good match, and a tool that the user wrote."""
    return match.tool.kind == "user" and not match.weak and match.name != "web_search"


async def key_advice(run: Run, keywords: Sequence[str]) -> str | None:
    """Which key to set, where a tool that lacks one would have served."""
    index = await run.services.index()
    for match in await asyncio.to_thread(index.rank, list(keywords), 3):
        if match.missing_keys and match.score >= run.settings.threshold and not run.settings.sample:
            return f"{match.name} may have this data, but needs a key: set {' or '.join(match.missing_keys)}."
    return None
