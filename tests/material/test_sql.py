import subprocess
import sys
import time
from datetime import date

import psutil
import pyarrow as pa
import pytest

from copilot.worksheet.sql import rules
from copilot.worksheet.sql.lineage import trace
from copilot.worksheet.sql.query import QueryError, run_query

TABLES = {
    "t1": pa.table(
        {"symbol": ["ZED", "ACME", "NA"], "close": [200.1, 50.0, None], "date": [date(2025, 1, d) for d in (2, 3, 6)]}
    ),
    "t2": pa.table({"symbol": ["ACME", "ZED"], "Shares": [10, 3]}),
}
ENDLESS = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT max(n) FROM r"
CLOSE, SHARES = ("t1", "close"), ("t2", "Shares")


def lineage(sql):
    schema = {name: rows.column_names for name, rows in TABLES.items()}
    return trace(rules.parse(sql), schema, 1)[0]


def test_a_join_gives_plain_numbers_with_their_lineage():
    sql = "SELECT sum(shares*close) AS worth, sum(shares) n, sum(shares) * 1.5 n, 181.30 AS made_up FROM T1 JOIN t2 USING (symbol); "  # noqa: E501
    result = run_query(sql, {**TABLES, "t3": TABLES["t1"]})
    assert result.rows.to_pylist() == [{"worth": pytest.approx(1100.3), "n": 13, "n_1": 19.5, "made_up": 181.3}]
    assert result.tables == ["t1", "t2"]
    assert result.derived == {"worth": {CLOSE, SHARES}, "n": {SHARES}, "n_1": {SHARES}, "made_up": set()}
    assert result.literals == {"worth": [], "n": [], "n_1": [1.5], "made_up": [181.3]}


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT 181.30",
        "SELECT 181.30 FROM t1",
        "SELECT 181.30 AS close FROM t1 WHERE close > 0",
        "SELECT max(181.3) FROM t1",
        "SELECT sum(181.3) FROM t1",
        "WITH c AS (SELECT 181.3 AS close) SELECT c.close FROM c, t1",
        "WITH t1 AS (SELECT 181.3 AS close) SELECT close FROM t1",
        "SELECT v FROM (VALUES (181.3)) x(v), t1",
        "SELECT CASE WHEN close > 0 THEN 181.3 ELSE close END FROM t1",
        "SELECT CASE WHEN close > 0 THEN 1 END FROM t1",
        "SELECT if(close > 0, 181.3, NULL) FROM t1",
        "SELECT coalesce(close, 181.3) FROM t1",
        "SELECT coalesce(close, 0) FROM t1",
        "SELECT coalesce(close, 181.3) * 1 FROM t1",
        "SELECT least(close, 181.3) FROM t1",
        "SELECT close*0+181.3 FROM t1",
        "SELECT close*(1-1)+181.3 FROM t1",
        "SELECT close-close+181.3 FROM t1",
        "SELECT close/close*181.3 FROM t1",
        "SELECT z + 181.3 FROM (SELECT 0.0 * close AS z FROM t1)",
        "SELECT close FROM t1 UNION ALL SELECT 181.3",
        "SELECT lag(close, 9, 181.3) OVER () FROM t1",
        "SELECT arg_max(181.3, close) FROM t1",
        "SELECT first(181.3 ORDER BY close) FROM t1",
        "SELECT [close, 181.3][2] FROM t1",
        "SELECT replace(symbol, symbol, '181.3')::DOUBLE FROM t1",
        "SELECT close * ascii('a') FROM t1",
        "SELECT (SELECT 181.3) FROM t1",
        "SELECT count(*) FROM (VALUES (1), (2))",
        "SELECT count(*) FROM t1, (VALUES (1), (2))",
        "SELECT close FROM (SELECT * REPLACE (181.3 AS close) FROM t1)",
        ENDLESS,
    ],
)
def test_a_typed_number_never_counts_as_derived(sql):
    assert not lineage(sql).derived


