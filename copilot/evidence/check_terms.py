"""Where a text names an entity, a measure, a period or a direction."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

from copilot.evidence import vocabulary
from copilot.evidence.figures import MONTH, MONTHS, YEAR, Day, Written
from copilot.evidence.findings import Entity, Finding

# What follows one of these is what something else is compared with.
COMPARED = (
    r"\b(?:from|since|between|than|versus|vs\.?|against|compared (?:with|to)|relative to|ahead of|behind|unlike|above"
    r"|below|exceed(?:s|ed|ing)|trail(?:s|ed)|beat(?:ing)?|(?:up|down|%) ?(?:on|over))"
    r"(?:\s+(?:the|an?|its|that|of|in|for|about|around|just|fiscal|year|close|end|prior|previous|Q\d|§+)(?:['’]s?)?)*"
    r"\s+$"
)
_YEARS = (
    rf"(?:\b(?P<month>{MONTH})\.?,? )?"
    rf"(?:(?<![\w.$])(?<!Russell )(?:FY ?)?(?P<year>{YEAR})|\bFY ?['’]?(?P<short>\d\d))\b"
)
_QUARTERS = r"(?i)\bQ([1-4])\b|\b(first|second|third|fourth)[ -](?:fiscal )?quarter|\bquarter(?:ly|s)?\b"
_FILLER = r"(?:(?:the|its|fiscal|year|close|end|start|of|on|Q\d) )*"
_ORDINALS = ["first", "second", "third", "fourth"]
_PEERS = r"(?:peers?|competitors?|rivals?)"
# A name where only a company's can stand.
_STRANGER = r"\b[A-Z][\w&]+(?=['’]s\b| (?:reported|posted|had|has|earned|generated)\b)|(?<=[\d%n] for )[A-Z]\w+"


class When(NamedTuple):
    first: Day | None  # the start of a span, or what a change is counted from
    last: Day | None


@dataclass(eq=False)
class Term:
    start: int
    end: int
    about: str  # entity, measure, hint, detail, time or quarter
    values: frozenset[Any]
    aside: bool = False  # named only for comparison


@cache
def words() -> dict[str, Any]:
    table = tomllib.loads(files("copilot.evidence").joinpath("check_words.toml").read_text(encoding="utf-8"))
    table["down"] = {down: up for up, down in reversed(table["up"].items())} | table["down"]
    table["opposite"] = table["up"] | table["down"]
    return {name: set(entry.split()) if isinstance(entry, str) else entry for name, entry in table.items()}


def content_words(text: str) -> list[str]:
    table = words()
    found = re.findall(r"[^\W\d_]{2,}", text.lower())
    return [word for word in found if word not in table["neutral"] and word not in table["opposite"]]


def qualifiers(text: str) -> set[str]:
    return {name for name, said in words()["qualifiers"].items() if re.search(rf"(?i)\b(?:{said})\b", text)}


def entity_key(entity: Entity) -> str:
    return entity.symbol or entity.name


def measure_key(name: str) -> str:
    return words()["same"].get(name, name)


def follows(pattern: str, text: str, place: int) -> re.Match[str] | None:
    """The match of a pattern that ends in `$` on what stands just before `place`."""
    start = max(0, place - 60)
    return re.compile(pattern, re.IGNORECASE).search(text, max(start, text.rfind("\n", start, place) + 1), place)


def is_down(word: re.Match[str]) -> bool:
    return word[1].lower() in words()["down"]


class Glossary:
    """The names by which a text may call the findings of one run."""

    def __init__(self, findings: Sequence[Finding], others: Sequence[Entity]) -> None:
        self.names: dict[tuple[str, str], set[str]] = defaultdict(set)
        for entity in {*others, *(finding.entity for finding in findings)}:
            first = re.match(r"[^\W\d_]{3,}", entity.name)
            short = [first[0]] if first and first[0].lower() not in words()["common_names"] else []
            for name in (entity.name, *entity.aliases, *short):
                self.names["entity", name].add(entity_key(entity))
            self.names["symbol", entity.symbol].add(entity_key(entity))
        for label, measure in {(finding.label.replace("_", " "), finding.measure) for finding in findings}:
            self.names["measure", label].add(measure_key(measure))
            if measure not in vocabulary.measures():
                for word in content_words(f"{label} {measure}"):
                    self.names["hint", word.removesuffix("s")].add(measure)
        for detail in {detail for finding in findings for detail in finding.details.values()}:
            for name in (detail, *re.findall(r"\b[A-Z][a-z]{3,}", detail)) if re.search("[A-Za-z]", detail) else ():
                self.names["detail", name].add(detail)
        for phrase, measures in _loose().items():
            self.names["hint", phrase] |= measures

    def terms(self, text: str, figures: Sequence[Written]) -> list[Term]:
        """In order. Where two overlap, the longer stands; of two with one span, a measure takes a hint's meanings."""
        ranks = ["time", "entity", "measure", "hint", "detail", "quarter", "stranger"]
        found = [*self._named(text), *_times(text, figures), *_quarters(text), *_strangers(text)]
        taken: dict[int, Term] = {}
        ending: list[Term] = []  # in "Q2 2024 to Q3 2024", the last quarter stands inside the span of time
        for term in sorted(found, key=lambda term: (term.start - term.end, ranks.index(term.about))):
            rival = next((taken[place] for place in range(term.start, term.end) if place in taken), None)
            if not rival:
                taken.update(dict.fromkeys(range(term.start, term.end), term))
            elif (rival.start, rival.end) == (term.start, term.end) and rival.about in (term.about, "measure"):
                rival.values |= term.values
            elif (rival.about, term.about) == ("time", "quarter"):
                ending.append(term)
        terms = sorted({*taken.values(), *ending}, key=lambda term: term.start)
        for term in terms:
            term.about = term.about.replace("stranger", "entity")
            term.aside = term.about != "time" and bool(follows(COMPARED, text, term.start))
            if term.about == "entity" and _owns_peers(text, term):
                term.about = "peers"
        return terms

    def _named(self, text: str) -> Iterator[Term]:
        for about in ("measure", "hint"):
            for start, end, measure in vocabulary.mentions(text, hints=about == "hint"):
                yield Term(start, end, about, frozenset([measure_key(measure.name)]))
        lower = text.lower()
        for (about, name), values in self.names.items():
            if not name.strip() or re.split(r"\W", name.lower())[0] not in lower or name in ("A", "I"):
                continue
            exact = rf"(?<![\w&/.]){re.escape(name)}(?![\w&/]|[-.][A-Z])"
            for found in re.finditer(exact if about == "symbol" else _spellings(name), text):
                # "Target" may be a company; "target" is not.
                if about in ("measure", "hint") or not (found[0].islower() and name[0].isupper()):
                    yield Term(*found.span(), about.replace("symbol", "entity"), frozenset(values))


