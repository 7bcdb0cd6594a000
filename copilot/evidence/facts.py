"""Findings as sentences: a value with its change, and a change with what accounts for it."""

from collections.abc import Sequence

from copilot.evidence.findings import Finding
from copilot.evidence.formatting import format_value, statement


def facts(findings: Sequence[Finding], among: Sequence[Finding] = ()) -> list[str]:
    """In the findings' order. `among` holds further findings that a sentence may lean on."""
    # A change says more with the value that it led to.
    values = {_place(f): f for f in findings if not f.change and f.period.start is None and not f.details}
    causes = {(f.entity, f.explains, f.period.label): f for f in [*among, *findings] if f.explains}
    sentences: dict[int, str] = {}
    said: set[int] = set()
    for change in (finding for finding in findings if finding.change and isinstance(finding.value, float)):
        sentence, value = statement(change).removesuffix("."), values.pop(_place(change), None)
        if value:
            sentence += f", to {format_value(value)}"
            said.add(id(value))
        if cause := causes.get((change.entity, change.measure, change.period.label)):
            sentence += f", as {cause.label} {_moved(cause)}"
            if amount := values.pop(_place(cause), None):
                sentence += f", to {format_value(amount)}"
                said.add(id(amount))
            said.add(id(cause))
        sentences[id(change)] = sentence + "."
    return list(dict.fromkeys(sentences.get(id(f)) or statement(f) for f in findings if id(f) not in said))


def _place(finding: Finding) -> tuple[object, ...]:
    return finding.entity, finding.label, finding.period.end


def _moved(change: Finding) -> str:
    return f"{'fell' if float(change.value) < 0 else 'rose'} {format_value(change, signed=False)}"
