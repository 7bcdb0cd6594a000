"""The command's own process may live for weeks, as a server."""

import subprocess
import sys

CYCLES = """
import weakref
from copilot.frontends.cli import tune_process
tune_process()
class Work:
    def __init__(self):
        self.me, self.rows = self, [[] for _ in range(250_000)]
finished = [weakref.ref(Work()) for _ in range(12)]
print(sum(work() is not None for work in finished))
"""


def test_finished_work_that_refers_to_itself_does_not_pile_up():
    done = subprocess.run([sys.executable, "-c", CYCLES], capture_output=True, text=True, check=True)
    assert int(done.stdout) <= 2
