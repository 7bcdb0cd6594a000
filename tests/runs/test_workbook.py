"""A workbook is opened in LibreOffice, which works every formula out again."""

import shutil
import subprocess
import zipfile
from typing import NamedTuple

import openpyxl
import pytest

from copilot.runs.export import export
from copilot.runs.saved import read_run

DCF = 'dcf(free_cash_flow("NMBW", "2024"), growth=0.06, years=5, terminal=0.02, discount=discount)'
RETURNS = 'r = daily_return("ZPHM", "2024")\n'
# Each worksheet, with the assumptions that are then changed in its workbook.
FOLLOWED = {
    "dcf": (f"discount = 0.09\n{DCF}", {"discount": 0.11, "growth": 0.04, "terminal": 0.025, "years": 8}),
    "valuation": (
        'discount = 0.09\nvalue = dcf_value("NMBW", 0.1, 5, 0.025, discount, "2024")\n'
        "sensitivity(value, growth=[0.04, 0.08], discount=[discount - 0.01, 0.12])\n"
        'scenarios(value, bear={"growth": 0.02}, base={})\nprice("NMBW") < 0.8 * value',
        {"discount": 0.045, "terminal": 0.02, "years": 7},
    ),
    "forecast": ('forecast("NMBW", 0.1, 0.2, 0.21, 0.5, 3)', {"growth": 0.05, "margin": -0.1}),
    "steps": (
        "n = 4\nt = steps(n)\nrate = 0.1 + max(t - 2, 0) / 100\n"
        "product(1 + rate) + sum(running(1 + rate, 'product') * t)",
        {"n": 9},
    ),
    "count": (f"{RETURNS}fall = -0.03\ncount(r[r < fall])\nmean(r < fall)", {"fall": -0.01}),
    "signs": (
        'r = 0.2\ng1 = 2\nx = net_margin("NMBW", "2024")\n-x ** g1 + (-r) ** g1 - (r - x) / (r / g1) + g1 ** r ** g1\n'
        "where(x > r and not x > 0.9, sqrt(x), log(x)) + max(x - r, 0) + abs(floor(-r * 12)) + round(exp(r), 2)",
        {"r": 0.1, "g1": 4},
    ),
    "rows": (
        'cut = 0.1\ns = revenue(["NMBW", "ZPHM"], "2022..2024") * (1 - cut)\ntable(s, running(s))\n'
        'median(s)\ngrowth(sum(s, by="year") + revenue("KSTW", "2022..2024"))',
        {"cut": 0.4},
    ),
    "statistics": (
        f'{RETURNS}fee = 0.001\nother = daily_return("KSTW", "2024")\nnet = r * (1 - fee * 100) - fee\nstd(net)\n'
        "slope(net, other)\ncovariance(net, other)\ncorrelation(net, other)\nproduct(1 + net)\nmax(net)",
        {"fee": 0.002},
    ),
}
UNFOLLOWED = {
    "refused": (f"discount = 0.09\n{DCF}", {"discount": 0.01}),
    "too many years": (f"discount = 0.09\n{DCF}", {"years": 31}),
    "last step": ("n = 4\nt = steps(n)\nsum(t / max(t))", {"n": 9}),
    "rows that were refused": (
        'cut = 80e9\nmean(positive(revenue("NMBW", "2022..2024") / money(cut) - 1))',
        {"cut": 1e9},
    ),
    "filter": (f"{RETURNS}fall = -0.03\nmean(r[r < fall]) * fall", {"fall": -0.01}),
    "empty filter": (f"{RETURNS}fall = -0.9\nsum(r[r < fall])", {"fall": -0.01}),
    "window": ('days = 20\nlast(rolling(close("ZPHM", "2024-03"), days))', {"days": 10}),
    "winner": ('k = 1\nmax(revenue("NMBW", "2024") * k, revenue("NMBW", "2023"))', {"k": 0.5}),
    "goal seek": (
        'aim = 2\nsolve(revenue("NMBW", "2024") * (1 + g) ** 5 == revenue("NMBW", "2024") * aim, g)',
        {"aim": 3},
    ),
}
CASES = FOLLOWED | UNFOLLOWED


class Opened(NamedTuple):
    written: openpyxl.Workbook  # with its formulas
    stored: openpyxl.Workbook  # the values that were written beside them
    same: openpyxl.Workbook  # worked out again
    changed: openpyxl.Workbook


