"""How soon a command answers, with the warm engine and without, against merely loading OpenBB.

    python -m benchmarks.warm [--model local] [--recordings DIR --ticker TICKER]

Every time is that of a whole new process. Without `--model` the model is scripted, and what is left is our own share.
Each `ask` has another question, so that the model has read only the fixed instructions before.
Run it on an idle machine.
"""

import argparse
import statistics
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from benchmarks.reference import command_map_seconds
from benchmarks.speed import Figure, new_home, timed
from copilot.testing import SCRIPT, planner
from tests.support.model_server import ModelServer
from tools_index import ToolIndex

MEASURES = {"revenue": "revenue", "net income": "net_income", "total assets": "total_assets", "capex": "capex"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", help="such as local; by default a scripted one")
    parser.add_argument("--recordings", type=Path, help="in place of the sample market")
    parser.add_argument("--ticker", default="ZPHM")
    options = parser.parse_args()
    plans = {
        f"What was the {words} of {options.ticker} in 2024?": f'{name}("{options.ticker}", "2024")'
        for words, name in MEASURES.items()
    }
    ToolIndex.load()
    with ExitStack() as stack:
        home = ["--home", str(stack.enter_context(new_home()))]
        server = stack.enter_context(ModelServer(SCRIPT | {"planner": planner(plans)}))
        flags = ["--model", options.model] if options.model else ["--base-url", server.url, "--profile", "small"]
        flags += ["--recordings", str(options.recordings)] if options.recordings else ["--sample"]
        stack.callback(subprocess.run, [sys.executable, "-m", "copilot", "engine", "stop", *home], capture_output=True)

        def seconds(*arguments: str) -> float:
            def work() -> None:
                command = [sys.executable, "-m", "copilot", *arguments, *flags, *home]
                done = subprocess.run(command, capture_output=True, text=True)
                if " · answered · " not in done.stdout:
                    sys.exit(f"It was not answered, so its time means nothing:\n{done.stdout}{done.stderr}")

            return timed(work)[0]

        first, *later = (seconds("ask", question, "--keep-warm", "600") for question in plans)
        worksheet = next(iter(plans.values()))
        warm, cold = ([seconds("calc", worksheet, "--keep-warm", keep) for _ in range(3)] for keep in ("600", "0"))
    yardstick = command_map_seconds()
    print(f"OpenBB's command map loads in {yardstick:.1f} s. The first ask, with the engine's start: {first:.1f} s.")
    cases = [("a later ask", later, 4), ("calc, cached, no engine", cold, 20), ("calc, cached, engine", warm, 20)]
    figures = [
        Figure(f"OpenBB over {name}", yardstick / statistics.median(times), target, "x", _listed(times), at_least=True)
        for name, times, target in cases
    ]
    print(*figures, sep="\n")
    sys.exit(not all(figure.met for figure in figures))


def _listed(times: list[float]) -> str:
    return f"{', '.join(f'{each:.2f}' for each in times)} s"


if __name__ == "__main__":
    main()
