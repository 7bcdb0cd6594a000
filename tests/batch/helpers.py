import json
import re
import threading
from contextlib import nullcontext
from pathlib import Path

from copilot.testing import SCRIPT
from tests.support.command import FIGURE
from tests.support.model_server import ModelServer

CAPS = {"ZPHM": FIGURE, "KSTW": "$61.0 billion", "QLLS": "$820.0 billion", "TRNH": "$265.0 billion"}
ASK = ["--question", "What is the market cap of {company}?", "--sample"]


def records(file="out.jsonl"):
    return [json.loads(line) for line in Path(file).read_text().splitlines()]


class Planner(ModelServer):
    """The stand-in model. `asked` lists the companies that reached it, and those in `held` wait for `go`."""

    def __init__(self, held=()):
        self.asked, self.held, self.go, self.failure = [], set(held), threading.Event(), None
        super().__init__(SCRIPT | {"planner": self._plan})
        self._lock = nullcontext()  # a request that is held must not hold up the others

    def _plan(self, request):
        company = re.findall(r"market cap of (\w+)\?", request.messages[-1][1])[-1]
        self.asked.append(company)
        if company in self.held:
            self.go.wait(600)
        return self.failure or SCRIPT["planner"](request)

    def command(self, *more, file="list.txt", out="out.jsonl"):
        return ["batch", file, *ASK, "--base-url", self.url, "--out", out, *more]

    def __exit__(self, *details):
        self.go.set()
        super().__exit__(*details)
