import csv
import io
import json
from pathlib import Path

import openpyxl
import pytest

from copilot.errors import UsageError
from copilot.frontends.batch import sheets
from copilot.frontends.batch.orders import rows_of
from copilot.frontends.batch.rows import Entry, read_entries
from copilot.frontends.records import no_answer

QUESTIONS = ["Compare Acme, Bolt and Córdoba?", 'What does "net debt" of 1,000 mean?']
TICKERS = ["NA", "0700", "BRK.B"]
QUOTED = ['"' + question.replace('"', '""') + '"' for question in QUESTIONS]


def texts(name, content, **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [entry.fault or entry.text for entry in read_entries(Path(name), **{"companies": False} | options)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.txt", "# Monday\n\n{}\n \n{}".format(*QUESTIONS)),
        ("q.txt", "{}\r\n{}\r\n".format(*QUESTIONS).encode("utf-16")),
        ("q.txt", "{}\r{}\r".format(*QUESTIONS).encode("cp1252")),
        ("q.md", "1. {}\n- {}\n".format(*QUESTIONS)),
        ("q.csv", "Question\n{}\n{}\n".format(*QUESTIONS)),
        ("q.csv", "{}\n{}\n".format(*QUOTED)),
        ("q.csv", "Questions;\n\nID;Question \n1;{}\n;\n2;{}\n\nSaved on Monday\n".format(*QUOTED).encode("utf-8-sig")),
        ("q.tsv", "question\towner\n{}\tme\n{}\tyou\n".format(*QUESTIONS)),
        ("q.jsonl", f"{json.dumps({'Question': QUESTIONS[0]})}\n\n{json.dumps(QUESTIONS[1])}\n"),
        ("q.json", json.dumps(QUESTIONS, indent=2)),
    ],
)
def test_questions_are_read_however_they_were_saved(name, content):
    assert texts(name, content) == QUESTIONS


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("w.txt", "NA\n0700\nBRK.B"),
        ("w.txt", "NA, 0700,BRK.B\n"),
        ("w.csv", "Watchlist\nTicker\nNA\n0700\nBRK.B\n"),
        ("w.csv", 'Name,Symbol,Shares\n"Acme, Inc.",NA,1\nBolt,="0700",2\nCog,BRK.B,3\nTotal,,6\n'),
    ],
)
def test_tickers_stay_as_they_are_written(name, content):
    assert texts(name, content, companies=True) == TICKERS


def test_a_workbook_is_searched_for_the_sheet_with_the_column():
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet()
    for row in (["My holdings"], [], ["Code", "Weight"], ["NA", 1], [7203, 2]):
        sheet.append(row)
    book.save("w.xlsx")
    assert [entry.text for entry in read_entries(Path("w.xlsx"), companies=True, column="code")] == ["NA", "7203"]


def test_a_bad_row_is_named_and_the_others_are_kept():
    assert texts("q.csv", "id,question\n1,Why?\n2,\n3,This, or that?\n4,How?\n") == [
        "Why?",
        "Line 3 has nothing under question.",
        "Line 4 has more cells than the header. Put quotes around a text that holds a comma.",
        "How?",
    ]
    assert texts("q.jsonl", '{"question": "Why?"}\n{oops\n{"question": 3}')[1:] == [
        "Line 2 is not valid JSON.",
        'Line 3 has no text under "question".',
    ]


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("q.txt", "", "is empty"),
        ("q.txt", "# nothing\n", "holds no question"),
        ("q.txt", b"\x89PNG\x00\x00\x01\x02\x00\x03x", "binary"),
        ("q.txt", "Why?\n" * 20_001, "20,000 rows"),
        ("q.csv", "a,b\n1,2\n", "--column"),
        ("q.csv", "id\n1\n2\n", "--column"),
        ("q.csv", "ticker\nNA\n", "is a watchlist"),
        ("q.xlsx", "no workbook", "damaged"),
        ("q.json", "[" * 100_000, "q.json is nested too deeply"),
        ("q.jsonl", '"Why?"\n' + '{"a":' * 100_000, "q.jsonl is nested too deeply"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(name, content, said):
    with pytest.raises(UsageError, match=said):
        texts(name, content)


def test_pasted_spaces_and_colour_codes_are_no_part_of_a_question():
    [row] = rows_of([Entry("\x1b[31mWhat\xa0is net\xa0debt?\x1b[0m\0")], None)
    assert row.question == "What is net debt?"


def test_a_company_goes_into_the_question_and_the_folder_name_as_plain_text():
    [row] = rows_of([Entry(r"../{x} \1")], "Is {company} dearer than {other}?")
    assert (row.question, row.folder) == (r"Is ../{x} \1 dearer than {other}?", "001-x-1")


def test_no_cell_becomes_a_formula():
    typed = ["=1+1", "+1", "-2+3", "@SUM(A1)", " =1", "\x01=1", "#N/A"]
    records = [{"row": 1, "id": "", "company": "", "question": t, "report": ""} | no_answer(t) for t in typed]
    rows = list(csv.DictReader(io.StringIO(sheets.csv(records).decode("utf-8-sig"))))
    assert [row["question"] for row in rows] == ["'=1+1", "'+1", "'-2+3", "'@SUM(A1)", "' =1", "'=1", "#N/A"]
    sheet = openpyxl.load_workbook(io.BytesIO(sheets.xlsx(records))).active
    assert [cell.value for cell in sheet["B"]][:3] == ["question", "=1+1", "+1"]
    assert not {cell.data_type for row in sheet for cell in row} & {"f", "e"}
