"""Calls a tool: the first provider that has the data answers."""

from __future__ import annotations

import asyncio
import weakref
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, time
from pathlib import Path
from typing import Any, Protocol

from tools_index.calls import dates, filings, quirks
from tools_index.calls.arguments import provider_named, validate
from tools_index.calls.builtin import SCREENER
from tools_index.calls.cache import Reply
from tools_index.calls.corrections import corrected
from tools_index.calls.failures import combined, of_providers
from tools_index.calls.links import Links
from tools_index.calls.own import call_own_tool
from tools_index.calls.peers import peers_of
from tools_index.calls.request import Request
from tools_index.calls.rows import stack, to_table, without_empty_columns
from tools_index.calls.vendors import Gate, Vendors
from tools_index.spec import Provider, Result, Tool, ToolError

_SCREENERS = {"nasdaq": "Nasdaq's stock screener", "sample": "the sample market"}
_SYMBOLS_AT_ONCE = 8


class Index(Protocol):
    """What an executor needs of a `ToolIndex`."""

    @property
    def home(self) -> Path: ...
    @property
    def openbb_python(self) -> str | Path | None: ...
    @property
    def sample(self) -> bool: ...
    def get(self, name: str) -> Tool: ...
    def usable(self, tool: Tool) -> Sequence[Provider]: ...


