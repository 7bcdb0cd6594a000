import csv
import json
from pathlib import Path

import pytest

from copilot.errors import UsageError
from copilot.runs.store import Store
from copilot.runs.verify import verify
from copilot.worksheet.faults import Fault
from copilot.worksheet.parse import parse
from copilot.worksheet.subject import for_companies, subject_of
from tests.support.command import run

MARGIN = 'scale = 2\nsales = revenue("ZPHM", "2024")\nscale * net_income("ZPHM", "2024") / sales\nmarket_cap("ZPHM")'


def results(answer):
    return [finding.value for finding in answer.findings if finding.key]


def table_of(answer):
    return [line.strip("| ").split(" | ") for line in answer.answer.splitlines() if line.startswith("|")]


@pytest.mark.parametrize(
    ("worksheet", "subject"),
    [
        ('revenue("Acme", "2024") / revenue("Bolt", "2024")', "Acme"),
        ('year = "2024"\nboth = ["Acme", "Bolt"]\nrevenue(both, year)', "Acme"),
        ('treasury_yield("10y") - net_margin(max(market_cap(peers("Acme"))))', "Acme"),
        ('find("inflation", "Spain") - growth(revenue(when="2024", who="Acme"))', "Acme"),
        ('treasury_yield("10y", "2024")', ""),
    ],
)
def test_the_subject_is_the_first_company(worksheet, subject):
    assert subject_of(parse(worksheet)) == subject


def test_another_company_takes_the_subject_s_place_and_stays_text():
    written = 'x = revenue("Acmé", "2024")\nx / revenue(["acmé", "Bolt"], "2023")'
    assert for_companies(written, ["Cog"]) == 'x = revenue("Cog", "2024")\nx / revenue(["Cog", "Bolt"], "2023")'
    odd = 'A") + close("B\'s\\\n'
    assert subject_of(parse(for_companies(written, [odd + "x"]))) == odd + "x"


@pytest.mark.parametrize(
    ("worksheet", "companies", "said"),
    [
        ("1 + 1", ["A"], "names no company"),
        ('revenue("Acme") / find("Acme phones sold")', ["A"], "inside the text"),
        ('revenue("Acme")', [" ", ""], "from 1 to 200"),
        ('revenue("Acme")', map(str, range(201)), "201 companies"),
    ],
)
def test_what_cannot_be_run_for_another_company_is_refused(worksheet, companies, said):
    with pytest.raises(Fault, match=said):
        for_companies(worksheet, list(companies))


def test_a_question_s_worksheet_runs_again_for_another_company_with_no_model(copilot, model):
    asked = copilot.ask("Value it")
    copilot.sheets.save("value", "last")
    model.requests.clear()
    again = copilot.sheets.run("value")
    assert results(again) == results(asked) and again.assumptions == asked.assumptions
    assert [each.origin for each in again.assumptions] == ["model"]
    other = copilot.sheets.run("value", "KSTW", {"growth": "10%"})
    [late], [early] = (results(copilot.calc(f'revenue("KSTW", "{year}")')) for year in (2024, 2023))
    assert results(other) == [pytest.approx(late * 1.1 / early)]  # both spellings of the company were replaced
    assert [(each.value, each.origin) for each in other.assumptions] == [(0.1, "user")] and not model.requests


def test_several_companies_give_a_table_in_which_a_failure_is_a_gap_in_its_row(copilot, model, home):
    copilot.sheets.save("margin", worksheet=MARGIN)
    answer = copilot.sheets.run("margin", ["XQZW", "KSTW", "No Such Firm", "QLLS"])
    alone = [value for name in ("KSTW", "QLLS") for value in results(copilot.sheets.run("margin", name))]
    assert answer.status == "partial" and results(answer) == alone and len(alone) == 4
    header, _, *rows = table_of(answer)
    assert len(header) == 4 and "FY2024" in header[1] and header[-1] == "Gap"
    assert ["XQZW" in rows[0][-1], "No Such Firm" in rows[2][-1], "$61.0 billion" in rows[1]] == [True] * 3
    assert not model.requests and all(figure.traced for figure in answer.figures)
    assert verify(Store(home).load(answer.run_id)).ok and results(copilot.calc(answer.worksheet)) == alone


