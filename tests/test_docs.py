import re
from pathlib import Path

import pytest

from copilot.testing import SCRIPT, planner
from tests.support.model_server import ModelServer

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs" / "api.md").read_text())
WORKSHEETS = {
    "What was Zephyrine's operating margin in 2025?": 'operating_margin("Zephyrine", "2025")',
    "What was Quillstone's free cash flow in 2025?": 'free_cash_flow("Quillstone", "2025")',
    "and Nimbuswick?": 'free_cash_flow("Nimbuswick", "2025")',
    "why did it fall?": 'cash_flow_drivers("Nimbuswick")',
    "Which of Bramblegate's peers is the largest?": 'max(peers("Bramblegate"))',
}


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)$", page.read_text())
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_within_the_manual_leads_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_the_examples_of_the_python_api_run(example, indexed_home, monkeypatch, capsys):
    with ModelServer(SCRIPT | {"planner": planner(WORKSHEETS)}) as server:
        monkeypatch.setenv("FINCOPILOT_BASE_URL", server.url)
        exec(example, {})
    printed = capsys.readouterr().out
    assert "fictional" in printed and "could not answer" not in printed
