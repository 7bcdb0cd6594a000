"""Which SQL may run: one SELECT, over stored tables, that gives the same rows whenever it is run again."""

from __future__ import annotations

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers
from sqlglot.optimizer.scope import Scope, traverse_scope

from copilot.worksheet.sql.query import QueryError

ONLY_SELECT = "Only a single SELECT statement can be run; nothing can be changed or set."
WRITING = (exp.DML, exp.DDL, exp.Command, exp.Into)
REORDERING = (exp.Group, exp.Join, exp.Distinct, exp.SetOperation, exp.Window, exp.Pivot)
UNREPEATABLE_NODES = (
    *(exp.CurrentDate, exp.CurrentTime, exp.CurrentTimestamp, exp.Localtime, exp.Localtimestamp),
    *(exp.Rand, exp.Uuid, exp.TableSample),
)
UNREPEATABLE_FUNCTIONS = {
    *("now", "today", "ago", "transaction_timestamp", "get_current_time", "get_current_timestamp"),
    *("current_localtime", "current_localtimestamp", "current_setting", "getenv"),
    *("uuidv4", "uuidv7", "gen_random_uuid", "reservoir_quantile", "sleep_ms"),
}


def parse(sql: str) -> exp.Query:
    try:
        statements = [s for s in sqlglot.parse(sql, "duckdb") if s and not isinstance(s, exp.Semicolon)]
    except (SqlglotError, RecursionError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise QueryError(f"The query cannot be checked ({cause}). Write it in plainer SQL.") from None
    query = statements[0] if len(statements) == 1 else None
    if not isinstance(query, exp.Query) or query.find(*WRITING):
        raise QueryError(ONLY_SELECT)
    for node in query.walk():
        if _unrepeatable(node):
            raise QueryError(
                f"{node.sql('duckdb').strip()[:60]} would give another result next time, so the answer could not be "
                "checked again. Use no sampling or random values, and write dates out, as in DATE '2030-01-31'."
            )
    return normalize_identifiers(query, dialect="duckdb")


def _unrepeatable(node: object) -> bool:
    if isinstance(node, exp.Anonymous):
        name = node.name.lower()
        return name in UNREPEATABLE_FUNCTIONS or (name == "age" and len(node.expressions) == 1)
    return isinstance(node, UNREPEATABLE_NODES)


def tables_read(query: exp.Query, known: list[str]) -> list[str]:
    """The stored tables that the query reads. A CTE is none, even where it takes a stored table's name."""
    try:
        scopes = traverse_scope(query)
        names = _reached(scopes[-1], set()) if scopes else set()
    except SqlglotError as error:
        raise QueryError(f"{error}. Give each table in the query an alias of its own.") from None
    # A CTE that is never used may name any table: a stored query is run again with only those that it reads.
    unknown = names - {name.lower() for name in known}
    for table in query.find_all(exp.Table):
        if table.db or not isinstance(table.this, exp.Identifier) or table.name in unknown:
            raise QueryError(
                f"There is no table {table.sql('duckdb')[:80]}, and files and table functions cannot be read. "
                f"The tables are: {', '.join(known) or 'none yet'}."
            )
    return [name for name in known if name.lower() in names]


def _reached(scope: Scope, seen: set[int]) -> set[str]:
    if id(scope) in seen:
        return set()
    seen.add(id(scope))
    sources = [source for _, source in scope.selected_sources.values()]
    names = {source.name for source in sources if isinstance(source, exp.Table)}
    for inner in [*sources, *scope.subquery_scopes, *scope.set_operation_scopes, *scope.table_scopes]:
        if isinstance(inner, Scope):
            names |= _reached(inner, seen)
    return names


def order_is_arbitrary(query: exp.Query) -> bool:
    """Whether the order of the rows is left to the engine, whose next version may choose another."""
    ordered = any(part.args.get("order") for part in query.find_all(exp.Query))
    return not query.args.get("order") and not ordered and query.find(*REORDERING) is not None
