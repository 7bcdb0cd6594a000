"""A memo's text: first the page with the view, then the specialists' sections."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from copilot.check.prose import Prose
from copilot.check.shown import Shown, Shows
from copilot.evidence.findings import Entity, Finding
from copilot.evidence.sources import Passage
from copilot.workflows.memo.desks import Section
from copilot.workflows.memo.valuing import CASES, Valuation
from copilot.worksheet.present import Grid

PLACES = (  # by the number of cases that are worth less than the price
    "below the whole range",
    "within the range, below the base case",
    "within the range, above the base case",
    "above the whole range",
)
NO_ADVICE = "This is an analysis on stated assumptions, not advice to buy or sell."
BY_RULE = "An assumption by rule starts from the company's past, or from a usual figure. Each can be changed."


def said(*parts: str | Finding) -> Prose:
    """Code's words around results."""
    prose = Prose()
    for part in parts:
        prose.own(part) if isinstance(part, str) else prose.value(part)
    return prose


def joined(parts: Iterable[Prose | None], joint: str = "\n\n") -> Prose:
    whole = Prose()
    for part in filter(None, parts):
        whole.extend(part, joint)
    return whole


def under(heading: str, *parts: Prose | None) -> Prose:
    """Nothing, where there is nothing to stand under it."""
    body = joined(parts)
    return joined([said(f"## {heading}"), body]) if body.text else body


def _capital(words: str) -> str:
    return words[:1].upper() + words[1:]


class View:
    """What the valuation gave, as findings and in code's words."""

    def __init__(self, valuation: Valuation) -> None:
        self._valuation, self._rules = valuation, valuation.method.rules
        self.price = valuation.figure("share_price")
        self.values = valuation.by_case("cases", "value per share")
        self.against = valuation.by_case("against_price", "value against the price")
        self.past = {name: past for name in self._rules if (past := valuation.figure(f"past_{name}"))}
        self.implied = {
            name: found
            for name in valuation.sought
            if (found := valuation.figure(f"implied_{name}", f"{self._rules[name].words} implied by the price"))
        }
        self.table = valuation.table

    @property
    def findings(self) -> list[Finding]:
        groups = (self.values, self.against, self.implied, self.past)
        return [*filter(None, [self.price]), *(finding for group in groups for finding in group.values())]

    @property
    def assumed(self) -> str:
        """For a prompt."""
        words = self._valuation.words
        cases = {
            name: f" (bear case {words(f'bear_{name}')}, bull case {words(f'bull_{name}')})"
            for name in self._valuation.method.varied
        }
        parts = [f"{rule.words} {words(name)}{cases.get(name, '')}" for name, rule in self._rules.items()]
        return f"The valuation assumes: {'; '.join(parts)}."

    @property
    def position(self) -> str:
        """Where the price stands among the cases."""
        if len(self.against) < len(CASES):
            return ""
        above = sum(float(finding.value) < 0 for finding in self.against.values())
        return f"The price lies {PLACES[above]}."

    def lead(self) -> Prose:
        parts, values = [], self.values
        if self.price:
            parts.append(said("The share price is ", self.price, f" {self.price.period.label}".rstrip(), "."))
        if "base" in values:
            gap: list[str | Finding] = (
                [" (", self.against["base"], " against the price)"] if self.against.get("base") else []
            )
            parts.append(said("On the assumptions below a share is worth ", values["base"], *gap, "."))
        if len(values) == len(CASES):
            parts.append(said("The bear case gives ", values["bear"], " and the bull case ", values["bull"], "."))
        parts.append(said(self.position))
        if implied := self.implied.get("growth"):
            grows, years, past = self._valuation.method.grows, self._valuation.words("years"), self.past.get("growth")
            since: list[str | Finding] = [", against ", past, f" {past.period.label}"] if past else []
            parts.append(
                said(f"The price implies {grows} growth of ", implied, f" a year for {years} years", *since, ".")
            )
        return joined(parts, " ")

    def range(self) -> Prose:
        valuation = self._valuation
        if not (self.values or self.implied):
            return Prose()
        rows: list[list[str | Finding]] = []
        for name, rule in self._rules.items():
            names = [f"{case}_{name}" if f"{case}_{name}" in valuation.numbers else name for case in CASES]
            who = " and ".join(dict.fromkeys(valuation.chosen_by[each] for each in [name, *names]))
            rows.append(
                [f"{_capital(rule.words)} (`{name}`)", *map(valuation.words, names), self.past.get(name, ""), who]
            )
        for words, cells in (("**Value per share**", self.values), ("Against the price", self.against)):
            rows += [[words, *(cells.get(case, "") for case in CASES), "", ""]] * bool(cells)
        prose = said(f"The value is {valuation.method.words}.\n\n")
        prose.table(Grid("", ["", "Bear", "Base", "Bull", "Past", "Chosen by"], rows))
        return prose

    def drivers(self) -> Prose:
        return Shown([]).in_own_words([self.table] if self.table else [])

    def turning_points(self) -> Prose:
        parts = [
            said(f"- {_capital(self._rules[name].words)}: ", found, f", not {self._valuation.words(name)}")
            for name, found in self.implied.items()
        ]
        opening = said("The base case would equal the price with any one of these, all else unchanged:")
        return joined([opening, joined(parts, "\n")] if parts else [])


def _unowned(item: Shows, company: Entity) -> Shows:
    """In a memo on one company, a table's rows need not each name it."""
    if not isinstance(item, Grid):
        return item
    owner = f" of {company.name}"
    return replace(item, rows=[[c.replace(owner, "") if isinstance(c, str) else c for c in row] for row in item.rows])


def _body(items: Sequence[Shows], company: Entity) -> Prose:
    """Quotations stand in a list, after the figures."""
    quotes = [item for item in items if isinstance(item, Finding) and isinstance(item.source, Passage)]
    shown = Shown([])
    listed = joined((joined([Prose("-"), shown.in_own_words([quote])], " ") for quote in quotes), "\n")
    return joined([shown.in_own_words([_unowned(item, company) for item in items if item not in quotes]), listed])


def memo(
    company: Entity, view: View, sections: Mapping[str, Section], written: Mapping[str, Prose], notes: Iterable[str]
) -> Prose:
    """`written` holds the model's checked paragraphs, by the part that each belongs to."""
    cases = [joined([said(f"**{case.title()}.**"), written[case]], " ") for case in ("bull", "bear") if case in written]
    page = [
        Prose(f"# {company.title}"),
        under("View", view.lead(), written.get("view")),
        under("Range of value", view.range()),
        under("What drives it", view.drivers(), written.get("drivers")),
        under("Bull and bear cases", *cases),
        under(sections["risks"].heading, _body(sections["risks"].items, company)),
        under("What would change the view", view.turning_points(), written.get("change")),
    ]
    rest = [
        under(section.heading, written.get(name), _body(section.items, company))
        for name, section in sections.items()
        if name != "risks"
    ]
    remarks = joined((said(f"- {note}") for note in dict.fromkeys([NO_ADVICE, *notes])), "\n")
    return joined([*page, *rest, under("Notes", remarks)])
