"""What all workers share beside the queue: the budget, turns at rate limits, and signs of life.

Times are the database's, so the workers' clocks need not agree. While a server is away, work waits for it.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import sqlalchemy as sa

from copilot.frontends.batch.database import is_away
from copilot.frontends.batch.orders import FORMAT

T = TypeVar("T")
RETRY_SECONDS = 0.5
_NOW = {
    "postgresql": "CAST(extract(epoch FROM clock_timestamp()) AS DOUBLE PRECISION)",
    "sqlite": "((julianday('now') - 2440587.5) * 86400)",
}
_TABLES = {
    "batches": "id TEXT PRIMARY KEY, touched DOUBLE PRECISION, tokens BIGINT, cost DOUBLE PRECISION",
    "holds": "id TEXT PRIMARY KEY, batch TEXT, worker TEXT, tokens BIGINT, cost DOUBLE PRECISION",
    "materials": "batch TEXT PRIMARY KEY, digest TEXT",
    "turns": "name TEXT PRIMARY KEY, free DOUBLE PRECISION",
    "workers": "id TEXT PRIMARY KEY, seen DOUBLE PRECISION",
}
_SETUP_LOCK = 0x66696E63  # any number that is ours


@dataclass(frozen=True)
class Amount:
    tokens: int = 0
    cost: float = 0.0

    def __add__(self, other: Amount) -> Amount:
        return Amount(self.tokens + other.tokens, self.cost + other.cost)

    def within(self, tokens: float, cost: float) -> bool:
        return self.tokens <= tokens and self.cost <= cost


class Ledger:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine
        self._words = {name: f"fincopilot{FORMAT}_{name}" for name in _TABLES} | {"now": _NOW[engine.dialect.name]}
        with engine.begin() as connection:
            if engine.dialect.name == "postgresql":  # workers that start together would each create the tables
                self._run(connection, f"SELECT pg_advisory_xact_lock({_SETUP_LOCK})")
            for name, columns in _TABLES.items():
                self._run(connection, f"CREATE TABLE IF NOT EXISTS {{{name}}} ({columns})")
            sums = self._run(connection, "SELECT * FROM {batches}") + self._run(
                connection, "SELECT id, 0, tokens, cost FROM {holds}"
            )
            if not all(isinstance(cell, int | float) for row in sums for cell in row[1:]):
                raise sa.exc.SQLAlchemyError("its account of what was spent is damaged")

    def now(self) -> float:
        return float(self._once("SELECT {now}")[0][0])

    def idle_seconds(self, batch: str) -> float | None:
        """None for a batch that is not known."""
        found = self._once("SELECT {now} - touched FROM {batches} WHERE id = :batch", batch=batch)
        return float(found[0][0]) if found else None

    def open(self, batch: str, material: str) -> None:
        self._once(
            "INSERT INTO {materials} VALUES (:batch, :digest) ON CONFLICT (batch) DO UPDATE SET digest = :digest",
            batch=batch,
            digest=material,
        )
        self._once(
            "INSERT INTO {batches} VALUES (:batch, {now}, 0, 0) ON CONFLICT (id) DO UPDATE SET touched = {now}",
            batch=batch,
        )

    def material(self, batch: str) -> str | None:
        """The hash of the files that the batch began with."""
        return next((row[0] for row in self._once("SELECT digest FROM {materials} WHERE batch = :b", b=batch)), None)

    def forget(self, batch: str) -> None:
        self._once("DELETE FROM {holds} WHERE batch = :batch", batch=batch)
        self._once("DELETE FROM {batches} WHERE id = :batch", batch=batch)
        self._once("DELETE FROM {materials} WHERE batch = :batch", batch=batch)

    def spent(self, batch: str) -> Amount:
        return Amount(*next(iter(self._once("SELECT tokens, cost FROM {batches} WHERE id = :batch", batch=batch)), ()))

    def hold(
        self, hold: str, batch: str, worker: str, need: Amount, max_tokens: int, max_cost: float
    ) -> tuple[bool, Amount | None]:
        """Sets `need` aside if it fits beside all other holds. Also gives what is spent; None if the batch is over."""

        def work(connection: sa.Connection) -> tuple[bool, Amount | None]:
            # Writing first locks the batch's row, in both kinds of database.
            lock = "UPDATE {batches} SET touched = {now} WHERE id = :batch RETURNING tokens, cost"
            if not (found := self._run(connection, lock, batch=batch)):
                return False, None
            spent = Amount(*found[0])
            # It is there already if the reply to an earlier try was lost.
            self._run(connection, "DELETE FROM {holds} WHERE id = :hold", hold=hold)
            others = self._run(connection, "SELECT tokens, cost FROM {holds} WHERE batch = :batch", batch=batch)
            fits = sum((Amount(*other) for other in others), spent + need).within(max_tokens, max_cost)
            if fits:
                add = "INSERT INTO {holds} VALUES (:hold, :batch, :worker, :tokens, :cost)"
                self._run(connection, add, hold=hold, batch=batch, worker=worker, **vars(need))
            return fits, spent

        return self._patiently(work)

    def settle(self, hold: str, batch: str, used: Amount) -> None:
        def work(connection: sa.Connection) -> None:
            self._charge(connection, batch, used)
            self._run(connection, "DELETE FROM {holds} WHERE id = :hold", hold=hold)

        self._patiently(work)

    def write_off(self, batch: str, worker: str) -> None:
        """A dead worker's calls may have been billed in full, so what it held counts as spent."""

        def work(connection: sa.Connection) -> None:
            self._charge(connection, batch, Amount())  # locks in the same order as the others do
            take = "DELETE FROM {holds} WHERE batch = :batch AND worker = :worker RETURNING tokens, cost"
            for held in self._run(connection, take, batch=batch, worker=worker):
                self._charge(connection, batch, Amount(*held))

        self._patiently(work)

    def holders(self, batch: str) -> set[str]:
        return {row[0] for row in self._once("SELECT worker FROM {holds} WHERE batch = :batch", batch=batch)}

    def take_turn(self, name: str, gap: float) -> float:
        """Books the next turn, `gap` seconds after the one before, and gives the seconds until then."""
        book = """
            INSERT INTO {turns} VALUES (:name, {now} + :gap) ON CONFLICT (name) DO UPDATE
            SET free = CASE WHEN {turns}.free > {now} THEN {turns}.free ELSE {now} END + :gap
            RETURNING free - :gap - {now}"""
        return max(0.0, self._once(book, name=name, gap=gap)[0][0])

    def beat(self, worker: str) -> None:
        """Does not wait for a server that is away: this is how a worker notices."""
        seen = "INSERT INTO {workers} VALUES (:worker, {now}) ON CONFLICT (id) DO UPDATE SET seen = {now}"
        with self._engine.begin() as connection:
            self._run(connection, seen, worker=worker)

    def sign_off(self, worker: str) -> None:
        self._once("DELETE FROM {workers} WHERE id = :worker", worker=worker)

    def alive(self, within: float) -> set[str]:
        return {row[0] for row in self._once("SELECT id FROM {workers} WHERE seen > {now} - :within", within=within)}

    def _charge(self, connection: sa.Connection, batch: str, amount: Amount) -> None:
        add = "UPDATE {batches} SET tokens = tokens + :tokens, cost = cost + :cost WHERE id = :batch"
        self._run(connection, add, batch=batch, **vars(amount))

    def _once(self, sql: str, **values: Any) -> list[Any]:
        return self._patiently(lambda connection: self._run(connection, sql, **values))

    def _patiently(self, work: Callable[[sa.Connection], T]) -> T:
        """One transaction, tried until the server is back."""
        while True:
            try:
                with self._engine.begin() as connection:
                    return work(connection)
            except sa.exc.SQLAlchemyError as error:
                if not is_away(self._engine, error):
                    raise
            time.sleep(RETRY_SECONDS)

    def _run(self, connection: sa.Connection, sql: str, **values: Any) -> list[Any]:
        result = connection.execute(sa.text(sql.format(**self._words)), values)
        return list(result) if result.returns_rows else []
