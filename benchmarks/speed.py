"""What an answer costs in model calls, tokens, time and memory, against the project's targets.

    python -m benchmarks.speed [--only calls,graph,overhead,memory,scaling]
    python -m benchmarks.speed --recordings DIR --ticker TICKER

The model is scripted, so this says nothing about accuracy, and its tokens are our estimate, which errs on the high
side. With `--base-url` a real model's calls and tokens are counted instead. The sample market starts no provider's
worker, so only recordings show the true memory. `benchmarks.warm` times the start.
"""

import argparse
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil

from benchmarks import speed_cases
from benchmarks.speed_cases import answered
from copilot import Copilot
from copilot.testing import SCRIPT, instant_model, planner
from tests.support.model_server import ModelServer
from tools_index import ToolIndex
from tools_index.home import home_folder

CHAIN = (
    "Check what are {} peers. From those, check which one has the highest market cap. Then, on the ticker that has "
    "the highest market cap get the most recent price target estimate from an analyst, and tell me who it was and on "
    "what date the estimate was made."
)
LOOKUP = "What is the market cap of {}?"
LATENCY = 0.5  # seconds for each step of a call in the graph
Options = argparse.Namespace


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    target: float
    unit: str = ""
    detail: str = ""
    at_least: bool = False

    @property
    def met(self) -> bool:
        return self.value >= self.target if self.at_least else self.value <= self.target

    def __str__(self) -> str:
        target = f"{'at least' if self.at_least else 'at most'} {self.target:,g}{self.unit}"
        value = f"{round(self.value, 2 if self.value < 20 else 0):,g}{self.unit}"
        return f"{'met' if self.met else 'MISSED':<7}{self.name:<36}{value:>9}  ({target})  {self.detail}".rstrip()


def worksheets(options: Options) -> dict[str, str]:
    """What the scripted planner writes for the two questions."""
    chain = f'largest = max(market_cap(peers("{options.ticker}")))\nprice_target(largest)'
    return {options.chain: chain, options.lookup: f'market_cap("{options.ticker}")'}


@contextmanager
def new_home() -> Iterator[Path]:
    """With the tool index, and no cached data."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(home_folder() / "index", Path(folder, "index"))
        yield Path(folder)


@contextmanager
def copilot_for(options: Options, **model: object) -> Iterator[Copilot]:
    market = {"recordings": options.recordings} if options.recordings else {"sample": True}
    with new_home() as home, Copilot(home=home, **market, **model) as copilot:
        yield copilot


@contextmanager
def asking(options: Options, question: str) -> Iterator[subprocess.Popen]:
    """The command in a new process, with an instant model behind a loopback server."""
    market = ["--recordings", options.recordings] if options.recordings else ["--sample"]
    with new_home() as home, ModelServer(SCRIPT | {"planner": planner(worksheets(options))}) as server:
        flags = [*market, "--home", home, "--base-url", server.url, "--profile", "small", "--keep-warm", "0"]
        command = [sys.executable, "-m", "copilot", "ask", question, *flags]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
            yield process
            if " · answered · " not in (printed := process.communicate()[0]):
                sys.exit(f"The question was not answered, so its cost means nothing:\n{printed}")


def calls(options: Options) -> Iterator[Figure]:
    model = (
        {"base_url": options.base_url}
        if options.base_url
        else {"model": instant_model(profile="small", worksheets=worksheets(options))}
    )
    with copilot_for(options, **model) as copilot:
        chain, lookup = (answered(copilot.ask(question)).usage for question in (options.chain, options.lookup))
    yield Figure("Model calls, chain", chain.model_calls, 6)
    yield Figure("Model calls, look-up", lookup.model_calls, 3)
    yield Figure("Input tokens, chain", chain.input_tokens, 5000, detail=f"look-up: {lookup.input_tokens:,}")


def graph(options: Options) -> Iterator[Figure]:
    with new_home() as home:
        seconds, critical, in_waves = speed_cases.uneven_graph(home, LATENCY)
    detail = f"{seconds:.2f} s against {critical:.1f} s; in waves it would take {in_waves:.1f} s"
    yield Figure("12 subtasks over their critical path", seconds / critical, 1.1, "x", detail)


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Seconds on the clock, and of the CPU time of child processes."""

    def now() -> tuple[float, float]:
        return time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before, _, after = now(), work(), now()
    return after[0] - before[0], after[1] - before[1]


def overhead(options: Options) -> Iterator[Figure]:
    """A whole run's time, with its planning, writing, checking and saving, over its subtasks."""
    with copilot_for(options, model=instant_model(profile="small", worksheets=worksheets(options))) as copilot:
        for name, question in {"look-up": options.lookup, "chain": options.chain}.items():
            subtasks = len(answered(copilot.ask(question)).subtasks)
            began = time.process_time()
            seconds = statistics.median(timed(partial(copilot.ask, question))[0] for _ in range(9))
            detail = f"{subtasks} in the run; of CPU, {(time.process_time() - began) / 9 / subtasks * 1000:.0f} ms"
            yield Figure(f"Own time per subtask, {name}", seconds / subtasks * 1000, 100, " ms", detail)


def memory(options: Options) -> Iterator[Figure]:
    """Resident memory, in which libraries that the processes share count once for each."""
    peak: list[int] = []
    with asking(options, options.chain) as process:
        parent = psutil.Process(process.pid)
        while process.poll() is None:
            with suppress(psutil.Error):
                sizes = [each.memory_info().rss for each in [parent, *parent.children(recursive=True)]]
                peak = max(peak, sizes, key=sum)
            time.sleep(0.02)
    detail = "by process: " + " + ".join(f"{size / 1e6:.0f}" for size in peak)
    yield Figure("Peak memory, chain", sum(peak) / 1e6, 700, " MB", detail)


def scaling(options: Options) -> Iterator[Figure]:
    for name, case, size in (("rows", speed_cases.many_rows, 2000), ("subtasks", speed_cases.many_subtasks, 12)):
        with new_home() as home:
            few, many = (speed_cases.cost(case, home, count) for count in (size, 10 * size))
        sizes = f"{size:,} and {10 * size:,}:"
        yield Figure(f"Time, ten times the {name}", many[0] / few[0], 11, "x", f"{sizes} {few[0]:.2f}, {many[0]:.2f} s")
        detail = f"{sizes} {few[1] / 1e6:.1f}, {many[1] / 1e6:.1f} MB"
        yield Figure(f"Memory, ten times the {name}", many[1] / few[1], 11, "x", detail)


PARTS = {part.__name__: part for part in (calls, graph, overhead, memory, scaling)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", default=",".join(PARTS), help="parts, with commas between")
    parser.add_argument("--recordings", type=Path, help="in place of the sample market")
    parser.add_argument("--ticker", default="ZPHM", help="whose peers and market cap are asked for")
    parser.add_argument("--base-url", help="a real model's server, for the part `calls`")
    options = parser.parse_args()
    if unknown := set(options.only.split(",")) - PARTS.keys():
        parser.error(f"there is no part {', '.join(unknown)}; choose from {', '.join(PARTS)}")
    options.chain, options.lookup = CHAIN.format(options.ticker), LOOKUP.format(options.ticker)
    ToolIndex.load()
    missed = False
    for name in options.only.split(","):
        for figure in PARTS[name](options):
            print(figure, flush=True)
            missed |= not figure.met
    sys.exit(missed)


if __name__ == "__main__":
    main()