@pytest.fixture(scope="module")
def books(calculated, tmp_path_factory):
    if not shutil.which("soffice"):
        pytest.skip("needs LibreOffice")
    folder = tmp_path_factory.mktemp("books")
    for name, (worksheet, values) in CASES.items():
        export(read_run(calculated(worksheet, None, {})), "xlsx", folder / f"{name}.xlsx")
        book = openpyxl.load_workbook(folder / f"{name}.xlsx")  # it saves no results, so all must be worked out
        book.save(folder / f"{name} same.xlsx")
        for row in book["Model"].iter_rows():
            if row[0].value in values and row[1].font.color.rgb == "FF0000FF":
                row[1].value = values[row[0].value]
        book.save(folder / f"{name} changed.xlsx")
    files = [f"{name} {kind}.xlsx" for name in CASES for kind in ("same", "changed")]
    command = [
        "soffice",
        f"-env:UserInstallation={(folder / 'profile').as_uri()}",
        "--headless",
        "--convert-to",
        "xlsx",
    ]
    subprocess.run([*command, "--outdir", "out", *files], cwd=folder, check=True, capture_output=True, timeout=600)

    def opened(name):
        paths = [f"{name}.xlsx", f"out/{name} same.xlsx", f"out/{name} changed.xlsx"]
        values = [openpyxl.load_workbook(folder / path, data_only=True) for path in paths]
        return Opened(openpyxl.load_workbook(folder / paths[0]), *values)

    return opened


def figures(book):
    return [row[2] for row in list(book["Figures"].values)[1:] if row[3]]


def stated(saved):
    assert saved.answer.status == "answered", saved.answer.gaps
    return [figure.finding.value for figure in saved.answer.figures if figure.finding]


def cells(book, sheet):
    return [cell for row in book[sheet].values for cell in row if isinstance(cell, int | float) or cell == "#N/A"]


@pytest.mark.parametrize("name", CASES)
def test_every_formula_gives_what_the_run_gave(books, calc, name):
    book = books(name)
    assert figures(book.same) == pytest.approx(stated(calc(CASES[name][0])), rel=1e-9)
    for sheet in ("Model", "Workings"):
        assert cells(book.same, sheet) == pytest.approx(cells(book.stored, sheet), rel=1e-9)
    assert not book.same["Answer"]["B2"].value


@pytest.mark.parametrize("name", FOLLOWED)
def test_a_changed_input_gives_what_set_gives(books, calc, name, tmp_path):
    book, (worksheet, values) = books(name), CASES[name]
    again = calc(worksheet, **values)
    assert figures(book.changed) == pytest.approx(stated(again), rel=1e-9)
    assert figures(book.changed) != pytest.approx(figures(book.same))
    export(again, "xlsx", tmp_path / "set.xlsx")
    expected = cells(openpyxl.load_workbook(tmp_path / "set.xlsx", data_only=True), "Model")
    assert cells(book.changed, "Model") == pytest.approx(expected, rel=1e-9)
    assert "has been changed" in book.changed["Answer"]["B2"].value


@pytest.mark.parametrize("name", UNFOLLOWED)
def test_what_excel_cannot_follow_gives_no_figure_rather_than_a_wrong_one(books, name):
    book = books(name)
    assert cells(book.changed, "Model")[-1] == "#N/A"
    assert "#N/A" in figures(book.changed)
    if name not in ("refused", "too many years", "winner"):
        assert "Use --set" in book.written["Model"]["D2"].value


def test_a_value_is_marked_as_one(books):
    book = books("goal seek").written
    assert "A value: Excel cannot work it out." in list(book["Model"].values)[-1][2]


def test_formulas_call_assumptions_by_name_and_results_have_their_units(books):
    book = books("dcf").written
    assert set(book.defined_names) == {"discount", "growth", "years", "terminal"}
    assert any("(discount-" in str(row[2]) for row in book["Workings"].values)
    result = list(book["Model"].iter_rows())[-1][1]
    assert (result.data_type, result.number_format) == ("f", '"$"#,##0.00,,," bn"')


def test_a_chart_is_excels_own_over_cells_that_lead_to_the_data(calc, tmp_path):
    saved = calc('chart(close(["ZPHM", "KSTW"], "2024-03"))\nchart(revenue("NMBW", "2022..2024"))')
    export(saved, "xlsx", tmp_path / "a.xlsx")
    with zipfile.ZipFile(tmp_path / "a.xlsx") as file:
        lines, columns = (file.read(f"xl/charts/chart{number}.xml").decode() for number in (1, 2))
        assert not [name for name in file.namelist() if name.endswith(".png")]
    assert (lines.count("<c:ser>"), "<c:lineChart>" in lines, "<c:barChart>" in columns) == (2, True, True)
    assert "'Chart 2'!$B$2:$B$4" in columns
    _, *rows = openpyxl.load_workbook(tmp_path / "a.xlsx")["Chart 2"].values
    assert [row[0] for row in rows] == ["FY2022", "FY2023", "FY2024"]
    assert all(row[1].startswith("='t") for row in rows)
