"""A report's own options, checked before any work is done."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, StringConstraints, ValidationError

from copilot.errors import UsageError
from copilot.market.periods import DAYS, Grain
from copilot.workflows.memo.desks import plans
from copilot.worksheet.assumptions import literal

GRAINS: dict[str, Grain] = {"d": "day", "w": "week", "m": "month", "y": "year"}
SHORTEST, LONGEST = 14, 50 * 366  # days
MOST_PEERS = 10
MOST_ROLES = 12


class Role(BaseModel, extra="forbid"):
    """A specialist of the user's own."""

    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=80)]
    brief: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]
    tools: list[str] = []


@dataclass(frozen=True)
class Options:
    out: Path | None
    period: str  # as a worksheet writes it
    benchmark: str | None
    peers: list[str]
    roles: list[Role]
    assumed: dict[str, float]


def read_options(
    out: str | Path | None = None,
    period: str = "1y",
    benchmark: str | None = None,
    peers: str | Sequence[str] = (),
    roles: Sequence[Mapping[str, Any]] = (),
    set: Mapping[str, Any] | None = None,
) -> Options:
    """Raises UsageError."""
    names = [name.strip() for name in (peers.split(",") if isinstance(peers, str) else map(str, peers)) if name.strip()]
    if len(names) > MOST_PEERS:
        raise UsageError(f"--peers names {len(names)} companies; a report compares at most {MOST_PEERS}.")
    if benchmark is not None and not re.fullmatch(r"\^?[A-Za-z0-9][A-Za-z0-9.\-=]{0,14}", str(benchmark).strip()):
        raise UsageError(f"--benchmark {benchmark!r} is no ticker. Give that of a fund, an index or a company.")
    ticker = benchmark.strip().upper() if benchmark else None
    folder = None if out is None else _folder(out)
    return Options(folder, _period(period), ticker, names, _roles(roles), _assumed(set or {}))


def _assumed(given: Mapping[str, Any]) -> dict[str, float]:
    known = [name for method in plans().methods.values() for name in method.names]
    numbers = {}
    for name, value in given.items():
        if name not in known:
            raise UsageError(f"A report has no assumption {name}. It has: {', '.join(dict.fromkeys(known))}.")
        if isinstance(number := literal(value), str):
            raise UsageError(f"--set {name} takes a number, such as 0.09 or 9%, not {number[:40]!r}.")
        numbers[name] = number
    return numbers


def _period(text: str) -> str:
    found = re.fullmatch(r"(\d{1,5}) ?(d|days?|w|wk|weeks?|m|mo|months?|y|yr|years?)", str(text).strip().lower())
    if not found:
        raise UsageError(f"--period {text!r} cannot be read. Give a number and d, w, m or y, such as 6m or 5y.")
    if not SHORTEST <= int(found[1]) * DAYS[GRAINS[found[2][0]]] <= LONGEST:
        raise UsageError(f"--period {text} is out of range: choose from 2w to 50y.")
    return f"last {int(found[1])} {GRAINS[found[2][0]]}s"


def _folder(out: str | Path) -> Path:
    folder = Path(out).expanduser().absolute()
    nearest = next(place for place in (folder, *folder.parents) if os.path.lexists(place))
    if not nearest.is_dir():
        raise UsageError(f"--out {out}: {nearest} is not a folder. Choose another place.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise UsageError(f"--out {out}: {nearest} cannot be written. Choose another place.")
    return folder


def _roles(given: Sequence[Mapping[str, Any]]) -> list[Role]:
    if isinstance(given, str | Mapping):
        raise UsageError('`roles` takes a list, such as [{"name": "Debt", "brief": "When does it mature?"}].')
    if len(given) > MOST_ROLES:
        raise UsageError(f"There are {len(given)} specialists of your own; a report takes at most {MOST_ROLES}.")
    roles = []
    for number, role in enumerate(given, 1):
        try:
            roles.append(Role.model_validate(role))
        except ValidationError as error:
            fault = error.errors()[0]
            cause = ": ".join([*map(str, fault["loc"][:1]), fault["msg"]])
            raise UsageError(f"Specialist {number} needs a name, a brief and, if you wish, tools ({cause}).") from None
    return roles
