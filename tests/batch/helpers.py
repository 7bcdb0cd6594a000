import json
import secrets
import threading
from contextlib import nullcontext
from pathlib import Path

from copilot.frontends.batch.orders import Terms
from copilot.testing import SCRIPT, question_in
from tests.support.command import FIGURE
from tests.support.model_server import ModelServer

CAPS = {"ZPHM": FIGURE, "KSTW": "$61.0 billion", "QLLS": "$820.0 billion", "TRNH": "$265.0 billion"}
ASK = ["--question", 'market_cap("{company}")', "--sample"]


def records(file="out.jsonl"):
    return [json.loads(line) for line in Path(file).read_text().splitlines()]


def terms_of(**given):
    nothing = dict.fromkeys(["timeout", "model_rate", "vendor_rate"]) | {"max_tokens": 10**9}
    plain = {"batch": secrets.token_hex(4), "submitter": "s", "submitted": 0, "workflow": "ask", "max_cost": 100}
    return Terms(**nothing | plain | {"arguments": {}, "options": {}} | given)


class Planner(ModelServer):
    """The stand-in model. `asked` lists the companies that reached it, and those in `held` wait for `go`."""

    def __init__(self, held=()):
        self.asked, self.held, self.go, self.failure = [], set(held), threading.Event(), None
        super().__init__(SCRIPT | {"planner": self._plan})
        self._lock = nullcontext()  # a request that is held must not hold up the others

    def _plan(self, request):
        company = question_in(request).split('"')[1]
        self.asked.append(company)
        if company in self.held:
            self.go.wait(600)
        return self.failure or SCRIPT["planner"](request)

    def command(self, *more, file="list.txt", out="out.jsonl"):
        return ["batch", file, *ASK, "--base-url", self.url, "--out", out, *more]

    def __exit__(self, *details):
        self.go.set()
        super().__exit__(*details)
