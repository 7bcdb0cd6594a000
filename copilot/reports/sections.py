"""A report's text, from its specialists' outcomes alone, so that a resumed run gives the same."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from copilot.agents.run import Run
from copilot.charts.plot import capitalised, period_name
from copilot.evidence.facts import facts
from copilot.evidence.findings import Entity, Finding
from copilot.evidence.formatting import format_value
from copilot.evidence.sources import Passage
from copilot.plan import Chart
from copilot.reports.competitors import column_of
from copilot.reports.desks import desk_of, desks, table
from copilot.reports.prices import AVERAGES, EXCESS, RETURN
from copilot.reports.wording import bullets, grid, listed, name_of, plain, quotable, quoted, said, signed, with_pronouns

SUMMARY = "Summary"
FURTHER = "Further findings"
OTHER_TOOLS = "The {role} found nothing in the usual data, and used other tools."
MOST_LISTED = 12


@dataclass
class Section:
    name: str  # a desk's, or else empty
    heading: str
    question: str
    company: Entity
    findings: list[Finding] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    verdicts: list[str] = field(default_factory=list)
    explored: bool = False  # a model took over, so its findings may be of any shape

    def own(self, *names: str, change: bool = False) -> list[Finding]:
        """The company's last finding of each measure or label."""
        mine = [f for f in self.findings if f.entity.symbol == self.company.symbol and f.change == change]
        found = ([f for f in mine if f.label == name] or [f for f in mine if f.measure == name] for name in names)
        return [matching[-1] for matching in found if matching]


def sections_of(run: Run) -> dict[str, Section]:
    """By heading, in the report's order. A second try belongs to the section of the first."""
    sections: dict[str, Section] = {}
    for number, outcome in sorted(run.outcomes.items()):
        subtask = run.subtasks[run.subtasks[number].replaces or number]
        desk = desk_of(subtask)
        heading = desk.heading if desk else capitalised(plain(subtask.role)) or FURTHER
        if not desk and heading in (SUMMARY, *(other.heading for other in desks().values())):
            heading += ", continued"
        section = sections.setdefault(
            heading, Section(desk.name if desk else "", heading, subtask.question, run.companies[0])
        )
        section.findings += [finding for finding in map(quotable, outcome.findings) if finding.value != ""]
        section.charts += outcome.charts
        section.verdicts += outcome.verdicts
        section.explored |= OTHER_TOOLS.format(role=subtask.role.lower()) in outcome.notes
    order = [*(name for name in desks() if name != "risks"), "", "risks"]
    return dict(sorted(sections.items(), key=lambda item: order.index(item[1].name)))


def _desk(sections: Mapping[str, Section], name: str) -> Section:
    desk = desks()[name]
    return sections.get(desk.heading) or Section(name, desk.heading, "", Entity())


def headlines(sections: Mapping[str, Section]) -> list[Finding]:
    """What the summary must state."""
    prices, statements = _desk(sections, "prices"), _desk(sections, "statements")
    found = [*prices.own("close", "share price"), *prices.own(RETURN, change=True)]
    found += [*statements.own("revenue", "net_income", change=True), *statements.own("revenue", "net_income")]
    found += prices.own("pe") or prices.own("volatility")
    others = [f for section in sections.values() for f in section.findings if f.key and f.unit != "text"]
    return [finding.model_copy(update={"key": True, "details": {}}) for finding in found] or others[:4]


def compile_report(sections: Mapping[str, Section], company: Entity, prose: Mapping[str, str]) -> str:
    """`prose` holds a model's paragraphs by heading. Each takes the place of code's own sentences, never of a table."""
    parts = [f"# {plain(company.title)}", _subtitle(sections)]
    if stated := headlines(sections):
        parts += [f"## {SUMMARY}", with_pronouns(prose.get(SUMMARY) or " ".join(facts(stated)), stated[0])]
    if rows := list(_key_figures(sections)):
        parts += ["## Key figures", grid(["Measure", "Value", "Period"], rows, text_columns=(0, 2))]
    for heading, section in sections.items():
        sentences, rest = (_listing if section.explored else _BODIES.get(section.name, _listing))(section, sections)
        pictures = [f"![{chart.title}]({chart.path})\n\n*{chart.caption}*" for chart in section.charts]
        if body := [part for part in (*section.verdicts, prose.get(heading) or sentences, rest, *pictures) if part]:
            parts += [f"## {heading}", *body]
    return "\n\n".join(filter(None, parts))


def _subtitle(sections: Mapping[str, Section]) -> str:
    kinds = [plain(str(finding.value)) for finding in _desk(sections, "business").own("industry")]
    dated = [f"Prices as of {f.period.end}" for f in _desk(sections, "prices").own("close") if f.period.end]
    return " · ".join(["Company report", *dict.fromkeys(kinds), *dated])


def _row(finding: Finding, owner: str = "") -> list[str]:
    value = signed(finding) if finding.change or finding.unit == "points" else format_value(finding)
    when = re.sub(r"^(?:on|in|from|at|over) (?:the )?", "", finding.period.label)
    return [name_of(finding) + f" of {owner}" * bool(owner), value, capitalised(when)]


