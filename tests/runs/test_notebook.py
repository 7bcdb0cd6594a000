import ast
import json
import shutil
import sys
from datetime import date
from pathlib import Path
from types import SimpleNamespace

import nbformat
import pytest
from nbclient import NotebookClient
from pydantic import BaseModel

from copilot.check.shown import Shown
from copilot.evidence.sources import Formula
from copilot.runs.export import export
from copilot.runs.formulas import FUNCTIONS
from tests.support.saved_runs import INCOME, PRICES, QUOTES, TARGETS, answer_of, finding, save, table, whole_run


class Row(BaseModel, extra="allow"):
    pass


class Vendor:
    """Stands in for `obb`, with the rows that each tool gives today."""

    def __init__(self, rows, calls, path=()):
        self.rows, self.calls, self.path = rows, calls, path

    def __getattr__(self, name):
        return Vendor(self.rows, self.calls, (*self.path, name))

    def __call__(self, **arguments):
        self.calls.append((".".join(self.path), arguments))
        rows = [row for row in self.rows[self.path[-1]] if row.get("symbol") in (None, arguments.get("symbol"))]
        return SimpleNamespace(results=[Row(**row) for row in rows])


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a saved run's notebook in this process; offline, unless the vendor's rows are given."""

    def run(saved, **rows):
        export(saved, "ipynb", tmp_path / "a.ipynb")
        names = {"calls": []}
        monkeypatch.setitem(sys.modules, "openbb", SimpleNamespace(obb=Vendor(rows, names["calls"])) if rows else None)
        cells = json.loads((tmp_path / "a.ipynb").read_text())["cells"]
        names["code"] = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
        exec(names["code"].replace("OFFLINE = True\n", "OFFLINE = False\n" if rows else "OFFLINE = True\n"), names)
        names["here"] = [result["here"] for result in names["RESULTS"].values()]
        return SimpleNamespace(**names)

    return run


def saved_with(home, tables, *sources):
    found = [finding(tables, source, f"item_{chr(97 + n)}", "ratio") for n, source in enumerate(sources)]
    prose = Shown(found).in_own_words()
    return save(home, answer_of("", found, answer=prose.text, figures=prose.figures), tables)


def values(saved):
    return [pytest.approx(found.value) for found in saved.answer.findings]


def test_in_a_real_kernel_every_calculation_agrees_with_the_answer(home, tmp_path):
    export(whole_run(home), "ipynb", tmp_path / "a.ipynb")
    notebook = nbformat.read(tmp_path / "a.ipynb", as_version=4)
    nbformat.validate(notebook)
    shutil.rmtree(home / "runs")
    NotebookClient(notebook, force_raise_errors=True).execute()
    assert notebook.cells[-1].outputs[0].text == "10 of 10 calculations agree\n"
    assert "(attachment:chart-1.png)" in notebook.cells[0].source


def test_live_calls_give_the_same_figures_though_the_vendors_rows_have_moved(home, run):
    saved = whole_run(home)
    shutil.rmtree(saved.folder / "charts")
    ran = run(
        saved,
        income=[{"period_ending": date(2025, 12, 31), "revenue": 1.0, "net_income": 1.0}, *INCOME],
        historical=[{"date": date(2025, 6, 2), "close": 999.0}, *PRICES[:0:-1]],
        quote=QUOTES,
        price_target=TARGETS[::-1],
    )
    assert ran.here == values(saved)
    assert ran.calls[0] == ("equity.fundamental.income", {"symbol": "ACME", "provider": "yfinance"})
    assert "copilot" not in [node.module for node in ast.walk(ast.parse(ran.code)) if isinstance(node, ast.ImportFrom)]


def test_revised_data_is_reported_as_different(home, run):
    revised = [INCOME[0], INCOME[1] | {"revenue": 9e9}]
    ran = run(whole_run(home), income=revised, historical=PRICES, quote=QUOTES, price_target=TARGETS)
    assert [result["figure"] for result in ran.RESULTS.values() if not result["agrees"]] == ["25.0%"]


def test_a_row_that_is_gone_is_named_and_never_replaced_by_another(home, run):
    with pytest.raises(LookupError, match="2023-12-31"):
        run(whole_run(home), income=INCOME[:1], historical=PRICES, quote=QUOTES, price_target=TARGETS)


@pytest.mark.parametrize(
    ("tool", "provider"),
    [("equity.price.quote", "sample"), ("data", "mine.csv"), ("equity.compare.peers", "nasdaq"), ("search", "user")],
)
def test_a_table_without_a_plain_call_travels_inside_the_notebook(home, tmp_path, tool, provider):
    tables = {"t1": table("t1", QUOTES, tool, provider)}
    export(saved_with(home, tables, tables["t1"].cell(1, "last_price")), "ipynb", tmp_path / "a.ipynb")
    shutil.rmtree(home / "runs")
    cells = nbformat.read(tmp_path / "a.ipynb", as_version=4).cells
    code, names = "\n".join(cell.source for cell in cells if cell.cell_type == "code"), {}
    assert "No OpenBB call gives this table" in code
    assert "import obb" not in code
    exec(code, names)
    assert names["RESULTS"][1]["here"] == 7.25


def test_every_function_and_rows_without_keys_or_order_are_reproduced(home, run):
    ties = [{"date": date(2025, 1, 1 + n // 2), "x": x} for n, x in enumerate([3.0, None, 5.0, 4.0, 9.0])]
    tables = {"t1": table("t1", ties, date_column="date"), "t2": table("t2", PRICES[::-1], date_column="date")}
    series = [tables["t1"].series("x", 4, 0), tables["t2"].series("close", 20, 3)]
    calls = [f"{name}(x)" for name in ("min", "max", "len", "sum", "product", "mean", "median", "std", "volatility")]
    calls += [f"{name}(x, x)" for name in ("correlation", "covariance", "slope", "return_correlation")]
    calls += [f"{name}(max(x))" for name in ("round", "floor", "sqrt", "log")]
    calls += ["count_above(x, 4)", "count_below(x, 4)", "max_drawdown(x)", "exp(all(x))", "only_if(len(x), 1)"]
    assert {call.partition("(")[0] for call in calls} | {"abs", "all"} == set(FUNCTIONS)
    formulas = [Formula(formula=call, inputs={"x": x}) for call in calls for x in series]
    nested = Formula(formula="abs(x - t1)", inputs={"x": formulas[0], "t1": formulas[1]})
    saved = saved_with(home, tables, *formulas, nested, tables["t1"].cell(3, "x"))
    ran = run(saved)
    assert ran.here == values(saved)
    assert "as the run gave it" not in ran.code


def test_analytics_are_called_on_the_table_that_they_were_given(home, run):
    tables = {
        "t1": table("t1", PRICES, "equity.price.historical"),
        "t2": table("t2", [{"sma": 4.5}], "technical.sma", "technical", arguments={"data": "t1", "length": 5}),
    }
    ran = run(saved_with(home, tables, tables["t2"].cell(0, "sma")), historical=PRICES, sma=[{"sma": 4.5}])
    assert ran.calls[1] == ("technical.sma", {"data": PRICES, "length": 5})


def test_text_stays_text_in_the_code(home, run):
    text = 'x\')\nplanted = 1\rplanted = 2 # """\\'
    rows = [{"symbol": text, text: 2.5}]
    tables = {
        "t1": table("t1", rows, provider=text, arguments={"symbol": text}),
        "t2": table("t2", rows, tool=f"a.{text}"),
        "t3": table("t3", rows, arguments={text: 1}),
    }
    ran = run(saved_with(home, tables, *(one.cell(0, text) for one in tables.values())), quote=rows)
    assert ran.here == [2.5] * 3
    assert not hasattr(ran, "planted")


