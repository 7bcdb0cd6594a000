"""Real vendor data through the real providers, with a scripted model."""

import re

from pytest import approx

from tests.support.answers import plan, stated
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


def test_a_listed_firm_behind_a_target_is_told_from_the_company_by_the_data(analyst, recordings):
    copilot = analyst(recordings=recordings)
    answer = copilot.ask("Where does Morgan Stanley have its Microsoft price target?")
    assert answer.status == "answered"
    assert {(f.entity.symbol, f.details["analyst firm"]) for f in answer.findings} == {("MSFT", "Morgan Stanley")}
    both = copilot.ask("Latest price targets on Microsoft and JPMorgan")
    assert {finding.entity.symbol for finding in both.findings} == {"MSFT", "JPM"}


def test_filings_are_dated_by_the_period_that_they_cover_and_counted_by_their_own_date(analyst, recordings):
    copilot = analyst(recordings=recordings)
    assert [f.value for f in copilot.ask("When did AMZN file its annual report for 2022?").findings] == ["2023-02-03"]
    assert stated(copilot.ask("How many 10-Qs did AMZN file in 2024?"))[0] == 3
    assert "1995" in copilot.ask("When did AMZN file its 10-K for 1995?").gaps[0]


def test_an_option_is_found_by_side_strike_and_expiry(analyst, recordings):
    copilot = analyst(recordings=recordings)
    answer = copilot.ask("What is the open interest of AAPL's $320 put expiring 2026-08-21?")
    chain = answer.tables["t1"]
    expiring = chain[chain.expiration.astype(str) == "2026-08-21"]
    puts, calls = (expiring[expiring.option_type == side].set_index("strike").open_interest for side in ("put", "call"))
    assert stated(answer)[0] == puts[320]
    assert stated(copilot.ask("Which AAPL call expiring 2026-08-21 has the most open interest?"))[0] == calls.max()
    ratio = copilot.ask("AAPL's put/call ratio by open interest for the 2026-08-21 expiry")
    assert stated(ratio)[0] == approx(puts.sum() / calls.sum())
    assert "side, strike and expiry" in copilot.ask("What is the delta of AAPL call options?").gaps[0]


def test_net_income_is_the_companys_own_whichever_provider_gives_it(analyst, recordings):
    [figure] = analyst(recordings=recordings).ask("P&G's net income in fiscal 2021").figures
    assert figure.source.formula == "net_income - net_income_to_noncontrolling_interest"
    assert figure.finding.value == 14_306_000_000


def test_a_narrower_line_is_taken_from_the_statement_that_has_it(analyst, recordings):
    answer = analyst(recordings=recordings).ask("Microsoft's tangible book value in fiscal 2024")
    assert (answer.status, answer.figures[0].source.column) == ("answered", "tangible_book_value")


def test_a_provider_that_the_question_names_is_used_and_not_taken_for_a_company(analyst, recordings):
    answer = analyst(recordings=recordings).ask("Per Cboe, where did AAPL close on 2024-06-03?")
    assert (answer.status, [source.provider for source in answer.sources]) == ("answered", ["cboe"])


def test_a_brand_is_confirmed_from_the_profile_of_the_company_that_the_planner_names(analyst, recordings):
    question = "What was the 2024 revenue of Google's parent?"
    right, wrong = (plan(question, companies=[company]) for company in (("Alphabet", "GOOGL"), ("Tesla", "TSLA")))
    assert analyst(recordings=recordings, roles={"planner": right}).ask(question).findings[0].entity.symbol == "GOOGL"
    assert analyst(recordings=recordings, roles={"planner": wrong}).ask(question).status == "unanswered"
