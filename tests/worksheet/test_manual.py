"""One registry gives the signatures, the prompt, the grammar and the manual."""

import re
from itertools import chain

from copilot.agents.hints import examples, hints_for
from copilot.models.profiles import LARGE, SMALL
from copilot.worksheet import manual
from copilot.worksheet.lint import checked, unused_numbers
from copilot.worksheet.parse import Definition, calls_in
from copilot.worksheet.registry import functions
from tests.conftest import ROOT
from tools_index.embedding import load_embedder


def test_the_manuals_page_is_the_registrys():
    """Mend it with: python -m copilot.worksheet.manual > docs/functions.md"""
    assert (ROOT / "docs" / "functions.md").read_text() == manual.reference()


def test_every_function_is_documented():
    assert [name for name, function in functions().items() if not function.doc] == []


def test_every_definition_calls_only_what_exists():
    for function in functions().values():
        if isinstance(definition := function.run, Definition):
            formulas = [*(formula for _, formula in definition.steps), definition.result]
            assert {name for formula in formulas for name, _ in calls_in(formula)} <= functions().keys(), function.name


def test_every_example_of_the_planner_passes_the_checks_on_a_plan():
    for question, sheet in chain(*examples().values()):
        assert not unused_numbers(question.rpartition("\n")[2], checked(sheet)) or sheet.startswith("decline("), (
            question
        )


def test_a_small_planners_last_example_has_the_questions_form_and_a_large_one_sees_none_twice(shared_home):
    question, embedder = "What was Zephyrine's inventory at the end of 2023?", load_embedder(None)
    assert hints_for(question, embedder, shared_home, SMALL, set()).examples[-1][1] == 'cash("Deere", "2020")'
    large = hints_for(question, embedder, shared_home, LARGE, set())
    assert not set(large.examples) & set(large.fixed)


def test_the_worksheets_in_the_manual_run(calc):
    sheets = re.findall(r"(?s)```py\n(.*?)```", (ROOT / "docs" / "worksheets.md").read_text())
    assert len(sheets) > 5
    for sheet in sheets:
        assert not calc(sheet).gaps, sheet
