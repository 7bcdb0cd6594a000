"""Several companies' findings set against each other. Amounts in different currencies are never compared."""

from collections.abc import Mapping, Sequence

from copilot.evidence.figures import Written
from copilot.evidence.findings import Entity, Finding, Period
from copilot.evidence.formulas import evaluate
from copilot.evidence.sources import Formula, Given
from copilot.evidence.tables import Table

PLACES = ["first", "second", "third", "fourth", "fifth"]


def _comparable(findings: Sequence[Finding]) -> bool:
    kinds = {(finding.unit, finding.currency) for finding in findings}
    return len(kinds) <= 1 and all(isinstance(finding.value, float) for finding in findings)


def rank(findings: Sequence[Finding], highest: bool) -> list[Finding] | None:
    return sorted(findings, key=lambda finding: finding.value, reverse=highest) if _comparable(findings) else None


def verdict(winners: Sequence[Finding], highest: bool, group: str, place: int = 1) -> str:
    what = winners[0].label.removeprefix("highest ").removeprefix("lowest ") + " growth" * winners[0].change
    who = ", ".join(finding.entity.title for finding in winners)
    end = "highest" if highest else "lowest"
    end = f"{PLACES[place - 1]} {end}" if place > 1 else end
    return f"{who} has the {end} {what} of {group}." if len(winners) == 1 else f"By {what}, {end} first: {who}."


def combined(findings: Sequence[Finding], tables: Mapping[str, Table]) -> Finding | None:
    if len(findings) < 2 or not _comparable(findings) or findings[0].unit not in ("money", "count"):
        return None
    inputs = {f"x{number}": finding.source for number, finding in enumerate(findings, 1)}
    source = Formula(formula=" + ".join(inputs), inputs=inputs)
    return _joint(findings, f"combined {' and '.join(dict.fromkeys(f.label for f in findings))}", source, tables)


def difference(findings: Sequence[Finding], tables: Mapping[str, Table]) -> Finding | None:
    if len(findings) != 2 or not _comparable(findings):
        return None
    first, second = findings
    inputs = {"first": first.source, "second": second.source}
    if first.measure == second.measure:
        finding = _joint(
            findings, f"difference in {first.label}", Formula(formula="abs(first - second)", inputs=inputs), tables
        )
    else:
        source = Formula(formula="first - second", inputs=inputs)
        finding = _joint(findings, f"{first.label} minus {second.label}", source, tables)
    return finding.model_copy(update={"unit": "points"}) if finding.unit == "fraction" else finding


def multiple(findings: Sequence[Finding], tables: Mapping[str, Table]) -> Finding | None:
    """The first over the second."""
    if len(findings) != 2 or not _comparable(findings) or not findings[1].value:
        return None
    first, second = findings
    source = Formula(formula="first / second", inputs={"first": first.source, "second": second.source})
    base = second.entity.name if first.entity != second.entity else f"that {second.period.label}"
    label = f"{first.label} as a multiple of {base}" + "'s" * (first.entity != second.entity)
    fields = {"entity": first.entity, "measure": f"{first.measure}_multiple", "unit": "ratio", "currency": None}
    return _joint(findings, label, source, tables).model_copy(update=fields)


def grown(amount: Written, change: Finding, tables: Mapping[str, Table]) -> Finding:
    """What the user's amount became, at that change in price."""
    given = Given(quote=amount.text, value=amount.size)
    source = Formula(formula="invested * (1 + change)", inputs={"invested": given, "change": change.source})
    fields = {"measure": "investment", "label": f"value of {amount.text} invested", "unit": "money", "change": False}
    return change.model_copy(
        update=fields | {"currency": amount.currency, "source": source, "value": evaluate(source, tables)}
    )


def _joint(findings: Sequence[Finding], label: str, source: Formula, tables: Mapping[str, Table]) -> Finding:
    lead = findings[0]
    period = lead.period if len({finding.period.label for finding in findings}) == 1 else Period()
    entity = lead.entity if len({finding.entity for finding in findings}) == 1 else Entity()
    measure = "_and_".join(dict.fromkeys(finding.measure for finding in findings))
    fields = {"entity": entity, "measure": measure, "label": label, "period": period, "change": False, "details": {}}
    return lead.model_copy(update=fields | {"source": source, "value": evaluate(source, tables)})
