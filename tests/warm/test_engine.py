"""The warm engine, through real commands. Each engine takes seconds to start, so a test follows one for a while."""

import json
import shutil
import signal
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from copilot.frontends.warm import place
from copilot.settings import load_settings
from tests.batch.helpers import Planner
from tests.support.command import FIGURE, QUESTION, child, is_gone, run, until

CALC = ("calc", QUESTION, "--sample", "--json")


@pytest.fixture
def engine(indexed_home, monkeypatch):
    """Gives the process of the engine that is running now."""
    seen = []

    def find():
        seen.append(psutil.Process(run("engine", "status", "--json").json["pid"]))
        return seen[-1]

    monkeypatch.delenv("FINCOPILOT_KEEP_WARM")
    yield find
    run("engine", "stop")
    for process in seen:
        with suppress(psutil.Error):
            process.kill()


def test_commands_at_once_share_one_engine_which_is_its_user_s_alone_and_can_be_stopped(engine, home):
    with child(*CALC) as one, child(*CALC) as two:
        answers = [json.loads(process.communicate(timeout=300)[0]) for process in (one, two)]
    assert all(FIGURE in answer["answer"] for answer in answers)
    process = engine()
    assert run("engine", "status", "--json").json["served"] == 2 and "idle" in run("engine", "status").out
    assert (home / "engine").stat().st_mode & 0o077 == 0 and not process.net_connections("inet")
    assert "stopped" in run("engine", "stop").err and until(lambda: is_gone(process))
    assert run(*CALC, "--keep-warm", 0).status == 0 and "No engine" in run("engine", "status").out


def test_each_command_keeps_its_own_options_errors_and_interruption(engine, monkeypatch):
    def figures(*more):
        return [figure["text"] for figure in run("calc", 'close("ZPHM")', "--sample", "--json", *more).json["figures"]]

    with Planner(held=["QLLS"]) as model:
        monkeypatch.setenv("FINCOPILOT_BASE_URL", model.url)
        warm = [figures(), figures("--as-of", "2024-03-01")]
        process = engine()
        assert warm == [figures("--keep-warm", 0), figures("--keep-warm", 0, "--as-of", "2024-03-01")] != [warm[0]] * 2
        wrong = run("calc", 'revnue("ZPHM")', "--sample")
        assert wrong.status == 2 and "revenue" in wrong.err
        assert run("ask", QUESTION, "--sample", "--max-cost", 1).status == 2 and not model.asked
        assert run("sheets", "save", "last", "price").status == 0
        assert "Kestrel" in run("sheets", "run", "price", "--for", "KSTW", "--sample").out
        assert engine().pid == process.pid

        with child("ask", 'market_cap("QLLS")', "--sample") as asking:
            until(lambda: model.asked)
            asking.send_signal(signal.SIGINT)
            assert "runs resume" in asking.communicate(timeout=60)[1] and asking.returncode == 130
        assert run("runs", "list", "--json").json[0]["status"] == "interrupted"

        with child("ask", 'market_cap("QLLS")', "--sample", "--json") as asking:
            until(lambda: len(model.asked) == 2)
            engine().kill()
            assert "runs resume" in json.loads(asking.communicate(timeout=60)[0])["error"]


def test_an_engine_gives_way_when_it_is_killed_or_outdated_and_ends_when_idle(engine, monkeypatch, home):
    assert run(*CALC).status == 0
    (killed := engine()).kill()
    until(lambda: is_gone(killed))
    assert run(*CALC).status == 0
    outdated = engine()
    monkeypatch.setenv("FRED_API_KEY", "a-new-key")
    assert run(*CALC).status == 0 and until(lambda: is_gone(outdated))
    last = engine()
    assert run(*CALC, "--keep-warm", 0.1).status == 0 and until(lambda: is_gone(last))
    assert not list(home.glob("engine/*.sock"))


def test_the_providers_workers_stay_and_end_with_the_home(engine, recordings, home):
    def workers_after(worksheet):
        assert run("calc", worksheet, "--recordings", recordings, "--providers", "yfinance").status == 0
        return set(engine().children())

    first = workers_after('close("AAPL", "2024-06-03")')
    assert first and first <= workers_after('close("MSFT", "2024-06-03")')
    process = engine()
    shutil.rmtree(home)
    assert until(lambda: all(map(is_gone, [process, *first])))


def test_other_code_packages_models_keys_or_folders_need_another_engine(monkeypatch, tmp_path):
    def name(**options):
        return place.socket_name(load_settings(**options))

    (code := tmp_path / "copilot" / "frontends" / "warm").mkdir(parents=True)
    (packages := tmp_path / "site-packages").mkdir()
    monkeypatch.setattr(place, "__file__", str(code / "place.py"))
    monkeypatch.syspath_prepend(packages)
    names = [name(), name(model="local:other.gguf")]
    monkeypatch.setenv("TMUX_PANE", "%7")
    assert name(sample=True, max_tokens=5, as_of="2024-01-01") == names[0]
    changes = [
        (code / "new.py").touch,
        (packages / "new").mkdir,
        lambda: monkeypatch.setenv("OPENAI_API_KEY", "sk-new"),
        lambda: monkeypatch.chdir(Path.cwd().parent),
    ]
    for change in changes:
        change()
        names.append(name())
    assert len(set(names)) == len(names)
