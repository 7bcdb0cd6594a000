"""How fast the bundled llama.cpp and an installed `llama-server` read and write, on the same weights.

    python -m benchmarks.runtimes [MODEL ...] [--llama-server FILE] [--speculative ngram-simple]

A MODEL is as for `--model`; name several to compare quantisations. `--speculative` adds a run of the installed server
that drafts from the prompt. The reply repeats the prompt's words, as a worksheet does. Run it on an idle machine.
"""

import argparse
import os
import platform
import re
import shutil
import statistics
from contextlib import closing, suppress
from pathlib import Path
from unittest import mock

import httpx

from copilot.models.embedded import Embedded
from copilot.models.installed import VARIABLE

MEASURES = ["revenue", "net_income", "capex", "free_cash_flow", "debt", "operating_margin", "eps", "cash"]
EXAMPLES = [
    f'Q: What was the {measure.replace("_", " ")} of {name} in {year}?\nA: {measure}("{name}", "{year}")\n'
    for year, name in enumerate(["Acme Mills", "Bolt Freight"], 2020)
    for measure in MEASURES
]
PROMPT = "".join(EXAMPLES) + "Q: What was the revenue of Cogswell Instruments in 2023?\nA:"


def processor() -> str:
    with suppress(OSError, TypeError):
        facts = Path("/proc/cpuinfo").read_text()
        sets = sorted(set(re.findall(r"\b(avx2|avx512f|avx512_vnni|avx_vnni|amx_int8)\b", facts)))
        return f"{re.search(r'model name.*: (.*)', facts)[1]} ({', '.join(sets)})"
    return platform.processor()


def speeds(model: str, variables: dict[str, str], rounds: int) -> tuple[float, float]:
    """Tokens a second, read and written, by the server's own clock."""
    with mock.patch.dict(os.environ, variables):
        process = Embedded("" if model == "local" else model.removeprefix("local:"), 2048)
    with closing(process):
        address = process.wait(print).removesuffix("/v1") + "/completion"
        body = {"prompt": PROMPT, "n_predict": 48, "ignore_eos": True, "temperature": 0, "cache_prompt": False}
        options = {"headers": {"Authorization": f"Bearer {process.key}"}, "timeout": 1800, "trust_env": False}
        httpx.post(address, json=body | {"prompt": "A", "n_predict": 1}, **options)  # reads the weights from disk
        timings = [
            httpx.post(address, json=body, **options).raise_for_status().json()["timings"] for _ in range(rounds)
        ]
    read, written = (
        statistics.median(each[f"{kind}_per_second"] for each in timings) for kind in ("prompt", "predicted")
    )
    return read, written


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=["local"], metavar="MODEL")
    parser.add_argument("--llama-server", default=shutil.which("llama-server"))
    parser.add_argument("--speculative", metavar="TYPE", help="one of llama-server's --spec-type")
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    runtimes = {"bundled": {VARIABLE: "none"}}
    if options.llama_server:
        runtimes["llama-server"] = installed = {VARIABLE: options.llama_server}
        if options.speculative:
            runtimes[options.speculative] = installed | {"LLAMA_ARG_SPEC_TYPE": options.speculative}
    print(f"{processor()}, {os.cpu_count()} logical cores")
    for model in options.models:
        found = {name: speeds(model, variables, options.rounds) for name, variables in runtimes.items()}
        for name, (read, written) in found.items():
            ratios = f"{read / found['bundled'][0]:.2f}x and {written / found['bundled'][1]:.2f}x the bundled one"
            print(f"{model}, {name}: reads {read:.1f} and writes {written:.1f} tokens a second; {ratios}", flush=True)


if __name__ == "__main__":
    main()
