"""What whoever receives an export can learn from it."""

import json
import re

import pytest

from copilot.answer import Citation
from copilot.check.shown import Shown
from copilot.evidence.findings import Entity
from copilot.evidence.sources import Formula, Passage, Query
from copilot.runs.export import export
from copilot.runs.export.private import HOLDS, Discreet
from copilot.runs.verify import verify
from tests.support.exports import all_text
from tests.support.saved_runs import NOW, QUOTE, QUOTES, answer_of, finding, save, started, table

FORMS = ("md", "html", "ipynb", "xlsx", "json")
FILE, ACCOUNT = "/srv/My Files/alice/holdings.csv", "48210937"
OWN = [
    {"account_number": ACCOUNT, "symbol": "ACME", "quantity": 10.0, "note": "for the roof"},
    {"account_number": ACCOUNT, "symbol": "HUSH", "quantity": 7777.0, "note": "from my aunt"},
]


@pytest.fixture
def saved(home):
    tables = {
        "t1": table("t1", OWN, "data", "holdings.csv", notes=[f"{FILE} was read."]),
        "t2": table("t2", QUOTES),
        "t3": table("t3", [{"text": f"Our secret plan. {QUOTE}"}, {"text": "Another secret."}], "docs", "memo.pdf"),
        "t4": table("t4", [{"salary": 123123.0}], "data", "pay.csv"),
    }
    worth = Formula(
        formula="a * b", inputs={"a": tables["t1"].cell(0, "quantity"), "b": tables["t2"].cell(0, "last_price")}
    )
    query = Query(sql="SELECT quantity FROM t1 WHERE symbol = 'ACME'", tables=["t1"], row=0, column="quantity")
    quote = Passage(table="t3", tool="docs", provider="memo.pdf", row=0, column="text", quote=QUOTE, title="memo.pdf")
    found = [
        finding(tables, worth, "holding", "money", entity=Entity(name=f"Account {ACCOUNT}")),
        finding(tables, query, "shares", "count", value=10.0),
        finding(tables, quote, "risk", "text"),
    ]
    start = started(question=f"What is ACME in {ACCOUNT} worth? See {FILE}.")
    start.options = {"data": [FILE], "recordings": "/srv/recordings/today", "model": "local:/srv/models/small.gguf"}
    prose, cited = Shown(found).in_own_words(), Citation(table="t1", tool="data", provider=FILE, fetched_at=NOW)
    more = {"gaps": [f"{FILE}, line 9, was not read."], "model": "local:/srv/models/small.gguf", "sources": [cited]}
    return save(home, answer_of("", found, start, answer=prose.text, figures=prose.figures, **more), tables, start)


@pytest.mark.parametrize("form", FORMS)
def test_an_export_holds_no_other_row_no_account_number_and_no_path(saved, home, tmp_path, form):
    export(saved, form, out := tmp_path / f"a.{form}")
    text = all_text(out)
    secrets = [ACCOUNT, "HUSH", "7777", "roof", "secret", "123123", "BOLT", "/srv", "My Files", "alice", str(home)]
    assert [secret for secret in secrets if secret in text] == []
    assert all(part in text for part in ("$480.00", "…0937", "holdings.csv, line 9", QUOTE))
    assert HOLDS in text or form == "md"  # which holds no data


def test_figures_keep_their_places_and_rows_their_numbers(saved, tmp_path):
    export(saved, "json", tmp_path / "a.json")
    document = json.loads((tmp_path / "a.json").read_text())
    assert all(document["answer"][f["start"] : f["end"]] == f["text"] for f in document["figures"])
    assert document["tables"]["t1"]["rows"] == [{"symbol": "ACME", "quantity": 10.0}]
    assert list(document["tables"]) == ["t1", "t2", "t3"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("See ~/tax/2024.csv or C:\\Users\\Al Ice\\b.xlsx.", "See 2024.csv or b.xlsx."),
        ("file:///home/al/a.pdf", "a.pdf"),
        *((text, text) for text in ("https://example.invalid/a/b/c.htm", "x = (a)/b/c + 1/2/3", "P/E/G on 1/2/2024")),
    ],
)
def test_a_path_loses_its_folders_and_other_slashes_stay(text, said):
    assert Discreet({}).text(text) == said


@pytest.mark.parametrize(
    "worksheet", ['holdings("NMBW")', "sql(\"SELECT sum(quantity) AS shares FROM positions WHERE symbol = 'NMBW'\")"]
)
def test_a_question_about_one_holding_gives_away_no_other(calc, tmp_path_factory, tmp_path, worksheet):
    file = tmp_path_factory.mktemp("mine") / "positions.csv"
    lines = [f"Z{ACCOUNT},{rest}" for rest in ("ZPHM,7171,from my aunt", "NMBW,10,for the roof", "KSTW,7272,a bet")]
    file.write_text("\n".join(["Account Number,Symbol,Quantity,Note", *lines]))
    saved = calc(worksheet, [str(file)])
    assert verify(saved).problems == []
    for form in FORMS:
        export(saved, form, out := tmp_path / f"a.{form}")
        text = re.sub(r"[\w+/=]{40,}|\d{8}-\d{6}-\w{8}|\d\d\.\d{6}", "", all_text(out))  # no digits by chance
        secrets = [ACCOUNT, "ZPHM", "KSTW", "7171", "7,171", "7272", "roof", str(file.parent)]
        assert [secret for secret in secrets if secret in text] == [], form
        assert saved.answer.figures[0].text in text
