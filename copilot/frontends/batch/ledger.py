"""What all workers share beside the queue: the budget, turns at rate limits, and signs of life.

Times are the database's, so the workers' clocks need not agree.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from copilot.frontends.batch.orders import FORMAT

_NOW = {
    "postgresql": "CAST(extract(epoch FROM clock_timestamp()) AS DOUBLE PRECISION)",
    "sqlite": "((julianday('now') - 2440587.5) * 86400)",
}
_TABLES = {
    "batches": "id TEXT PRIMARY KEY, touched DOUBLE PRECISION, tokens BIGINT, cost DOUBLE PRECISION",
    "holds": "id TEXT PRIMARY KEY, batch TEXT, worker TEXT, tokens BIGINT, cost DOUBLE PRECISION",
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

    def within(self, tokens: int | None, cost: float) -> bool:
        return (tokens is None or self.tokens <= tokens) and self.cost <= cost


class Ledger:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine
        self._words = {name: f"fincopilot{FORMAT}_{name}" for name in _TABLES} | {"now": _NOW[engine.dialect.name]}
        with engine.begin() as connection:
            if engine.dialect.name == "postgresql":  # workers that start together would each create the tables
                self._run(connection, f"SELECT pg_advisory_xact_lock({_SETUP_LOCK})")
            for name, columns in _TABLES.items():
                self._run(connection, f"CREATE TABLE IF NOT EXISTS {{{name}}} ({columns})")

    def now(self) -> float:
        return float(self._once("SELECT {now}")[0][0])

    def idle_seconds(self, batch: str) -> float | None:
        """None for a batch that is not known."""
        found = self._once("SELECT {now} - touched FROM {batches} WHERE id = :batch", batch=batch)
        return float(found[0][0]) if found else None

    def open(self, batch: str) -> None:
        self._once(
            "INSERT INTO {batches} VALUES (:batch, {now}, 0, 0) ON CONFLICT (id) DO UPDATE SET touched = {now}",
            batch=batch,
        )

    def forget(self, batch: str) -> None:
        self._once("DELETE FROM {holds} WHERE batch = :batch", batch=batch)
        self._once("DELETE FROM {batches} WHERE id = :batch", batch=batch)

    def spent(self, batch: str) -> Amount:
        return Amount(*next(iter(self._once("SELECT tokens, cost FROM {batches} WHERE id = :batch", batch=batch)), ()))

    def hold(
        self, hold: str, batch: str, worker: str, need: Amount, max_tokens: int | None, max_cost: float
    ) -> tuple[bool, Amount | None]:
        """Sets `need` aside if it fits beside all other holds. Also gives what is spent; None if the batch is over."""
        with self._engine.begin() as connection:
            # Writing first locks the batch's row, in both kinds of database.
            lock = "UPDATE {batches} SET touched = {now} WHERE id = :batch RETURNING tokens, cost"
            if not (found := self._run(connection, lock, batch=batch)):
                return False, None
            spent = Amount(*found[0])
            others = self._run(connection, "SELECT tokens, cost FROM {holds} WHERE batch = :batch", batch=batch)
            fits = sum((Amount(*other) for other in others), spent + need).within(max_tokens, max_cost)
            if fits:
                add = "INSERT INTO {holds} VALUES (:hold, :batch, :worker, :tokens, :cost)"
                self._run(connection, add, hold=hold, batch=batch, worker=worker, **vars(need))
            return fits, spent

    def settle(self, hold: str, batch: str, used: Amount) -> None:
        with self._engine.begin() as connection:
            self._charge(connection, batch, used)
            self._run(connection, "DELETE FROM {holds} WHERE id = :hold", hold=hold)

    def write_off(self, batch: str, worker: str) -> None:
        """A dead worker's calls may have been billed in full, so what it held counts as spent."""
        with self._engine.begin() as connection:
            self._charge(connection, batch, Amount())  # locks in the same order as the others do
            take = "DELETE FROM {holds} WHERE batch = :batch AND worker = :worker RETURNING tokens, cost"
            for held in self._run(connection, take, batch=batch, worker=worker):
                self._charge(connection, batch, Amount(*held))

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
        self._once(
            "INSERT INTO {workers} VALUES (:worker, {now}) ON CONFLICT (id) DO UPDATE SET seen = {now}", worker=worker
        )

    def sign_off(self, worker: str) -> None:
        self._once("DELETE FROM {workers} WHERE id = :worker", worker=worker)

    def alive(self, within: float) -> set[str]:
        return {row[0] for row in self._once("SELECT id FROM {workers} WHERE seen > {now} - :within", within=within)}

    def _charge(self, connection: sa.Connection, batch: str, amount: Amount) -> None:
        add = "UPDATE {batches} SET tokens = tokens + :tokens, cost = cost + :cost WHERE id = :batch"
        self._run(connection, add, batch=batch, **vars(amount))

    def _once(self, sql: str, **values: Any) -> list[Any]:
        with self._engine.begin() as connection:
            return self._run(connection, sql, **values)

    def _run(self, connection: sa.Connection, sql: str, **values: Any) -> list[Any]:
        result = connection.execute(sa.text(sql.format(**self._words)), values)
        return list(result) if result.returns_rows else []
