import json
import re
import socket
from pathlib import Path

import pytest

from copilot.errors import UsageError
from copilot.frontends.cli.questions import read_roles
from tests.support.command import FIGURE, QUESTION, run
from tests.support.questions import GROWN


def test_piped_the_answer_is_plain_and_progress_stays_on_stderr(server):
    done = run("ask", QUESTION)
    assert done.status == 0
    assert FIGURE in done.out and "fictional" in done.out and "Sources\n- t1: " in done.out
    assert re.search(r"Run \S+ · answered · 1 of 1 figures traced · 1 model call · .* tokens in", done.out)
    assert "cost unknown" in done.out
    assert "[1] done" in done.err and "[1]" not in done.out
    assert "\x1b" not in done.out + done.err


def test_json_is_one_object_with_each_figure_and_its_source(server):
    answer = run("ask", *QUESTION.split(), "--json").json
    assert (answer["status"], answer["gaps"], answer["question"]) == ("answered", [], QUESTION)
    assert answer["subtasks"][0].keys() >= {"id", "question", "depends_on", "keywords", "tools", "status"}
    assert answer["usage"].keys() == {"model_calls", "input_tokens", "output_tokens", "cost_usd", "seconds"}
    [figure] = answer["figures"]
    assert (figure["text"], figure["traced"], figure["source"]["provider"]) == (FIGURE, True, "sample")
    assert "finding" not in figure and figure["source"] in [finding["source"] for finding in answer["findings"]]


def test_an_unknown_company_is_unanswered_and_exits_1(server):
    done = run("ask", 'market_cap("XQZW")', "--json")
    assert (done.status, done.json["status"], done.json["figures"]) == (1, "unanswered", [])
    assert "XQZW" in " ".join(done.json["gaps"])


def test_an_unreachable_model_server_is_named_with_the_remedy(indexed_home):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/v1"
        plain, as_json = (run("ask", QUESTION, "--sample", "--base-url", url, *more) for more in ([], ["--json"]))
    assert (plain.status, plain.out) == (1, "")
    assert url in plain.err and "--base-url" in plain.err and "Traceback" not in plain.err
    assert as_json.status == 1 and url in as_json.json["gaps"][0]


def test_verbose_logs_each_step(server):
    done = run("ask", QUESTION, "--verbose")
    assert "planner" in done.err and "called equity." in done.err and "called" not in done.out


@pytest.mark.parametrize("terminal", [False, True])
def test_control_characters_and_markup_stay_text(server, script, terminal):
    script["writer"] = {"answer": f"Zephyrine Motors has a market cap of {FIGURE}. \x1b]2;title\x07 [red]x[/red] <b>y"}
    done = run("ask", f"discuss({QUESTION}) # \x1b[/]", terminal=terminal)
    assert done.status == 0
    assert "[red]x[/red]" in done.out and "<b>y" in done.out
    assert not any(raw in done.out + done.err for raw in ("\x1b]", "\x07", "\x1b[/"))


def test_a_piped_chat_takes_a_turn_for_each_line_and_outlives_a_bad_one(server):
    lines = f"{QUESTION}\n\n???\nAnd Kestrelway Automotive?\n/exit\nWhat is the revenue of QLLS?\n"
    done = run("chat", "--json", stdin=lines.encode("utf-8-sig"))
    first, bad, follow_up = map(json.loads, done.out.splitlines())
    assert done.status == 0 and FIGURE in first["answer"] and "empty" in bad["gaps"][0]
    assert "$61.0 billion" in follow_up["answer"]


def test_a_chat_shows_its_worksheet_and_sets_a_value_without_a_model(server):
    done = run("chat", stdin=f"/set rate=1\n{GROWN}\n/set rate = 100%\n/sheet\n/new\n/sheet\n".encode())
    assert "/set takes NAME=VALUE" in done.err and [each.role for each in server.requests] == ["planner", "writer"]
    assert re.search(r"(?s)\$193\.9 billion.*\nrate = 1\nsales = .*no worksheet yet", done.out)


def test_roles_come_from_a_file_and_from_flags():
    Path("roles.toml").write_text('[[roles]]\nname = "Debt"\nbrief = "Maturities"\ntools = ["equity.profile"]')
    assert read_roles(["Pay: ratio: chief to median"], Path("roles.toml")) == [
        {"name": "Debt", "brief": "Maturities", "tools": ["equity.profile"]},
        {"name": "Pay", "brief": "ratio: chief to median", "tools": []},
    ]


@pytest.mark.parametrize(
    "text", ["roles = [", "", '[[roles]]\nname = "x"', '[[roles]]\nname="x"\nbrief="y"\ntools="z"']
)
def test_a_faulty_roles_file_is_named(text):
    Path("roles.toml").write_text(text)
    with pytest.raises(UsageError, match=r"roles\.toml"):
        read_roles(None, Path("roles.toml"))