def test_a_figure_of_another_company_says_whose_it_is(copilot):
    copilot.sheets.save("rival", worksheet='revenue(max(market_cap(peers("ZPHM"))), "2024")')
    answer = copilot.sheets.run("rival", "ZPHM,QLLS")
    rivals = [finding.entity.title for finding in answer.findings]
    assert len(set(rivals)) == 2 and all(
        f"of {rival}" in row[2] for rival, row in zip(rivals, table_of(answer)[2:], strict=True)
    )


def test_a_saved_worksheet_is_plain_text_that_is_replaced_only_with_force(copilot, home):
    copilot.sheets.save("one", worksheet="1 + 1")
    with pytest.raises(UsageError, match="--force"):
        copilot.sheets.save("one", worksheet="2 + 2")
    assert results(copilot.calc((home / "sheets" / "one.sheet").read_text())) == [2]
    copilot.sheets.save("one", worksheet="2 + 2", force=True)
    assert results(copilot.sheets.run("one")) == [4] and (home / "sheets").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_that_an_editor_saved_is_read(copilot, home, encoding):
    saved = copilot.sheets.save("mine", worksheet='x = revenue("Nestlé")\nx * 2')
    (home / "sheets" / "mine.sheet").write_bytes(saved.text.replace("\n", "\r\n").encode(encoding))
    assert copilot.sheets.show("mine") == saved


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"", "is empty"),
        (b"\x89PNG\x00\x00\x01\x02\x00\x03x", "binary"),
        (b"# fincopilot worksheet, format 2\n1", "newer fincopilot"),
        (b"# fincopilot worksheet, format 1\n# private: perhaps\n1", "damaged comment"),
    ],
)
def test_a_damaged_file_is_named_and_hides_no_other(copilot, home, content, said):
    copilot.sheets.save("good", worksheet="1")
    (home / "sheets" / "bad.sheet").write_bytes(content)
    with pytest.raises(UsageError, match=f"bad.sheet .*{said}"):
        copilot.sheets.run("bad")
    assert [(sheet.name, said in sheet.fault) for sheet in copilot.sheets.list()] == [("bad", True), ("good", False)]


@pytest.mark.parametrize("name", ["../runs", "", ".hidden", "a/b", "a\n", "x" * 65])
def test_a_name_cannot_lead_out_of_the_folder(copilot, name):
    with pytest.raises(UsageError, match="cannot be the name"):
        copilot.sheets.save(name, worksheet="1")


def test_one_that_was_made_with_the_user_s_files_keeps_them_and_stays_private(copilot, home):
    Path("mine.csv").write_text("fund,units\nA,3\nB,4\n")
    copilot.calc('sum(my_data("units"))', data=["mine.csv"])
    copilot.sheets.save("units", "last")
    Path("mine.csv").write_text("fund,units\nA,5\nB,4\n")
    answer = copilot.sheets.run("units")
    assert results(answer) == [9] and Store(home).load(answer.run_id).started.options["private"]


def test_the_commands_save_list_show_run_and_delete(indexed_home):
    assert run("calc", MARGIN, "--sample").status == run("sheets", "save", "last", "margin").status == 0
    assert "margin\t" in run("sheets", "list").out and MARGIN in run("sheets", "show", "margin").out
    answer = run("sheets", "run", "margin", "--for", "KSTW,QLLS", "--set", "scale=1", "--sample", "--json").json
    assert answer["status"] == "answered" and answer["assumptions"] == [{"name": "scale", "value": 1, "from": "user"}]
    assert run("sheets", "delete", "margin").status == 0
    gone = run("sheets", "run", "margin", "--json")
    assert gone.status == 2 and "no saved worksheet" in gone.json["error"]


def test_a_batch_runs_one_for_each_company_and_gives_plain_numbers(copilot):
    copilot.sheets.save("margin", worksheet=MARGIN)
    Path("list.txt").write_text("KSTW\nXQZW\n")
    command = ["batch", "list.txt", "--sheet", "margin", "--set", "scale=1", "--sample"]
    good, bad = map(json.loads, run(*command).out.splitlines())
    expected = results(copilot.sheets.run("margin", "KSTW", {"scale": 1}))
    assert [each["value"] for each in good["values"]] == expected and not good["usage"]["model_calls"]
    assert bad["status"] == "unanswered" and run(*command, "--out", "out.csv").status == 0
    rows = list(csv.DictReader(Path("out.csv").read_text(encoding="utf-8-sig").splitlines(keepends=True)))
    assert [float(row["value"]) for row in rows[:2]] == expected and "XQZW" in rows[2]["gaps"]
