import json
import sys
from datetime import UTC, date, datetime

import lxml.html
import openpyxl
import pytest
from markdown_it import MarkdownIt

from copilot.answer import Citation, Review, TreeNode
from copilot.errors import CopilotError, UsageError
from copilot.evidence.formatting import statement
from copilot.evidence.sources import Formula
from copilot.plan import Chart
from copilot.runs.export import answer_html, explain, export, html_fragment, html_page, markdown, sheets, workings
from copilot.runs.store import Store
from tests.support.saved_runs import NOW, PNG, QUOTE, answer_of, finding, save, started, table, whole_run

MARKUP = (
    '<script>alert(1)</script> <img src=x onerror="alert(1)"> [a](javascript:alert(1)) [b]( JaVaScRiPt:alert(1)) '
    "![c](https://example.invalid/c.png) ![d](secret.png) <javascript:alert(1)> [e][r] \x1b[2J\n\n[r]: data:text/html,x"
)


@pytest.fixture
def saved(home):
    return whole_run(home, "\n\nAcme's backlog is $77.7 million.")


def explained(saved, text):
    return explain(next(figure for figure in saved.answer.figures if figure.text == text), saved.tables)


def test_markdown_has_the_answer_then_objections_gaps_sources_and_tree(saved):
    text = markdown(saved.answer)
    assert text.startswith(saved.answer.answer)
    headings = [line for line in text.splitlines() if line.startswith("#")]
    assert headings == ["## Open objections", "## Gaps", "## Sources", "## Research tree"]
    assert "\n    - **Who supplies it?** Mostly one firm." in text


def test_a_markdown_file_brings_its_charts_along(saved, tmp_path):
    export(saved, "md", tmp_path / "new folder/my answer.md")
    assert "![Acme's price](my%20answer-charts/1.png)" in (tmp_path / "new folder/my answer.md").read_text()
    assert (tmp_path / "new folder/my answer-charts/1.png").read_bytes() == PNG


def test_every_figure_is_wrapped_and_only_the_untraced_one_stands_out(saved):
    page = lxml.html.fromstring(answer_html(saved.answer))
    wrapped = {int(span.get("data-figure")): span.text for span in page.xpath("//*[@data-figure]")}
    assert wrapped == dict(enumerate(figure.text for figure in saved.answer.figures))
    assert [span.text for span in page.find_class("untraced")] == ["$77.7 million"]


@pytest.mark.parametrize("layout", ["**{}**", "`{}`", "[{}](https://example.invalid/)", "| a |\n| - |\n| {} |", "# {}"])
def test_a_figure_is_wrapped_inside_any_markup(layout):
    page = lxml.html.fromstring(answer_html(answer_of("Intro 😀.\n\n" + layout.format("$48.00"), [])))
    assert [span.text for span in page.xpath("//*[@data-figure]")] == ["$48.00"]
    assert not set("*`|#") & set(page.text_content())


def test_a_figure_is_explained_by_its_cell_formula_series_query_or_passage(saved):
    (excerpt,) = explained(saved, "$7.25").origin.excerpts
    assert (excerpt.columns, excerpt.marked_column) == (["symbol", "last_price"], "last_price")
    assert [row.cells for row in excerpt.rows if row.marked] == [["BOLT", "7.25"]]
    growth = explained(saved, "25.0%")
    assert growth.statement == "Acme's revenue rose 25.0% in FY2024."
    assert [(one.name, one.value) for one in growth.origin.inputs] == [
        ("after", "12,500,000,000"),
        ("before", "10,000,000,000"),
    ]
    (closes,) = explain(saved.answer.figures[2], saved.tables).origin.inputs
    assert closes.value == "28 rows"
    assert [row.number for row in closes.excerpts[0].rows if row.marked] == [2, 3, 28, 29]
    assert explained(saved, "$114.0 billion").origin.sql.startswith("SELECT")
    passage = explained(saved, "62%").origin
    assert (passage.before, passage.quote) == ("We depend on few firms. ", QUOTE)
    assert explained(saved, "$77.7 million").origin is None
    assert "cannot be shown" in explain(saved.answer.figures[0], {}).problem


