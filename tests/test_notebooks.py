"""The notebooks run as they stand, on the sample market and a scripted model behind FINCOPILOT_BASE_URL."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from copilot.testing import SCRIPT, planner
from tests.support.model_server import ModelServer

FOLDER = Path(__file__).resolve().parent.parent / "notebooks"
FURTHER = "What is said about Kelmar Cells?"
PLANS = {
    "Who are the peers of ZPHM? Which of them has the largest market cap? What is its latest price target?": (
        'p = peers("ZPHM")\nw = max(market_cap(p))\nprice_target(w)'
    ),
    "Analyse the fundamentals of Nimbuswick Cloud. What stands out?": 'fundamentals("Nimbuswick Cloud")',
    "Chart its free cash flow for each year.": 'chart(free_cash_flow("Nimbuswick Cloud", "all"))',
    "Where is the firm that supplies Zephyrine Motors with batteries?": 'documents("supplier of batteries")',
    FURTHER: 'documents("Kelmar Cells")',
}
# What each must show, since a run that fails gives an unanswered Answer and raises nothing.
SHOWN = {
    "peers_chain": ["equity.compare.peers", "equity.estimates.price_target", "Kestrelway Automotive's"],
    "fundamentals": ["free cash flow fell", "capital_expenditure", "data:image/png"],
    "rebuild_index": ["the index is current", "equity.fundamental.cash", "equity.compare.peers"],
    "report_and_research": ["data:image/png", "report.html", FURTHER, "Narvane"],
    "valuation": ["value per share", "11%", "Kestrelway", "Fired:", "quillstone.xlsx"],
}


def test_every_notebook_is_tested_and_holds_no_saved_output():
    assert {path.stem for path in FOLDER.glob("*.ipynb")} == SHOWN.keys()
    for name in SHOWN:
        notebook = nbformat.read(FOLDER / f"{name}.ipynb", as_version=4)
        nbformat.validate(notebook)
        assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)


@pytest.mark.parametrize("name", SHOWN)
def test_a_notebook_runs_and_shows_its_results(name, indexed_home, monkeypatch, tmp_path):
    notebook = nbformat.read(FOLDER / f"{name}.ipynb", as_version=4)
    with ModelServer(SCRIPT | {"planner": planner(PLANS), "questioner": {"questions": [FURTHER]}}) as server:
        monkeypatch.setenv("FINCOPILOT_BASE_URL", server.url)
        monkeypatch.setenv("TMPDIR", str(tmp_path))
        NotebookClient(notebook, timeout=600, startup_timeout=300).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = " ".join(text for output in outputs for text in [output.get("text", ""), *output.get("data", {}).values()])
    assert [text for text in SHOWN[name] if text not in shown] == []
    assert "[untraced]" not in shown
