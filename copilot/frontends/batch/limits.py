"""One worker's share in a batch's budget and rate limits."""

from __future__ import annotations

import asyncio
import math
import secrets
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from copilot.errors import BudgetSpent
from copilot.frontends.batch.ledger import Amount, Ledger
from copilot.frontends.batch.orders import Terms
from copilot.models import Budget, Usage

T = TypeVar("T")
WAIT_SECONDS = 0.1


class SharedBudget(Budget):
    """Every model call first sets its worst case aside in the ledger, so all workers together stay within the caps."""

    def __init__(self, ledger: Ledger, terms: Terms, worker: str) -> None:
        self._settled = ledger.spent(terms.batch)
        elapsed = ledger.now() - terms.submitted
        so_far = Usage(input_tokens=self._settled.tokens, cost_usd=self._settled.cost, seconds=elapsed)
        super().__init__(terms.max_cost, terms.max_tokens, terms.timeout, spent=so_far)
        self._ledger, self._terms, self._worker = ledger, terms, worker
        # One thread keeps the order: a cancelled call's hold is released after it is made, never before.
        self._thread = ThreadPoolExecutor(1)

    @asynccontextmanager
    async def admit(self, tokens: int, cost: float) -> AsyncIterator[None]:
        hold = secrets.token_hex(8)
        try:
            while not await self._set_aside(hold, Amount(tokens, cost)):
                await asyncio.sleep(WAIT_SECONDS)
            yield
        finally:
            await asyncio.shield(self._in_order(self._ledger.settle, hold, self._terms.batch, self._unsettled()))

    @asynccontextmanager
    async def gate(self, name: str) -> AsyncIterator[None]:
        is_model = name.startswith("model:")
        if rate := self._terms.model_rate if is_model else self._terms.vendor_rate:
            turn = await self._in_order(self._ledger.take_turn, "model" if is_model else f"vendor:{name}", 60 / rate)
            await asyncio.sleep(turn)
        yield

    @property
    def refusal(self) -> str:
        """Why no further call is allowed, if none is."""
        try:
            self.check()
        except BudgetSpent as error:
            return str(error)
        return ""

    def close(self) -> None:
        self._thread.shutdown(wait=False)

    async def _set_aside(self, hold: str, need: Amount) -> bool:
        terms = self._terms
        caps = terms.max_tokens, terms.max_cost
        held, spent = await self._in_order(self._ledger.hold, hold, terms.batch, self._worker, need, *caps)
        if spent is None:
            self._refusal = "The batch has ended."
        elif not (spent + need).within(*caps):
            of_tokens = (spent + need).within(math.inf, terms.max_cost)
            cap, flag = (f"{terms.max_tokens:,} tokens", "tokens") if of_tokens else (f"${terms.max_cost:g}", "cost")
            self._refusal = f"The budget of {cap} allows no further model call. Raise it with --max-{flag}."
        else:
            return held
        raise BudgetSpent(self._refusal)

    def _unsettled(self) -> Amount:
        before, usage = self._settled, self.usage
        self._settled = Amount(usage.input_tokens + usage.output_tokens, self._known_cost)
        return Amount(self._settled.tokens - before.tokens, self._settled.cost - before.cost)

    def _in_order(self, work: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
        return asyncio.wrap_future(self._thread.submit(work, *arguments))
