"""Conversations. Each run names the turn that it follows, so the saved runs are all the state that they need."""

import json
from contextlib import suppress
from datetime import datetime

from fastapi import HTTPException
from pydantic import BaseModel, Field

from copilot.runs.files import replacing
from copilot.runs.store import RunSummary, Store

TITLE_FILE = "title.v1.json"  # in the folder of the first turn
LONGEST_TITLE = 200


class Conversation(BaseModel):
    id: str = Field(description="That of its first turn.")
    title: str = Field(description="Its first question, unless it was renamed.")
    updated_at: datetime
    turns: list[RunSummary] = Field(description="Oldest first.")


class Conversations:
    def __init__(self, store: Store) -> None:
        self._store = store

    def search(self, words: str, limit: int) -> list[Conversation]:
        """Those whose title or questions hold every word, the one with the newest turn first."""
        found = []
        for conversation in map(self._titled, self._threads()):
            said = " ".join([conversation.title, *(turn.question for turn in conversation.turns)]).casefold()
            if all(word in said for word in words.casefold().split()):
                found.append(conversation)
            if len(found) == limit:
                break
        return found

    def holding(self, run_id: str) -> Conversation:
        for turns in self._threads():
            if any(turn.run_id == run_id for turn in turns):
                return self._titled(turns)
        raise HTTPException(404, "There is no such conversation. It may have been deleted.")

    def rename(self, run_id: str, title: str) -> Conversation:
        """An empty title brings the first question back."""
        title = " ".join(title.encode(errors="replace").decode().split())
        try:
            with replacing(self._store.folder / self.holding(run_id).id / TITLE_FILE) as draft:
                draft.write_text(json.dumps(title), encoding="ascii")
        except OSError as error:
            raise HTTPException(507, f"The title cannot be stored ({error.strerror}).") from None
        return self.holding(run_id)

    def _threads(self) -> list[list[RunSummary]]:
        runs = self._store.list(None)
        first: dict[str, str] = {}
        threads: dict[str, list[RunSummary]] = {}
        for run in reversed(runs):
            # Turns whose beginning was pruned stay together, under the id that is gone.
            first[run.run_id] = first.get(run.follows, run.follows) if run.follows else run.run_id
            threads.setdefault(first[run.run_id], []).append(run)
        return sorted(threads.values(), key=lambda turns: turns[-1].started_at, reverse=True)

    def _titled(self, turns: list[RunSummary]) -> Conversation:
        opening, title = turns[0], ""
        with suppress(OSError, ValueError):
            title = str(json.loads((self._store.folder / opening.run_id / TITLE_FILE).read_bytes()))
        asked = "A run that cannot be read" if opening.status == "unreadable" else opening.question[:LONGEST_TITLE]
        return Conversation(id=opening.run_id, title=title or asked, updated_at=turns[-1].started_at, turns=turns)
