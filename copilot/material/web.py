"""Web search, through Perplexity's search API."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from datetime import date, timedelta
from typing import Any

from tools_index.spec import Failure, ToolError

KEY = "PERPLEXITY_API_KEY"
RESULTS = 8  # the service allows 20
TOKENS_PER_PAGE = 512
QUERY_CHARACTERS = 1_000
SECONDS = 30.0  # the SDK would wait a quarter of an hour
# Set for each run. The tool index outlives runs, so the tool itself has to know which one calls it.
ALLOWED: ContextVar[bool] = ContextVar("web search allowed", default=True)

REFUSED: tuple[Failure, str] = ("unauthorised", f"refused the key. Check {KEY} and the account's credit")
BAD_QUERY: tuple[Failure, str] = ("invalid", "refused the query. Word it differently")
TOO_SLOW: tuple[Failure, str] = ("timed_out", "did not answer in time. Try again later")
DOWN: tuple[Failure, str] = ("unavailable", "is not working. Try again later")
# The service's own messages are never passed on: they may quote the key.
FAILURES: dict[int, tuple[Failure, str]] = {
    **dict.fromkeys([401, 402, 403], REFUSED),
    **dict.fromkeys([400, 413, 422], BAD_QUERY),
    **dict.fromkeys([408, 504], TOO_SLOW),
    429: ("throttled", "is limiting requests. Try again in a minute"),
}


def web_search_tool(as_of: date | None) -> Callable[[str], Awaitable[list[dict[str, Any]]]] | None:
    """The tool, or None where there is no key or the present run may not search."""
    if not (ALLOWED.get() and os.environ.get(KEY, "").strip()):
        return None

    async def web_search(query: str) -> list[dict[str, Any]]:
        """Search the web for news, articles, recent events and background on any company, person or subject.

        Gives each page's title, url, snippet and date.

        Args:
            query: What to search for, in a few words.
        """
        if not ALLOWED.get():
            raise ToolError("Web search is off, as it is in any run with your own material. --web turns it on.")
        words = " ".join(query.encode(errors="replace").decode().split())[:QUERY_CHARACTERS]
        if not words:
            raise ToolError("web_search needs a query: say what to search for.")
        past = as_of if as_of and as_of < date.today() else None
        pages = [page for result in await _search(words, past) if (page := _page(result, past))]
        if not pages:
            when = f" dated {past} or earlier" if past else ""
            raise ToolError(f"The web search found no page{when} for {words[:80]!r}.", "empty")
        return list({page["url"]: page for page in pages}.values())

    return web_search


async def _search(query: str, past: date | None) -> list[Any]:
    perplexity = await asyncio.to_thread(__import__, "perplexity")  # a slow import must not hold up other subtasks
    key = os.environ.get(KEY, "").strip()
    if not (key and key.isascii() and key.isprintable()):
        raise ToolError(f"{KEY} is empty or holds characters that no key has. Copy it again.", "unauthorised")
    filters = {}
    if past:
        before = f"{past + timedelta(days=1):%m/%d/%Y}"
        filters = {"search_before_date_filter": before, "last_updated_before_filter": before}
    try:
        # The SDK's two retries, which honour Retry-After, are the only ones.
        async with perplexity.AsyncPerplexity(api_key=key, timeout=SECONDS) as client, asyncio.timeout(2 * SECONDS):
            reply = await client.search.with_raw_response.create(
                query=query, max_results=RESULTS, max_tokens_per_page=TOKENS_PER_PAGE, **filters
            )
            results = (await reply.json())["results"]
    except perplexity.APIStatusError as error:
        kind, cause = FAILURES.get(error.status_code, DOWN)
        raise ToolError(f"Perplexity (HTTP {error.status_code}) {cause}.", kind) from None
    except (perplexity.APITimeoutError, TimeoutError):
        raise ToolError(f"Perplexity {TOO_SLOW[1]}.", "timed_out") from None
    except perplexity.APIError:
        raise ToolError("Perplexity cannot be reached. Check the network.", "unavailable") from None
    except (ValueError, KeyError, TypeError):
        results = None
    if not isinstance(results, list):
        raise ToolError("Perplexity's reply holds no search results. Check PERPLEXITY_BASE_URL.", "unavailable")
    return results


def _page(result: Any, past: date | None) -> dict[str, Any] | None:
    """The SDK doesn't check a reply against its types, so any field may be missing."""
    if not isinstance(result, dict) or not str(result.get("url")).lower().startswith(("http://", "https://")):
        return None
    published, updated = _day(result.get("date")), _day(result.get("last_updated"))
    # The snippet is of the page as it was last changed, and an undated page may be of any time.
    if past and max(filter(None, (published, updated)), default=date.max) > past:
        return None
    title, snippet = (str(result.get(field) or "") for field in ("title", "snippet"))
    return {"title": title or result["url"], "url": result["url"], "snippet": snippet, "date": published or updated}


def _day(text: object) -> date | None:
    try:
        return date.fromisoformat(str(text)[:10])
    except ValueError:
        return None
