"""Links in arguments. Text that a model has read may tell it to fetch one; only those that a tool returned are."""

from __future__ import annotations

import re
from collections import deque
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from tools_index.calls.quirks import OWN_SITES
from tools_index.spec import Provider, Tool, ToolError

if TYPE_CHECKING:
    import pyarrow as pa

_LINK = re.compile(r"[a-z][a-z0-9+.-]{0,20}://[^\s,<>\"']+", re.IGNORECASE)
# Providers build file names and addresses from names such as a preset's.
_LEAVES_FOLDER = re.compile(r"^[/\\~]|^[A-Za-z]:[/\\]|\.\.[/\\]")
_LINK_NAME = re.compile(r"(^|_)(url|link|uri|href)s?($|_)")


class Links:
    def __init__(self) -> None:
        self._columns: deque[pa.ChunkedArray] = deque(maxlen=500)
        self._trusted: deque[str] = deque(maxlen=1000)

    def trust(self, text: str) -> None:
        self._trusted.extend(variant for link in _LINK.findall(text) for variant in (link, link.rstrip(".;:!?)")))

    def remember(self, rows: pa.Table) -> None:
        """Only columns of links count: a link inside an article's text was not returned, it was planted."""
        self._columns.extend(rows[name] for name in rows.column_names if _LINK_NAME.search(name))

    def check(self, tool: Tool, provider: Provider, arguments: dict[str, Any]) -> None:
        tables = {parameter.name for parameter in provider.parameters if parameter.type == "table"}
        for name in arguments.keys() - tables:
            for value in arguments[name] if isinstance(arguments[name], list) else [arguments[name]]:
                if isinstance(value, str):
                    if tool.kind != "user" and _LEAVES_FOLDER.search(value):
                        raise ToolError(f"Wrong arguments for {tool.name}. {name}: a path is not allowed here.")
                    for link in value.split(",") if _LINK_NAME.search(name) else _LINK.findall(value):
                        self._check(tool, provider, name, link)

    def _check(self, tool: Tool, provider: Provider, name: str, link: str) -> None:
        if link not in self._trusted and not any(link in column.to_pylist() for column in list(self._columns)):
            raise ToolError(f"Wrong arguments for {tool.name}. {name}: use a link that an earlier call returned.")
        if tool.kind != "user" and not _is_on(link, OWN_SITES.get(provider.name, ())):
            raise ToolError(f"Wrong arguments for {tool.name}. {name}: only {provider.name}'s own pages are fetched.")


def _is_on(link: str, sites: tuple[str, ...]) -> bool:
    try:
        parts = urlsplit(link)
    except ValueError:
        return False
    plain = parts.scheme == "https" and re.fullmatch(r"[a-z0-9.-]+", parts.netloc) is not None
    return plain and any(f".{parts.netloc}".endswith(f".{site}") for site in sites)
