"""The grammar admits the language, and keeps out a small model's usual slips."""

from itertools import chain

import pytest

from copilot.agents.hints import examples
from copilot.worksheet.grammar import grammar
from copilot.worksheet.registry import KEPT, functions
from tests.support.grammar import admits

GRAMMAR = grammar(8, ["cushion"])


def test_every_example_of_the_planner_is_admitted():
    assert [sheet for _, sheet in chain(*examples().values()) if not admits(GRAMMAR, sheet)] == []


def test_every_function_is_admitted_but_those_that_code_adds():
    assert {name for name in functions() if f'"{name}"' not in GRAMMAR} == set(KEPT)


@pytest.mark.parametrize(
    "sheet",
    [
        'cushion("Acme") / diluted_eps("Acme", when="2020")',
        'find("exports", when="2020", before="2021")',
        'price("Acme")\nx = cash("Acme")\ndebt("Acme") - x',
        'solve(m * revenue("Acme") == 5, m)',
        "look()",
    ],
)
def test_it_admits(sheet):
    assert admits(GRAMMAR, sheet)


@pytest.mark.parametrize(
    "sheet",
    [
        'cash("Acme") / total',
        "revenue(company)",
        'x = x + cash("Acme")',
        'find("volume", "Acme", "2020", "lit")',
        'find("volume", "Acme", "last spring")',
        'find("volume", "Acme", venue="lit")',
        'find("volume", "Acme", "2020", who="Bolt")',
        'find("volume", "Acme", "2020", after="2020")',
        'revenue("Acme", "2020", after="2020")',
        'price_return("Acme", "spring")',
        "growth()",
    ],
)
def test_it_keeps_out(sheet):
    assert not admits(GRAMMAR, sheet)
