"""The tools of one OpenBB installation and of the user, ready to be searched."""

from __future__ import annotations

import difflib
import fnmatch
import threading
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tools_index.calls.builtin import extend
from tools_index.catalogue.records import Catalogue
from tools_index.embedding import Embedder
from tools_index.keys import credentials
from tools_index.maintenance import IndexFile
from tools_index.progress import Notice, Progress, print_notice
from tools_index.spec import THRESHOLD, Match, Provider, Tool, ToolError
from tools_index.storage import Stored

if TYPE_CHECKING:
    from datetime import date

    import numpy as np
    from langchain_core.tools import BaseTool

    from tools_index.agent_tools import Toolbox
    from tools_index.search.ranking import Searcher

_AT_LEAST = 2
# Merit. Nobody wrote a vocabulary for a user's tool, so without it one that fits as well would never come first.
_HEAD_START = 1.0
_NO_VENDOR = ("analytics", "user")  # they read no vendor's data, so --providers and --sample leave them be

Keywords = str | Sequence[str]


class ToolIndex:
    """Finds tools by keywords. Safe to search from several threads."""

    @classmethod
    def load(
        cls,
        *,
        home: str | Path | None = None,
        embedder: str | Embedder | None = None,
        openbb_python: str | Path | None = None,
        sample: bool = False,
        extra_tools: Iterable[Any] = (),
        tools: Iterable[str] = (),
        providers: Iterable[str] = (),
        progress: Progress | None = None,
        notice: Notice | None = None,
    ) -> ToolIndex:
        """The index under `home`, built or updated first where that is needed.

        `tools` (names, prefixes such as `equity.price`, or patterns with `*`) and `providers` restrict OpenBB's tools.
        `extra_tools` are typed functions or LangChain tools, and are always offered.
        """
        own = _own_tools(extra_tools)
        file = IndexFile(home, embedder, openbb_python)
        return cls(file, file.load(progress, notice or print_notice), sample, own, _names(tools), _names(providers))

    def __init__(
        self, file: IndexFile, stored: Stored, sample: bool, own: list[Tool], tools: list[str], providers: list[str]
    ) -> None:
        self.home = file.home
        self.embedder = file.embedder
        self.openbb_python = file.installation.python
        self.sample = sample
        self._tools = extend(Catalogue(stored.packed_tools), sample=sample)
        for tool in own:
            if tool.name in self._tools:
                raise ToolError(f"Two tools are named {tool.name}. Rename the one in extra_tools.")
            self._tools[tool.name] = tool

        # Each tool's kind and its providers' keys, known without parsing it.
        outline = {name: (entry["kind"], entry["providers"]) for name, entry in stored.manifest.tools.items()}
        for name, tool in self._tools.parsed().items():
            outline[name] = tool.kind, {provider.name: provider.keys for provider in tool.providers}
        _check_providers(providers, {name for _, served in outline.values() for name in served})
        self._providers = {"sample"} if sample else set(providers)
        self._names = _chosen(tools, list(self._tools)) | {tool.name for tool in own}
        self._needs = {
            name: needs
            for name, (kind, served) in outline.items()
            if name in self._names and (needs := [set(keys) for by, keys in served.items() if self._allows(kind, by)])
        }
        self._unstored = [name for name in self._tools if name not in stored.manifest.tools]
        self._own = {tool.name for tool in own}
        self._members = stored.members
        self._searcher: Searcher | None = None
        self._masks: dict[frozenset[str], tuple[np.ndarray, np.ndarray]] = {}
        self._toolboxes: dict[tuple[object, object], Toolbox] = {}
        self._lock = threading.Lock()

    def rank(self, keywords: Keywords, limit: int = 8) -> list[Match]:
        """The best tools, best first, those that lack a key too."""
        return self._find(keywords, limit, THRESHOLD, selecting=False)

    def select(self, keywords: Keywords, threshold: float = THRESHOLD, cap: int = 8) -> list[Match]:
        """The usable tools that reach the threshold, or the best two where fewer do. At most `cap`."""
        return self._find(keywords, cap, threshold, selecting=True)

    def langchain_tools(
        self,
        tools: Iterable[Match | Tool | str],
        *,
        recordings: str | Path | None = None,
        as_of: date | str | None = None,
        max_rows: int = 20,
    ) -> list[BaseTool]:
        """Matches, tools or names as LangChain tools for any agent.

        The model sees at most `max_rows` rows and a name by which analytics take the whole table. The whole `Result`
        is the tool message's artifact.
        """
        from tools_index.agent_tools import Toolbox

        with self._lock:
            if (recordings, as_of) not in self._toolboxes:
                self._toolboxes[recordings, as_of] = Toolbox(self, recordings, as_of)
        names = [tools] if isinstance(tools, str) else [t if isinstance(t, str) else t.name for t in tools]
        return [self._toolboxes[recordings, as_of].wrap(self.get(name), max_rows) for name in dict.fromkeys(names)]

    def get(self, name: str) -> Tool:
        if name in self._names:
            return self._tools[name]
        if name in self._tools:
            raise ToolError(f"The tool {name} is left out by --tools.")
        ending = [known for known in self if known.endswith(f".{name}")]
        near = list(dict.fromkeys(sorted(ending, key=len) + difflib.get_close_matches(name, self._names)))[:3]
        remedy = f"Did you mean {' or '.join(near)}?" if near else "Find one with `fincopilot tools search KEYWORDS`."
        raise ToolError(f"There is no tool named {name[:100]!r}. {remedy}")

    def catalogued(self, name: str) -> Tool:
        """Like `get`, but also a tool that `tools` leaves out: one on offer may be built on it."""
        return self._tools[name] if name in self._tools else self.get(name)

    def usable(self, tool: Tool) -> tuple[Provider, ...]:
        """The tool's providers that are allowed and have their keys, as of now."""
        have = _keys_set()
        return tuple(provider for provider in self.allowed(tool) if have.issuperset(provider.keys))

    def allowed(self, tool: Tool) -> tuple[Provider, ...]:
        """The tool's providers that `providers` and `sample` leave, with or without their keys."""
        return tuple(provider for provider in tool.providers if self._allows(tool.kind, provider.name))

    def missing_keys(self, tool: Tool) -> tuple[str, ...]:
        """The keys that would make the tool usable; none where it already is."""
        return self._missing_keys(tool.name, _keys_set())

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._names))

    def __len__(self) -> int:
        return len(self._names)

    def _allows(self, kind: str, provider: str) -> bool:
        return not self._providers or provider in self._providers or kind in _NO_VENDOR

    def _missing_keys(self, name: str, have: frozenset[str]) -> tuple[str, ...]:
        lacking = [keys - have for keys in self._needs.get(name, ())]
        return tuple(sorted(set().union(*lacking))) if all(lacking) else ()

    def _ready(self, have: frozenset[str]) -> tuple[Searcher, np.ndarray, np.ndarray]:
        """The searcher, and masks of its tools: those on offer, and those of them that these keys make usable."""
        import numpy as np

        with self._lock:
            if self._searcher is None:
                from tools_index.search.ranking import Searcher

                extra = [self._tools[name] for name in self._unstored]
                self._searcher = Searcher.load(self._members, extra, self.embedder)
                self._members = {}
            if have not in self._masks:
                offered = np.array([name in self._needs for name in self._searcher.names])
                keyed = np.array([not self._missing_keys(name, have) for name in self._searcher.names])
                self._masks = {have: (offered, offered & keyed)}
            return self._searcher, *self._masks[have]

    def _find(self, keywords: Keywords, limit: int, threshold: float, selecting: bool) -> list[Match]:
        phrases, have = _phrases(keywords), _keys_set()
        searcher, offered, usable = self._ready(have)
        search = searcher.search(phrases)
        search.merits[[searcher.names.index(name) for name in self._own]] += _HEAD_START
        best = list(islice(searcher.scores(search, usable if selecting else offered, usable), max(limit, 0)))
        if selecting:
            best = best[: max(sum(score >= threshold for _, score in best), _AT_LEAST)]
        tools = [self._tools[name] for name, _ in best]
        return [
            Match(tool, score, score < threshold, self._missing_keys(tool.name, have), reasons)
            for tool, (_, score), reasons in zip(tools, best, searcher.reasons(search, tools), strict=True)
        ]