@pytest.mark.parametrize(
    ("sql", "columns", "literals"),
    [
        ("SELECT count(*) FROM t1 WHERE close > 100", {("t1", "*")}, set()),
        ("SELECT count(DISTINCT close) FROM t1", {CLOSE}, set()),
        ("SELECT round(close * 100, 2) FROM t1 LIMIT 5", {CLOSE}, {100}),
        ("SELECT close / lag(close, 5) OVER (ORDER BY date) - 1 FROM t1", {CLOSE}, {1}),
        ("SELECT close / nullif(sum(close) OVER (), 0) FROM t1", {CLOSE}, set()),
        ("SELECT close / (SELECT max(close) FROM t1) FROM t1", {CLOSE}, set()),
        ("SELECT sum(CASE WHEN symbol = 'ZED' THEN close ELSE 0 END) FROM t1", {CLOSE}, {0}),
        ("SELECT sum(CASE WHEN close > 60 THEN 1 ELSE 0 END) FROM t1", {CLOSE}, {0, 1}),
        ("SELECT arg_max(close, date) FROM t1", {CLOSE}, set()),
        ("SELECT quantile_cont(close, 0.9) FROM t1", {CLOSE}, set()),
        ("SELECT stddev(ln(close)) * sqrt(252) FROM t1", {CLOSE}, {252}),
        ("SELECT avg(close) FILTER (WHERE close > 7) FROM t1", {CLOSE}, set()),
        ("SELECT year(date) FROM t1", {("t1", "date")}, set()),
        ("SELECT close FROM t1 UNION SELECT shares FROM t2", {CLOSE, SHARES}, set()),
        ("WITH a(x) AS (SELECT close FROM t1), b AS (SELECT * FROM a) SELECT -x FROM b", {CLOSE}, set()),
        ("SELECT close * n FROM t1 JOIN (VALUES ('ZED', 40)) v(s, n) ON s = symbol", {CLOSE}, {40}),
        ("SELECT (SELECT shares * close FROM t2 WHERE t2.symbol = t1.symbol) FROM t1", {CLOSE, SHARES}, set()),
    ],
)
def test_a_calculation_names_its_stored_columns_and_its_constants(sql, columns, literals):
    found = lineage(sql)
    assert (found.derived, found.columns, found.literals) == (True, columns, literals)


def test_only_tables_that_are_really_read_are_listed():
    query = rules.parse("WITH t1 AS (SELECT 1 AS x), idle AS (FROM t3) SELECT x, (SELECT count(*) FROM t2) FROM t1")
    assert rules.tables_read(query, ["t1", "t2", "t3"]) == rules.tables_read(query, ["t2"]) == ["t2"]


@pytest.mark.parametrize(
    ("sql", "remedy"),
    [
        ("DELETE FROM t1", "single SELECT"),
        ("WITH d AS (DELETE FROM t1 RETURNING *) SELECT * FROM d", "single SELECT"),
        ("SELECT 1; SELECT 2", "single SELECT"),
        ("SELECT * FROM t9", "The tables are: t1, t2"),
        ("SELECT * FROM read_csv('own.csv')", "cannot be read"),
        ("SELECT * FROM 'own.csv'", "cannot be read"),
        ("SELECT random()", "another result"),
        ("SELECT * FROM t1 WHERE date < current_date", "write dates out"),
        ("SELECT now()", "write dates out"),
        ("SELECT * FROM t1 USING SAMPLE 1", "no sampling"),
    ],
)
def test_sql_that_writes_reads_files_or_cannot_be_repeated_is_refused(sql, remedy):
    with pytest.raises(QueryError, match=remedy):
        rules.tables_read(rules.parse(sql), list(TABLES))


def test_the_engine_itself_can_neither_read_nor_write_a_file(tmp_path):
    import duckdb

    from copilot.worksheet.sql.worker import _connect

    (tmp_path / "own.csv").write_text("a\n1\n")
    connection = _connect(TABLES, 2**28)
    for sql in (f"FROM '{tmp_path}/own.csv'", f"COPY t1 TO '{tmp_path}/out.csv'", "SET enable_external_access = true"):
        with pytest.raises(duckdb.Error):
            connection.execute(sql)
    assert not (tmp_path / "out.csv").exists()


def test_a_wrong_column_is_answered_with_the_right_ones():
    with pytest.raises(QueryError, match=r"price.*Columns of t1: symbol, close, date"):
        run_query("SELECT price FROM t1", TABLES)


def test_groups_come_in_a_fixed_order_and_nothing_is_infinite():
    rows = run_query("SELECT symbol, sum(close) / 0 AS x FROM t1 GROUP BY 1 -- by name", TABLES).rows
    assert rows.to_pydict() == {"symbol": ["ACME", "NA", "ZED"], "x": [None] * 3}


def test_a_huge_result_is_refused():
    with pytest.raises(QueryError, match="LIMIT"):
        run_query("SELECT * FROM big", {"big": pa.table({"n": list(range(10_001))})})


def test_a_query_is_stopped_at_its_memory_limit():
    with pytest.raises(QueryError, match="memory"):
        run_query("SELECT length(repeat(symbol, 100000000)) FROM t1", TABLES, memory_bytes=2**27, seconds=120)


def test_a_query_is_stopped_at_its_deadline():
    with pytest.raises(QueryError, match="after 2 seconds"):
        run_query(ENDLESS, {}, seconds=2)
    assert not [child for child in psutil.Process().children() if "sql.worker" in " ".join(child.cmdline())]


def test_the_worker_dies_with_its_parent():
    code = f"from copilot.worksheet.sql.query import run_query; run_query({ENDLESS!r}, {{}}, seconds=300)"
    with subprocess.Popen([sys.executable, "-c", code]) as parent:
        while not (workers := psutil.Process(parent.pid).children()) or sum(workers[0].cpu_times()[:2]) < 1:
            time.sleep(0.1)
        parent.kill()
    deadline = time.monotonic() + 30
    try:
        while workers[0].status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                workers[0].kill()
                pytest.fail("the worker outlived its parent")
            time.sleep(0.1)
    except psutil.NoSuchProcess:
        pass
