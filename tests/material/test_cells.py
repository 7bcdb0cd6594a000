"""A document's figures as values of a worksheet."""

import pytest

from copilot import Copilot
from copilot.material.documents import Archive, fetched
from copilot.material.documents.cells import NoCell, look_up
from copilot.material.documents.menus import outline
from copilot.runs.store import Store
from copilot.runs.verify import verify
from copilot.testing import instant_model
from tests.support.documents import WordEmbedder, write_layout, write_pdf

REPORT = """
# Consolidated Statements of Income

| In millions, except per share data | 2025 | 2024 | 2023 |
|-|-|-|-|
| Total revenues | $1,200 | $1,000 | $800 |
| Cost of revenues | 700 | 650 | 500 |
| Net income | 90 | 75 | 60 |
| Earnings per share | $0.90 | $0.75 | $0.60 |

# Consolidated Balance Sheets

| In millions | 2025 | 2024 |
|-|-|-|
| Inventories | $300 | $200 |
| Total assets | 2,000 | 1,900 |

# Consolidated Statements of Cash Flows

| In millions | 2025 | 2024 |
|-|-|-|
| Inventories | $(100) | $(20) |
| Cash from operating activities | 150 | 140 |

# Segments

| $ millions | Three months ended June 30, 2025 | Six months ended June 30, 2025 |
|-|-|-|
| Boats | 40 | 85 |
| Net income | 7 | 12 |

# Outlook

We expect a gain of about $2.5 billion on the sale of the yard. We hired 40 people.
"""
ARCHIVE = Archive([fetched("report", REPORT)], WordEmbedder())


@pytest.mark.parametrize(
    ("row", "column", "values"),
    [
        ("Revenue", "FY2024", [1000e6]),
        ("net income", "", [90e6]),
        ("Net income", "2023..2025", [60e6, 75e6, 90e6]),
        ("Inventory", "2025", [300e6]),
        ("Boats", "six months", [85e6]),
        ("2024", "Earnings per share", [0.75]),
        ("$2.5 billion", "", [2.5e9]),
        ("1,900", "", [1900e6]),
    ],
)
def test_a_figure_is_found_by_its_row_and_column_or_as_printed(row, column, values):
    reading = look_up(ARCHIVE, row, column)
    assert [figure.value for figure in reading.chosen] == values
    assert look_up(ARCHIVE, reading.chosen[0].handle).chosen == reading.chosen[:1]


@pytest.mark.parametrize(
    ("row", "column", "fault"),
    [
        ("Boats", "2025", r'2 figures fit “Boats”: "\w+\.A1" is 40 .*Three months.*"\w+\.B1" is 85'),
        ("40", "", "2 figures fit"),
        ("Net income", "2019", "Its columns are '2025', '2024', '2023'"),
        ("Net income", "2022..2025", "no figure under"),
        ("Total asets", "2025", "the nearest are 'Total assets'"),
        ("$7.7 billion", "", "No figure is printed"),
    ],
)
def test_words_that_fit_several_figures_or_none_choose_none(row, column, fault):
    with pytest.raises(NoCell, match=fault):
        look_up(ARCHIVE, row, column)


def test_a_document_is_chosen_by_a_part_of_its_name():
    archive = Archive([fetched("acme", REPORT), fetched("bolt", REPORT.replace("| 75 |", "| 5 |"))], WordEmbedder())
    assert look_up(archive, "Net income", "2024", "BOLT").chosen[0].value == 5e6
    with pytest.raises(NoCell, match="2 figures fit"):
        look_up(archive, "Net income", "2024")


def test_an_outline_names_every_row_and_column_and_no_figure():
    shown = outline(ARCHIVE.passages[1])
    assert shown.endswith('Columns: "2025", "2024"\nRows: "Inventories", "Total assets"') and "300" not in shown


def test_cells_calculate_like_measures_and_lead_to_page_row_and_column(tmp_path, home):
    rows = [("(in millions)", "2025", "2024"), ("Net sales", "$1,200", "$1,000"), ("Repairs", "(60)", "(30)")]
    write_layout(tmp_path / "a.pdf", [[{0.1: "Cover."}], [dict(zip((0.1, 0.7, 0.9), r, strict=True)) for r in rows]])
    write_pdf(tmp_path / "scan.pdf", [None])
    sheet = """growth(cell("Net sales", "2025"))
mean(percent(abs(cell("Repairs", "2024..2025")) / cell("Net sales", "2024..2025")))"""
    with Copilot() as copilot:
        answer = copilot.calc(sheet, docs=tmp_path)
    assert [figure.text for figure in answer.figures] == ["20.0%", "4.00%"] and answer.status == "answered"
    assert answer.figures[0].source.inputs["before"].location == "a.pdf, page 2, row “Net sales”, column “2024”"
    assert "Read from a.pdf, page 2" in answer.answer and "scan.pdf is scanned" in answer.answer
    (tmp_path / "a.pdf").unlink()
    assert verify(Store(home).load(answer.run_id)).ok


def test_ask_sets_a_document_beside_market_data_and_mends_a_wrong_row(tmp_path, indexed_home):
    (tmp_path / "release.md").write_text(REPORT)
    margin = 'percent(cell("{}", "2025") / cell("Total revenues", "2025")) - net_margin("ZPHM", "2024")'
    model = instant_model(planner=[{"worksheet": margin.format(row)} for row in ("Net incme", "Net income")])
    with Copilot(model=model, sample=True) as copilot:
        answer = copilot.ask("Is the margin in this release above ZPHM's last one?", docs=tmp_path)
    first, second = (request.messages[-1][1] for request in model.requests if request.role == "planner")
    assert "3 Net income | 90 | 75 | 60" in first and "the nearest are 'Net income'" in second
    assert {source.tool for source in answer.sources} == {"docs", "equity.fundamental.income"}
    assert answer.status == "answered" and all(figure.traced for figure in answer.figures)


def test_without_documents_a_cell_says_what_to_give():
    with Copilot() as copilot:
        assert "--docs" in copilot.calc('cell("Net sales", "2025")').error


@pytest.mark.parametrize(
    ("newest", "worksheet", "said"),
    [
        ("2022 (unaudited)", 'mean(cell("Orders", "2021..2022"))', "25 from FY2021 to FY2022"),
        ("Budget", 'mean(cell("Orders", "2021"), cell("Orders", "Budget"))', "25"),
    ],
)
def test_an_unaudited_year_belongs_to_its_row_and_an_undated_cell_calculates_with_a_dated_one(
    tmp_path, home, newest, worksheet, said
):
    (file := tmp_path / "orders.md").write_text(f"| | {newest} | 2021 | 2020 |\n|-|-|-|-|\n| Orders | 30 | 20 | 10 |\n")
    with Copilot(sample=True) as copilot:
        answer = copilot.calc(worksheet, docs=[file])
    assert answer.status == "answered" and said in answer.answer


@pytest.mark.parametrize(
    ("total", "label"),
    [
        ("70", "total (ships)"),
        ("700", "total (ships)"),  # it is no sum of these rows, so nothing speaks against its group
        ("1,070", "total"),
        ("1,071", "total"),
    ],
)
def test_a_total_of_the_whole_table_is_not_named_after_the_last_group(total, label):
    rows = f"| Docks | 600 |\n| Cranes | 400 |\n| Ships: | |\n| Ferries | 30 |\n| Tugs | 40 |\n| Total | {total} |\n"
    archive = Archive([fetched("fleet", f"| In thousands | 2025 |\n|-|-|\n{rows}")], WordEmbedder())
    assert look_up(archive, "Total", "2025").label == label
