"""Measures by name, the datasets that hold them, and finding their names in text."""

import re
import tomllib
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.resources import files
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from copilot.evidence.findings import Unit

Shape = Literal["statement", "series", "events", "snapshot", "prose"]
NUMERALS = {
    "1": "one", "2": "two", "3": "three", "4": "four", "5": "five", "6": "six", "7": "seven", "8": "eight",
    "9": "nine", "10": "ten", "11": "eleven", "12": "twelve", "20": "twenty", "30": "thirty", "50": "fifty",
}  # fmt: skip
REACH = 3  # words, on either side of a name
# These tell no two names apart where order is ignored: "how much debt is current" asks for no "current debt".
LINKING = frozenset(
    {"from", "of", "on", "to", "and", "for", "by", "the", "current", "total", "new", "last", "how", "many", "s", ""}
)


class Dataset(BaseModel, frozen=True):
    name: str
    tool: str
    shape: Shape
    company: bool = True
    provider: str | None = None
    label: str = ""
    stale: int | None = None
    currency: str | None = None
    zero_is_blank: bool = False
    filing: dict[str, str] | None = None
    filed_after: int = 0


class Measure(BaseModel):
    name: str
    label: str
    unit: Unit
    terms: list[str] = []
    hints: list[str] = []
    at: dict[str, list[str]] = {}
    formulas: list[str] = []
    less: dict[str, str] = {}
    outflow: bool = False
    window: int | None = None
    details: dict[str, str] = {}
    drivers: list[str] = []
    better: Literal["higher", "lower"] = "higher"

    @property
    def shapes(self) -> set[Shape]:
        """The kinds of table that it, or an input of its formulas, can come from."""
        own = {datasets()[name].shape for name in self.at}
        return own.union(*(part.shapes for formula in self.formulas for part in inputs(formula).values()))

    @property
    def of_company(self) -> bool:
        parts = [part for formula in self.formulas for part in inputs(formula).values()]
        return any(datasets()[name].company for name in self.at) or any(part.of_company for part in parts)


class Mention(NamedTuple):
    start: int
    end: int
    measure: Measure


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads(files("copilot.evidence").joinpath(name).read_text(encoding="utf-8"))


@cache
def datasets() -> dict[str, Dataset]:
    return {name: Dataset(name=name, **entry) for name, entry in _read("datasets.toml").items()}


@cache
def measures() -> dict[str, Measure]:
    return {name: Measure(name=name, **entry) for name, entry in _read("measures.toml").items()}


@cache
def inputs(formula: str) -> dict[str, Measure]:
    """The measures behind the names in a formula of the vocabulary."""
    names = re.findall(r"\b[a-z_][a-z_0-9]*\b(?!\()", formula)
    return {name: measures()[name.removesuffix("_prior")] for name in names}


@cache
def _units() -> dict[str, dict[str, Unit]]:
    tables = _read("units.toml")
    for table in tables.values():
        for other in table.pop("like", []):
            table.update(tables[other])
    return tables


def column_unit(provider: str, column: str, default: Unit) -> Unit:
    return _units().get(provider, {}).get(column, default)


@cache
def _remarks() -> dict[str, dict[str, str]]:
    return _read("remarks.toml")


def column_remark(provider: str, column: str) -> str | None:
    return _remarks().get(provider, {}).get(column)


def measure_of_column(tool: str, column: str) -> Measure | None:
    for measure in measures().values():
        if any(datasets()[name].tool == tool and column in columns for name, columns in measure.at.items()):
            return measure
    return None


def phrase_pattern(phrases: Iterable[str]) -> re.Pattern[str]:
    """Matches any of the phrases as whole words, longest first, however they are hyphenated or pluralised."""
    spelled = "|".join(map(_spellings, sorted(set(phrases), key=lambda phrase: (-len(phrase), phrase))))
    return re.compile(rf"(?<![\w&/])(?<!non-)(?:{spelled})(?![\w&/])", re.IGNORECASE)


def _spellings(phrase: str) -> str:
    words = re.split(r"[\s-]+", phrase.lower())
    parts = [f"(?:{word}|{NUMERALS[word]})" if word in NUMERALS else re.escape(word) for word in words]
    return r"[\s,\-‑]+".join(parts).replace("'", "['’]") + ("s?" if len(phrase) > 2 else "")


def _key(phrase: str) -> str:
    digits = {word: digit for digit, word in NUMERALS.items()}
    return " ".join(digits.get(word, word) for word in re.split(r"[\s,\-‑]+", phrase.lower().replace("’", "'")))


@cache
def _terms(hints: bool) -> tuple[re.Pattern[str], dict[str, Measure]]:
    named = {term: m for m in measures().values() for term in (m.hints if hints else [m.label, *m.terms])}
    return phrase_pattern(named), {_key(term): measure for term, measure in named.items()}


def mentions(text: str, *, hints: bool = False) -> list[Mention]:
    """Where the text names a measure; with `hints`, where it only suggests one."""
    pattern, named = _terms(hints)
    keys = [(found, _key(found[0])) for found in pattern.finditer(text)]
    return [Mention(found.start(), found.end(), named.get(key) or named[key[:-1]]) for found, key in keys]


@cache
def _word_sets() -> list[tuple[frozenset[str], Measure]]:
    sets = [(_word_set(term), measure) for term, measure in _terms(False)[1].items()]
    return sorted((entry for entry in sets if len(entry[0]) > 1), key=lambda entry: -len(entry[0]))


def _word_set(text: str) -> frozenset[str]:
    words = (word for word in re.findall(r"[a-z&]+|\d+", text.lower()) if word not in LINKING)
    return frozenset(re.sub(r"(?<=\w{4})(?:ions?|ing|ed|e?s|e)$|(?<=\w{3})s$", "", word) for word in words)


@cache
def known_words() -> frozenset[str]:
    return frozenset(word for term in _terms(False)[1] for word in re.findall(r"[a-z]{4,}", term))


def longer_name(name: str, others: Sequence[str]) -> tuple[Measure | None, list[str]]:
    """The measure that `name` and some of the other words name together, and those words."""
    own = _word_set(name)
    spare = {word: stems for word in others if word.islower() and (stems := _word_set(word))}
    at_hand = own.union(*spare.values())
    for stems, measure in _word_sets():
        if own < stems <= at_hand:
            return measure, [word for word in spare if spare[word] <= stems]
    return None, []


def widened(text: str, found: list[Mention]) -> list[Mention]:
    """A short name becomes the longer one whose other words stand around it in any order: "per-share profit"."""
    wider: list[Mention] = []
    for number, mention in enumerate(found):
        left = wider[-1].end if wider else 0
        right = found[number + 1].start if number + 1 < len(found) else len(text)
        before = re.search(rf"(?:[A-Za-z]+[ -]){{0,{REACH}}}$", text[left : mention.start])
        after = re.match(rf"(?:[ -][A-Za-z]+){{0,{REACH}}}", text[mention.end : right])
        start, end = mention.start - len(before[0] if before else ""), mention.end + len(after[0] if after else "")
        own, around = _word_set(text[mention.start : mention.end]), _word_set(text[start:end])
        longer = next((entry for entry in _word_sets() if own < entry[0] <= around), None)
        if longer:
            used = [w for w in re.compile(r"[\w&]+").finditer(text, start, end) if _word_set(w[0]) & longer[0]]
            mention = Mention(used[0].start(), used[-1].end(), longer[1])
        wider.append(mention)
    return wider
