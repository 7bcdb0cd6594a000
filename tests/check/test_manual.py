import re
from pathlib import Path

from copilot.evidence.check import check
from tests.support.findings import ACME, finding, growth


def test_the_manuals_examples_come_out_as_printed():
    page = (Path(__file__).parents[2] / "docs" / "checking.md").read_text()
    examples = dict(re.findall(r"(?m)^\| (Acme.*) \| (.*) \|$", page))
    findings = [finding(ACME, "revenue", 5.2e9, 2025), growth(ACME, "revenue", 0.124, 2024, 2025)]
    assert len(examples) > 5
    assert {written: check(written, findings).text for written in examples} == examples