def _key_figures(sections: Mapping[str, Section]) -> Iterator[list[str]]:
    prices, valuation, statements = (_desk(sections, name) for name in ("prices", "valuation", "statements"))
    yield from map(_row, [*prices.own("close", "share price"), *prices.own(RETURN, change=True)])
    yield from (_row(f, f.entity.symbol) for f in prices.findings if f.change and f.entity != prices.company)
    yield from map(_row, prices.own(EXCESS, *AVERAGES, "volatility", "drawdown"))
    yield from map(_row, [*valuation.own("market_cap"), *(prices.own("pe") or valuation.own("pe"))])
    yield from map(_row, statements.own(*table()["key"]))


Body = tuple[str, str]  # sentences that a model's paragraph may replace, and what stands in any case


def _passages(section: Section) -> list[Finding]:
    return [finding for finding in section.findings if isinstance(finding.source, Passage)]


def _business(section: Section, _: Mapping[str, Section]) -> Body:
    return "", " ".join([*map(quoted, _passages(section)), *said(section.own("employees"))])


def _prices(section: Section, _: Mapping[str, Section]) -> Body:
    levels = [float(finding.value) for finding in section.own("close", *AVERAGES)]
    sentences = []
    if len(levels) == 3:
        close, short, long = levels
        trend = "upward" if close > short > long else "downward" if close < short < long else "mixed"
        side = "above" if short > long else "below"
        sentences.append(f"The trend is {trend}, and the 50-day average stands {side} the 200-day average.")
    if len(ends := section.own("lowest close", "highest close")) == 2:
        low, high = (f"{format_value(finding)} {finding.period.label}" for finding in ends)
        sentences.append(f"The period's lowest close was {low}, and its highest close was {high}.")
    sentences += said(section.own("average daily volume") or section.own("share price"))
    return " ".join(sentences), ""


def _statements(section: Section, _: Mapping[str, Section]) -> Body:
    values = [finding for finding in section.findings if not finding.change]
    periods = list(dict.fromkeys(period_name(f) for f in sorted(values, key=lambda f: str(f.period.end))))
    rows = []
    for label in dict.fromkeys(finding.label for finding in values):
        cells = {period_name(finding): format_value(finding) for finding in values if finding.label == label}
        change = [signed(finding) for finding in section.own(label, change=True)] or ["–"]
        rows.append([capitalised(label), *(cells.get(period, "–") for period in periods), *change])
    captions = " ".join(chart.caption for chart in section.charts)
    stated = [sentence for sentence in said([f for f in section.findings if f.key]) if sentence not in captions]
    return " ".join(stated), grid(["Measure", *periods, "Latest change"], rows) if rows else ""


def _valuation(section: Section, _: Mapping[str, Section]) -> Body:
    rows = []
    for finding in section.findings:
        reported = [f"FY{year}" for year in _fiscal_years(finding)]
        rows.append([*_row(finding), listed(reported) or "–"])
    return "", grid(["Measure", "Value", "Period", "Statements"], rows, text_columns=(0, 2, 3)) if rows else ""


def _fiscal_years(finding: Finding) -> list[str]:
    return sorted({word[2:6] for word in finding.details.get("basis", "").split() if word.startswith("FY")})


def _competitors(section: Section, _: Mapping[str, Section]) -> Body:
    labels, rows = list(dict.fromkeys(map(column_of, section.findings))), []
    for entity in dict.fromkeys(finding.entity for finding in section.findings):
        cells = {column_of(finding): _cell(finding) for finding in section.findings if finding.entity == entity}
        rows.append([plain(entity.title), *(cells.get(label, "–") for label in labels)])
    return "", grid(["Company", *labels], rows) if rows else ""


def _cell(finding: Finding) -> str:
    """Companies' fiscal years differ, so each cell names its own."""
    period = period_name(finding)
    return signed(finding) if finding.change else format_value(finding) + f" ({period})" * ("FY" in period)


def _listing(section: Section, _: Mapping[str, Section]) -> Body:
    figures = [finding for finding in section.findings if not isinstance(finding.source, Passage)]
    stated = facts([finding for finding in figures if finding.key] or figures, among=figures)[:MOST_LISTED]
    stated = [plain(sentence) for sentence in stated]
    quotes = bullets(quoted(finding, headed=section.name == "risks") for finding in _passages(section))
    return bullets(stated) if len(stated) > 2 else " ".join(stated), quotes


def _risks(section: Section, sections: Mapping[str, Section]) -> Body:
    prices, statements = _desk(sections, "prices"), _desk(sections, "statements")
    measured = said([*prices.own("volatility", "drawdown"), *statements.own("debt_to_equity", "equity_to_assets")])
    return "", "\n\n".join(filter(None, [" ".join(measured), *_listing(section, sections)]))


_BODIES: dict[str, Callable[[Section, Mapping[str, Section]], Body]] = {
    "business": _business,
    "prices": _prices,
    "statements": _statements,
    "valuation": _valuation,
    "competitors": _competitors,
    "risks": _risks,
}