@lru_cache(maxsize=2048)
def _spellings(name: str) -> re.Pattern[str]:
    return vocabulary.phrase_pattern([name])


@cache
def _loose() -> dict[str, set[str]]:
    names = vocabulary.measures()
    return {said: {measure_key(n) for n in names if re.search(among, n)} for said, among in words()["loose"].items()}


def _owns_peers(text: str, term: Term) -> bool:
    """In "Acme's largest peer" and "a rival of Acme", the talk is of another company."""
    after = re.compile(rf"(?: \(\S+\)|\))?(?:['’]s?)? (?:[\w.-]+ ){{0,2}}{_PEERS}\b").match(text, term.end)
    return bool(after and not re.search(r" (?:is|was|and|its|an?) ", after[0])) or bool(
        follows(rf"{_PEERS} (?:of|to|for) (?:[\w ]+\()?$", text, term.start)
    )


def _strangers(text: str) -> Iterator[Term]:
    for found in re.finditer(_STRANGER, text):
        if content_words(found[0]):
            yield Term(*found.span(), "stranger", frozenset([f"?{found[0]}"]))


def _quarters(text: str) -> Iterator[Term]:
    for found in re.finditer(_QUARTERS, text):
        number = int(found[1]) if found[1] else _ORDINALS.index(found[2].lower()) + 1 if found[2] else 0
        yield Term(*found.span(), "quarter", frozenset([number]))


def _times(text: str, figures: Sequence[Written]) -> list[Term]:
    points = [(figure.start, figure.end, figure.day) for figure in figures if figure.day]
    inside = {place for figure in figures for place in range(figure.start, figure.end)}
    for found in re.finditer(_YEARS, text):
        if found.end() - 1 not in inside:
            month = MONTHS.index(found["month"][:3].lower()) + 1 if found["month"] else 0
            points.append((*found.span(), Day(int(found["year"] or f"20{found['short']}"), month)))
    terms: list[Term] = []
    for start, end, day in sorted(points):
        joint = r" ?[-–] ?| (?:to|through|until) " + _FILLER
        if terms and follows(f"between {_FILLER}$", text, terms[-1].start):
            joint = " and " + _FILLER
        if terms and re.fullmatch(joint, text[terms[-1].end : start]):
            (before,) = terms[-1].values
            terms[-1].end, terms[-1].values = end, frozenset([When(before.first or before.last, day)])
        else:
            when = When(day, None) if follows(COMPARED, text, start) else When(None, day)
            terms.append(Term(start, end, "time", frozenset([when])))
    return terms