def test_jupyter_shows_the_answer_and_its_evidence_without_a_script(saved):
    page = lxml.html.fromstring(saved.answer._repr_html_())
    assert not page.xpath("//script")
    assert len(page.xpath("//details[@data-explains]")) == len(saved.answer.figures)
    assert "7.25" in page.xpath("//td/mark/text()")
    assert "mathjax_ignore" in page.classes  # or the text between two dollar signs would be typeset


@pytest.mark.parametrize("form", ["page", "fragment", "markdown"])
def test_markup_in_any_text_stays_text(home, form):
    tables = {"t1": table("t1", [{"name": MARKUP, MARKUP: 48.0}], provider=MARKUP)}
    found = finding(tables, tables["t1"].cell(0, MARKUP), "price", "price", details={"firm": '"><b onclick=x>'})
    answer = answer_of(
        f"{statement(found)}\n\n{MARKUP}\n\n[filing](https://example.invalid/ok)",
        [found],
        started(question=f"</title>{MARKUP}"),
        gaps=[MARKUP],
        review=Review(rounds=1, approved=False, objections=[MARKUP]),
        sources=[Citation(table="t1", tool=MARKUP, provider="x", fetched_at=NOW, url="javascript:alert(1)")],
        tree=[TreeNode(id=1, parent=None, question=MARKUP, answer=MARKUP, context=[found])],
    )
    viewer = MarkdownIt("commonmark", {"html": True})
    viewer.validateLink = lambda url: True
    html = {
        "page": html_page(answer, tables, home),
        "fragment": html_fragment(answer, tables),
        "markdown": viewer.render(markdown(answer)),
    }[form]
    page = lxml.html.fromstring(html)
    assert len(page.xpath("//script")) == (form == "page")
    assert not page.xpath("//img | //*[@onerror or @onclick]")
    assert page.xpath("//@href") == ["https://example.invalid/ok"]
    assert "<script>alert(" in page.text_content()
    assert "\x1b" not in html


def test_only_pictures_in_the_runs_folder_are_inlined(saved, home):
    (home / "private.png").write_bytes(PNG + b"private")
    saved.answer.charts += [
        Chart(title=p, caption="", source="", path=p) for p in ("../../private.png", "run.log", "no")
    ]
    page = lxml.html.fromstring(html_page(saved.answer, saved.tables, saved.folder))
    assert [image.get("alt") for image in page.xpath("//img[starts-with(@src, 'data:image/png')]")] == ["Acme's price"]
    assert page.text_content().count("Chart not available") == 3


def test_a_workbook_has_a_sheet_for_each_table_and_says_where_each_figure_stands(saved, tmp_path):
    export(saved, "xlsx", tmp_path / "a.xlsx")
    book = openpyxl.load_workbook(tmp_path / "a.xlsx", data_only=True)
    assert book.sheetnames[:5] == ["Answer", "Figures", "Workings", "Sources", "t1 fundamental.income"]
    assert len(book.sheetnames) == 9
    row = next(row for row in book["Figures"].values if row[0] == "$7.25")
    sheet, place = row[4].split("!")
    assert book[sheet.strip("'")][place].value == row[2] == 7.25


def test_no_text_becomes_a_formula_and_odd_values_survive(home, tmp_path):
    texts = ["=1+1", "+1", "-1", "@SUM(A1)", "#N/A", '=HYPERLINK("x")', "{=1}", "https://example.invalid/"]
    odd = {"at": datetime(2025, 1, 2, 3, tzinfo=UTC), "old": date(1871, 1, 1), "id": 2**60, "nan": float("nan")}
    tables = {"t1": table("t1", [{"=name": text, "long": "\x00x" * 40_000, "list": [1]} | odd for text in texts])}
    inputs = {f"x{n}": tables["t1"].series(name, 0, 7) for n, name in enumerate(tables["t1"].columns)}
    found = finding(tables, Formula(formula="all of it", inputs=inputs), "rows", "ratio", value=8.0)
    saved = save(home, answer_of(f"=A1 {statement(found)}", [found], started(question="=B1"), gaps=["=C1"]), tables)
    export(saved, "xlsx", tmp_path / "a.xlsx")
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    assert not [cell for sheet in book for row in sheet for cell in row if cell.data_type in "fe" or cell.hyperlink]
    _, *values = book.worksheets[-1].values
    assert [row[1] for row in values] == texts
    assert values[0][2].endswith(sheets.CUT)
    assert values[0][3:7] == ("[1]", datetime(2025, 1, 2, 3), "1871-01-01", str(2**60))
    assert not any(values[0][7:])


