"""What keeps a small model to a document's real cells. The models are scripted, so this shows mechanics only."""

import pytest

from copilot import Copilot
from copilot.material.documents import Archive, fetched
from copilot.material.documents.cells import look_up
from copilot.material.documents.menus import menus
from copilot.testing import instant_model
from copilot.workflows.planning import ONLY_SEARCHED
from copilot.worksheet.grammar import grammar
from copilot.worksheet.lint import checked, unused_numbers
from tests.material.test_cells import ARCHIVE, REPORT
from tests.support.documents import WordEmbedder
from tests.support.grammar import admits

INCOME, BALANCE, CASH, SEGMENTS, OUTLOOK = (passage.handle for passage in ARCHIVE.passages)


def test_every_choice_on_a_menu_is_a_figure():
    choices = [(row, c, m.handle) for m in menus(ARCHIVE.passages) for row in m.rows for c in m.columns or [""]]
    assert len(choices) > 30 and all(look_up(ARCHIVE, *choice).chosen for choice in choices)


@pytest.mark.parametrize(
    ("sheet", "admitted"),
    [
        (f'cell("Net income", "2024", table="{INCOME}") / cell("Total assets", "2024", table="{BALANCE}")', True),
        (f'percent(change(cell("Net income", "2023..2025", table="{INCOME}")))', True),
        (f'cell("$2.5 billion", table="{OUTLOOK}") / revenue("Acme")', True),
        (f'cell("Inventories", "2025", table="{BALANCE}")', True),
        (f'cell("Inventories", "2025", table="{CASH}")', False),
        (f'table("{INCOME}")', False),
        (f'table = "{INCOME}"', False),
        (f'cell("Net profit", "2024", table="{INCOME}")', False),
        (f'cell("Total assets", "2023", table="{BALANCE}")', False),
        (f'cell("Total assets", "2024", table="{INCOME}")', False),
        (f'change(cell("Net income", "2025", table="{INCOME}"), cell("Net income", "2024", table="{INCOME}"))', False),
    ],
)
def test_the_grammar_admits_only_cells_that_were_shown(sheet, admitted):
    assert admits(grammar(8, menus=menus(ARCHIVE.passages)), sheet) == admitted


def test_a_label_with_quotes_and_rules_stays_text_in_the_grammar():
    text = '| | 2025 | 2024 |\n|-|-|-|\n| The "A@B" \\ unit ::= x | 3 | 2 |\n| Other | 1 | 1 |\n'
    [passage] = Archive([fetched("odd", text)], WordEmbedder()).passages
    sheet = f'cell("The \\"A@B\\" \\\\ unit ::= x", "2025", table="{passage.handle}")'
    assert admits(grammar(8, menus=menus([passage])), sheet)


def asked(tmp_path, *sheets, profile="small"):
    (tmp_path / "report.md").write_text(REPORT)
    model = instant_model(profile=profile, planner=[{"worksheet": sheet} for sheet in sheets])
    with Copilot(model=model, sample=True) as copilot:
        answer = copilot.ask("How did net income move?", docs=tmp_path)
    return answer, [request for request in model.requests if request.role == "planner"]


RISE = 'cell("Net income", "2025") - cell("Net income", "2024")'


@pytest.mark.parametrize(
    ("second", "status"),
    [
        ('change(cell("Net income", "2024..2025"))', "answered"),
        ('cell("Net income", "2024") - cell("Net income", "2025")', "partial"),
        ('cell("No such row", "2025")', "partial"),
        ('decline("It is not there.")', "partial"),
    ],
)
def test_a_small_models_formula_is_answered_only_if_a_second_try_agrees(tmp_path, indexed_home, second, status):
    answer, (first, again) = asked(tmp_path, RISE, second)
    assert answer.status == status and answer.findings[0].value == 15e6 and answer.worksheet == RISE
    assert again.messages == first.messages and again.temperature > first.temperature == 0
    assert '\\"Total assets\\"' in first.grammar and "Rental income" not in first.grammar


