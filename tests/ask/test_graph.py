import asyncio
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from copilot.agents.planner import Step, ordered
from copilot.models import Budget
from copilot.plan import Outcome, Subtask
from copilot.workflows.graph import Graph

IDS = st.integers(-1, 9)
STEPS = st.lists(st.tuples(IDS, st.lists(IDS, max_size=4), st.integers(0, 5), st.booleans()), min_size=1, max_size=12)


def bare_run(timeout=None):
    return SimpleNamespace(subtasks={}, outcomes={}, emit=lambda event: None, budget=Budget(1.0, 1000, timeout))


async def finish(run, subtasks, solve):
    graph = Graph(run, solve)
    graph.extend(subtasks)
    await graph.finish()


@given(STEPS)
def test_any_plan_ends_respects_its_dependencies_and_loses_no_subtask(drawn):
    steps = [Step(id=i, question=str(n), depends_on=d, keywords=[]) for n, (i, d, _, _) in enumerate(drawn)]
    run, started = bare_run(), []

    async def solve(_, subtask, earlier):
        started.append((subtask, set(run.outcomes)))
        *_, delay, fails = drawn[int(subtask.question)]
        for _ in range(delay):
            await asyncio.sleep(0)
        if fails:
            raise RuntimeError("broken")
        return Outcome(subtask=subtask.id)

    asyncio.run(finish(run, ordered(steps, 30), solve))
    assert sorted(int(subtask.question) for subtask, _ in started) == list(range(len(drawn)))
    for subtask, ended in started:
        assert set(subtask.depends_on) <= ended
        assert bool(run.outcomes[subtask.id].gaps) == drawn[int(subtask.question)][3]


def test_a_plan_listed_out_of_order_keeps_its_dependencies():
    steps = [
        Step(id=7, question="b", depends_on=[9], keywords=[]),
        Step(id=9, question="a", depends_on=[], keywords=[]),
    ]
    assert [(s.id, s.question, s.depends_on) for s in ordered(steps, 5)] == [(1, "a", []), (2, "b", [1])]


async def test_a_subtask_starts_when_its_own_dependencies_end_and_waits_for_no_sibling():
    run, child_ran = bare_run(timeout=30), asyncio.Event()

    async def solve(_, subtask, earlier):
        if subtask.question == "slow":
            await child_ran.wait()
        elif subtask.question == "child":
            child_ran.set()
        return Outcome(subtask=subtask.id)

    subtasks = [
        Subtask(id=1, question="slow"),
        Subtask(id=2, question="fast"),
        Subtask(id=3, question="child", depends_on=[2]),
    ]
    await finish(run, subtasks, solve)
    assert [(number, outcome.status) for number, outcome in run.outcomes.items()] == [
        (2, "done"),
        (3, "done"),
        (1, "done"),
    ]


async def test_the_time_limit_turns_what_is_unfinished_into_gaps():
    run = bare_run(timeout=0.05)
    await finish(run, [Subtask(id=1, question="endless")], lambda *_: asyncio.Event().wait())
    assert "time limit" in run.outcomes[1].gaps[0] and run.outcomes[1].interrupted