def test_a_formula_that_is_more_than_arithmetic_never_becomes_code(home, run):
    saved = whole_run(home)
    saved.answer.figures[1].source.formula = "open('planted', 'w')"
    ran = run(saved)
    assert "# as the run gave it: open('planted', 'w')" in ran.code
    assert not Path("planted").exists()


@pytest.mark.parametrize(
    "worksheet",
    [
        'fundamentals("NMBW", "last 2 years")',
        'volatility("ZPHM", "2024")\nmax_drawdown("ZPHM", "2024")\nlast(rolling(close("ZPHM", "2024-03"), 20), 3)',
        'r = daily_return("ZPHM", "2024")\ncount(r[r < -0.03])\ncorrelation(r, daily_return("KSTW", "2024"))',
        'dcf(free_cash_flow("NMBW", "2024"), growth=0.06, years=5, terminal=0.02, discount=0.09)',
    ],
)
def test_a_worksheets_notebook_calculates_its_figures_with_no_vendor(calc, run, worksheet):
    saved = calc(worksheet)
    ran = run(saved)
    stated = {f.source.model_dump_json(): f.finding.value for f in saved.answer.figures if f.finding}
    assert ran.here == pytest.approx(list(stated.values()))
    assert "as the run gave it" not in ran.code


def test_an_assumption_that_is_changed_in_the_notebook_gives_what_set_gives(calc, run):
    worksheet = 'discount = 0.09\ndcf(free_cash_flow("NMBW", "2024"), 0.06, 5, 0.02, discount)'
    names = {}
    exec(run(calc(worksheet)).code.replace("\ndiscount = 0.09", "\ndiscount = 0.11"), names)
    assert names["RESULTS"][1]["here"] == pytest.approx(calc(worksheet, discount=0.11).answer.findings[-1].value)
