"""Charts on request, and what they plot."""

import pandas as pd
import pytest

from copilot.charts import drawing
from copilot.charts.plot import Panel, Plot, Trace
from tests.support.reports import assert_sound


@pytest.fixture
def plots(monkeypatch):
    drawn, png = [], drawing.png
    monkeypatch.setattr(drawing, "png", lambda plot, *more, **named: drawn.append(plot) or png(plot, *more, **named))
    return drawn


@pytest.mark.parametrize(
    ("question", "kind", "heading", "traces", "points"),
    [
        ("Chart ZPHM's share price over the last 6 months", "days", "Share price, USD", 1, range(120, 135)),
        ("Plot the share prices of ZPHM and KSTW in 2025", "days", "Change since the first day, %", 2, range(245, 263)),
        ("Chart QLLS's revenue and net income for the last 4 years", "columns", "Amount, USD billion", 2, [4]),
        ("Chart ZPHM's P/E over the last 2 years", "days", "P/E ratio, times", 1, range(495, 525)),
        ("Chart ZPHM's 200-day average", "days", "Share price, USD", 2, range(245, 265)),
        ("Graph TRNH's net margin", "points", "Net margin, %", 1, range(4, 8)),
        (
            "Chart the market cap of ZPHM, KSTW and BRMG",
            "ranks",
            "Market cap in the latest snapshot, USD billion",
            1,
            [3],
        ),
    ],
)
def test_a_question_gets_the_chart_that_suits_its_data(
    sample, module_home, plots, question, kind, heading, traces, points
):
    answer = sample().copilot.ask(question)
    assert_sound(answer, module_home)
    ((panel,),), (chart,) = [plot.panels for plot in plots], answer.charts
    assert (panel.kind, panel.heading, len(panel.traces)) == (kind, heading, traces)
    assert all(len(trace.values) in points for trace in panel.traces)
    assert f"![{chart.title}]({chart.path})" in answer.answer
    assert (module_home / "runs" / answer.run_id / chart.path).read_bytes().startswith(b"\x89PNG")
    assert any(figure.text in chart.caption for figure in answer.figures)


def test_a_conversation_can_ask_for_a_chart_of_what_it_spoke_of(sample, plots):
    chat = sample().copilot.chat()
    assert chat.ask("What was NMBW's free cash flow?").charts == []
    assert [chart.title for chart in chat.ask("Chart it").charts] == ["Nimbuswick Cloud: free cash flow"]


def test_a_single_value_is_not_drawn_and_the_answer_says_so(sample):
    answer = sample().copilot.ask("Chart ZPHM's headcount")
    assert answer.charts == []
    assert "No chart was drawn" in answer.answer


def test_a_reports_lines_are_what_pandas_makes_of_the_prices(sample, plots):
    answer = sample().copilot.report("MRDX", review=False)
    table = answer.tables[answer.charts[0].tables[0]]
    closes = table.set_index("date").close
    price, performance = plots
    for trace, window in zip(price.panels[0].traces, (1, 50, 200), strict=True):
        expected = closes.rolling(window).mean()[-len(price.panels[0].traces[0].values) :]
        pd.testing.assert_series_equal(pd.Series(trace.values), expected, check_names=False)
    assert min(performance.panels[1].traces[0].values.values()) == pytest.approx(
        next(finding.value for finding in answer.findings if finding.measure == "drawdown")
    )


@pytest.mark.parametrize("kind", ["columns", "points", "ranks"])
def test_names_are_drawn_as_text_whatever_they_hold(kind):
    name = r"_$\nosuch{$"  # as mathematics, it would not parse
    traces = [Trace(name, {name: -1.0, "FY2021": 0.0}), Trace(name, {name: 0.0})]
    picture = drawing.png(Plot(name, name, [Panel(kind, name, "money", None, traces)]), name, captioned=True)
    assert picture.startswith(b"\x89PNG")
