from datetime import date

import docx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from copilot.material.documents import Archive, UnknownHandle, changes, fetched, figures, render
from copilot.material.documents.readers import read_document, read_text
from tests.support.documents import WordEmbedder, write_layout

TITLE = "Statements of Income (in millions of euros, except per share data)"
ROWS = [
    ["Revenue", "€1,200", "€1,000"],
    ["Restructuring charges", "", "45"],
    ["Net income (loss)", "(35)", "80"],
    ["Earnings per share", "(0.35)", "0.80"],
    ["Margin", "(2.9)%", "8.0%"],
]


def write(path):
    lines = [["", "2025", "2024"], *ROWS]
    if path.suffix == ".pdf":
        laid = [{place: text for place, text in zip((0.1, 0.7, 0.85), row, strict=True) if text} for row in lines]
        write_layout(path, [[{0.1: TITLE}, {0.64: "Year ended March 31,"}, *laid]])
    elif path.suffix == ".md":
        body = "\n".join(f"| {' | '.join(row)} |" for row in lines)
        path.write_text(f"## {TITLE}\n\n| | Year ended March 31, | |\n|---|---|---|\n{body}\n")
    elif path.suffix == ".html":  # as filings do, with the sign and the closing bracket in cells of their own

        def cell(text):
            sign, rest = ("€", text[1:]) if text.startswith("€") else ("", text)
            number, bracket, percent = rest.partition(")")
            return f"<td>{sign}<td>{number}<td>{bracket}{percent}"

        body = "".join(f"<tr><td><p>{row[0]}</p>{cell(row[1])}{cell(row[2])}" for row in ROWS)
        head = "<tr><td rowspan=2><td colspan=6>Year ended March 31,<tr><td colspan=3>2025<td colspan=3>2024"
        path.write_text(f"<p><b>{TITLE}</b></p><table>{head}{body}</table>")
    else:
        word = docx.Document()
        word.add_heading(TITLE, 2)
        table = word.add_table(len(lines) + 1, 3)
        table.cell(0, 1).merge(table.cell(0, 2)).text = "Year ended March 31,"
        for row, texts in zip(table.rows[1:], lines, strict=True):
            for place, text in zip(row.cells, texts, strict=True):
                place.text = text
        word.save(path)
    return path


def cells(document):
    return [figure for passage in document.passages if passage.table for figure in figures(passage)]


@pytest.mark.parametrize("kind", ["pdf", "md", "html", "docx"])
def test_a_cell_keeps_its_row_period_scale_currency_and_sign_in_every_format(tmp_path, kind):
    document = read_document(write(tmp_path / f"statement.{kind}"))
    [table] = [passage.table for passage in document.passages if passage.table]
    assert (table.title, table.statement) == (TITLE, "income")
    assert [(f.row, f.period.year, f.value, f.unit, f.currency) for f in cells(document)] == [
        ("Revenue", 2025, 1.2e9, "money", "EUR"),
        ("Revenue", 2024, 1e9, "money", "EUR"),
        ("Restructuring charges", 2024, 45e6, "money", "EUR"),
        ("Net income (loss)", 2025, -35e6, "money", "EUR"),
        ("Net income (loss)", 2024, 80e6, "money", "EUR"),
        ("Earnings per share", 2025, -0.35, "per_share", "EUR"),
        ("Earnings per share", 2024, 0.8, "per_share", "EUR"),
        ("Margin", 2025, -0.029, "fraction", ""),
        ("Margin", 2024, 0.08, "fraction", ""),
    ]
    assert cells(document)[0].period == (2025, date(2025, 3, 31), 12)


@pytest.mark.parametrize("repeats_header", [False, True])
def test_a_table_goes_on_across_a_page_break(tmp_path, repeats_header):
    header = {0.1: "(in thousands)", 0.7: "2025", 0.85: "2024"}
    first = [{0.1: "Debts"}, header, {0.1: "Bank loans", 0.7: "$10", 0.85: "$20"}, {}, {0.5: "7"}]
    rest = [{0.1: "Bonds", 0.7: "30", 0.85: "40"}, {0.1: "Leases", 0.85: "60"}]
    write_layout(tmp_path / "a.pdf", [first, [header] * repeats_header + rest])
    last = cells(read_document(tmp_path / "a.pdf"))[-1]
    assert (last.handle, last.row, last.column, last.value, last.page) == (".B3", "Leases", "2024", 60_000, 2)


def test_two_columns_are_read_one_after_the_other(tmp_path):
    left = [
        "The kiln burns peat from the moor and",
        "its cost rose by a tenth in the spring",
        "when the road was shut.",
    ]
    right = [
        "The loom runs on water from the weir and",
        "its cost fell by a fifth in the autumn",
        "when the rains came.",
    ]
    write_layout(tmp_path / "a.pdf", [[{0.08: a, 0.52: b} for a, b in zip(left, right, strict=True)]])
    assert [passage.text for passage in read_document(tmp_path / "a.pdf").passages] == [" ".join(left), " ".join(right)]


def test_tags_that_are_never_closed_lose_no_text(tmp_path):
    (tmp_path / "a.htm").write_text("".join(f"<font size=2><p>Paragraph {number}." for number in range(3000)))
    document = read_document(tmp_path / "a.htm")
    assert (len(document.passages), document.passages[-1].text, document.caveat) == (3000, "Paragraph 2999.", "")


def test_a_footnote_mark_is_no_digit(tmp_path):
    (tmp_path / "a.htm").write_text("<table><tr><td><td>2025<sup>1</sup><tr><td>Fees<td>45<sup>2</sup></table>")
    assert [(f.value, f.period.year) for f in cells(read_document(tmp_path / "a.htm"))] == [(45, 2025)]


