"""What every report must meet."""

import re

from copilot.runs.store import Store
from copilot.runs.verify import verify


def assert_sound(answer, home):
    """Each figure is traced, and can be worked out again from the saved run."""
    assert answer.error is None
    assert [figure.text for figure in answer.figures if not figure.traced] == []
    assert verify(Store(home).load(answer.run_id)).problems == []


def headings(answer):
    return re.findall(r"(?m)^## (.+)$", answer.answer)


def section(answer, heading):
    return answer.answer.split(f"\n## {heading}\n")[1].split("\n## ")[0]


def stated(answer, label):
    """The value of the figure in the text that has this label."""
    return next(f.finding.value for f in answer.figures if f.finding and f.finding.label == label)
