from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tools_index.calls.arguments import validate
from tools_index.calls.quirks import covers
from tools_index.calls.request import Request
from tools_index.spec import Parameter, Provider, Tool, ToolError

ONE = Provider(
    "one",
    (
        Parameter("symbol", "string", required=True),
        Parameter("start_date", "date"),
        Parameter("end_date", "date"),
        Parameter("limit", "integer", maximum=5),
        Parameter("weight", "number"),
        Parameter("adjusted", "boolean", default=False),
        Parameter("period", "string", choices=("annual", "quarterly")),
        Parameter("interval", "string", choices=("1m", "1M")),
        Parameter("country", "string", choices=("united_states", "japan"), multiple=True, joined=True),
        Parameter("lags", "integer", multiple=True),
        Parameter("data", "table"),
    ),
)
OTHER = Provider("other", (Parameter("symbol", "string", required=True, multiple=True, joined=True),))
TOOL = Tool("prices", "", "fetcher", (ONE, OTHER))


@pytest.mark.parametrize(
    ("name", "written", "sent"),
    [
        ("limit", "3", 3),
        ("limit", 3.0, 3),
        ("weight", "0.5", 0.5),
        ("adjusted", "True", True),
        ("start_date", date(2025, 1, 2), "2025-01-02"),
        ("start_date", "2025-01-02T00:00:00", "2025-01-02"),
        ("period", "quarter", "quarterly"),
        ("period", "Annual", "annual"),
        ("interval", "1M", "1M"),
        ("interval", "1m", "1m"),
        ("country", ["United States", "japan"], "united_states,japan"),
        ("lags", "1, 2", [1, 2]),
        ("symbol", ["7203.T"], "7203.T"),
        ("symbol", "A, B,A", ["A", "B"]),
        ("data", '[{"a": 1}]', [{"a": 1}]),
    ],
)
def test_values_are_taken_as_a_model_or_a_command_line_writes_them(name, written, sent):
    assert validate(TOOL, ONE, {"symbol": "ACME", "end_date": None, name: written}) == {"symbol": "ACME", name: sent}


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ({"symbol": " "}, "symbol is required"),
        ({"symbl": "A"}, "did you mean symbol"),
        ({"limit": "many"}, "limit: must be a whole number"),
        ({"limit": 6}, "at most 5"),
        ({"limit": -1}, "at least 0"),
        ({"weight": "nan"}, "must be a number"),
        ({"start_date": "last year"}, "YYYY-MM-DD"),
        ({"start_date": "2025-02-01", "end_date": "2025-01-01"}, "after end_date"),
        ({"period": "weekly"}, "Use one of: annual, quarterly"),
        ({"period": ["annual", "quarterly"]}, "takes one value"),
        ({"symbol": "../../v1/other?x="}, "not a ticker"),
        ({"symbol": [f"T{n}" for n in range(501)]}, "at most 500 symbols"),
        ({"data": "t1"}, "must be a table"),
    ],
)
def test_a_wrong_argument_is_refused_with_what_would_be_right(arguments, remedy):
    with pytest.raises(ToolError, match=remedy) as caught:
        validate(TOOL, ONE, {"symbol": "ACME", **arguments})
    assert caught.value.kind == "invalid"


def test_another_providers_parameter_is_dropped_only_when_it_asks_for_nothing():
    assert validate(TOOL, "other", {"symbol": ["A", "B"], "adjusted": False}) == {"symbol": "A,B"}
    with pytest.raises(ToolError, match="other does not take it"):
        validate(TOOL, "other", {"symbol": "A", "adjusted": True})


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)


@given(st.dictionaries(st.sampled_from([*TOOL.parameters, "unknown"]), ANY_JSON, max_size=3))
def test_any_arguments_either_pass_for_good_or_get_a_short_refusal(arguments):
    try:
        checked = validate(TOOL, ONE, {"symbol": "ACME", **arguments})
    except ToolError as error:
        assert len(str(error)) < 1000
    else:
        assert validate(TOOL, ONE, checked) == checked


@pytest.mark.parametrize(("symbol", "sent"), [("brk.b", "BRK-B"), ("RELIANCE.NS", "RELIANCE.NS"), ("7203.T", "7203.T")])
def test_exchange_suffixes_are_kept_and_share_classes_are_spelt_the_providers_way(index, symbol, sent):
    tool = index.get("equity.price.quote")
    yahoo = next(provider for provider in tool.providers if provider.name == "yfinance")
    assert Request.of(tool, yahoo, validate(tool, yahoo, {"symbol": symbol}), None).arguments == {"symbol": sent}


def test_a_bare_ticker_does_not_fall_back_to_a_canadian_company_of_the_same_ticker():
    assert [covers(Provider("tmx"), symbol) for symbol in ("AC", "AC.TO", None)] == [False, True, True]


def test_every_tools_example_passes_for_one_of_its_providers(index):
    def passes(tool, provider):
        tables = {p.name: [{"close": 1}] for p in provider.parameters if p.type == "table" and p.name in tool.example}
        try:
            validate(tool, provider, tool.example | tables)
        except ToolError:
            return False
        return True

    tools = [index.get(name) for name in index]
    assert len(tools) > 900
    assert [tool.name for tool in tools if not any(passes(tool, provider) for provider in tool.providers)] == []
