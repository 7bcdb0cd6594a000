import pytest

from copilot.market.assets import asset_named, kind_of
from copilot.market.companies import resolve
from copilot.market.directory import Directory
from tools_index.spec import ToolError

LISTED = Directory(
    [
        {"symbol": "SILV", "name": "Silver Inc. Common Stock", "market_cap": 9e9},
        {"symbol": "CORN", "name": "Cornwall Mills Common Stock", "market_cap": 9e9},
        {"symbol": "SOL", "name": "Solent Power Common Stock", "market_cap": 1e8},
        {"symbol": "JPN", "name": "Japan Small Companies Fund", "market_cap": 3e9},
        {"symbol": "FARE", "name": "Far East Cars American Depositary Shares", "country": "United States"},
    ]
)


async def nothing(tool, arguments):
    raise ToolError("no rows", "empty")


@pytest.mark.parametrize(
    ("name", "symbol", "kind"),
    [
        ("the S&P 500 index", "^GSPC", "index"),
        ("^NDX", "^NDX", "index"),
        ("Ethereum", "ETH-USD", "coin"),
        ("copper futures", "HG=F", "commodity"),
        ("EUR/GBP", "EURGBP=X", "pair"),
        ("yen", "USDJPY=X", "pair"),
        ("pounds to dollars", "GBPUSD=X", "pair"),
        ("the U.K.", "United Kingdom", "country"),
        ("Japan", "Japan", "country"),
    ],
)
async def test_a_name_resolves_to_its_kind_of_asset(name, symbol, kind):
    found = await resolve(name, LISTED, nothing)
    assert (found.entity.symbol, kind_of(found.entity.symbol), found.notes) == (symbol, kind, [])


@pytest.mark.parametrize("name", ["BRK-B", "7203.T", "Dollar General", "Goldman Sachs", "CL", "SI", ""])
def test_a_listed_security_is_no_other_asset(name):
    assert asset_named(name) is None and kind_of(name) == "security"


@pytest.mark.parametrize(
    ("name", "symbol", "other"),
    [("silver", "SI=F", "$SILV"), ("SOL", "SOL-USD", "$SOL"), ("ETH", "ETH-USD", "$ETH"), ("CORN", "CORN", "ZC=F")],
)
async def test_a_true_ambiguity_is_named(name, symbol, other):
    found = await resolve(name, LISTED, nothing)
    assert found.entity.symbol == symbol and other in found.notes[0]


async def test_a_dollar_sign_asks_for_the_listed_security():
    assert [(await resolve(name, LISTED, nothing)).entity.symbol for name in ("$SOL", "$ETH")] == ["SOL", "ETH"]


async def test_a_receipt_listed_under_the_united_states_is_not_taken_to_report_in_dollars():
    assert (await resolve("FARE", LISTED, nothing)).entity.currency is None


def test_each_kind_has_its_own_tool_and_way_of_being_written(recorded):
    answer = recorded.calc(
        "\n".join(f'close("{who}", "2023-06-30")' for who in ("Nasdaq 100", "ether", "GBP/USD", "silver"))
    )
    assert answer.status == "answered"
    assert {source.tool.partition(".")[0] for source in answer.sources} == {
        "index",
        "crypto",
        "currency",
        "derivatives",
    }
    assert [finding.currency for finding in answer.findings] == [None, "USD", None, "USD"]
    assert "was 15,179.21" in answer.answer and "front-month future" in answer.answer


def test_an_index_has_no_statements(sample):
    assert "is an index, which has no revenue" in sample.calc('revenue("Nasdaq", "2024")').gaps[0]


@pytest.mark.parametrize(("name", "symbol"), [("Halden Short", "HSB"), ("10y", None)])
async def test_a_searched_fund_is_known_by_the_start_of_its_name_and_not_by_the_end(name, symbol):
    async def search(tool, arguments):
        return [{"symbol": "HSB", "name": "Halden Short Bond 7-10Y"}]

    found = await resolve(name, LISTED, search)
    assert (found and found.entity.symbol) == symbol
