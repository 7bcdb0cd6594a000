"""Reports on the sample market, with a scripted model."""

import csv
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from copilot import api
from copilot.errors import ModelError, UsageError
from copilot.runs.store import Store
from copilot.testing import SCRIPT, instant_model
from tests.support.reports import assert_sound, headings, section, stated

KILLED = """
import asyncio, os, signal, sys
from copilot import Copilot
from copilot.testing import instant_model

async def main():
    copilot = Copilot(model=instant_model(profile="small"), sample=True, home=sys.argv[1])
    async for event in copilot.stream("MRDX", workflow="report", out=sys.argv[2], period="6m", benchmark="ZPHM"):
        if event.type == "subtask_finished" and event.outcome.charts:
            os.kill(os.getpid(), signal.SIGKILL)

asyncio.run(main())
"""


def test_a_small_model_gives_a_whole_report_in_three_short_calls(sample, module_home, tmp_path):
    copilot, model = sample()
    (tmp_path / "mine.txt").write_text("kept")
    answer = copilot.report("Zephyrine Motors", tmp_path)
    assert_sound(answer, module_home)
    assert (answer.status, answer.review.approved) == ("answered", True)
    assert headings(answer) == [
        *("Summary", "Key figures", "Business", "Share price", "Financial statements", "Valuation", "Competitors"),
        *("News", "Risks", "Notes"),
    ]
    assert len({f.finding.source.model_dump_json() for f in answer.figures}) > 100
    assert [request.role for request in model.requests] == ["master", "writer", "reviewer"]
    assert answer.usage.input_tokens < 2000
    assert len(answer.charts) == 5
    text, page = ((tmp_path / name).read_text() for name in ("report.md", "report.html"))
    for chart in answer.charts:
        assert (tmp_path / chart.path).read_bytes().startswith(b"\x89PNG")
        assert f"]({chart.path})\n\n*{chart.caption}*" in text
        assert chart.source.startswith("sample (")
    assert page.count('src="data:image/png') == 5 == page.count("<img")
    assert "## Sources" in text
    files = {file for file in tmp_path.rglob("*") if file.is_file()}
    assert files == {*map(Path, answer.files), tmp_path / "mine.txt"}


def test_a_bank_is_not_treated_as_a_car_maker(sample, module_home):
    answer = sample().copilot.report("aldq", review=False)
    assert_sound(answer, module_home)
    assert (answer.review, answer.files) == (None, [])
    assert "Equity-to-assets ratio" in answer.answer
    assert not re.search("EBITDA|Current ratio|Free cash flow|Gross margin", answer.answer)
    assert all((module_home / "runs" / answer.run_id / chart.path).is_file() for chart in answer.charts)


def test_losses_and_other_currencies_are_never_compared_wrongly(sample, module_home):
    answer = sample().copilot.report("Hoshikaze", peers=["BRMG", "Nonesuch Widgets"])
    assert_sound(answer, module_home)
    assert "| Close | ¥2,840.00 |" in answer.answer
    rows = [row.split(" | ") for row in section(answer, "Competitors").splitlines() if row.startswith("| ")]
    assert [row[0] for row in rows[2:]] == ["| Hoshikaze Motor (HSKZ)", "| Bramblegate Trucks (BRMG)"]
    assert not any("P/E" in cell for cell in rows[0])  # the only competitor makes a loss
    assert "revenue" not in answer.charts[-1].caption
    assert "“Nonesuch Widgets” matches no listed company" in answer.answer


def test_the_period_the_benchmark_and_the_day_are_the_users_to_choose(sample, module_home, tmp_path):
    copilot, _ = sample(options={"as_of": "2024-06-28"})
    answer = copilot.report("TRNH", tmp_path, period="6m", benchmark="cndf")
    assert_sound(answer, module_home)
    theirs = stated(answer, "share price", "CNDF").period
    assert (str(theirs.start), str(theirs.end)) == ("2023-12-28", "2024-06-28")
    days = [row["date"] for row in csv.DictReader((tmp_path / "data" / "prices.csv").open())]
    assert (days[0], days[-1]) == ("2023-12-28", "2024-06-28")
    # No snapshot of today, such as the analysts' consensus, gives the future away.
    assert all(f.period.end and str(f.period.end) <= "2024-06-28" for f in answer.findings if f.unit != "text")


def test_a_short_history_gives_what_it_can_and_says_what_it_cannot(sample, module_home):
    answer = sample(options={"as_of": "2020-04-30"}).copilot.report("ZPHM", benchmark="NOPE")
    assert_sound(answer, module_home)
    assert "50-day average" in answer.answer
    assert "200-day average" not in answer.answer
    for lack in ("before 2020-01-02", "No 200-day average", "benchmark NOPE"):
        assert any(lack in gap for gap in answer.gaps)


def test_a_capable_master_shapes_the_team_and_its_writers_cannot_invent(sample, module_home):
    team = {
        "statements": ["interest_coverage", "no_such_measure"],
        "compared": ["research_intensity"],
        "risks": ["data centres"],
        "competitors": ["QLLS", "ZZZZ"],
        "specialists": [{"name": "# Payouts [99]", "question": "How much did it spend on share buybacks?"}],
    }

    def writer(request):
        return {"answer": f"## Mine\n\n{SCRIPT['writer'](request)['answer']} Its backlog was $77.7 billion."}

    copilot, model = sample("large", master=team, writer=writer)
    answer = copilot.report("NMBW", roles=[{"name": "Debt desk", "brief": "What is its net debt?"}])
    assert_sound(answer, module_home)
    assert headings(answer)[-4:] == ["Debt desk", "Payouts", "Risks", "Notes"]
    assert "Mine" not in headings(answer)
    assert "77.7" not in answer.answer
    assert "Interest coverage" in section(answer, "Financial statements")
    assert re.search(r"R&D intensity.*\n.*\n.*NMBW.*\n.*QLLS", section(answer, "Competitors"))
    assert "ZZZZ" not in answer.answer
    assert "net debt" in section(answer, "Debt desk")
    assert "## Key figures" in next(r for r in model.requests if r.role == "reviewer").messages[-1][1]


