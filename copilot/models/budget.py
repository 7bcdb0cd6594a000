"""One cap on dollars, tokens and time, shared by everything that a run does."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext

from pydantic import BaseModel

from copilot.errors import BudgetSpent
from copilot.models.prices import Price, free

# One lock for all budgets: a reservation spans a run's budget and its parents', and runs may be in several threads.
_LOCK = threading.RLock()
_WAIT_SECONDS = 0.02


class Usage(BaseModel):
    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0  # None once any call's price is unknown
    seconds: float = 0.0


class Budget:
    """`None` means no cap. `spent` is what an interrupted run had used; `parent` caps several runs together."""

    def __init__(
        self,
        max_cost: float | None = None,
        max_tokens: int | None = None,
        timeout: float | None = None,
        parent: "Budget | None" = None,
        *,
        spent: Usage | None = None,
    ) -> None:
        self.max_cost, self.max_tokens, self.timeout = max_cost, max_tokens, timeout
        self._chain: list[Budget] = [self, *(parent._chain if parent else [])]
        self._used = spent.model_copy() if spent else Usage()
        self._known_cost = self._used.cost_usd or 0.0  # still capped when another model's price is unknown
        self._started = time.monotonic() - self._used.seconds
        self._held: list[tuple[int, float]] = []
        self._refusal: str | None = None

    @property
    def usage(self) -> Usage:
        with _LOCK:
            return self._used.model_copy(update={"seconds": round(time.monotonic() - self._started, 3)})

    @property
    def seconds_left(self) -> float | None:
        ends = [budget._started + budget.timeout for budget in self._chain if budget.timeout is not None]
        return max(0.0, min(ends) - time.monotonic()) if ends else None

    def check(self) -> None:
        """Raise `BudgetSpent` if time is up, a cap is passed, or a call has been refused."""
        for budget in self._chain:
            if refusal := budget._refusal or budget._excess(0, 0.0):
                raise BudgetSpent(refusal)
        if self.seconds_left == 0:
            raise self.out_of_time()

    def out_of_time(self) -> BudgetSpent:
        _, timeout = min((b._started + b.timeout, b.timeout) for b in self._chain if b.timeout is not None)
        return BudgetSpent(f"The time limit of {timeout:g} seconds is reached. Raise it with --timeout.")

    @asynccontextmanager
    async def reserve(self, input_tokens: int, least: int, most: int, price: Price = free) -> AsyncIterator[int]:
        """Hold the worst case of one call, and give how many tokens it may write: from `least` to `most`.

        A call that fits only if the calls under way use less than they hold waits for them.
        """
        while (granted := self._hold(input_tokens, least, most, price)) is None:
            await asyncio.sleep(_WAIT_SECONDS)
        limit, held = granted
        try:
            async with self._chain[-1].admit(*held):
                yield limit
        finally:
            with _LOCK:
                for budget in self._chain:
                    budget._held.remove(held)

    def admit(self, tokens: int, cost: float) -> AbstractAsyncContextManager[object]:
        """Entered on the outermost budget around each call. One that spans processes may wait here, or refuse."""
        return nullcontext()

    def charge(self, input_tokens: int, output_tokens: int, cost: float | None) -> None:
        with _LOCK:
            for budget in self._chain:
                used = budget._used
                used.model_calls += 1
                used.input_tokens += input_tokens
                used.output_tokens += output_tokens
                budget._known_cost += cost or 0.0
                used.cost_usd = None if cost is None or used.cost_usd is None else round(budget._known_cost, 8)

    def _hold(self, input_tokens: int, least: int, most: int, price: Price) -> tuple[int, tuple[int, float]] | None:
        with _LOCK:
            self.check()
            limit = max(least, most)
            while True:
                need = (input_tokens + limit, price(input_tokens, limit, 0) or 0.0)
                short = next((budget for budget in self._chain if budget._excess(*need)), None)
                if short is None:
                    break
                if limit == least:
                    short._refusal = short._excess(*need)
                    raise BudgetSpent(short._refusal)
                limit = max(least, limit // 2)
            for budget in self._chain:
                if budget._excess(*map(sum, zip(need, *budget._held, strict=True))):
                    return None
            for budget in self._chain:
                budget._held.append(need)
            return limit, need

    def _excess(self, tokens: float, cost: float) -> str | None:
        """What to tell the user if this much more would pass a cap."""
        used = self._used.input_tokens + self._used.output_tokens
        if self.max_tokens is not None and used + tokens > self.max_tokens:
            return f"The budget of {self.max_tokens:,} tokens allows no further model call. Raise it with --max-tokens."
        if self.max_cost is not None and self._known_cost + cost > self.max_cost:
            return f"The budget of ${self.max_cost:g} allows no further model call. Raise it with --max-cost."
        return None
