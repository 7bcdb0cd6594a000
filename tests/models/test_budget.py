import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from copilot.errors import BudgetSpent, ModelError
from copilot.models import Budget, Request, ScriptedModel, Usage, prices

REQUEST = Request("agent", [("user", "word " * 90)], {"type": "object"}, 50)
REPLY = {"text": "word " * 30}


def cent_a_token(input_tokens, output_tokens, cached_tokens):
    return (input_tokens + output_tokens) / 100


async def work_until_stopped(model, budget):
    with pytest.raises(BudgetSpent) as caught:
        for _ in range(100):
            await model.reply(REQUEST, dict, budget=budget)
    return str(caught.value)


def tokens(budget):
    return budget.usage.input_tokens + budget.usage.output_tokens


@pytest.mark.parametrize(("cap", "option"), [({"max_tokens": 1000}, "--max-tokens"), ({"max_cost": 10}, "--max-cost")])
async def test_one_budget_stops_four_parallel_agents_before_it_is_passed(cap, option):
    model, budget = ScriptedModel({"*": REPLY}, latency=0.01, price=cent_a_token), Budget(**cap)
    messages = await asyncio.gather(*(work_until_stopped(model, budget) for _ in range(4)))
    assert all(option in message for message in messages)
    assert 850 < tokens(budget) <= 1000
    assert budget.usage.cost_usd == pytest.approx(tokens(budget) / 100)
    assert budget.usage.model_calls == len(model.requests)
    with pytest.raises(BudgetSpent):
        budget.check()


async def test_a_call_waits_for_room_that_others_only_hold():
    model, budget = ScriptedModel({"*": {}}, latency=0.01), Budget(max_tokens=1500)
    wordy = Request("agent", [("user", "hi")], {}, 1000)
    await asyncio.gather(*(model.reply(wordy, dict, budget=budget) for _ in range(3)))
    assert budget.usage.model_calls == 3


async def test_room_for_reasoning_shrinks_to_what_can_be_paid_for():
    async with Budget(max_cost=10).reserve(100, 50, 16_000, cent_a_token) as limit:
        assert 450 <= limit <= 900


def test_a_parent_budget_caps_runs_in_several_threads():
    model, batch = ScriptedModel({"*": REPLY}, latency=0.005), Budget(max_tokens=2000)
    runs = [Budget(max_tokens=5000, parent=batch) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        messages = list(pool.map(lambda run: asyncio.run(work_until_stopped(model, run)), runs))
    assert all("2,000 tokens" in message for message in messages)
    assert sum(map(tokens, runs)) == tokens(batch) <= 2000


async def test_one_run_reaching_its_cap_leaves_the_batch_going():
    batch = Budget(max_tokens=5000)
    await work_until_stopped(ScriptedModel({"*": REPLY}), Budget(max_tokens=200, parent=batch))
    assert await ScriptedModel({"*": REPLY}).reply(REQUEST, dict, budget=Budget(parent=batch)) == REPLY


async def test_the_time_limit_ends_a_call_under_way():
    budget = Budget(timeout=1000, parent=Budget(timeout=0.05))
    with pytest.raises(BudgetSpent, match=r"0\.05 seconds.*--timeout"):
        await ScriptedModel({"*": REPLY}, latency=60).reply(REQUEST, dict, budget=budget)


async def test_a_failed_or_cancelled_call_gives_its_room_back():
    budget = Budget(max_tokens=160, timeout=30)
    with pytest.raises(ModelError):
        await ScriptedModel({"*": ModelError("down")}).reply(REQUEST, dict, budget=budget)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(ScriptedModel({"*": REPLY}, latency=60).reply(REQUEST, dict, budget=budget), 0.01)
    assert await ScriptedModel({"*": REPLY}).reply(REQUEST, dict, budget=budget) == REPLY


async def test_a_resumed_run_counts_what_it_had_spent():
    earlier = Usage(model_calls=3, input_tokens=800, output_tokens=50, cost_usd=0.5, seconds=40)
    budget = Budget(2.0, 1000, 100, spent=earlier)
    await work_until_stopped(ScriptedModel({"*": REPLY}), budget)
    assert (budget.usage.model_calls, budget.usage.cost_usd, earlier.model_calls) == (4, 0.5, 3)
    assert budget.seconds_left <= 60


async def test_an_unknown_price_is_shown_as_unknown_and_known_ones_stay_capped():
    budget = Budget(max_cost=3)
    await ScriptedModel({"*": REPLY}, price=prices.find_price("no-such-model")).reply(REQUEST, dict, budget=budget)
    await work_until_stopped(ScriptedModel({"*": REPLY}, price=cent_a_token), budget)
    assert (budget.usage.cost_usd, budget.usage.model_calls) == (None, 3)


async def test_a_free_model_runs_on_a_budget_of_nothing():
    assert await ScriptedModel({"*": REPLY}).reply(REQUEST, dict, budget=Budget(max_cost=0)) == REPLY


def test_cached_input_is_priced_lower():
    price = prices.find_price("gpt-6-luna", provider="openai")
    assert 0 < price(1000, 10, 900) < price(1000, 10, 0)
