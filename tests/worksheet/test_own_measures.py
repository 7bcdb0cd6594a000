"""The user's file of definitions."""

import pytest

from copilot import Copilot
from copilot.errors import UsageError
from copilot.runs.store import Store
from copilot.runs.verify import verify
from copilot.testing import instant_model

DEFINITIONS = """\ufeff# Ours is after stock compensation
Free_Cash_Flow = free_cash_flow - stock_compensation

cushion = percent((cash - 0.5 * current_liabilities) / assets)  # Spare cash
cash_a_share = free_cash_flow / diluted_shares
"""
OF = '("NMBW", "2024")'


@pytest.fixture
def copilot(indexed_home):
    with Copilot(sample=True, model=instant_model()) as copilot:
        yield copilot


def value(answer):
    assert answer.status == "answered", answer.gaps
    return next(finding.value for finding in answer.findings if finding.key)


@pytest.mark.parametrize(
    ("called", "written_out", "sign"),
    [
        (f"free_cash_flow{OF}", "FCF", "$"),
        (f"fcf_margin{OF}", f"FCF / revenue{OF}", "%"),
        (f"cash_a_share{OF}", f"FCF / diluted_shares{OF}", "$"),
        (f"cushion{OF}", f"(cash{OF} - current_liabilities{OF} / 2) / assets{OF}", "%"),
        (
            'dcf_value("NMBW", 0.1, 5, 0.02, 0.09, "2024")',
            f"(dcf(FCF, 0.1, 5, 0.02, 0.09) - net_debt{OF}) / diluted_shares{OF}",
            "$",
        ),
    ],
)
def test_a_definition_wins_is_named_and_stays_with_the_run(copilot, indexed_home, called, written_out, sign):
    expected = value(copilot.calc(written_out.replace("FCF", f"(free_cash_flow{OF} - stock_compensation{OF})")))
    (file := indexed_home / "definitions.sheet").write_text(DEFINITIONS, encoding="utf-8")
    answer = copilot.ask(called)
    assert value(answer) == pytest.approx(expected) and sign in answer.answer
    assert "By your definition" in answer.answer and all(figure.traced for figure in answer.figures)
    file.unlink()
    assert value(copilot.calc(answer.worksheet)) == pytest.approx(expected)
    assert verify(Store(indexed_home).load(answer.run_id)).ok


def test_the_planner_is_told_and_what_companies_report_stays_as_reported(indexed_home):
    (indexed_home / "definitions.sheet").write_text(DEFINITIONS, encoding="utf-8")
    with Copilot(sample=True, model=(model := instant_model())) as copilot:
        answer = copilot.ask(f"capex{OF}")
        copilot.watches.add("thin", 'cushion("NMBW") < 1')
        assert [alert.name for alert in copilot.watches.check().fired] == ["thin"]
    assert "definition" not in answer.answer and "define" not in answer.worksheet
    assert "Spare cash" in model.requests[0].messages[-1][1] and '"cushion"' in model.requests[0].grammar


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("spare = cahs - debt", "no measure cahs; the nearest are cash"),
        ("cash - debt", "name = formula"),
        ('spare = cash("ZPHM")', "no brackets"),
        ("mean = cash", "another name"),
        ("spare = spare + cash", "no measure spare"),
        ("spare = 5%", "0.05"),
    ],
)
def test_a_bad_line_is_named(copilot, indexed_home, line, cause):
    (indexed_home / "definitions.sheet").write_text(f"# Ours\n{line}\n")
    with pytest.raises(UsageError, match=f"definitions.sheet, line 2: .*{cause}"):
        copilot.calc("1 + 1")


def test_definitions_that_rest_on_each_other_are_a_fault(copilot):
    answer = copilot.calc('define("a", "b + cash")\ndefine("b", "a + cash")\na("NMBW")')
    assert answer.status == "unanswered" and "rests on itself" in answer.gaps[0]


def test_a_measure_is_also_called_by_its_label(copilot):
    assert value(copilot.calc(f"diluted_eps{OF}")) == value(copilot.calc(f"eps{OF}"))
