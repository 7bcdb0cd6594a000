"""Real vendor data through the real providers, with a scripted model."""

import re

from tests.support.answers import stated
from tests.support.peers_chain import QUESTION, check_chain


def test_the_peers_chain(analyst, recordings):
    check_chain(analyst(recordings=recordings).ask(QUESTION).model_dump())


def test_the_chain_works_for_another_company_in_other_words(analyst, recordings):
    answer = analyst(recordings=recordings).ask("Take Merck's runner-up rival by size; who last set a target on it?")
    assert "Johnson & Johnson" in answer.answer and "HSBC" in answer.answer and 280 in stated(answer)


def test_an_analysis_of_real_statements(analyst, recordings):
    answer = analyst(recordings=recordings).ask("Perform a fundamentals analysis of AMZN. What is interesting?")
    assert stated(answer)
    assert {"$716.9 billion", "12.4%", "$77.7 billion", "$7.7 billion"} <= {figure.text for figure in answer.figures}
    assert re.search(r"free cash flow fell 76\.6%.*, as capital expenditure rose", answer.answer)


def test_a_year_that_one_provider_lacks_comes_from_another(analyst, recordings):
    answer = analyst(recordings=recordings).ask("What was Apple's revenue in fiscal 2012?")
    assert (stated(answer), answer.sources[0].provider) == ([156_508_000_000], "sec")


def test_a_place_is_not_taken_for_a_company_named_after_it(analyst, recordings):
    answer = analyst(recordings=recordings).ask("What was Microsoft's revenue in China in 2025?")
    assert (answer.status, answer.gaps) == (
        "partial",
        ["No figure for “revenue in China” as such was found, only the whole."],
    )
