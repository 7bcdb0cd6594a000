import random
from concurrent.futures import ThreadPoolExecutor
from statistics import mean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import retrieval
from tools_index import ToolError, ToolIndex
from tools_index.catalogue.rules import reason_left_out
from tools_index.search.terms import Vocabulary


def names(matches):
    return [match.name for match in matches]


@pytest.mark.parametrize(
    ("keywords", "tool"),
    [
        ("top line", "equity.fundamental.income"),
        ("buybacks", "equity.fundamental.cash"),
        ("capex", "equity.fundamental.cash"),
        ("2s10s", "fixedincome.government.yield_curve"),
        ("R&D spending", "equity.fundamental.income"),
        ("market capitalisation", "equity.fundamental.metrics"),
        ("current account balance", "economy.balance_of_payments"),
        ("peers", "equity.compare.peers"),
        ("inflation in Turkey", "economy.cpi"),
        ("wood pellet plant capacity", "eia.densified_biomass.wood_pellet_plant_capacity"),
    ],
)
def test_an_analysts_words_find_the_tool(index, keywords, tool):
    best = index.rank(keywords)[0]
    assert (best.name, best.weak) == (tool, False)


@pytest.mark.parametrize(
    "company", ["Apple", "AAPL", "Delta Air Lines", "Marathon Oil", "Southern Copper", "Bank of America's", "CAT"]
)
@pytest.mark.parametrize("wanted", ["total debt", "revenue", "share price"])
def test_a_companys_name_does_not_distract(index, company, wanted):
    assert index.rank(f"{company} {wanted} 2024")[0].name == index.rank(wanted)[0].name


def test_a_tool_without_vocabulary_is_found_by_its_own_name(index):
    ends = [name.split(".")[-2:] for name in random.Random(0).sample(list(index), 50)]
    found = [index.rank(" ".join(end).replace("_", " "), 1)[0].name.split(".")[-2:] == end for end in ends]
    assert mean(found) >= 0.9


def test_a_match_says_which_term_field_or_choice_it_rests_on(index):
    def reasons(keywords, tool):
        return next(match.reasons for match in index.rank(keywords) if match.name == tool)

    assert 'term "buybacks" (field repurchase_of_common_equity)' in reasons("buybacks", "equity.fundamental.cash")
    assert "field audit_risk" in reasons("audit risk", "equity.fundamental.metrics")
    assert "choice industry=semiconductors" in reasons("semiconductors", "equity.screener")
    assert index.rank("joblessness")[0].reasons


@pytest.mark.parametrize("keywords", ["how to bake sourdough", "earnings call transcript", "营收", "???", "the"])
def test_a_need_that_nothing_serves_gets_two_weak_matches(index, keywords):
    assert [match.weak for match in index.select(keywords)] == [True, True]


def test_a_tool_that_lacks_its_key_is_ranked_but_not_selected(index):
    best = index.rank("dot plot")[0]
    assert (best.name, best.missing_keys) == ("fixedincome.rate.effr_forecast", ("FRED_API_KEY",))
    assert not any(match.missing_keys for match in index.select("dot plot"))


def test_the_threshold_and_the_cap_bound_the_selection(index):
    assert len(index.select("price", threshold=0, cap=5)) == 5
    assert len(index.select("price", threshold=1)) == 2
    assert index.rank("price", limit=0) == []


@given(st.lists(st.text(max_size=60), min_size=1, max_size=3).filter(lambda words: "".join(words).strip()))
def test_any_text_gets_scores_in_order_between_0_and_1(index, keywords):
    scores = [match.score for match in index.rank(keywords)]
    assert len(scores) == 8 and scores == sorted(scores, reverse=True)
    assert scores[-1] >= 0 and scores[0] <= 1


def test_a_pasted_page_is_still_a_query(index):
    assert index.rank("Free cash flow. " * 5000)[0].name == "equity.fundamental.cash"


def test_no_keywords_is_an_error(index):
    with pytest.raises(ToolError, match="at least one keyword"):
        index.rank([" ", ""])


def test_threads_get_the_same_results(index):
    queries = ["revenue", "yield curve", "options chain", "oil inventories"] * 3
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(index.rank, queries)) == list(map(index.rank, queries))


