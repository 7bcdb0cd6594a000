"""Whether a sentence speaks of a finding's company, year and measure."""

import re
from collections.abc import Sequence

from copilot.check.figures import YEAR
from copilot.check.shown import Shown
from copilot.evidence.findings import Entity, Finding
from copilot.market.measures import Measure, measures

# What stands between a measure's name and its figure, as in "revenue was about $5 billion".
LINK = re.compile(r"(?i)(?::|\s(?:is|are|was|were|of|stood at|stands at|reached))\s+(?:about\s+|approximately\s+)?$")
AMOUNTS = {"money", "price"}  # both are written with a currency


def companies_in(text: str, shown: Shown) -> list[Entity]:
    known = {
        entity.symbol: entity for entity in [*(f.entity for f in shown.findings), *shown.companies] if entity.symbol
    }
    return [entity for entity in known.values() if any(_has(text, name) for name in _names(entity))]


def _names(entity: Entity) -> list[str]:
    """A company also goes by the first word of its name."""
    return [name for name in (entity.symbol, entity.name, *entity.aliases, *entity.name.split()[:1]) if len(name) > 1]


def _has(text: str, words: str, flags: int = 0) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(words)}(?!\w)", text, flags))


def fits(finding: Finding, text: str, named: Sequence[Entity]) -> bool:
    """Whether it is of a company and a year that the sentence names, where the sentence names any."""
    if named and finding.entity.symbol and finding.entity.symbol not in {entity.symbol for entity in named}:
        return False
    years = set(re.findall(rf"(?<!\d){YEAR}(?!\d)", text))
    own = set(re.findall(YEAR, f"{finding.period.label} {finding.label} {finding.period.end}"))
    return not years or not finding.period.end or bool(years & own)


def of_another(finding: Finding, text: str, shown: Shown) -> bool:
    """Whether the sentence names other shown measures, and not this one."""
    return (
        bool(_measure(finding))
        and not _is_named(finding, text)
        and any(_is_named(each, text) for each in shown.findings)
    )


def called_another(finding: Finding, text: str, before: str) -> bool:
    """Whether the words `before` its figure call it by a like measure's name, and the sentence never by its own."""
    own, link = _measure(finding), LINK.search(before)
    if not own or not link or _is_named(finding, text):
        return False
    subject, own_names = f" {before[: link.start()].lower()}", " | ".join(_names_of(own))
    return any(
        subject.endswith(f" {name.lower()}") and not _has(own_names, name, re.IGNORECASE)
        for other in measures().values()
        if other.unit == finding.unit or {other.unit, finding.unit} <= AMOUNTS
        for name in _names_of(other)
    )


def _measure(finding: Finding) -> Measure | None:
    return measures().get(finding.measure.removesuffix("_change"))


def _names_of(measure: Measure) -> list[str]:
    return [measure.label, measure.name.replace("_", " "), *measure.terms]


def _is_named(finding: Finding, text: str) -> bool:
    names = _names_of(measure) if (measure := _measure(finding)) else [finding.label]
    return any(_has(text, name, re.IGNORECASE) or _has(text, f"{name}s", re.IGNORECASE) for name in names)
