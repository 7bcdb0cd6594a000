import pytest

from copilot import Copilot
from copilot.errors import ModelError, UsageError
from copilot.models import Models
from copilot.settings import Settings, load_settings
from copilot.testing import SCRIPT
from tests.support.command import run
from tests.support.model_server import ModelServer

ASK = ("ask", "Why is that so?", "--sample", "--json")


@pytest.fixture
def unpriced(indexed_home, monkeypatch):
    with ModelServer(SCRIPT, models=["house-model"]) as server:
        monkeypatch.setenv("FINCOPILOT_BASE_URL", server.url)
        yield server


@pytest.mark.parametrize("way", ["flag", "variable", "config"])
def test_a_cap_on_dollars_is_refused_until_the_price_is_known(way, unpriced, home, monkeypatch):
    (home / "config.toml").write_text("max_cost = 2" * (way == "config"))
    monkeypatch.setenv("FINCOPILOT_MAX_COST", "2" * (way == "variable"))
    done = run(*ASK, *["--max-cost", "2"] * (way == "flag"))
    assert done.status == 2 and "--price" in done.err and not unpriced.bodies


def test_a_cap_for_one_call_is_held_too_and_binds_no_other_call(unpriced):
    with Copilot(sample=True) as copilot:
        with pytest.raises(UsageError, match="house-model is unknown"):
            copilot.ask(ASK[1], max_cost=1)
        assert copilot.ask(ASK[1], max_tokens=100_000).usage.cost_usd is None


def test_with_a_stated_price_the_cost_is_counted_and_the_cap_holds(unpriced):
    usage = run(*ASK, "--max-cost", "5", "--price", "2,10").json["usage"]
    assert usage["cost_usd"] == pytest.approx((2 * usage["input_tokens"] + 10 * usage["output_tokens"]) / 1e6)
    assert usage["cost_usd"] > 0
    unpriced.bodies.clear()
    done = run(*ASK, "--max-cost", "0.01", "--price", "5000,5000")
    assert not unpriced.bodies and "--max-cost" in " ".join(done.json["gaps"])


async def test_a_server_that_comes_up_late_does_not_slip_past_the_cap():
    with ModelServer({}, key="not yet") as server:
        models = Models(Settings(base_url=server.url))
        await models.require_prices()
        with pytest.raises(ModelError):
            await models.worker()
        server.key = None
        with pytest.raises(UsageError, match="--price"):
            await models.worker()


@pytest.mark.parametrize("price", ["1", "1,2,3", "-1,2", "nan,1", "1,inf", "cheap", 3])
def test_a_price_that_is_none_is_explained(price):
    with pytest.raises(UsageError, match="--price: give the dollars"):
        load_settings(price=price)