@pytest.mark.parametrize(
    ("note", "label", "cell", "value", "unit"),
    [
        ("$'000", "Payables", "3,486", 3_486_000, "money"),
        ("£m", "Revenue", "64.1", 64_100_000, "money"),
        ("€ million", "Revenue", "1.234,5", 1_234_500_000, "money"),
        ("in millions", "Revenue", "1 234", 1_234_000_000, "number"),
        ("($ in millions, shares in thousands)", "Weighted average shares", "7,100", 7_100_000, "shares"),
        ("($ in thousands, except share and per share data)", "Shares outstanding", "7,100", 7_100, "shares"),
        ("($ in millions)", "Common stock, $0.01 par value per share; 900 shares issued", "9", 9e6, "money"),
        ("($ in millions)", "Number of stores", "1,200", 1_200, "number"),
        ("($ in millions)", "Backlog (in billions)", "1.5", 1.5e9, "money"),
        ("($ in millions)", "Impairment", "—", 0, "money"),
        ("A loan of $5 million", "Fee", "$300", 300, "money"),
    ],
)
def test_the_nearest_words_give_a_cell_its_scale(note, label, cell, value, unit):
    [figure] = cells(read_text(f"| {note} | 2025 |\n|--|--|\n| {label} | {cell} |"))
    assert (figure.value, figure.unit) == (value, unit)


def test_a_percent_sign_in_the_first_row_holds_for_its_group():
    rows = "| Sales: | |\n| North | $50 |\n| South | 40 |\n| Growth: | |\n| North | 12% |\n| South | 9 |"
    found = cells(read_text(f"| (in millions) | 2025 |\n|--|--|\n{rows}"))
    assert [(f.row, f.value) for f in found[1::2]] == [("Sales: South", 40e6), ("Growth: South", 0.09)]


def test_figures_in_prose_have_their_scale_and_sign_and_dates_are_none():
    text = "On May 26, 2023 (see Note 4) a loan ($4.2 billion) cost 5.5%, or $(0.12) per share, on 3 million shares."
    found = figures(read_text(text).passages[0])
    assert [(f.written, f.value, f.unit) for f in found] == [
        ("$4.2 billion", 4.2e9, "money"),
        ("5.5%", 0.055, "fraction"),
        ("$(0.12)", -0.12, "per_share"),
        ("3 million", 3e6, "shares"),
    ]
    assert all(text[slice(*figure.span)] == figure.written for figure in found)


def test_a_handle_shown_to_the_model_leads_to_its_cell_whatever_else_is_in_the_archive(tmp_path):
    source = fetched("release", write(tmp_path / "a.md").read_text())
    [passage] = Archive([source], WordEmbedder()).documents["release"]
    assert render(passage).splitlines()[2:5] == [
        "| A: Year ended March 31, 2025 | B: Year ended March 31, 2024",
        "1 Revenue | €1,200 | €1,000",
        "2 Restructuring charges |  | 45",
    ]
    archive = Archive([fetched("other", "Nothing."), source], WordEmbedder())
    assert archive.figure(f"{passage.handle}.B2").value == 45e6
    for handle in (f"{passage.handle}.A2", f"{passage.handle}7.B2", "zzz1.B2", "", "1"):
        with pytest.raises(UnknownHandle):
            archive.figure(handle)


def test_every_document_of_a_large_archive_has_handles_of_its_own():
    archive = Archive([fetched(str(number), f"Memo {number}.") for number in range(600)], WordEmbedder())
    assert all(archive.passage(passage.handle) == passage for [passage] in archive.documents.values())


def test_a_filing_is_split_by_item_and_a_mention_splits_nothing():
    text = (
        "PART I\n\nItem 1. Business\n\nWe cast bells.\n\nItem 1A of this report lists the risks.\n\n"
        "PART II. OTHER INFORMATION\n\nITEM 1A. RISK FACTORS\n\nTin may run out."
    )
    found = {passage.text: passage.item for passage in read_text(text).passages}
    assert found["We cast bells."] == found["Item 1A of this report lists the risks."] == "1"
    assert found["Tin may run out."] == "II-1A"


def test_changes_are_the_added_removed_and_reworded_paragraphs_and_not_the_moved_or_split():
    tin, fire = "Tin may run out before the winter.", "A fire would stop the foundry. We hold no insurance against it."
    before = [tin, fire, "We depend on one carrier for most of our bells.", "Our founder may retire."]
    after = [
        *fire.replace(". ", ".|").split("|"),
        "We depend on two carriers for most of our bells.",
        "Tariffs hurt.",
        tin,
    ]
    found = changes(*(read_text("\n\n".join(texts)).passages for texts in (before, after)))
    assert [(c.kind, (c.after or c.before).text, c.removed, c.added) for c in found] == [
        ("reworded", after[2], ("one carrier",), ("two carriers",)),
        ("added", "Tariffs hurt.", (), ()),
        ("removed", "Our founder may retire.", (), ()),
    ]


CELLS = st.sampled_from(
    ["", "Sales", "2024", "$", "(", ")", "%", "1,200", "(35)", "—", "(in millions)", "Q1 2025", "a,"]
)


@given(st.lists(st.lists(CELLS, min_size=1, max_size=5), min_size=2, max_size=7))
def test_no_table_however_ragged_loses_a_figure(rows):
    text = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    passages = read_text(text).passages
    assert all(figure.written in passage.text for passage in passages for figure in figures(passage))
    assert ("1,200" in text) == any("1,200" in passage.text for passage in passages)