def _keys_set() -> frozenset[str]:
    return frozenset(name.upper() for name in credentials())


def _phrases(keywords: Keywords) -> list[str]:
    phrases = [keyword.strip() for keyword in ([keywords] if isinstance(keywords, str) else keywords)]
    if not any(phrases):
        raise ToolError("Give at least one keyword to search for, such as 'market cap'.")
    return [phrase for phrase in phrases if phrase]


def _names(given: Iterable[str]) -> list[str]:
    return [name.strip() for name in (given.split(",") if isinstance(given, str) else given) if name.strip()]


def _own_tools(sources: Iterable[Any]) -> list[Tool]:
    if not (sources := list(sources)):
        return []
    from tools_index.catalogue.user import user_tool

    return [user_tool(source) for source in sources]


def _chosen(patterns: list[str], names: list[str]) -> set[str]:
    chosen = set() if patterns else set(names)
    for pattern in patterns:
        matching = fnmatch.filter(names, pattern) + fnmatch.filter(names, f"{pattern}.*")
        if not matching:
            near = difflib.get_close_matches(pattern, names, n=1)
            remedy = f"Did you mean {near[0]}?" if near else "Give names or prefixes, such as equity.price."
            raise ToolError(f"--tools {pattern} matches no tool. {remedy}")
        chosen.update(matching)
    return chosen


def _check_providers(wanted: list[str], known: set[str]) -> None:
    for name in wanted:
        if name not in known:
            raise ToolError(
                f"--providers {name}: no such provider is installed. Choose from {', '.join(sorted(known))}."
            )
