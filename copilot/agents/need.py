"""Code's own reading of a request: which measures, of whom, when. It also knows which words it could not explain."""

import re
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import date
from functools import lru_cache
from typing import Any, Literal

from copilot.agents import naming, wording
from copilot.agents.ranking import EVERY, NTH, Ranking, Span, read_ranking
from copilot.evidence.figures import CODES, Written, read_figures
from copilot.evidence.findings import Entity
from copilot.evidence.operations import CHANGES, Operation
from copilot.evidence.periods import When, blank, read_when
from copilot.evidence.thresholds import Threshold
from copilot.evidence.vocabulary import Measure, Mention, measures, mentions, widened

SHARES_HELD = re.compile(r"(?<![\w.$])(\d[\d,]*(?:\.\d+)?) (?=(?:·+ )?shares)", re.IGNORECASE)
Topic = Literal["filings", "options"]


@dataclass
class Need:
    text: str
    entities: list[Entity] = field(default_factory=list)
    measures: list[Measure] = field(default_factory=list)
    when: When = field(default_factory=When)
    operation: Operation = "value"
    ranking: Ranking | None = None  # among several companies, or for one company over time
    extreme: Literal["highest", "lowest"] | None = None  # a superlative, even of something unknown
    cues: set[str] = field(default_factory=set)  # the keys of [cues] in wording.toml that occur
    hinted: bool = False  # its measure is only suggested, as by "worth"
    hints: list[Measure] = field(default_factory=list)  # all that are suggested, even where none was taken
    firm: str = ""  # whose price target is asked for
    provider: str = ""  # whose data is asked for
    topic: Topic | None = None  # a list whose rows are picked by more than their date
    group: str = ""  # a sector or industry, whose companies it is about
    invested: Written | None = None  # "had I put $10,000 into it"
    threshold: Threshold | None = None  # "on how many days above $400"
    guessed: bool = False  # it names no measure, so a company's price is assumed
    shares_held: str | None = None  # "my 100 shares"
    unexplained: list[str] = field(default_factory=list)
    qualified: list[str] = field(default_factory=list)  # such as "cloud revenue": not the measure, but a part of it

    @property
    def is_analysis(self) -> bool:
        return bool(self.cues & {"analysis", "bear", "bull"}) and not self.measures

    @property
    def has_subject(self) -> bool:
        """Whether it says what is wanted in terms that code knows."""
        return bool(self.measures or self.ranking or self.topic or self.is_analysis or "peers" in self.cues)

    @property
    def refers(self) -> bool:
        """Whether it points back to something, as "its" does."""
        return bool(wording.pattern("pronoun").search(self.text))

    @property
    def falling(self) -> bool:
        return bool(wording.pattern("fall").search(wording.reworded(self.text)))

    @property
    def of_company(self) -> bool:
        return self.has_subject and (not self.measures or any(measure.of_company for measure in self.measures))


def entity_pattern(entity: Entity) -> re.Pattern[str]:
    names = sorted(filter(None, {entity.name, *entity.aliases}), key=len, reverse=True)
    spellings = [*(f"(?i:{re.escape(name)})" for name in names), *filter(None, [re.escape(entity.symbol)])]
    return re.compile(rf"(?<![\w&/])\$?(?:{'|'.join(spellings)})(?:['’]s?)?(?![\w&/])")


def unslashed(text: str) -> str:
    """ "ACME/BOLT" is a list, but "EV/EBITDA" a measure and "EUR/USD" a pair of currencies."""

    def listed(found: re.Match[str]) -> str:
        known = mentions(found[0]) or set(found[0].split("/")) & {*wording.words("abbreviations"), *CODES.split()}
        return found[0] if known else found[0].replace("/", ",")

    return re.sub(r"\b[A-Z][A-Za-z]+(?:/[A-Z][A-Za-z]+)+\b", listed, text)


def without_provider(text: str) -> tuple[str, str]:
    """The provider that the text names as its source, and the text without it: some are listed companies too."""
    found = wording.pattern("provider").search(text)
    if not found or not found.lastgroup:
        return "", text
    name = found[found.lastgroup].split()[0].lower()
    return wording.table("providers").get(name, name), blank(text, *found.span())


def without_group(text: str) -> tuple[str, str]:
    found = wording.pattern("group").search(text)
    return (found[found.lastgroup], blank(text, *found.span())) if found and found.lastgroup else ("", text)


