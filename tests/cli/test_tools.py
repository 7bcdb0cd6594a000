import csv
import io
import shlex
from pathlib import Path

import pytest

from tests.support.command import run

pytestmark = pytest.mark.usefixtures("indexed_home")
PRICES = ["tools", "call", "equity.price.historical", "symbol=ZPHM", "start_date=2025-01-01", "end_date=2025-06-30"]


def test_search_gives_scores_reasons_and_missing_keys():
    found = run("tools", "search", "analyst", "price", "target", "--limit", "3", "--json").json
    assert len(found) == 3 and found[0]["score"] >= found[1]["score"] and found[0]["reasons"]
    assert "price_target" in found[0]["name"] or "consensus" in found[0]["name"]
    listed = run("tools", "search", "search FRED series").out
    assert "why: " in listed and "(needs FRED_API_KEY)" in listed


def test_show_gives_parameters_outputs_providers_and_an_example():
    shown = run("tools", "show", "equity.price.quote").out
    assert "symbol (string, required" in shown and "last_price (number" in shown and "yfinance: ready" in shown
    assert shlex.split(shown.splitlines()[-1])[:4] == ["fincopilot", "tools", "call", "equity.price.quote"]


def test_call_prints_rows_provider_and_warnings():
    reply = run("tools", "call", "equity.price.quote", "symbol=ZPHM,KSTW", "--sample", "--json").json
    assert list(reply) == ["rows", "provider", "warnings"] and reply["provider"] == "sample"
    assert [row["symbol"] for row in reply["rows"]] == ["ZPHM", "KSTW"] and "fictional" in reply["warnings"][0]


def test_piped_rows_are_a_csv_file_that_an_analytics_tool_takes():
    text = run(*PRICES, "--sample").out
    closes = [float(row["close"]) for row in csv.DictReader(io.StringIO(text))]
    Path("prices.csv").write_text(text)
    rows = run("tools", "call", "technical.sma", "data=prices.csv", "length=5", "--sample", "--json").json["rows"]
    [average] = [value for name, value in rows[-1].items() if "sma" in name.lower()]
    assert len(closes) > 100 and average == pytest.approx(sum(closes[-5:]) / 5)


def test_a_terminal_gets_the_ends_of_a_long_table_and_is_told_so():
    done = run(*PRICES, "--sample", terminal=True)
    assert "2025-01-02" in done.out and "2025-06-30" in done.out and len(done.out.splitlines()) < 40
    assert "--json" in done.err


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["show", "equity.price.quot"], "Did you mean equity.price.quote"),
        (["call", "equity.price.quote", "ZPHM"], "key=value"),
        (["call", "equity.price.quote", "symbl=ZPHM"], "did you mean symbol"),
        (["call", "equity.price.quote", "symbol=A", "symbol=B"], "twice"),
        (["call", "technical.sma", "data=absent.csv"], "no file absent.csv"),
        (["search", " "], "keyword"),
    ],
)
def test_a_wrong_call_is_told_what_would_be_right(arguments, said):
    done = run("tools", *arguments, "--sample")
    assert (done.status, done.out) == (2, "") and said in done.err


def test_a_call_that_finds_nothing_is_an_error_not_an_empty_result():
    done = run("tools", "call", "equity.price.quote", "symbol=XQZW", "--sample", "--json")
    assert (done.status, done.out) == (1, "") and "XQZW" in done.err


def test_index_status_builds_nothing_and_update_leaves_a_current_index_alone(tmp_path):
    assert run("index", "status", "--home", tmp_path, "--json").json["state"] == "missing"
    assert not list(tmp_path.rglob("*.zip"))
    run("index", "update")
    assert run("index", "status").out.split()[:2] == ["State", "current"]
    assert "0 added, 0 removed, 0 changed; 0 texts embedded" in run("index", "update").out
