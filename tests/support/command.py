"""Running `fincopilot`: in this process where that will do, and as a child where signals or a terminal matter."""

import io
import json
import subprocess
import sys
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest import mock

import psutil
import pytest

from copilot.frontends.cli import main

PROGRAM = [sys.executable, "-m", "copilot"]
QUESTION = 'market_cap("Zephyrine Motors")'  # a scripted planner takes a question for its own worksheet
FIGURE = "$240.0 billion"


@dataclass
class Done:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class _Terminal(io.StringIO):
    def isatty(self):
        return True


def run(*arguments, stdin=b"", terminal=False):
    out, err = _Terminal() if terminal else io.StringIO(), io.StringIO()
    piped = mock.patch("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin)))
    with piped, redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as ended:
        main(list(map(str, arguments)))
    return Done(ended.value.code, out.getvalue(), err.getvalue())


def run_child(*arguments, **options):
    done = subprocess.run([*PROGRAM, *map(str, arguments)], capture_output=True, text=True, **options)
    return Done(done.returncode, done.stdout, done.stderr)


@contextmanager
def child(*arguments, **options):
    """A running command, which does not outlive the block."""
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    with subprocess.Popen([*PROGRAM, *map(str, arguments)], text=True, **streams) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(30)
            finally:
                process.kill()


def until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