def read_need(text: str, companies: Sequence[Entity], today: date) -> Need:
    """Raises ValueError where the text holds a date that does not exist."""
    need = _respelt_reading(text, tuple(companies), today)
    own: dict[str, Any] = {name: copy(value) for name, value in vars(need).items() if isinstance(value, list | set)}
    return replace(need, **own)


@lru_cache(maxsize=256)
def _respelt_reading(text: str, companies: tuple[Entity, ...], today: date) -> Need:
    """Kept, since the planner and each agent read the same words again."""
    need = _read(text, wording.reworded(text), companies, today)
    mended = text if need.topic else naming.respelt(text, need.unexplained)
    return need if mended == text else _read(text, wording.reworded(mended), companies, today)


def _read(original: str, text: str, companies: Sequence[Entity], today: date) -> Need:
    """Each step blanks the words that it has understood, so what is left in `rest` is unexplained."""
    need = Need(original)
    need.provider, rest = without_provider(unslashed(text))
    need.group, rest = without_group(rest)
    rest = wording.pattern("aside").sub(lambda found: found[0] if mentions(found[0]) else "·" * len(found[0]), rest)
    rest = _take_names(need, rest, companies)
    need.topic, rest = _take_topic(rest)
    named = widened(rest, mentions(rest))
    rest = naming.without(rest, named)
    hinted = mentions(rest, hints=True)
    maturities = [hint for hint in hinted if not hint.measure.of_company]
    hinted = [hint for hint in hinted if hint.measure.of_company]
    # "10-year" is a maturity where Treasuries are the subject, and else a stretch of time.
    if wording.pattern("rates").search(text) and not need.entities:
        named = sorted(named + maturities, key=lambda mention: mention.start)
        if any(not mention.measure.of_company for mention in named):
            rest = wording.pattern("rates").sub(lambda found: "·" * len(found[0]), naming.without(rest, maturities))
    need.threshold, rest = _take_threshold(rest, text)
    need.when, rest = read_when(rest, today)
    need.invested, rest = _take_invested(rest)
    cues, rest = _take(rest, "cues")
    operations, rest = _take(rest, "operations")
    superlatives, rest = _take(rest, "superlatives")
    need.cues, need.hints = set(cues), [hint.measure for hint in hinted]
    rest = naming.without(rest, hinted)
    for _, end in superlatives.values():
        rest = blank(rest, *nth.span()) if (nth := NTH.search(text[:end])) else rest
    named, rest = naming.gathered(text, rest, named, hinted)
    need.unexplained = [word[0] for word in wording.strange_words(rest)]
    need.extreme = ("highest" if superlatives.keys() & {"highest", "best"} else "lowest") if superlatives else None
    need.operation = _operation(list(operations), need)
    if need.topic:
        return need

    # In "open interest" or "high yield" the first word is part of another term.
    hinted = [hint for hint in hinted if hint.measure.name == "price" or not wording.runs_on(rest, hint.end)]
    named = naming.bars(text, naming.unpadded(text, named), hinted)
    need.qualified = [phrase for mention in named if (phrase := naming.qualified(text, rest, mention))]
    chosen = naming.divided(text, named) or ([] if need.unexplained else _strongest(hinted, need))
    need.measures = list({mention.measure.name: mention.measure for mention in chosen}.values())
    need.hinted = bool(chosen) and not named
    if not (need.when.historical and need.entities and all("prices" in mention.measure.at for mention in named)):
        need.invested = None
    if need.invested:
        need.measures, need.operation, need.hints = [measures()["close"]], "change", []
        need.when = replace(need.when, span=bool(need.when.points))
    if superlatives and operations and not (chosen or need.unexplained or "peers" in cues):
        chosen = [Mention(0, 0, measures()["price"])]  # "its largest drop" is one in price
    if superlatives:
        need.ranking = read_ranking(text, superlatives, chosen, hinted, cues.get("peers") or _of_group(need, text))
    if "order" in cues and chosen and not (need.ranking and need.ranking.place > 1):
        highest = need.ranking.highest if need.ranking else True
        count = need.ranking.count if need.ranking and "top" in text else EVERY
        need.ranking = Ranking(chosen[0].measure, highest, count)
    moves = operations or need.threshold or need.cues & {"chart", "correlation"}
    if not need.has_subject and not need.unexplained and need.entities and moves:
        need.measures, need.guessed = [measures()["price"]], True
    return need