def test_a_step_over_more_cells_than_an_export_takes_is_a_marked_value(saved, tmp_path, monkeypatch):
    monkeypatch.setattr(workings, "MOST_NODES", 20)
    export(saved, "xlsx", tmp_path / "a.xlsx")
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    row = next(row for row in book["Figures"].values if "average close" in str(row[3]))
    assert (row[2], row[5]) == (pytest.approx(saved.answer.findings[4].value), "A value: Excel cannot work it out.")
    assert not [name for name in book.sheetnames if name.startswith("t2")]


def test_json_holds_the_answer_and_the_rows_that_its_figures_name(saved, tmp_path):
    export(saved, "json", tmp_path / "a.json")
    document = json.loads((tmp_path / "a.json").read_text())
    source = document["figures"][0]["source"]
    assert document["tables"][source["table"]]["rows"][source["row"]][source["column"]] == 12.5e9
    assert (document["format"], document["answer"]) == (2, saved.answer.answer)


def test_the_research_tree_answers_cypher_queries(saved, tmp_path):
    ladybug = pytest.importorskip("ladybug")
    for _ in range(2):
        export(saved, "ladybug", tmp_path / "tree.lbug")
    assert [path.name for path in tmp_path.iterdir()] == ["tree.lbug"]
    with ladybug.Database(str(tmp_path / "tree.lbug")) as database, ladybug.Connection(database) as connection:
        below = "MATCH (:Question {id: 1})-[:LED_TO*]->(q) RETURN q.question ORDER BY q.id"
        assert list(connection.execute(below)) == [["What could stop it?"], ["Who supplies it?"]]
        sharing = "MATCH (q)-[:HAS_CONTEXT]->(f:Finding {unit: 'money'}) RETURN f.id, f.value, count(q)"
        assert list(connection.execute(sharing)) == [[1, 12.5e9, 2]]


def test_the_graph_names_what_it_lacks(saved, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ladybug", None)
    with pytest.raises(UsageError, match=r"fincopilot\[graph\]"):
        export(saved, "ladybug", tmp_path / "tree")
    saved.answer.tree = []
    with pytest.raises(UsageError, match="no research tree"):
        export(saved, "ladybug", tmp_path / "tree")


@pytest.mark.parametrize("form", ["json", "xlsx", "ipynb"])
def test_a_failed_export_leaves_the_old_file(saved, tmp_path, form):
    (out := tmp_path / "answer").write_text("old")
    (saved.folder / "t4.parquet").unlink()
    with pytest.raises(CopilotError, match="Table t4 cannot be read"):
        export(saved, form, out, force=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_wrong_requests_name_their_remedy(saved, home, tmp_path):
    with pytest.raises(UsageError, match="choose from md, html"):
        export(saved, "pdf", tmp_path / "a.pdf")
    with pytest.raises(UsageError, match="Give a file's name"):
        export(saved, "md", tmp_path)
    with pytest.raises(UsageError, match="part of the run"):
        export(saved, "md", saved.folder / "run.db")
    with pytest.raises(CopilotError, match="cannot be written"):
        export(saved, "md", saved.folder / "run.log/a.md")
    with Store(home).recording(started("early")), pytest.raises(UsageError, match="runs resume early"):
        export(Store(home).load("early"), "md", tmp_path / "a.md")
