"""How fast the tool index is: warm, with ten times the tools, and from cold against OpenBB's command map.

    python -m benchmarks.index_speed [warm] [cold] [build] [--recordings DIR --symbol TICKER]

`cold` calls a real provider's worker, and needs recordings that hold a quote for --symbol. `build` takes two minutes.
The plain method loads the command map at each start, so the map's time is the least that it would take from cold.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import median

import numpy as np

from benchmarks import retrieval
from benchmarks.reference import command_map_seconds
from tools_index import Tool, ToolIndex
from tools_index.embedding import Embedder

PARTS = ("warm", "cold", "build")
Times = tuple[float, float]  # seconds on the clock, and of CPU


class MadeUpPassages:
    """Real queries, but random passages: what a search costs does not depend on what the vectors say."""

    def __init__(self, real: Embedder) -> None:
        self.name, self.embed_queries = real.name, real.embed_queries
        self._random, self._size = np.random.default_rng(0), real.embed_queries(["size"]).shape[1]

    def embed_passages(self, texts: Sequence[str]) -> np.ndarray:
        rows = self._random.standard_normal((len(texts), self._size), dtype=np.float32)
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def copy_of(tool: Tool, number: int) -> Tool:
    """With fields of its own, so that the vectors multiply as the tools do."""
    providers = tuple(
        replace(provider, outputs=tuple(replace(o, name=f"{o.name}_v{number}") for o in provider.outputs))
        for provider in tool.providers
    )
    return replace(tool, name=f"copy{number}.{tool.name}", providers=providers)


def warm(index: ToolIndex) -> None:
    copies = [copy_of(index.get(name), number) for number in range(9) for name in index]
    large = ToolIndex.load(embedder=MadeUpPassages(index.embedder), extra_tools=copies)
    searches = {"plain": retrieval.plain(index), "ours": index.select, "large": large.select}
    for search in searches.values():
        search(["start"])
    times: dict[str, list[Times]] = {name: [] for name in searches}
    for need in retrieval.read_needs(retrieval.OWN_NEEDS):
        for name, search in searches.items():
            wall, cpu = time.perf_counter(), time.process_time()
            search(need["keywords"])
            times[name].append((time.perf_counter() - wall, time.process_time() - cpu))
    plain, ours, tenfold = (np.median(times[name], axis=0) * 1000 for name in searches)
    print(f"Warm search: {ours[0]:.1f} ms, {ours[1]:.1f} of CPU (target: 20); plain {plain[0]:.1f} ms, {plain[1]:.1f}")
    wall, cpu = tenfold / ours
    print(f"With {len(large):,} tools: {wall:.1f} times as long, {cpu:.1f} in CPU (target: at most 3)")


def timed(work: Callable[[], object]) -> Times:
    def children() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    wall, cpu = time.perf_counter(), children()
    work()
    return time.perf_counter() - wall, children() - cpu


def command(*arguments: str, **variables: str) -> Times:
    line, environment = [sys.executable, "-m", "copilot", *arguments], os.environ | variables
    return timed(lambda: subprocess.run(line, check=True, stdout=subprocess.DEVNULL, env=environment))


def cold(label: str, arguments: list[str], reference: Times, target: int) -> None:
    wall, cpu = map(median, zip(*(command(*arguments) for _ in range(3)), strict=True))
    ratios = f"{reference[0] / wall:.1f} times faster, {reference[1] / cpu:.1f} in CPU"
    print(f"Cold {label}: {wall:.2f} s; {ratios} (target: {target})")


def build(reference: Times) -> None:
    with tempfile.TemporaryDirectory() as home:
        wall, cpu = command("index", "build", FINCOPILOT_HOME=home)
    ratios = f"{wall / reference[0]:.2f} times as long, {cpu / reference[1]:.2f} in CPU"
    print(f"First build: {wall:.0f} s; {ratios} (target: at most 2)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="|".join(PARTS))
    parser.add_argument("--recordings", help="a folder of recorded vendor replies")
    parser.add_argument("--symbol", help="a ticker whose quote is among the recordings")
    options = parser.parse_args()
    parts = set(options.parts or PARTS)
    if not parts.issubset(PARTS) or bool(options.recordings) != bool(options.symbol):
        parser.error(f"choose parts from {', '.join(PARTS)}, and give --recordings and --symbol together")
    index = ToolIndex.load()
    if "warm" in parts:
        warm(index)
    if parts == {"warm"}:
        return
    reference = timed(command_map_seconds)
    print(f"OpenBB's command map: {reference[0]:.1f} s, {reference[1]:.1f} of CPU")
    if "cold" in parts:
        cold("tools search", ["tools", "search", "market cap"], reference, 20)
        if options.recordings:
            call = ["tools", "call", "equity.price.quote", f"symbol={options.symbol}", "--refresh"]
            cold("tools call", [*call, "--recordings", options.recordings], reference, 8)
        else:
            print("Cold tools call: not measured without --recordings")
    if "build" in parts:
        build(reference)


if __name__ == "__main__":
    main()
