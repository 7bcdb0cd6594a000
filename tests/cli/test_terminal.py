"""The command as a process: on a terminal, and when it is stopped."""

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import closing

import pexpect
import psutil
import pytest

from copilot.testing import SCRIPT
from tests.support.command import FIGURE, PROGRAM, child, is_gone, run
from tests.support.questions import CAP

# A signal that another thread takes interrupts no wait, just like one that comes an instant before the wait begins.
UNNOTICED_CTRL_C = """
import asyncio, signal, sys, threading, time
from copilot.frontends.cli import stopping

def press():
    while sys._current_frames()[threading.main_thread().ident].f_code.co_name != "select":
        time.sleep(0.01)
    signal.pthread_kill(threading.get_ident(), signal.SIGINT)

async def work():
    threading.Thread(target=press).start()
    await asyncio.Event().wait()

try:
    stopping.run(work())
except KeyboardInterrupt:
    stopping.leave()
"""


@pytest.fixture
def writing(script):
    """Set once the writer is asked. It does not reply until `writing.go` is set."""
    asked, go = threading.Event(), threading.Event()

    def writer(request):
        asked.set()
        go.wait(300)
        return SCRIPT["writer"](request)

    script["writer"], asked.go = writer, go
    yield asked
    go.set()


def on_a_terminal(*arguments):
    environment = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    options = {"encoding": "utf-8", "timeout": 300, "dimensions": (30, 160), "env": environment}
    return closing(pexpect.spawn(PROGRAM[0], [*PROGRAM[1:], *arguments], **options))


def test_ctrl_c_says_how_to_resume_and_resuming_repeats_no_finished_work(server, writing):
    with on_a_terminal("ask", CAP) as terminal:
        terminal.expect_exact("market_cap(")
        terminal.expect_exact("Writing…")
        assert writing.wait(300)
        terminal.sendintr()
        terminal.expect(r"fincopilot runs resume (\S+)\s")
        run_id = terminal.match[1]
        terminal.expect(pexpect.EOF)
    assert terminal.exitstatus == 130
    assert "has not finished" in run("runs", "show", run_id).out
    assert "--as-of was None" in run("runs", "resume", run_id, "--as-of", "2024-01-01").err
    writing.go.set()
    resumed = run("runs", "resume", run_id)
    assert resumed.status == 0 and FIGURE in resumed.out
    assert [request.role for request in server.requests].count("planner") == 1


def test_ctrl_c_is_heard_while_a_run_waits_for_a_silent_model():
    assert subprocess.run([sys.executable, "-c", UNNOTICED_CTRL_C], timeout=300).returncode == 130


def test_sigterm_leaves_no_child_process_and_json_still_gets_its_object(server, writing, recordings):
    question = 'discuss(market_cap("AMZN"))'
    with child("ask", question, "--no-sample", "--recordings", recordings, "--json") as process:
        assert writing.wait(300)
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGTERM)
        out, err = process.communicate(timeout=60)
    assert process.returncode == 143 and "Traceback" not in err
    assert children and all(map(is_gone, children))
    answer = json.loads(out)
    assert answer["status"] == "unanswered" and answer["subtasks"][0]["status"] == "done"
    assert f"runs resume {answer['run_id']}" in err


def test_in_a_chat_ctrl_c_stops_only_the_turn_and_the_up_key_recalls_it(server, writing, home):
    with on_a_terminal("chat") as terminal:
        terminal.expect_exact(">")
        terminal.sendline(CAP)
        terminal.expect_exact("Writing…")
        terminal.sendintr()
        terminal.expect_exact("was stopped")
        terminal.expect_exact(">")
        writing.go.set()
        terminal.send("\x1b[A")
        terminal.expect_exact("Zephyrine")
        terminal.sendline()
        terminal.expect("figures traced")
        assert FIGURE in terminal.before
        terminal.expect_exact(">")
        terminal.sendeof()
        terminal.expect(pexpect.EOF)
    assert terminal.exitstatus == 0 and CAP in (home / "chat_history").read_text()
