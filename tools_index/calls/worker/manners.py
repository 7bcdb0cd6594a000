"""A vendor's rules for programs: who is asking, and no more than so many requests a second from all processes."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Manners:
    sites: Sequence[str]
    agent: str
    per_second: int
    folder: str

    def apply_to(self, host: str) -> bool:
        return any(host == site or host.endswith(f".{site}") for site in self.sites)

    def waits(self) -> Iterator[float]:
        """Seconds to sleep, until it is our turn. Time is cut into turns, and whoever makes a turn's file has it."""
        folder = Path(self.folder)
        folder.mkdir(parents=True, exist_ok=True)
        while True:
            turn, gone = divmod(time.time() * self.per_second, 1)
            try:
                (folder / str(int(turn))).touch(exist_ok=False)
                break
            except FileExistsError:
                yield (1 - gone) / self.per_second
        for file in folder.iterdir():
            if file.name.isdigit() and abs(turn - int(file.name)) > 10 * self.per_second:
                file.unlink(missing_ok=True)
