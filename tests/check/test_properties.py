import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.figure_check import TUNED, measure
from copilot.evidence.check import check
from copilot.evidence.facts import facts
from copilot.evidence.findings import Entity, Period
from copilot.evidence.formatting import format_value, statement
from tests.support.findings import ACME, BOLT, CRUX, finding, fiscal, growth, on, passage

seeded = settings(max_examples=150, derandomize=True, deadline=None, database=None)
sizes = st.one_of(st.floats(1e-9, 1e16), st.floats(0.001, 20), st.integers(0, 3000).map(float))
values = st.builds(lambda size, sign: size * sign, sizes, st.sampled_from([1, -1]))
UNITS = ["money", "price", "fraction", "percent", "points", "ratio", "count", "raw"]
numbers = st.builds(
    finding,
    st.sampled_from([ACME, BOLT, CRUX, Entity()]),
    st.sampled_from(["revenue", "average_200", "net_margin", "top_10_share"]),
    values,
    st.sampled_from([fiscal(2025), fiscal(2024, 2), on("2024-08-05"), Period(), Period(label="over 3 years")]),
    unit=st.sampled_from(UNITS),
    currency=st.sampled_from([None, "USD", "JPY", "GBp", "CHF", "ZAc"]),
    change=st.booleans(),
    details=st.sampled_from([{}, {"previous": "$250", "rating": "Buy"}]),
)
quotes = st.builds(passage, st.just(ACME), st.sampled_from(["Sales fell 3%. We hired 1,200 people on May 2, 2024."]))


@seeded
@given(st.lists(numbers | quotes, min_size=1, max_size=4), st.sampled_from([" ", "\n", "\n- "]))
def test_every_statement_is_accepted_and_bound_to_its_own_finding(findings, joint):
    text = joint.join(map(statement, findings))
    result = check(text, findings, drop_untraced=True)
    assert result.text == text
    assert all(figure.traced for figure in result.figures)
    assert {id(figure.finding) for figure in result.figures} == {id(found) for found in findings}


@seeded
@given(values, st.sampled_from(UNITS), st.sampled_from([None, "USD", "EUR", "INR", "GBp", "CHF", "ZAc"]))
def test_any_formatted_value_is_accepted_in_prose_and_a_larger_one_is_repaired_to_it(value, unit, currency):
    currency = currency if unit in ("money", "price") else None
    found = finding(ACME, "score", value, 2025, unit=unit, currency=currency)
    wrong = found.model_copy(update={"value": value * 1.5 + (value >= 0 or -1)})
    right, written = (f"For 2025, the score of Acme stood at {format_value(said)}." for said in (found, wrong))
    for text in (right, written):
        result = check(text, [found])
        assert result.text == right
        assert [(figure.text, figure.finding) for figure in result.figures] == [(format_value(found), found)]


ENDS = [(fiscal(2024), fiscal(2025)), (fiscal(2024, 3), fiscal(2025, 3)), (fiscal(2025, 2), fiscal(2025, 3))]
ENDS += [(on("2024-06-03"), on("2025-03-03")), (on("2025-01-02"), on("2025-03-03"))]


@seeded
@given(st.sampled_from(ENDS), st.lists(values, min_size=6, max_size=6), st.sampled_from(["fraction", "money"]))
def test_a_change_with_its_value_and_its_cause_is_accepted(ends, numbers, unit):
    first, last = ends
    label, years = f"from {first.label[3:]} to {last.label[3:]}", tuple(dict.fromkeys(first.years + last.years))
    span = Period(label=label, start=first.end, end=last.end, years=years, quarter=last.quarter)
    findings = []
    for measure_name, explains in (("free_cash_flow", ""), ("capex", "free_cash_flow")):
        change = {"unit": unit, "change": True} | ({"explains": explains} if explains else {})
        findings.append(finding(BOLT, measure_name, numbers.pop(), span, **change))
        findings += [finding(BOLT, measure_name, numbers.pop(), period) for period in (last, first)]
    text = " ".join(facts(findings))
    result = check(text, findings)
    assert result.text == text
    assert {id(figure.finding) for figure in result.figures} == {id(found) for found in findings}


@pytest.mark.parametrize(
    ("entity", "name", "begins"),
    [
        (BOLT, "assets", "Bolt Motors' total assets were"),
        (BOLT, "dividends_paid", "Bolt Motors' dividends paid were"),
        (CRUX, "roa", "Crux Heavy's return on average assets was"),
        (Entity(name="Lorne's"), "eps", "Lorne's diluted EPS was"),
    ],
)
def test_statements_are_grammatical(entity, name, begins):
    assert statement(finding(entity, name, 1.0, 2025)).startswith(begins)


PIECES = """Acme Bolt's revenue net margin rose fell higher than from to in and , . ( ) | \n ## - ** “ ” 2024 2025
Q3 $5.2 billion $4.6B 12.4% -3% 7 1,200 on 2024-08-05 May respectively [untraced] [ ] § $ closed per share up"""
FINDINGS = [
    finding(ACME, "revenue", 5.2e9, 2025),
    finding(ACME, "revenue", 4.626e9, 2024),
    growth(ACME, "revenue", 0.124, 2024, 2025),
    finding(BOLT, "net_margin", -0.03, 2025),
    finding(BOLT, "close", 7.0, on("2024-08-06")),
]


@settings(seeded, max_examples=300)
@given(st.lists(st.sampled_from(PIECES.split(" ")) | st.text(max_size=3), max_size=25).map(" ".join), st.booleans())
def test_on_any_text_every_amount_is_listed_and_a_second_check_changes_nothing(text, drop):
    result = check(text, FINDINGS, drop_untraced=drop)
    assert all(result.text[figure.start : figure.end] == figure.text for figure in result.figures)
    assert result.text.count("[untraced]") == sum(not figure.traced for figure in result.figures)
    for amount in re.finditer(r"\$[0-9]|[0-9]%", result.text):
        assert any(figure.start <= amount.start() < figure.end for figure in result.figures)
    assert check(result.text, FINDINGS, drop_untraced=drop).text == result.text


def test_seeded_corruptions_are_caught_and_right_figures_are_left_alone():
    count = measure(TUNED, answers=100, seed=7)
    kinds = ["digits", "scale", "sign", "company", "year"]
    assert all(count[kind] and count[f"{kind} caught"] == count[kind] for kind in kinds)
    assert count["right"] and not count["flagged"]
