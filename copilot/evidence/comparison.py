"""Several companies' findings set against each other. Amounts in different currencies are never compared."""

from collections.abc import Mapping, Sequence

from copilot.evidence.findings import Entity, Finding, Period
from copilot.evidence.formulas import evaluate
from copilot.evidence.sources import Formula
from copilot.evidence.tables import Table


def _comparable(findings: Sequence[Finding]) -> bool:
    kinds = {(finding.unit, finding.currency) for finding in findings}
    return len(kinds) <= 1 and all(isinstance(finding.value, float) for finding in findings)


def rank(findings: Sequence[Finding], highest: bool) -> list[Finding] | None:
    return sorted(findings, key=lambda finding: finding.value, reverse=highest) if _comparable(findings) else None


def verdict(winners: Sequence[Finding], highest: bool, of_peers: bool) -> str:
    what = winners[0].label + " growth" * winners[0].change
    who = ", ".join(finding.entity.title for finding in winners)
    verb = "has" if len(winners) == 1 else "have"
    group = "the peers" if of_peers else "those compared"
    return f"{who} {verb} the {'highest' if highest else 'lowest'} {what} of {group}."


def combined(findings: Sequence[Finding], tables: Mapping[str, Table]) -> Finding | None:
    if len(findings) < 2 or not _comparable(findings) or findings[0].unit not in ("money", "count"):
        return None
    inputs = {f"x{number}": finding.source for number, finding in enumerate(findings, 1)}
    source = Formula(formula=" + ".join(inputs), inputs=inputs)
    return _joint(findings, f"combined {findings[0].label}", source, tables)


def difference(findings: Sequence[Finding], tables: Mapping[str, Table]) -> Finding | None:
    if len(findings) != 2 or not _comparable(findings):
        return None
    source = Formula(formula="abs(first - second)", inputs={"first": findings[0].source, "second": findings[1].source})
    finding = _joint(findings, f"difference in {findings[0].label}", source, tables)
    return finding.model_copy(update={"unit": "points"}) if finding.unit == "fraction" else finding


def _joint(findings: Sequence[Finding], label: str, source: Formula, tables: Mapping[str, Table]) -> Finding:
    lead = findings[0]
    period = lead.period if len({finding.period.label for finding in findings}) == 1 else Period()
    fields = {"entity": Entity(), "label": label, "period": period, "change": False, "details": {}}
    return lead.model_copy(update=fields | {"source": source, "value": evaluate(source, tables)})
