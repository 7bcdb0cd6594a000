import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from copilot.frontends.cli.options import OPTIONS
from copilot.frontends.cli.reference import reference
from copilot.settings import Settings
from tests.support.command import run, run_child

CONTRACT = {"run_id", "status", "answer", "subtasks", "figures", "gaps", "usage"}
ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["ask", "  "], "empty"),
        (["ask", "why " * 600], "the limit is 2,000"),
        (["ask"], "QUESTION"),
        (["ask", "Why?", "--no-such-flag"], "--no-such-flag"),
        (["ask", "Why?", "--as-of", "yesterday"], "--as-of yesterday"),
        (["ask", "Why?", "--max-tokens", "many"], "--max-tokens"),
        (["ask", "Why?", "--data", "absent.csv"], "absent.csv"),
        (["ask", "Why?", "--sample", "--recordings", "."], "choose one"),
        (["ask", "Why?", "--base-url", "nowhere"], "not a web address"),
        (["report", "Acme"], "--out"),
        (["report", "Acme", "--out", "here", "--role", "no colon"], "a name, a colon and a brief"),
        (["research", "Why?", "--max-questions", "0"], "--max-questions"),
        (["runs", "resume", "absent"], "no saved run"),
    ],
)
def test_wrong_usage_exits_2_with_the_cause_and_json_still_gets_its_object(arguments, said):
    plain, as_json = run(*arguments), run(*arguments, "--json")
    assert (plain.status, plain.out) == (2, "")
    assert said in plain.err and "Traceback" not in plain.err
    assert as_json.status == 2 and as_json.json.keys() >= CONTRACT
    assert as_json.json["status"] == "unanswered" and said in as_json.json["gaps"][0]


def test_every_setting_is_a_flag_but_the_users_email_address():
    assert {name for group in OPTIONS.values() for name in group} == set(Settings.model_fields) - {"contact"}


def test_the_command_reference_is_current():
    remedy = "python -m copilot.frontends.cli.reference > docs/commands.md"
    assert (ROOT / "docs" / "commands.md").read_text(encoding="utf-8") == reference(), remedy


def test_version():
    assert run("--version").out == f"fincopilot {version('fincopilot')}\n"


def test_help_loads_none_of_the_heavy_libraries():
    code = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules)); import copilot.frontends.cli as c; c.main()"
    )
    done = subprocess.run([sys.executable, "-c", code, "ask", "--help"], capture_output=True, text=True, check=True)
    assert "--planner-model" in done.stdout
    heavy = {"numpy", "pyarrow", "pandas", "faiss", "langchain_core", "fastmcp", "dbos", "fastapi", "tools_index"}
    assert not heavy & set(done.stdout.split())


def test_the_shell_completes_commands_and_flags():
    def complete(*words):
        asked = {"COMP_WORDS": " ".join(["fincopilot", *words]), "COMP_CWORD": str(len(words))}
        return run_child(env=os.environ | asked | {"_FINCOPILOT_COMPLETE": "complete_bash"}).out.split()

    assert complete("runs", "ver") == ["verify"]
    assert complete("ask", "--as") == ["--as-of"]


def test_a_flag_wins_over_the_environment_over_dotenv_over_the_config_file(home):
    def cap(**variables):
        code = "from copilot.settings import load_settings; print(load_settings(max_cost=%r).max_cost)"
        command = [sys.executable, "-c", code % variables.pop("flag", None)]
        return float(subprocess.check_output(command, env=os.environ | variables))

    (home / "config.toml").write_text("max_cost = 4")
    assert cap() == 4
    Path(".env").write_text("FINCOPILOT_MAX_COST=3\n")
    assert (cap(), cap(FINCOPILOT_MAX_COST="5"), cap(flag=6, FINCOPILOT_MAX_COST="5")) == (3, 5, 6)


def test_only_verbose_shows_a_traceback(monkeypatch):
    monkeypatch.setattr("copilot.runs.store.Store.list", lambda *_: 1 / 0)
    quiet, verbose = run("runs", "list"), run("runs", "list", "--verbose")
    assert (quiet.status, verbose.status) == (1, 1)
    assert "ZeroDivisionError" in quiet.err and "Traceback" not in quiet.err
    assert "Traceback (most recent call last):\n" in verbose.err