class Executor:
    """Serves any number of concurrent calls, from any thread or event loop, until it is closed."""

    def __init__(
        self,
        index: Index,
        *,
        recordings: str | Path | None = None,
        as_of: date | str | None = None,
        refresh: bool = False,
        gate: Gate | None = None,
        record: str | Path | None = None,
        contact: str | None = None,
    ) -> None:
        """`record` is a folder to save vendors' replies in. `contact` is the email address that the SEC asks for."""
        self._index = index
        self.as_of = dates.last_day(as_of)
        if as_of and not self.as_of:
            raise ToolError(f"as_of must be a date written YYYY-MM-DD, not {as_of!r}.")
        self._vendors = Vendors(
            Path(index.home),
            index.openbb_python,
            recordings=Path(recordings).expanduser().resolve() if recordings else None,
            sample=index.sample,
            refresh=refresh,
            gate=gate,
            record=Path(record).expanduser().resolve() if record else None,
            contact=contact,
        )
        self._links = Links()
        self._closing = weakref.finalize(self, self._vendors.pool.close)

    async def call(
        self, name: str, arguments: Mapping[str, Any], provider: str | None = None, *, skip: Collection[str] = ()
    ) -> Result:
        """The tool's rows, from `provider` or else from the first that has them and is not in `skip`."""
        if not self._closing.alive:
            raise ToolError("This executor is closed. Make a new one.", "unavailable")
        tool, arguments = self._index.get(name), dict(arguments)
        if "provider" not in tool.parameters:  # OpenBB's own way to choose one
            provider = arguments.pop("provider", None) or provider
        errors: dict[str, ToolError] = {}
        short: list[tuple[int, Result]] = []
        candidates = self._candidates(tool, provider, skip)
        for candidate in [p for p in candidates if quirks.covers(p, arguments.get("symbol"))] or candidates:
            try:
                checked = validate(tool, candidate, arguments)
                self._links.check(tool, candidate, checked)
                lacking, result = await self._from(Request.of(tool, candidate, checked, self.as_of))
            except ToolError as error:
                errors[candidate.name] = error
                if error.kind not in ("empty", "invalid") and quirks.quirk_of(tool.name, candidate).own_universe:
                    break
                continue
            short.append((lacking, result))
            if not lacking:
                break
        if not short:
            raise of_providers(errors)
        result = min(short, key=lambda attempt: attempt[0])[1]
        self._links.remember(result.rows)
        return _after(list(errors.values()), result)

    def warm(self, providers: Iterable[str]) -> None:
        """Start these providers' workers now, so that they load while something else happens."""
        for name in providers:
            if not self._index.sample and name not in ("sample", "user") and self._vendors.has(name):
                self._vendors.pool.warm(name)

    def trust_links(self, text: str) -> None:
        """Let tools fetch the links in text that the user wrote, beside those that tools return."""
        self._links.trust(text)

    def close(self) -> None:
        self._closing()

    def __enter__(self) -> Executor:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def _candidates(self, tool: Tool, chosen: str | None, skip: Collection[str]) -> list[Provider]:
        wanted = [provider_named(tool, str(chosen))] if chosen else [p for p in tool.providers if p.name not in skip]
        if self._index.sample and tool.kind not in ("analytics", "user"):
            wanted = [provider for provider in wanted if provider.name == "sample"]
            if not wanted:
                raise ToolError(f"The sample market has no such data for {tool.name}. Leave out --sample.", "empty")
        usable = {provider.name for provider in self._index.usable(tool)}
        if candidates := [provider for provider in wanted if provider.name in usable]:
            return quirks.in_order(tool.name, candidates)
        if keys := [" and ".join(provider.keys) for provider in wanted if provider.keys]:
            raise ToolError(f"{tool.name} needs a key: set {' or '.join(dict.fromkeys(keys))}.", "missing_key")
        if wanted:
            raise ToolError(
                f"No provider of {tool.name} is allowed. Add {wanted[0].name} to --providers.", "unavailable"
            )
        raise ToolError(f"No other provider serves {tool.name}.", "empty")

    async def _from(self, request: Request) -> tuple[int, Result]:
        """One provider's result, and how many of the symbols or periods asked for it lacks."""
        symbols = request.symbols()
        if not symbols:
            return await self._one(request)
        turns = asyncio.Semaphore(_SYMBOLS_AT_ONCE)

        async def attempt(symbol: str) -> tuple[int, Result] | ToolError:
            async with turns:
                try:
                    return await self._one(request.about(symbol))
                except ToolError as error:
                    return error

        outcomes = dict(zip(symbols, await asyncio.gather(*map(attempt, symbols)), strict=True))
        errors = [outcome for outcome in outcomes.values() if isinstance(outcome, ToolError)]
        found = {symbol: outcome for symbol, outcome in outcomes.items() if not isinstance(outcome, ToolError)}
        if not found:
            raise combined(errors)
        results = [result for _, result in found.values()]
        notes = [note for result in results for note in result.notes]
        if errors:
            notes.append(f"Missing: {', '.join(s for s in symbols if s not in found)}. {combined(errors)}")
        return len(errors) * (request.limit or 1) + sum(lacking for lacking, _ in found.values()), replace(
            results[0],
            arguments={**results[0].arguments, "symbol": ",".join(found)},
            rows=stack({symbol: result.rows for symbol, (_, result) in found.items()}),
            fetched_at=min(result.fetched_at for result in results),
            warnings=tuple(dict.fromkeys(warning for result in results for warning in result.warnings)),
            notes=tuple(dict.fromkeys(notes)),
            cached=all(result.cached for result in results),
        )

    async def _one(self, request: Request) -> tuple[int, Result]:
        try:
            reply = corrected(request, await self._reply(request))
            rows, notes = request.shape(reply.rows, reply.recorded_on or reply.fetched_at.date())
            if not rows.num_rows and reply.incomplete:
                raise ToolError(f"{reply.notes[-1]} Try again later.", "unavailable")
            if not rows.num_rows:
                raise ToolError(request.nothing_within(reply.rows), "empty")
        except ToolError as error:
            if error.kind == "empty" and (wider := request.wider()):
                return await self._one(wider)
            raise
        lacking = 0
        if request.limit and quirks.matches(request.tool.name, quirks.STATEMENTS):
            lacking = request.limit - rows.num_rows
        if lacking:
            notes.append(f"{request.provider.name} has fewer periods of {request.subject} than were asked for.")
        return lacking, Result(
            tool=request.tool.name,
            provider=request.provider.name,
            arguments=request.as_json(request.arguments),
            rows=without_empty_columns(rows),
            fetched_at=datetime.combine(reply.recorded_on, time(), UTC) if reply.recorded_on else reply.fetched_at,
            warnings=reply.warnings,
            notes=(*request.notes, *reply.notes, *notes),
            cached=reply.cached,
            snapshot=request.tool.kind != "analytics" and (request.quirk.forecast or not dates.is_dated(rows)),
            asked=request.as_json(request.asked),
            months=request.months(reply.rows),
        )

    async def _reply(self, request: Request) -> Reply:
        route, name = request.provider.route, request.provider.name
        if "callable" in route:
            return await call_own_tool(request)
        if "derived" in route:
            return await self._peers(request)
        if name == "sample":
            from tools_index.sample.serve import FICTIONAL, LAST_DAY, serve

            rows = serve(request.tool.name, request.arguments, request.as_of)
            return Reply(to_table(rows), datetime.now(UTC), notes=(FICTIONAL,), recorded_on=LAST_DAY)
        if request.tool.kind != "analytics" and not self._vendors.may_have(request):
            raise ToolError(f"{name} has no data for {request.subject}{request.span} offline.", "empty")
        if request.as_of and filings.reads_a_filing(request):
            listing = self._underlying(filings.FILINGS)
            wanted = {"symbol": request.arguments["symbol"], "form_type": filings.FORMS}
            made = await self._vendors.fetch(Request(listing, provider_named(listing, name), wanted))
            return await filings.as_filed(request, made.rows.to_pylist(), request.as_of, self._vendors.fetch)
        return await self._vendors.fetch(request)

    def _underlying(self, name: str) -> Tool:
        """A tool that another is built on, even where `--tools` does not offer it."""
        return getattr(self._index, "catalogued", self._index.get)(name)

    async def _peers(self, request: Request) -> Reply:
        screener = self._underlying(SCREENER)
        symbol, scope = request.arguments["symbol"], request.arguments.get("scope", "country")
        try:
            listings = await self._reply(Request(screener, provider_named(screener, request.provider.name), {}))
        except ToolError as error:  # a market with no stocks at all is a failure too, and not a lack of peers
            problem = f"The peers of {symbol.upper()} are not known, since the stock screener failed. {error}"
            raise ToolError(problem, "unavailable" if error.kind == "empty" else error.kind) from error
        rows, notes = peers_of(listings.rows, symbol, scope, _SCREENERS[request.provider.name])
        return replace(listings, rows=rows, notes=(*notes, *listings.notes))


def _after(errors: list[ToolError], result: Result) -> Result:
    """Say who was asked in vain. A reader needs to know only of failures, not of who merely lacks the data."""
    failures = [error for error in errors if error.kind not in ("empty", "invalid", "missing_key")]
    notes = [f"{error} The data is from {result.provider} instead." for error in failures[:1]]
    return replace(result, warnings=(*map(str, errors), *result.warnings), notes=(*result.notes, *notes))
