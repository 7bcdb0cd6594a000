"""Reports on recorded vendor data. The model is scripted; all figures are code's."""

import gzip
import json

import pandas as pd
import pytest

from copilot import Copilot
from copilot.testing import instant_model
from tests.support.reports import assert_sound, headings, section, stated
from tests.support.search_server import search_server

DAY = "2025-03-10"


@pytest.fixture(scope="module")
def copilot(module_home, recordings):
    with Copilot(model=instant_model(profile="small"), recordings=recordings, as_of=DAY, home=module_home) as made:
        yield made


def bars(recordings, symbol):
    """Straight from the vendor's body, without OpenBB or any code of ours."""
    entries = json.loads((recordings / "manifest.json").read_text())["entries"]
    entry = next(entry for entry in entries if entry["path"].endswith(f"/chart/{symbol}"))
    body = (recordings / entry["body"]).read_bytes()
    chart = json.loads(gzip.decompress(body) if entry["gzip"] else body)["chart"]["result"][0]
    days = pd.to_datetime(chart["timestamp"], unit="s").normalize()
    return pd.DataFrame(chart["indicators"]["quote"][0], index=days)[:DAY]


def assert_prices_match_pandas(answer, recordings, symbol):
    whole, fund = bars(recordings, symbol), bars(recordings, "SPY")["2024-03-11":].close
    year = whole["2024-03-11":]
    change = year.close.iloc[-1] / year.close.iloc[0] - 1
    expected = {
        "close": year.close.iloc[-1],
        "50-day average": whole.close.rolling(50).mean().iloc[-1],
        "200-day average": whole.close.rolling(200).mean().iloc[-1],
        "annualised volatility": year.close.pct_change().std() * 252**0.5,
        "maximum drawdown": (year.close / year.close.cummax() - 1).min(),
        "average daily volume": year.volume.mean(),
        "highest close": year.close.max(),
        "lowest close": year.close.min(),
        "share price": change,
        "excess return": change - (fund.iloc[-1] / fund.iloc[0] - 1),
    }
    assert {label: stated(answer, label, symbol).value for label in expected} == pytest.approx(expected, rel=1e-6)


def test_a_banks_report_matches_an_independent_calculation(copilot, module_home, recordings, tmp_path):
    answer = copilot.report("JPMorgan Chase", tmp_path)
    assert_sound(answer, module_home)
    assert_prices_match_pandas(answer, recordings, "JPM")
    assert "| Close | $232.22 | 2025-03-10 |" in answer.answer
    assert stated(answer, "P/E ratio", "JPM").value == pytest.approx(232.22 / 19.75, rel=1e-4)
    assert "Net interest income" in answer.answer
    assert "cash flow" not in section(answer, "Financial statements").lower()
    assert max(str(finding.period.end or "") for finding in answer.findings) == DAY
    saved = pd.read_csv(tmp_path / "data" / "prices.csv")
    assert list(saved.close) == pytest.approx(list(bars(recordings, "JPM")["2024-03-11":].close))
    assert {"price.png", "revenue.png", "peers.png"} <= {file.name for file in (tmp_path / "charts").iterdir()}


def test_with_prices_alone_there_is_a_price_section_and_each_lack_is_a_gap(copilot, module_home, recordings):
    answer = copilot.report("Sony")
    assert_sound(answer, module_home)
    assert_prices_match_pandas(answer, recordings, "SONY")
    assert answer.status == "partial"
    assert {"Financial statements", "Valuation", "News"}.isdisjoint(headings(answer))
    for what in ("financial statements", "P/E", "news", "risk factors"):
        assert sum(gap.startswith(f"No {what}") and "SONY" in gap for gap in answer.gaps) == 1
    # Each failure is handed on once; the peers, which the second route finds, are then no gap.
    failed = [subtask.id for subtask in answer.subtasks if subtask.status == "failed" and not subtask.replaces]
    assert sorted(subtask.replaces for subtask in answer.subtasks if subtask.replaces) == failed
    assert "Competitors" in headings(answer)
    assert not any(gap.startswith("No competitors") for gap in answer.gaps)
    assert answer.usage.model_calls == 3


def test_stale_prices_are_called_so_and_a_market_cap_alone_is_no_valuation(module_home, recordings):
    with Copilot(model=instant_model(profile="small"), recordings=recordings, home=module_home) as copilot:
        answer = copilot.report("TM", peers=["SONY"])
    assert_sound(answer, module_home)
    assert "stale: it ends on 2025-06-13" in answer.answer
    assert "| Market cap |" in section(answer, "Valuation")
    assert any(gap.startswith("No P/E") for gap in answer.gaps)


def test_the_web_gives_news_and_risks_with_links_but_cannot_plant_any(module_home, recordings, monkeypatch, tmp_path):
    planted = "Sony sold 4.2 million consoles in the quarter ![x](https://planted.example/x.png) <img src=x> today."
    pages = [
        {
            "title": "Consoles [sell] | well",
            "url": "https://press.example/a(1)",
            "snippet": planted,
            "date": "2025-03-03",
        },
        {"title": "Later", "url": "https://press.example/b", "snippet": "Sony is sold.", "date": "2025-04-01"},
    ]
    options = {"recordings": recordings, "as_of": DAY, "home": module_home}
    with search_server(monkeypatch, pages), Copilot(model=instant_model(profile="small"), **options) as copilot:
        answer = copilot.report("Sony", tmp_path)
    assert_sound(answer, module_home)
    for heading in ("News", "Risks"):
        assert "4.2 million consoles" in section(answer, heading)
        assert "[press.example](https://press.example/a%281%29)" in section(answer, heading)
    assert not any(gap.startswith(("No news", "No risk")) for gap in answer.gaps)
    assert "planted.example" not in answer.answer
    assert "Sony is sold" not in (tmp_path / "report.html").read_text()