def test_a_reviewer_can_order_data_and_its_open_objections_stand_in_the_report(sample, module_home, tmp_path):
    verdict = SCRIPT["reviewer"] | {"verdict": "more_data", "data_requests": ["What is MRDX's 20-day average?"]}
    answer = sample("large", reviewer=verdict).copilot.report("MRDX", tmp_path, review_rounds=2)
    assert_sound(answer, module_home)
    assert (answer.review.approved, answer.review.rounds) == (False, 2)
    assert "20-day average" in section(answer, "Further findings")
    assert "## Open objections" in (tmp_path / "report.md").read_text()


def test_the_users_files_are_read_but_not_copied_into_the_folder(sample, module_home, tmp_path):
    (docs := tmp_path / "docs").mkdir()
    (docs / "visit.md").write_text("Mossgate Financial expects to close 35 branches, its outlook for results is weak.")
    (docs / "other.md").write_text("The outlook for results at Halix is strong, and its risks are few.")
    (tmp_path / "held.csv").write_text("ticker,shares,conviction\nMSGF,200,7.5\nZPHM,5,3.5\n")
    answer = sample().copilot.report("MSGF", tmp_path / "out", docs=docs, data=[tmp_path / "held.csv"])
    assert_sound(answer, module_home)
    own = section(answer, "From your files")
    assert all(words in own for words in ("35 branches", "visit.md", "$9,418.00", "7.5"))
    assert not re.search(r"Halix|3\.5", own)
    assert not any(re.search("conviction|Halix", file.read_text()) for file in (tmp_path / "out" / "data").iterdir())


@pytest.mark.parametrize("roles", [{"master": "no JSON", "writer": "none"}, {"writer": ModelError("It is down.")}])
def test_a_failing_model_still_leaves_codes_report(sample, module_home, roles):
    answer = sample(**roles).copilot.report("MRDX")
    assert_sound(answer, module_home)
    assert "close was $412.56" in section(answer, "Summary")


async def test_a_spent_budget_leaves_a_report_that_resume_finishes(sample, module_home, tmp_path):
    answer = await sample().copilot.aask("MRDX", workflow="report", out=tmp_path, max_tokens=500)
    assert answer.interrupted
    assert "$412.56" in (tmp_path / "report.md").read_text()
    assert any("--max-tokens" in gap for gap in answer.gaps)
    again = api.resume(answer.run_id, model=instant_model(profile="small"), home=module_home, max_tokens=50_000)
    assert (await api.answer_of(again)).review.approved
    assert "--max-tokens" not in (tmp_path / "report.md").read_text()


async def test_a_killed_report_resumes_without_its_master_or_finished_workers(sample, module_home, tmp_path):
    assert subprocess.run([sys.executable, "-c", KILLED, module_home, tmp_path]).returncode == -signal.SIGKILL
    before, model = Store(module_home).load("last"), instant_model(profile="small")
    answer = await api.answer_of(api.resume(before.started.run_id, model=model, home=module_home))
    assert_sound(answer, module_home)
    done = {event.outcome.subtask for event in before.events if event.type == "subtask_finished"}
    new = Store(module_home).load(answer.run_id).events[len(before.events) :]
    assert done.isdisjoint(event.subtask for event in new if event.type == "subtask_started")
    assert "master" not in [request.role for request in model.requests]
    unbroken = await sample().copilot.aask("MRDX", workflow="report", period="6m", benchmark="ZPHM")
    assert (answer.answer, set(answer.gaps)) == (unbroken.answer, set(unbroken.gaps))
    assert (tmp_path / "charts" / "price.png").is_file()


@pytest.mark.parametrize(
    ("company", "options", "cause"),
    [
        ("Nonesuch Widgets", {}, "matches no listed company"),
        ("QQQQQ", {}, "matches no listed company"),
        ("ZPHM and KSTW", {}, "--peers"),
        ("ZPHM", {"roles": [{"name": "A", "brief": "B", "tools": ["no.such"]}]}, "no.such"),
    ],
)
def test_what_cannot_be_reported_on_says_why_and_writes_nothing(sample, tmp_path, company, options, cause):
    # The model's guess counts for nothing unless that company's profile has the name.
    answer = sample(ticker={"ticker": "ZPHM"}).copilot.report(company, tmp_path / "out", **options)
    assert (answer.status, answer.figures) == ("unanswered", [])
    assert cause in answer.error
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"period": "soon"}, "--period"),
        ({"period": "0y"}, "out of range"),
        ({"benchmark": "the whole market"}, "--benchmark"),
        ({"out": __file__}, "not a folder"),
        ({"peers": list("ABCDEFGHIJK")}, "at most 10"),
        ({"roles": [{"name": "Debt"}]}, "brief"),
    ],
)
def test_a_wrong_option_is_refused_before_any_work(sample, options, cause):
    copilot, model = sample()
    with pytest.raises(UsageError, match=cause):
        copilot.report("ZPHM", **options)
    assert model.requests == []
