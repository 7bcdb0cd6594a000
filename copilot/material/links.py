"""The link check: a cited link must come from a tool's result and, when online, must answer."""

from __future__ import annotations

import asyncio
import ipaddress
import re
import socket
from collections.abc import Awaitable, Callable, Iterable
from typing import TYPE_CHECKING

from copilot.material import web

if TYPE_CHECKING:
    import httpx

__all__ = ["check_links", "links_in"]

Resolver = Callable[[str, int], Awaitable[list[str]]]

SECONDS = 10.0  # for one link, with its redirects
MAX_REDIRECTS = 5
AT_ONCE = 6
# The page is there, but wants a login or a browser, as those of many publishers and of the SEC do.
GUARDED = {401, 402, 403, 429, 451}
NOT_PUBLIC = "does not lead to a public http(s) address"
# IPv6 addresses that stand for the IPv4 address in their last four bytes.
CARRYING_IPV4 = (ipaddress.ip_network("64:ff9b::/96"), ipaddress.ip_network("::ffff:0:0/96"))

_LINK = re.compile(
    r"""(?: (?<![a-z0-9+.-])[a-z][a-z0-9+.-]{1,15}:// | \bwww\.(?=\w)   # written out
          | (?:(?<=\]\()|(?<=\]\(<)|(?<=\]:\ ))(?://|[a-z]{2,15}:)      # any other target of a Markdown link
        ) (?: [^\s<>"`()\[\]|] | \([^\s<>"()]*\) | (?<=//)\[[0-9a-f:.]+\] | \[\w*\](?==) )+""",
    re.IGNORECASE | re.VERBOSE,
)


class _Fails(Exception):
    """The reason, as it follows the link in a sentence."""


def links_in(text: str) -> list[str]:
    """Every link in plain text or Markdown, once, in order."""
    return list(dict.fromkeys(found.rstrip(".,;:!?*'”’") for found in _LINK.findall(text)))


async def check_links(
    urls: Iterable[str],
    *,
    allowed: set[str],
    online: bool,
    resolver: Resolver | None = None,
    transport: httpx.AsyncBaseTransport | None = None,
) -> dict[str, str]:
    """The links that fail, each with its reason. Only those in `allowed`, which tools returned, are ever fetched."""
    returned = {_same_page(url): url for url in sorted(allowed)}
    turns = asyncio.Semaphore(AT_ONCE)

    async def problem(url: str) -> str:
        original = url if url in allowed else returned.get(_same_page(url))
        if original is None:
            return "was not returned by any tool"
        try:
            target = _parse(original)
            if online and web.ALLOWED.get():  # in a private run a link may be from the user's own files
                async with turns, asyncio.timeout(SECONDS):
                    await _follow(target, resolver or _resolve, transport)
        except TimeoutError:
            return "did not answer in time"
        except _Fails as reason:
            return str(reason)
        return ""

    distinct = list(dict.fromkeys(urls))
    problems = await asyncio.gather(*map(problem, distinct))
    return {url: reason for url, reason in zip(distinct, problems, strict=True) if reason}


def _same_page(url: str) -> str:
    return url.replace("&amp;", "&").partition("#")[0].rstrip("/.")


def _parse(url: str, base: httpx.URL | None = None) -> httpx.URL:
    """Refuses what can be seen not to be public without asking the network."""
    import httpx

    try:
        target = base.join(url) if base else httpx.URL(url)
        host = target.raw_host.decode().rstrip(".")
    except (httpx.InvalidURL, ValueError):
        raise _Fails("is no valid address") from None
    if target.scheme not in ("http", "https") or target.userinfo or not 0 < (target.port or 80) < 2**16:
        raise _Fails(NOT_PUBLIC)
    ending = host.rpartition(".")[2]
    if ":" in host or ending[:1].isdigit():
        if not _is_public(host):
            raise _Fails(NOT_PUBLIC)
    elif "." not in host or ending in ("localhost", "local", "internal"):
        raise _Fails(NOT_PUBLIC)
    return target


def _is_public(text: str) -> bool:
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return False
    if isinstance(address, ipaddress.IPv6Address):
        if any(address in network for network in CARRYING_IPV4):
            address = ipaddress.IPv4Address(address.packed[-4:])
        elif address.sixtofour or address.is_site_local:
            return False
    return address.is_global and not address.is_multicast and not address.is_reserved


async def _resolve(host: str, port: int) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


async def _follow(url: httpx.URL, resolver: Resolver, transport: httpx.AsyncBaseTransport | None) -> None:
    for _ in range(MAX_REDIRECTS + 1):
        try:
            addresses = await resolver(url.raw_host.decode(), url.port or (443 if url.scheme == "https" else 80))
        except (OSError, UnicodeError):
            addresses = []
        if not addresses:
            raise _Fails("names a host that cannot be found")
        if not all(map(_is_public, addresses)):
            raise _Fails(NOT_PUBLIC)
        response = await _get(url, addresses, transport)
        if not response.has_redirect_location:
            if response.is_error and response.status_code not in GUARDED:
                raise _Fails(f"answers with HTTP {response.status_code}")
            return
        url = _parse(response.headers["location"], url)
    raise _Fails("redirects too often")


async def _get(url: httpx.URL, addresses: list[str], transport: httpx.AsyncBaseTransport | None) -> httpx.Response:
    """Connects to an address that was checked, never to the name, whose next look-up could give another.

    A transport of its own for each request keeps proxies and cookies out, and has each host's certificate checked.
    """
    import httpx

    headers = {"Host": url.netloc.decode(), "User-Agent": "fincopilot link check", "Accept": "*/*"}
    extensions = {"sni_hostname": url.raw_host.decode(), "timeout": {"connect": SECONDS / 3}}
    for address in addresses:
        request = httpx.Request("GET", url.copy_with(host=address), headers=headers, extensions=extensions)
        try:
            async with transport or httpx.AsyncHTTPTransport() as sender:
                response = await sender.handle_async_request(request)
                await response.aclose()  # the body is never read
                return response
        except httpx.TransportError:
            continue
    raise _Fails("cannot be reached")