def _take_names(need: Need, text: str, companies: Sequence[Entity]) -> str:
    need.firm, rest = _firm(text)
    placed = []
    for entity in sorted(companies, key=lambda entity: -len(entity.name)):
        for found in entity_pattern(entity).finditer(rest):
            placed.append((found.start(), entity))
            rest = blank(rest, *found.span())
    need.entities = list(dict.fromkeys(entity for _, entity in sorted(placed, key=lambda pair: pair[0])))
    if held := SHARES_HELD.search(rest):
        need.shares_held, rest = held[1], blank(rest, *held.span(1))
    return rest


def _firm(text: str) -> tuple[str, str]:
    found = wording.pattern("firm").search(text)
    if not found or not found.lastgroup:
        return "", text
    start, end = found.span(found.lastgroup)
    while " " in text[start:end] and wording.is_idle(first := text[start:end].split()[0].lower()):
        start += len(first) + 1
    name = text[start:end]
    if wording.is_idle(name) or read_when(f"{name} 1", date.max)[0].points:
        return "", text
    return name, blank(text, start, end)


def _take_topic(text: str) -> tuple[Topic | None, str]:
    """Only where nothing else is named: "revenue in its latest 10-K" asks for no filing."""
    topics: tuple[Topic, ...] = ("options", "filings")
    for topic in topics:
        if wording.pattern(topic).search(text):
            rest = wording.pattern(f"{topic}_words").sub(lambda found: "·" * len(found[0]), text)
            if not mentions(rest) and not any("prose" in hint.measure.shapes for hint in mentions(rest, hints=True)):
                return topic, rest
    return None, text


def _take_threshold(rest: str, text: str) -> tuple[Threshold | None, str]:
    asks, side = wording.pattern("threshold_question").search(text), wording.pattern("threshold_side").search(rest)
    amount = next((f for f in read_figures(rest) if side and f.start == side.end() and not f.day), None)
    if not (side and amount):
        return None, rest
    if not asks:
        return None, blank(rest, side.start(), amount.end)  # the value itself says on which side it is
    threshold = Threshold(
        pick="first" if asks["first"] else "last" if asks["last"] else "count",
        above=bool(side["above"] or side["least"]),
        inclusive=bool(side["least"] or side["most"]),
        level=amount.size * (amount.sign or 1),
        text=amount.text,
    )
    return threshold, blank(blank(rest, side.start(), amount.end), *asks.span())


def _take_invested(text: str) -> tuple[Written | None, str]:
    verb = wording.pattern("invested").search(text)
    amount = next((figure for figure in read_figures(text) if figure.kind == "money"), None)
    if not (verb and amount and amount.start - 12 <= verb.end() and verb.start() <= amount.end + 12):
        return None, text
    return amount, blank(blank(text, amount.start, amount.end), *verb.span())


def _take(text: str, table: str) -> tuple[dict[str, Span], str]:
    """Where each kind of phrase in the table first stands, and the text without them."""
    places: dict[str, Span] = {}
    for name, pattern in wording.phrases(table).items():
        for found in pattern.finditer(text):
            places.setdefault(name, found.span())
            text = blank(text, *found.span())
    return places, text


def _of_group(need: Need, text: str) -> Span | None:
    found = wording.pattern("group").search(text) if need.group else None
    return found.span() if found else None


def _strongest(hinted: list[Mention], need: Need) -> list[Mention]:
    """One hint is enough; "stock" and "price" are in too many questions to beat any other."""
    if need.cues & {"analysis", "bear", "bull"}:
        return []
    return sorted(hinted, key=lambda mention: mention.measure.name == "price")[:1]


def _operation(found: list[str], need: Need) -> Operation:
    operation: Operation = found[0] if found else "value"  # type: ignore[assignment]
    when, cues = need.when, need.cues
    stretch = when.span or (when.count or 0) > 1
    if operation == "value" and "why" in cues:
        operation = "change"
    if operation == "value" and "difference" in cues and len(when.points) + when.ago == 2 - when.ago:
        operation = "change" if len(need.entities) < 2 else operation
    if operation == "change" and "each" in cues:
        return "each_change"
    if operation == "change" and cues & {"amount", "difference"} and not re.search(r"(?i)percent|%", need.text):
        return "difference"
    if operation == "value" and stretch and ("combined" in cues or wording.pattern("summed").search(need.text)):
        return "total"
    if operation == "value" and cues & {"each", "chart"} and (stretch or not when.points):
        return "history"
    return "history" if "chart" in cues and operation not in CHANGES else operation
