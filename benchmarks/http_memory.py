"""Varied work over HTTP, one request after another: does the server's memory stay flat?

    python -m benchmarks.http_memory [--requests 500]

The server is a child process with the sample market and a scripted model. It passes if its resident memory, with
that of its own children, ends within 10% of the level after 50 requests. A request here is a piece of work: a run
with its events, lines and evidence, an upload with its reading, or an export.
"""

import argparse
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import httpx
import psutil

from benchmarks.http_load import MOST_GROWTH, SERVER
from tools_index import ToolIndex
from tools_index.home import home_folder
from tools_index.sample.companies import COMPANIES

SETTLED = 50
MEASURES = ["revenue", "net_income", "free_cash_flow", "net_margin", "total_assets", "eps"]
FORMATS = ["md", "html", "xlsx", "ipynb", "json"]
ROUND = ["report", "export", *["ask", "edit", "export", "chart", "export", "ask", "edit"] * 3, "table", "document"]


class User:
    """Each method is one kind of work. The scripted planner takes a question for its own worksheet."""

    def __init__(self, client: httpx.Client) -> None:
        self._client, self._random = client, random.Random(1)
        self._last: dict[str, Any] = {}
        self._exports = 0
        self.seconds = 0.0  # from sending the last run to having its answer

    def _company(self) -> str:
        return self._random.choice([symbol for symbol, company in COMPANIES.items() if company.currency == "USD"])

    def _get(self, path: str) -> httpx.Response:
        return self._client.get(path).raise_for_status()

    def _run(self, question: str, **fields: Any) -> str:
        began = time.monotonic()
        run = self._client.post("runs", json={"question": question, **fields}).raise_for_status().json()
        self._get(f"{(path := 'runs/' + run['run_id'])}/events")
        self._last = self._get(path).json()["result"]
        self.seconds = time.monotonic() - began
        if self._last["status"] == "unanswered":
            sys.exit(f"{question} was not answered: {self._last['gaps']}")
        for shown in (f"{path}/lines", f"{path}/figures/0", "conversations"):
            self._get(shown)
        return path

    def _attach(self, name: str, text: str) -> list[str]:
        upload = self._client.post("files", params={"name": name}, content=text).raise_for_status().json()
        self._get(f"files/{upload['id']}")
        return [upload["id"]]

    def ask(self) -> None:
        measure, year = self._random.choice(MEASURES), self._random.randint(2021, 2024)
        self._run(f'factor = 1.5\nx = {measure}("{self._company()}", "{year}..2025")\ndiscuss(x * factor)')

    def edit(self) -> None:
        values = {"factor": self._random.randint(2, 999)}
        self._run(self._last["worksheet"], workflow="calc", set=values, follows=self._last["run_id"])

    def chart(self) -> None:
        year = self._random.randint(2021, 2024)
        path = self._run(f'chart(close(["{self._company()}", "{self._company()}"], after="{year}"))')
        self._get(f"{path}/charts/0?format=json")

    def report(self) -> None:
        self._run(self._company(), workflow="report")

    def export(self) -> None:
        self._exports += 1
        self._get(f"runs/{self._last['run_id']}/export?format={FORMATS[self._exports % len(FORMATS)]}")

    def table(self) -> None:
        rows = [f"{self._company()},{self._random.randint(1, 999)}" for _ in range(500)]
        self._run("portfolio_value()", files=self._attach("holdings.csv", "\n".join(["Symbol,Shares", *rows])))

    def document(self) -> None:
        lines = [f"Plant {number} employs {self._random.randint(1, 9999)} people." for number in range(100)]
        self._run('documents("people employed at plant 7")', files=self._attach("memo.md", "\n\n".join(lines)))


def measure(link: str, server: psutil.Process, requests: int) -> bool:
    address, _, token = link.partition("?token=")
    headers = {"Authorization": f"Bearer {token}"}
    memory, seconds = {}, defaultdict[str, list[float]](list)
    with httpx.Client(base_url=f"{address}api/v1/", headers=headers, timeout=600, trust_env=False) as client:
        user = User(client)
        for number in range(1, requests + 1):
            getattr(user, kind := ROUND[(number - 1) % len(ROUND)])()
            seconds[kind].append(user.seconds)
            if number % SETTLED == 0 or number == requests:
                processes = [server, *server.children(recursive=True)]
                memory[number] = sum(process.memory_info().rss for process in processes) / 2**20
                print(
                    f"{number} requests: {memory[number]:.0f} MB, {sum(server.cpu_times()[:2]):.0f} s of CPU",
                    flush=True,
                )
    print(f"an edited worksheet, from sending to its answer: median {statistics.median(seconds['edit']):.2f} s")
    print(f"memory, at the end over after {SETTLED}: {memory[requests] / memory[SETTLED]:.2f}x")
    return memory[requests] / memory[SETTLED] <= MOST_GROWTH


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=500, choices=range(SETTLED, 100_001), metavar="N")
    requests = parser.parse_args().requests
    ToolIndex.load(sample=True)
    with tempfile.TemporaryDirectory() as home:
        shutil.copytree(home_folder() / "index", Path(home, "index"))
        with subprocess.Popen(
            [sys.executable, "-c", SERVER, home, "8", "0"], stderr=subprocess.PIPE, text=True
        ) as child:
            try:
                assert child.stderr
                link = next(word for line in child.stderr for word in line.split() if word.startswith("http://"))
                passed = measure(link, psutil.Process(child.pid), requests)
            finally:
                child.terminate()
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