def test_tools_and_providers_restrict_the_search(shared_home):
    economy = ToolIndex.load(home=shared_home, tools=["economy"])
    assert all(name.startswith("economy.") for name in names(economy.rank("revenue")))
    assert economy.select("stock buybacks")[0].weak
    filings = ToolIndex.load(home=shared_home, providers=["sec"])
    assert all("sec" in [p.name for p in match.tool.providers] for match in filings.select("revenue"))
    with pytest.raises(ToolError, match="Did you mean"):
        ToolIndex.load(home=shared_home, tools=["equity.profil"])


def test_your_own_tool_serves_what_openbb_lacks(shared_home):
    def call_text(symbol: str) -> str:
        """The transcript of a company's latest earnings call."""

    def kiln_load(site: str) -> float:
        """How full the brick kilns at one of our sites are."""

    index = ToolIndex.load(home=shared_home, extra_tools=[call_text, kiln_load])
    for keywords, tool in (("earnings call transcript", "call_text"), ("brick kiln load", "kiln_load")):
        best = index.select(keywords)[0]
        assert (best.name, best.weak) == (tool, False)
    assert index.rank("earnings per share")[0].name.startswith("equity.")


def test_the_targets_hold_on_the_projects_own_needs(index):
    found = retrieval.measure(index, retrieval.ours(index), retrieval.read_needs(retrieval.OWN_NEEDS))
    assert mean(found["first"]) >= 0.70 and mean(found["eight"]) >= 0.94
    assert mean(found["in set"]) >= 0.90 and mean(found["size"]) <= 6
    assert mean(found["weak"]) >= 0.55  # of 28 needs, so one need is 3.6 points


def test_the_short_phrases_of_a_worksheet_find_their_tools(index):
    needs = retrieval.read_needs(retrieval.OWN_NEEDS.with_name("retrieval_phrases.jsonl"))
    found = retrieval.measure(index, retrieval.ours(index), needs)
    assert mean(found["in set"]) >= 0.95 and mean(found["size"]) <= 6


def test_scores_are_the_same_under_an_embedder_that_finds_everything_alike(openbb, word_embedder):
    spread, alike = word_embedder("spread"), word_embedder("alike", shared=2.0)
    first, second = alike.embed_queries(["inflation", "sourdough"])
    assert first @ second > 0.65
    indexes = [openbb.load(embedder=embedder) for embedder in (spread, alike)]
    for keywords in ("inflation rate", "relative strength", "share price today", "sourdough"):
        one, other = ({match.name: match.score for match in index.rank(keywords)} for index in indexes)
        assert other == pytest.approx(one, abs=0.02)
    assert indexes[1].rank("sourdough")[0].weak and not indexes[1].rank("inflation rate")[0].weak


ONLY_IN_OPENBB_4 = {
    "equity.discovery.active",
    "equity.discovery.losers",
    "equity.estimates.forward_eps",
    "equity.estimates.forward_sales",
    "equity.fundamental.employee_count",
    "equity.fundamental.esg_score",
    "equity.fundamental.revenue_per_geography",
    "equity.fundamental.revenue_per_segment",
    "equity.fundamental.transcript",
    "equity.ownership.government_trades",
    "index.sp500_multiples",
    "news.world",
}


def test_the_vocabulary_names_only_tools_and_fields_that_exist(index):
    vocabulary = Vocabulary.read()
    tools = {name for lists in vocabulary.tools.values() for listed in lists for name in listed}
    assert tools - set(index) == ONLY_IN_OPENBB_4
    fields = {field for name in index for field in index.get(name).outputs}
    assert {field for listed in vocabulary.fields.values() for field in listed} - fields == set()
    lacking = {vocabulary.keys.get(term) for term in vocabulary.lacking}
    assert [term for term in vocabulary.tools if term in vocabulary.keys and vocabulary.keys[term] in lacking] == []


def test_helpers_for_interfaces_and_downloads_are_no_tools(index, routes):
    marks = ("choices", "_viewer", "_browser", "screener_builder", "tv_widget", "download", "delete")
    helpers = [path for path in routes if any(mark in path.rpartition("/")[2] for mark in marks)]
    assert len(helpers) > 30
    assert [path for path in helpers if not reason_left_out(routes[path])] == []
    assert [name for name in index if name.startswith("bls.") and name.endswith(".documents")] == []
