"""Filings by name, through the real SEC provider and a small EDGAR on loopback; news; and what changed."""

import json
import shutil

import pytest

from copilot import Copilot
from copilot.material.documents import folders
from copilot.runs.store import Store
from copilot.runs.verify import verify
from copilot.testing import instant_model

FLOODS = "Floods could close our only foundry for many months, and we carry no insurance against them."
COPPER = "We buy copper from {} suppliers, and a shortage would raise our costs and delay our deliveries."
TARIFFS = "New tariffs on imported castings would make our pumps dearer than those of domestic rivals."


def annual(*risks):
    paragraphs = "".join(f"<p>{risk}</p>" for risk in risks)
    return f"<h2>Item 1. Business</h2><p>We make pumps.</p><h2>Item 1A. Risk Factors</h2>{paragraphs}"


SALES = """<h2>Item 1. Financial Statements</h2>
<table><tr><td>(in millions)</td><td>Three months ended June 30, 2024</td></tr>
<tr><td>Pumps</td><td>$41</td></tr><tr><td>Valves</td><td>12</td></tr></table>"""
FILINGS = [  # form, filed, period, page
    ("10-K/A", "2025-04-01", "2024-12-31", "<p>An amendment.</p>"),
    ("10-K", "2025-02-10", "2024-12-31", annual(COPPER.format("two"), TARIFFS)),
    ("8-K", "2024-09-05", "2024-09-04", "<h2>Item 2.02 Results</h2><p>A press release is attached.</p>"),
    ("10-Q", "2024-08-01", "2024-06-30", SALES),
    ("10-K", "2024-02-12", "2023-12-31", annual(FLOODS, COPPER.format("many"))),
]
HEADERS = """<html><body><pre>
ACCESSION NUMBER:\t\t0000000077-24-000002
CONFORMED SUBMISSION TYPE:\t8-K
CONFORMED PERIOD OF REPORT:\t20240904
FILED AS OF DATE:\t\t20240905
\t\tCOMPANY CONFORMED NAME:\t\t\tOrvan Pumps Inc.
\t\tCENTRAL INDEX KEY:\t\t\t0000000077
\t\tSTANDARD INDUSTRIAL CLASSIFICATION:\tPUMPS [3561]
\t\tFISCAL YEAR END:\t\t\t1231
{}</pre></body></html>"""


def write_edgar(folder):
    def archive(number):
        return f"www.sec.gov/Archives/edgar/data/77/0000000077240000{number:02}"

    recent = [
        {"accessionNumber": f"0000000077-24-0000{number:02}", "form": form, "filingDate": filed, "reportDate": period}
        | {"acceptanceDateTime": f"{filed}T12:00:00.000Z", "primaryDocument": "main.htm"}
        for number, (form, filed, period, _) in enumerate(FILINGS)
    ]
    listed = {"cik": "77", "filings": {"recent": {key: [row[key] for row in recent] for key in recent[0]}, "files": []}}
    parts = "".join(
        f"&lt;DOCUMENT&gt;\n&lt;TYPE&gt;{kind}\n&lt;SEQUENCE&gt;{number}\n&lt;FILENAME&gt;{name}\n&lt;/DOCUMENT&gt;\n"
        for number, (kind, name) in enumerate([("8-K", "main.htm"), ("EX-99.1", "release.htm")], 1)
    )
    pages = {
        "www.sec.gov/files/company_tickers.json": {"0": {"cik_str": 77, "ticker": "ORVN", "title": "Orvan Pumps Inc."}},
        "data.sec.gov/submissions/CIK0000000077.json": listed,
        f"{archive(2)}/0000000077-24-000002-index-headers.htm": HEADERS.format(parts),
        f"{archive(2)}/release.htm": "<html><body><p>Orvan raises its guidance for orders.</p></body></html>",
        **{f"{archive(n)}/main.htm": f"<html><body>{row[3]}</body></html>" for n, row in enumerate(FILINGS)},
    }
    entries = []
    for number, (address, body) in enumerate(pages.items()):
        host, _, path = address.partition("/")
        (folder / str(number)).write_text(body if isinstance(body, str) else json.dumps(body))
        kind = "text/html" if isinstance(body, str) else "application/json"
        entries.append({"method": "GET", "host": host, "path": f"/{path}", "body": str(number), "content_type": kind})
    (folder / "manifest.json").write_text(json.dumps({"entries": entries}))


