from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from copilot.agents.meaning import meanings
from copilot.agents.need import read_need
from copilot.evidence.findings import Entity
from copilot.evidence.periods import read_when
from copilot.evidence.vocabulary import datasets, inputs, measures, mentions

TODAY = date(2026, 3, 2)
KNOWN = [Entity(symbol="ACME", name="Acme"), Entity(symbol="BOLT", name="Bolt Works")]


def read(text):
    return read_need(text, KNOWN, TODAY)


@pytest.mark.parametrize(
    ("text", "wanted", "operation"),
    [
        ("Acme's top line in FY24", ["revenue"], "value"),
        ("What did Acme earn in 2024?", ["net_income"], "value"),
        ("Acme's per-share profit", ["eps"], "value"),
        ("Acme's cash inflow from operations", ["operating_cash_flow"], "value"),
        ("Acme's non-current debt", ["long_term_debt"], "value"),
        ("How many shares of ACME traded on 2025-01-02?", ["volume"], "value"),
        ("How did Acme's stock do in 2024?", ["price"], "change"),
        ("Acme's average annual revenue growth since 2020", ["revenue"], "cagr"),
        ("How much higher was Acme's close on 2025-03-03 than on 2025-01-02?", ["close"], "difference"),
        ("What share of Acme's revenue went to R&D?", ["research_over_revenue"], "value"),
        ("How much cash did Acme's operations bring in?", ["operating_cash_flow"], "value"),
        ("acme total liabilites", ["liabilities"], "value"),
        ("Acme's high and low on 2025-01-02", ["high", "low"], "value"),
        ("Acme's 52-week range", ["year_high", "year_low"], "value"),
        ("Acme's revenue growth, quarter on quarter", ["revenue"], "sequential"),
        ("How much cash went on Acme's dividends?", ["dividends_paid"], "value"),
        ("Acme's equity at the close of 2024", ["equity"], "value"),
        ("I'm writing about returns. What was Acme's capex?", ["capex"], "value"),
        ("How many price targets did Acme get in 2025?", ["price_target"], "count"),
        ("What percent of Acme's pretax income went to taxes?", ["income_tax_over_pretax_income"], "value"),
        ("2y UST yield on 8 March 2023", ["treasury_2_year"], "value"),
        ("the 10-year Treasury yield at the end of 2023", ["treasury_10_year"], "value"),
    ],
)
def test_a_measure_is_known_however_it_is_worded(text, wanted, operation):
    need = read(text)
    assert ([measure.name for measure in need.measures], need.operation, need.qualified) == (wanted, operation, [])


@pytest.mark.parametrize("part", ["cloud revenue", "revenue from rentals", "revenue in Peru", "earnings call"])
def test_a_part_of_a_measure_is_not_taken_for_the_whole(part):
    assert read(f"What was Acme's {part}?").qualified == [part]


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("The latest Acme stock quote", "price"),
        ("Retail giant Acme's revenue in 2024", "revenue"),
        ("The headcount of Acme and its sector", "employees sector"),
        ("Did Acme invest $10 billion in capex in 2024?", "capex"),
        ("Take Acme, and give the newest price target on it.", "price_target"),
        ("Acme's debit card revenue", "revenue"),
        ("Who is Acme's CFO?", ""),
        ("Acme's downside risks", ""),
    ],
)
def test_a_turn_of_phrase_is_not_found_where_the_words_mean_something_else(text, wanted):
    need = read(text)
    assert ([measure.name for measure in need.measures], need.entities) == (wanted.split(), KNOWN[:1])
    assert (need.ranking, need.group, need.operation, need.cues) == (None, "", "value", set())


@pytest.mark.parametrize("name", ["Delta", "Gap", "MAR", "NI"])
def test_a_name_that_is_also_a_word_is_left_for_the_list_of_companies(name):
    assert read(f"What was the revenue of {name}?").unexplained == [name]


def test_the_opposite_of_a_measure_is_not_that_measure():
    assert read("Acme's non-operating income").measures == []


def test_a_word_within_another_term_suggests_no_measure():
    assert not read("What is the open interest in ACME futures?").has_subject


@pytest.mark.parametrize(
    ("text", "ranking"),
    [
        ("Acme's largest rival", ("market_cap", True, 1, 1)),
        ("Acme's second-biggest rival", ("market_cap", True, 1, 2)),
        ("the three smallest peers of Acme", ("market_cap", False, 3, 1)),
        ("Acme's top 3 peers", ("market_cap", True, 3, 1)),
        ("Which peer of Acme has the best P/E?", ("pe", False, 1, 1)),
    ],
)
def test_a_superlative_says_what_is_ranked_and_which_place_is_meant(text, ranking):
    found = read(text).ranking
    assert (found.measure.name, found.highest, found.count, found.place) == ranking


@pytest.mark.parametrize(
    ("text", "firm"),
    [
        ("What is Oak Street's latest price target on ACME?", "Oak Street"),
        ("Latest ACME price target from Oak?", "Oak"),
        ("What is Acme's price target for 2026?", ""),
        ("Acme's price target from December 2025", ""),
    ],
)
def test_the_firm_behind_a_target_is_told_from_the_company(text, firm):
    need = read(text)
    assert (need.firm, need.entities) == (firm, KNOWN[:1])


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("on July 1st, 2024", "2024-07-01", "2024-07-01"),
        ("on 1 Jul 2024", "2024-07-01", "2024-07-01"),
        ("between March 1 and June 30, 2024", "2024-03-01", "2024-06-30"),
        ("in the second half of 2024", "2024-07-01", "2024-12-31"),
        ("on 15-Jan-2024", "2024-01-15", "2024-01-15"),
        ("on 15.01.2024", "2024-01-15", "2024-01-15"),
        ("on 1/15/24", "2024-01-15", "2024-01-15"),
        ("January-March 2025", "2025-01-01", "2025-03-31"),
        ("from Q2 to Q3 2024", "2024-04-01", "2024-09-30"),
        ("in November", "2025-11-01", "2025-11-30"),
        ("YE2024", "2024-01-01", "2024-12-31"),
        ("FY22-24", "2022-01-01", "2024-12-31"),
        ("last month", "2026-02-01", "2026-02-28"),
        ("over the last month", "2026-02-02", "2026-03-02"),
        ("last Friday", "2026-02-27", "2026-02-27"),
        ("since 2025", "2025-01-01", "2026-03-02"),
        ("over the past two weeks", "2026-02-16", "2026-03-02"),
    ],
)
def test_dates_are_read_as_people_write_them(text, first, last):
    assert tuple(map(str, read_when(text, TODAY)[0].window(TODAY))) == (first, last)


def test_every_name_in_the_vocabulary_means_its_own_measure_and_every_formula_has_its_inputs():
    for measure in measures().values():
        for term in [measure.label, *measure.terms]:
            assert [mention.measure.name for mention in mentions(term)] == [measure.name], term
        assert measure.at or all(map(inputs, measure.formulas)), measure.name
        assert measure.at.keys() <= datasets().keys()
    assert meanings().keys() <= measures().keys()


WORDS = "Acme's BOLT revenue highest second rank peers of by from per Q3 2024 FY25 May 31 last ten years target - , ."
WORDS += " how many above $5 put call strike 10-K when in March sector the of percent ago Friday invested first/"


@given(st.lists(st.sampled_from(WORDS.split()) | st.text(max_size=4), max_size=14).map(" ".join))
def test_any_text_is_read_or_its_impossible_date_is_named(text):
    try:
        assert read(text).text == text
    except ValueError as error:
        assert "is not a date" in str(error)
