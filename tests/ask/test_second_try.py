"""A small model writes a calculation twice. The model is scripted, so this shows mechanics only."""

import pytest

from copilot.workflows.second_try import DOUBT

MARGIN = 'net_income("ZPHM", "2024") / revenue("ZPHM", "2024")'


@pytest.mark.parametrize(
    ("first", "second", "gaps"),
    [
        (MARGIN, MARGIN, []),
        (MARGIN, 'net_margin("ZPHM", "2024")', []),
        (MARGIN, 'revenue("ZPHM", "2024") / net_income("ZPHM", "2024")', [DOUBT]),
        (MARGIN, "not a (worksheet", [DOUBT]),
        ('max(close("ZPHM", "2024"))', 'max(close("ZPHM", "2023"))', [DOUBT]),
        ('p = peers("ZPHM")\nrevenue(p, "2024")', 'p = peers("ZPHM")\nnet_income(p, "2024")', [DOUBT]),
    ],
)
def test_the_first_worksheet_stands_and_is_in_doubt_unless_the_second_agrees(scripted, calc, first, second, gaps):
    answer, alone = scripted(first, second, profile="small")[0].ask("How did it do?"), calc(first)
    assert (answer.gaps, answer.status) == (gaps, "partial" if gaps else "answered")
    assert (answer.worksheet, answer.answer, answer.usage.model_calls) == (first, alone.answer, 2)
    assert len(answer.sources) == len(alone.sources)


@pytest.mark.parametrize(
    ("sheet", "profile"), [('revenue("ZPHM", "2024")\neps("ZPHM", "2024")', "small"), (MARGIN, "medium")]
)
def test_look_ups_and_larger_models_are_not_asked_twice(scripted, sheet, profile):
    copilot, model = scripted(sheet, profile=profile)
    assert copilot.ask("How did it do?").status == "answered"
    assert [request.role for request in model.requests].count("planner") == 1