@pytest.mark.parametrize(("sheet", "profile"), [('cell("Net income", "2025")', "small"), (RISE, "large")])
def test_one_cell_or_a_strong_model_needs_no_second_try(tmp_path, indexed_home, sheet, profile):
    answer, requests = asked(tmp_path, sheet, profile=profile)
    assert answer.status == "answered" and len(requests) == 1


def searched(tmp_path, sheet, question="What gain do they expect on the sale of the yard?", profile="small"):
    (tmp_path / "report.md").write_text(REPORT)
    model = instant_model(profile=profile, planner={"worksheet": sheet})
    with Copilot(model=model, sample=True) as copilot:
        return copilot.ask(question, docs=tmp_path)


@pytest.mark.parametrize("sheet", ['cell("No such row", "2025")', 'decline("It is not there.")', "not a (worksheet"])
def test_where_a_small_models_worksheet_gives_nothing_the_question_is_searched_for(tmp_path, indexed_home, sheet):
    answer = searched(tmp_path, sheet)
    assert answer.status == "partial" and "$2.5 billion on the sale of the yard" in answer.answer
    assert ONLY_SEARCHED in answer.gaps and len(answer.gaps) > 1
    assert answer.worksheet.endswith("documents('What gain do they expect on the sale of the yard?')")


@pytest.mark.parametrize(
    "case",
    [
        {"sheet": 'decline("It is not there.")', "profile": "large"},
        {"sheet": 'decline("It is not there.")', "question": "Who won the chess olympiad?"},
        {"sheet": 'ask("Which yard?")'},
    ],
)
def test_a_strong_models_refusal_a_search_in_vain_and_a_question_back_stay_unanswered(tmp_path, indexed_home, case):
    answer = searched(tmp_path, **case)
    assert answer.status == "unanswered" and len(answer.gaps) == 1 and ONLY_SEARCHED not in answer.gaps


@pytest.mark.parametrize(
    ("sheet", "unused"),
    [('change(cell("Sales", "2024..2025"))', ["2023"]), ('growth(cell("Sales", "2024..2025"))', [])],
)
def test_a_change_over_a_range_does_not_use_the_year_before_it(sheet, unused):
    assert unused_numbers("How did sales move from 2023 to 2024?", checked(sheet)) == unused


def calc(tmp_path, sheet):
    (file := tmp_path / "a.md").write_text(
        "| | 2025 | 2024 |\n|-|-|-|\n| Sales | $120 | $100 |\n| Number of staff | 23 | 22 |\n| Margin | 5% | 4% |\n"
    )
    with Copilot() as copilot:
        return copilot.calc(sheet, docs=[file])


@pytest.mark.parametrize(
    "sheet", ['change(cell("Sales", "2024..2025"))', 'change(cell("Sales", "2024"), cell("Sales"))']
)
def test_a_change_is_given_as_a_percentage_and_as_an_amount(tmp_path, home, sheet):
    answer = calc(tmp_path, sheet)
    assert "rose 20.0% from FY2024 to FY2025. The difference in sales is $20.00." in answer.answer
    assert answer.status == "answered" and all(figure.traced for figure in answer.figures)


@pytest.mark.parametrize(
    ("sheet", "said"),
    [
        ('change(cell("Sales", "2025"), cell("Sales", "2024"))', "from an earlier period to a later one"),
        ('change(cell("Sales", "2025"), cell("Margin", "2025"))', "only one of"),
        ('percent(change(cell("Sales", "2024..2025")) / cell("Sales", "2024"))', "is a percentage already"),
        ('percent(cell("Number of staff", "2025"))', "no share of anything"),
        ('round(change(cell("Sales", "2024..2025")), 1)', "Leave round out"),
    ],
)
def test_a_formula_that_can_mean_nothing_gives_no_figure(tmp_path, home, sheet, said):
    answer = calc(tmp_path, sheet)
    assert not answer.findings and said in f"{answer.error} {answer.gaps}"
