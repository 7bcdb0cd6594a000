"""Two workers' shares in one ledger, on both kinds of database."""

import asyncio
import time

import pytest

from copilot.errors import BudgetSpent
from copilot.frontends.batch import database
from copilot.frontends.batch.ledger import Amount, Ledger
from copilot.frontends.batch.limits import SharedBudget
from copilot.frontends.batch.worker import SERVER_KEYS, Worker
from copilot.models import Budget
from copilot.settings import load_settings
from tests.batch.helpers import terms_of
from tests.support.model_server import ModelServer
from tests.support.postgres import postgres_server


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def ledger(request, tmp_path_factory):
    if request.param == "sqlite":
        with database.connected(database.parse_url(f"sqlite:///{tmp_path_factory.mktemp('db')}/ledger")) as engine:
            yield Ledger(engine)
    else:
        with postgres_server() as server, database.connected(database.parse_url(server.url)) as engine:
            yield Ledger(engine)


def two_workers(ledger, **given):
    terms = terms_of(**given)
    ledger.open(terms.batch, "")
    return terms.batch, [SharedBudget(ledger, terms, name) for name in ("one", "two")]


@pytest.mark.parametrize(("cap", "flag"), [({"max_tokens": 1000}, "--max-tokens"), ({"max_cost": 10}, "--max-cost")])
async def test_workers_together_use_the_budget_up_and_never_pass_it(ledger, cap, flag):
    batch, workers = two_workers(ledger, **cap)
    calls, all_calling = [], asyncio.Barrier(6)

    async def run(parent):
        budget = Budget(parent=parent)
        with pytest.raises(BudgetSpent, match=flag):
            while True:
                async with budget.reserve(60, 40, 40, lambda *_: 1.0):
                    # The first calls overlap, however late one worker reaches the database.
                    await (asyncio.sleep(0.01) if budget.usage.model_calls else all_calling.wait())
                    budget.charge(60, 40, 1.0)
                    calls.append(parent)

    await asyncio.gather(*(run(worker) for worker in workers * 3))
    assert len(calls) == 10 and set(calls) == set(workers)
    assert ledger.spent(batch) == Amount(1000, 10.0) and not ledger.holders(batch)


async def test_what_a_dead_worker_held_counts_as_spent_and_blocks_nobody(ledger):
    batch, (_, survivor) = two_workers(ledger, max_tokens=1000)
    assert ledger.hold("lost", batch, "one", Amount(600, 0.5), 1000, 100)[0]
    ledger.write_off(batch, "one")
    assert ledger.spent(batch) == Amount(600, 0.5)
    async with survivor.admit(400, 0):
        assert ledger.holders(batch) == {"two"}
    with pytest.raises(BudgetSpent):
        await survivor.admit(401, 0).__aenter__()


@pytest.mark.parametrize(("rate", "name"), [("model_rate", "model:any"), ("vendor_rate", "acme")])
async def test_a_rate_limit_holds_for_workers_together(ledger, rate, name):
    _, workers = two_workers(ledger, **{rate: 1200})
    began = time.monotonic()

    async def request(worker):
        async with worker.gate(name):
            return time.monotonic() - began

    moments = sorted(await asyncio.gather(*(request(worker) for worker in workers * 5)))
    assert all(moment >= turn * 0.05 - 0.005 for turn, moment in enumerate(moments))


def test_one_vendor_never_waits_for_another(ledger):
    assert ledger.take_turn("slow", 600) == pytest.approx(0, abs=0.01)
    assert ledger.take_turn("other", 600) == pytest.approx(0, abs=0.01)
    assert ledger.take_turn("slow", 600) > 500


@pytest.mark.parametrize("variable", SERVER_KEYS)
@pytest.mark.parametrize("submitter", ["another", "worker-1"])
async def test_a_worker_s_key_follows_no_address_of_a_batch_whoever_it_claims_to_be(variable, submitter, monkeypatch):
    monkeypatch.setenv(variable, "the-worker-s-own-key")
    with ModelServer({}) as server:
        terms = terms_of(submitter=submitter, options={"base_url": server.url})
        result = await Worker("worker-1", None, load_settings(), print).answer(terms, "Why?")
    assert variable in result.record["error"] and not server.keys_seen


def test_a_worker_keeps_its_own_model_but_the_submitter_s_day_and_budget():
    cap = {"max_cost": 100}
    terms = terms_of(options={"model": "openai:theirs", "planner_model": "openai:too", "as_of": "2024-05-01"} | cap)
    own = load_settings(base_url="http://127.0.0.1:1/v1", as_of="2020-01-01", max_cost=1)
    options = terms.options_on(own)
    assert (options["base_url"], options["as_of"], options["max_cost"]) == (own.base_url, "2024-05-01", 100)
    assert not {"model", "planner_model"} & options.keys()
    assert terms.options_on(load_settings())["model"] == "openai:theirs"
