"""Many questions at once over HTTP: is any answer lost or mixed up, and does the server's memory level off?

    python -m benchmarks.http_load [--clients 50] [--rounds 8]

The server is a child process with the sample market and a scripted model, so this says nothing about accuracy.
"""

import argparse
import asyncio
import itertools
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import httpx
import psutil

from tools_index import ToolIndex
from tools_index.home import home_folder
from tools_index.sample.companies import COMPANIES

LATENCY = 0.5  # seconds for each reply of the model, so that runs overlap
MOST_GROWTH = 1.1  # of memory, from the middle round to the last
SERVER = """
import sys
from collections import deque
from copilot.frontends.cli import tune_process
tune_process()  # as `fincopilot serve` does, before it imports the rest
from copilot.frontends.http import serve
from copilot.testing import instant_model
model = instant_model(float(sys.argv[3]))
model.requests = deque(maxlen=1)  # the script's own record would count as growth
serve({"model": model, "sample": True, "home": sys.argv[1]}, port=0, max_runs=int(sys.argv[2]))
"""


async def ask(client: httpx.AsyncClient, question: str) -> tuple[list[str], float, float]:
    """The answer's figures as it arrives on the run's own stream, and when that run began and ended."""
    run = (await client.post("api/v1/runs", json={"question": question})).raise_for_status().json()
    began = time.monotonic()
    stream = await client.get(f"api/v1/runs/{run['run_id']}/events")
    events = [json.loads(line[5:]) for line in stream.text.splitlines() if line.startswith("data:")]
    answer = events[-1]["answer"]
    if answer["status"] != "answered":
        raise LookupError(answer["gaps"])
    figures = [f"{each['finding']['entity']['symbol']} {each['text']}" for each in answer["figures"]]
    return [answer["question"], *figures], began, time.monotonic()


async def measure(link: str, server: psutil.Process, clients: int, rounds: int) -> bool:
    cases = itertools.product(range(2025, 2020, -1), ["revenue", "net_income"], COMPANIES)
    questions = [f'{measure}("{symbol}", "{year}")' for year, measure, symbol in cases][:clients]
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
    address, _, token = link.partition("?token=")
    async with httpx.AsyncClient(base_url=address, timeout=600, limits=limits, trust_env=False) as client:
        client.headers["Authorization"] = f"Bearer {token}"
        await ask(client, questions[0])
        start = time.monotonic()
        alone = [(await ask(client, question))[0] for question in questions]
        in_turn = time.monotonic() - start
        if len({tuple(answer[1:]) for answer in alone}) < clients:
            sys.exit("Two questions have the same figures, so a mix-up would not show.")
        tally: Counter[str] = Counter()
        memory = []
        for number in range(1, rounds + 1):
            start, cpu = time.monotonic(), sum(server.cpu_times()[:2])
            results = await asyncio.gather(*(ask(client, question) for question in questions), return_exceptions=True)
            arrived = [result for result in results if not isinstance(result, BaseException)]
            tally["lost"] += clients - len(arrived)
            tally["mixed up"] += sum(
                not isinstance(result, BaseException) and result[0] != expected
                for result, expected in zip(results, alone, strict=True)
            )
            overlap = max((sum(b <= began < e for _, b, e in arrived) for _, began, _ in arrived), default=0)
            memory.append(server.memory_info().rss / 2**20)
            print(
                f"round {number}: {overlap} at once, {in_turn / (time.monotonic() - start):.1f}x as fast as in turn, "
                f"{(sum(server.cpu_times()[:2]) - cpu) / clients * 1000:.0f} ms of CPU each, {memory[-1]:.0f} MB"
            )
    growth = memory[-1] / memory[(rounds - 1) // 2]
    print(f"{clients * rounds} questions: {tally['lost']} lost, {tally['mixed up']} mixed up")
    print(f"memory, last round over middle round: {growth:.2f}x")
    return not tally.total() and growth <= MOST_GROWTH


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=50, choices=range(1, 121), metavar="1-120")
    parser.add_argument("--rounds", type=int, default=8)
    arguments = parser.parse_args()
    ToolIndex.load(sample=True)
    with tempfile.TemporaryDirectory() as home:
        shutil.copytree(home_folder() / "index", Path(home, "index"))
        command = [sys.executable, "-c", SERVER, home, str(arguments.clients), str(LATENCY)]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as child:
            try:
                assert child.stderr
                address = next(word for line in child.stderr for word in line.split() if word.startswith("http://"))
                passed = asyncio.run(measure(address, psutil.Process(child.pid), arguments.clients, arguments.rounds))
            finally:
                child.terminate()
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
