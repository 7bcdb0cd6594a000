"""What every report and chart must meet."""

import re
from typing import NamedTuple

from copilot import Copilot
from copilot.evidence.formatting import format_value
from copilot.models import ScriptedModel
from copilot.runs.store import Store
from copilot.runs.verify import verify


class Script(NamedTuple):
    copilot: Copilot
    model: ScriptedModel


def assert_sound(answer, home):
    """Each figure is traced as it was written, to the finding whose value it is, and can be worked out again."""
    assert answer.error is None
    assert [figure.text for figure in answer.figures if not figure.traced or figure.replaced] == []
    for figure in answer.figures:
        if isinstance(figure.finding.value, float) and not re.match(r"\d{4}-", figure.text):
            written = figure.text.lstrip("+-").replace("pp", "percentage points")
            assert written == format_value(figure.finding, signed=False)
    assert verify(Store(home).load(answer.run_id)).problems == []


def headings(answer):
    return re.findall(r"(?m)^## (.+)$", answer.answer)


def section(answer, heading):
    return answer.answer.split(f"\n## {heading}\n")[1].split("\n## ")[0]


def stated(answer, label, symbol):
    """The last finding of that label that stands in the text."""
    found = [f.finding for f in answer.figures if (f.finding.label, f.finding.entity.symbol) == (label, symbol)]
    return max(found, key=lambda finding: str(finding.period.end))
