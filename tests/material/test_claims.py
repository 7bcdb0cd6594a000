"""Statements from texts are audited like figures."""

import pytest

from copilot.check.draft import check
from copilot.check.shown import Shown
from copilot.evidence.findings import Entity, Finding
from copilot.evidence.sources import Given, Passage

ACME, BOLT = Entity(symbol="ACME", name="Acme"), Entity(symbol="BOLT", name="Bolt")
ORE = "We buy all our ore from one mine in Chile."


def passage(text, page):
    cell = {"table": "t1", "tool": "docs", "provider": "sec", "row": page, "column": "text"}
    source = Passage(**cell, quote=text[:20], whole=text, title="Acme 10-K", location=f"page {page}")
    return Finding(entity=ACME, measure="passage", label="passage", value=source.quote, unit="text", source=source)


SHOWN = Shown(
    [
        passage(f"Our plants are old. {ORE} A strike there cost $40 million.", 3),
        passage("Customers in Europe ordered fewer pumps, and sales there were $900 million.", 7),
        Finding(
            entity=ACME, measure="x", label="margin", value=0.2, unit="fraction", source=Given(quote="", value=0.2)
        ),
    ],
    "What are the risks of Acme and Bolt?",
    [ACME, BOLT],
)


@pytest.mark.parametrize(
    "draft",
    [
        "Acme buys its ore from a single mine {r1}.",
        "Acme buys its ore from a single mine. {r1}",
        "Acme buys its ore from a single mine ({r1}).",
        "Acme buys its ore from a single mine.",
        "Acme buys its ore from a single mine (Acme 10-K, page 7).",
    ],
)
def test_a_claim_cites_its_passage_with_the_words_that_it_rests_on(draft):
    checked = check(draft, SHOWN)
    assert checked.prose.text == "Acme buys its ore from a single mine (Acme 10-K, page 3)." and not checked.faults
    [citation] = checked.prose.figures
    assert citation.cites and citation.traced and citation.source.quote == ORE
    assert checked.prose.text[citation.start : citation.end] == "Acme 10-K, page 3"


def test_a_claim_may_join_passages_and_results():
    checked = check("Its margin is {r3}, after a strike that cost $40 million and fewer orders {r1}, {r2}.", SHOWN)
    assert checked.prose.text.endswith("and fewer orders (Acme 10-K, page 3; Acme 10-K, page 7).")
    assert [figure.text for figure in checked.prose.figures[:2]] == ["20.0%", "$40 million"] and not checked.faults
    assert checked.prose.figures[1].source.quote == "A strike there cost $40 million."


@pytest.mark.parametrize(
    ("draft", "fault"),
    [
        ("Lawsuits over faulty valves threaten large penalties.", "No passage says this"),
        ("Lawsuits over faulty valves threaten large penalties {r2}.", "does not say this"),
        ("Bolt buys its ore from one mine {r1}.", "another company"),
        ("Acme buys its ore from one mine in Peru {r1}.", "names Peru"),
        ("Codelco sells the ore from one mine.", "names Codelco"),
        ("It says “we buy most ore from one mine” {r1}.", "word for word"),
        ("A strike at the mine cost $900 million {r1}.", "No result"),
        ("Acme buys its ore from one mine {r9}.", "no result {r9}"),
    ],
)
def test_what_no_passage_supports_is_marked_or_left_out(draft, fault):
    checked = check(draft, SHOWN)
    assert fault in checked.faults[0]
    assert not checked.prose.text or not all(figure.traced for figure in checked.prose.figures)
    assert not check(draft, SHOWN, drop=True).prose.text


@pytest.mark.parametrize("draft", ["Yes.", "## Main Dangers", "There are two risks.", "Its margin is {r3}."])
def test_a_sentence_that_claims_nothing_from_a_text_needs_no_passage(draft):
    checked = check(draft, SHOWN)
    assert not checked.faults and not any(figure.cites for figure in checked.prose.figures)
