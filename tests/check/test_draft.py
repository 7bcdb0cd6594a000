"""The check on a writer's draft: a figure is rendered, traced, marked or left out, and never changed."""

from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from copilot.check.draft import MARK, check
from copilot.check.shown import Shown
from copilot.evidence.findings import Entity, Finding, Period
from copilot.evidence.formatting import format_value
from copilot.evidence.sources import Given

ACME, BOLT = Entity(symbol="ACME", name="Acme Tools"), Entity(symbol="BLT", name="Bolt")


def finding(entity, measure, value, unit="money", year=2025, change=False):
    return Finding(
        entity=entity,
        measure=measure + "_change" * change,
        label=measure.replace("_", " "),
        period=Period(label=f"in FY{year}", end=date(year, 12, 31)),
        value=value,
        unit=unit,
        currency="USD" if unit == "money" else None,
        change=change,
        source=Given(quote=measure, value=value),
    )


SHOWN = Shown(
    [
        finding(ACME, "revenue", 5.2134e9),
        finding(ACME, "revenue", 0.124, "fraction", change=True),
        finding(ACME, "net_income", -0.159, "fraction", change=True),
        finding(ACME, "current_ratio", 1.8, "ratio"),
        finding(BOLT, "revenue", 20.1e9),
        finding(BOLT, "price", 41.25, "price"),
        finding(BOLT, "long_term_debt", 3.3e9),
    ],
    "Did Acme grow more than 10%?",
)


def test_code_renders_a_reference_with_its_sign():
    checked = check("Acme's revenue reached {r1} ({r2}), while its profit changed by {r3}.", SHOWN)
    assert checked.prose.text == "Acme's revenue reached $5.21 billion (+12.4%), while its profit changed by -15.9%."
    assert [checked.prose.text[f.start : f.end] for f in checked.prose.figures] == ["$5.21 billion", "+12.4%", "-15.9%"]


@pytest.mark.parametrize(
    "draft",
    [
        "Acme had sales of $5,213M in 2025.",
        "Acme's revenue was $5.2 billion, up 12.4%.",
        "Acme's net income fell 15.9%, and its current ratio is 1.80.",
        "Acme saw a 16% drop in net income.",
        "Bolt's revenue of $20.1 billion dwarfs Acme's $5.2 billion.",
        "Bolt trades at $41.25, which is little for its inventory.",
        "Bolt's debt is $3.3 billion.",
        "Acme grew more than 10%.",
        "Acme, in the S&P 500, filed its 10-K for 2025.",
    ],
)
def test_a_right_figure_stays_as_it_was_typed(draft):
    checked = check(draft, SHOWN)
    assert checked.prose.text == draft and not checked.faults


@pytest.mark.parametrize(
    ("draft", "figure"),
    [
        ("Acme's revenue was $5.9 billion in 2025.", "$5.9 billion"),
        ("Acme's revenue was $5.2 million in 2025.", "$5.2 million"),
        ("Acme's revenue was €5.2 billion in 2025.", "€5.2 billion"),
        ("Acme's revenue was $5.2 billion in 2023.", "$5.2 billion"),
        ("Bolt's revenue was $5.2 billion.", "$5.2 billion"),
        ("Acme's revenue fell 12.4%.", "12.4%"),
        ("Acme's net income rose 15.9%.", "15.9%"),
        ("Acme's net income rose 12.4%.", "12.4%"),
        ("Bolt's inventory is $41.25.", "$41.25"),
        ("Acme had a free cash flow of about $5.2 billion.", "$5.2 billion"),
        ("Acme's gross margin was 12.4%.", "12.4%"),
        ("In Europe, revenue was $2.1 billion [verified].", "$2.1 billion"),
    ],
)
def test_a_wrong_figure_is_marked_or_left_out_and_never_replaced(draft, figure):
    checked = check(draft, SHOWN)
    assert checked.prose.text == draft.replace(" [verified]", "").replace(figure, figure + MARK)
    assert checked.untraced == [figure]
    assert check(f"Acme sells tools. {draft}", SHOWN, drop=True).prose.text == "Acme sells tools."


@pytest.mark.parametrize(
    "draft", ["Bolt's revenue was {r1}.", "Acme's revenue was {r1} in 2021.", "Acme's cash is {r1}.", "It was {r99}."]
)
def test_a_reference_in_the_wrong_sentence_goes_back_to_the_writer(draft):
    checked = check(draft, SHOWN)
    assert checked.faults and not checked.prose.text


@given(
    st.floats(1e-3, 1e13), st.sampled_from(["money", "price", "count", "ratio", "fraction"]), st.sampled_from([1, -1])
)
def test_whatever_code_writes_is_traced_when_a_model_copies_it(size, unit, sign):
    shown = finding(ACME, "figure", sign * (size % 50 + 1e-3 if unit in ("fraction", "ratio") else size), unit)
    draft = f"Acme's figure was {format_value(shown)}."
    checked = check(draft, Shown([shown]))
    assert checked.prose.text == draft and not checked.untraced