@pytest.fixture(scope="module")
def edgar(tmp_path_factory, built_index):
    write_edgar(folder := tmp_path_factory.mktemp("edgar"))
    shutil.copytree(built_index, (home := tmp_path_factory.mktemp("home")) / "index")
    with Copilot(model=instant_model(), recordings=folder, home=home) as copilot:
        yield copilot, Store(home)


def test_a_filing_is_found_by_its_year_split_by_item_and_read_once(edgar, monkeypatch):
    copilot, _ = edgar
    answer = copilot.calc('risks("ORVN", "floods", "2023")')
    assert answer.answer == f"“{FLOODS}” (Orvan Pumps 10-K for FY2023, Item 1A. Risk Factors)."
    assert answer.sources[0].url.endswith("04/main.htm") and answer.figures[0].cites
    monkeypatch.setattr(folders, "read_document", None)
    assert "We make pumps" in copilot.calc('filing("ORVN", when="2023", item=1)').answer
    assert "The items are 1, 1A" in copilot.calc('filing("ORVN", when="2023", item=7)').gaps[0]


def test_a_quarterly_reports_cells_and_a_current_reports_release_are_read(edgar):
    copilot, store = edgar
    answer = copilot.calc(
        'q = filing("ORVN", when="2024-Q2", form="10q")\ncell("Pumps", table=q) + cell("12", table=q)'
    )
    assert answer.figures[-1].text == "$53.0 million" and verify(store.load(answer.run_id)).ok
    assert "raises its guidance" in copilot.calc('filing("ORVN", "guidance", "2024-09", form="8-K")').answer


def test_a_filing_that_does_not_exist_is_a_named_gap(edgar):
    answer = edgar[0].calc('risks("ORVN", when="2019")')
    assert answer.status == "unanswered" and "no 10-K of Orvan Pumps for 2019" in answer.gaps[0]


def test_what_changed_is_found_by_code_with_both_texts(edgar):
    answer = edgar[0].calc('filing_changes("ORVN")')
    assert [finding.value for finding in answer.findings if finding.unit == "count"] == [1, 1, 1]
    texts = {f.source.location.rpartition(", ")[2]: f.value for f in answer.findings if f.unit == "text"}
    old, new = (COPPER.format(word) for word in ("many", "two"))
    assert texts == {"added": TARIFFS, "removed": FLOODS, "new wording": new, "old wording": old}
    assert verify(edgar[1].load(answer.run_id)).ok


def test_two_of_the_users_documents_are_compared_by_name(tmp_path):
    for name, text in {"old.html": annual(FLOODS), "new.html": annual(FLOODS, TARIFFS)}.items():
        (tmp_path / name).write_text(text)
    with Copilot(docs=tmp_path) as copilot:
        answer, unnamed = (copilot.calc(f'document_changes("old", "{name}")') for name in ("new", "html"))
    assert [finding.value for finding in answer.findings] == [1, 0, 0, TARIFFS]
    assert "must name one of the documents" in unnamed.error


def test_news_is_of_the_company_and_the_period_and_a_writer_cites_it(indexed_home):
    writer = {"answer": "Zephyrine Motors reported its quarterly sales {r1}. A scandal forced several directors out."}
    with Copilot(model=instant_model(writer=writer), sample=True) as copilot:
        answer = copilot.ask('news("Zephyrine Motors", "sales", "2025", n=3)')
    assert all(f.source.location.startswith("2025") and "Zephyrine" in f.value for f in answer.findings)
    assert answer.answer.startswith("Zephyrine Motors reported its quarterly sales (Zephyrine Motors reports")
    assert "directors out [no source]." in answer.answer and answer.status == "partial"
    assert [source.url for source in answer.sources] == [answer.findings[0].source.url]


def test_a_real_annual_report_gives_its_segments_as_cells(shared_home, recordings):
    sheet = 'growth(cell("Revenues: Automotive sales", "2024", filing("TSLA", when="2024")))'
    with Copilot(home=shared_home, recordings=recordings) as copilot:
        [finding] = copilot.calc(sheet).findings
    assert finding.value == pytest.approx(72_480 / 78_509 - 1) and finding.entity.symbol == "TSLA"
