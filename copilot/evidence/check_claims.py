"""What a text claims with each figure: whose it is, of which measure, for which period."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple, TypeVar

from copilot.evidence.check_terms import COMPARED, Glossary, Term, content_words, follows, words
from copilot.evidence.figures import LIST_MARK, Written, read_figures, readable, sentences

Span = tuple[int, int]
T = TypeVar("T", Term, Written)
ABOUT = ("entity", "measure", "time", "quarter", "detail")
_CLAUSE_END = (
    r"[,;—]|\s[-–]\s|\b(?:and|but|while|whereas|with|which|although|though|versus|vs|against)\b"
    r"|\bas\b(?! of| §+(?:[.;]|$| (?:in|for) §))"  # "as sales rose" opens a clause; "kept $5 as profit" does not
)
_ATTACHED = r"[\s)]*(\(|(?:in|for|of|on|at|by|during|as of)\b)?(?:\s|\b(?:the|its|fiscal|year|end|of|in|for|total)\b)*"
_LISTED = r"\s*(?:,|,? ?and|versus|vs\.?|against|compared (?:with|to)|/)\s*"
_EARLIER = r"(?i)\b(?:(?:year|quarter) (?:earlier|before|ago)|(?:prior|previous|preceding)[ -]|previously)"
_OPENS_EARLIER = r"(?<![\w%,)] )\b(?:a|one|the) (?:year|quarter) (?:earlier|before|ago)$"  # and a comma follows
_TRAILING = r" +(?:(?i:year[- ]\w+[- ]year|yoy|annual|§+) )?(\w+)"
# Where a clause names what it measures: "its backlog was $5", "$5 in backlog", "a 5% share".
_SUBJECT = r"(?i)([a-z]+)[\s§]*(?:\b(?:was|were|is|are|of|reached|totall?ed|stood at|came to|rose|fell|grew)|:)\s+$"
_OBJECT = r" (?:in|of) [a-z]+"
_NOUN = r" [a-z]+"


class Place(IntEnum):
    """Where the words stand that a figure goes by, nearest first."""

    CLAUSE = 0
    SENTENCE = 1  # or the headers of its row and column
    EARLIER = 2
    NOWHERE = 3


class Said(NamedTuple):
    values: frozenset[Any] = frozenset()
    place: Place = Place.NOWHERE
    term: Term | None = None


@dataclass(eq=False)
class Claim:
    figure: Written
    sentence: Span
    clause: Span
    before: str  # the words of its clause before it, back to any other amount
    after: str
    headers: str  # in a table, those of its row and column
    base: bool  # it is what another figure is compared with: "up from $5"
    said: dict[str, Said] = field(default_factory=dict)
    direction: re.Match[str] | None = None  # the word that makes it a change: "rose 5%", "5% lower"
    earlier: bool = False  # it is of some period before the one that the sentence names
    foreign: bool = False  # it is said to be of something that no finding knows


class Reading:
    """A text with its figures, its terms and its claims."""

    def __init__(self, text: str, glossary: Glossary, question: str = "") -> None:
        self.original, self.text = text, readable(text)
        figures = read_figures(text)
        self.terms = glossary.terms(self.text, figures)
        names = [term for term in self.terms if term.about not in ("time", "quarter")]
        named = {place for term in names for place in range(term.start, term.end)}
        self.figures = [f for f in figures if f.kind != "plain" or not named.issuperset(range(f.start, f.end))]
        bare = list(self.text)
        for start, end in [(t.start, t.end) for t in self.terms] + [(f.start, f.end) for f in self.figures]:
            bare[start:end] = "§" * (end - start)
        self.bare = "".join(bare)  # only the words that name nothing known
        self.sentences = sentences(text)
        self.claims: list[Claim] = []
        self._read(text, Reading(question, glossary).topics((0, len(question))) if question else {})

    def terms_in(self, span: Span, *about: str) -> list[Term]:
        return [term for term in _within(self.terms, span) if term.about in about]

    def figures_in(self, span: Span) -> Sequence[Written]:
        return _within(self.figures, span)

    def topics(self, span: Span) -> dict[str, frozenset[Any]]:
        """What a sentence hands on to those after it."""
        found = {}
        for about in ABOUT[:4]:
            terms = self.terms_in(span, about) or (self.terms_in(span, "hint") if about == "measure" else [])
            if terms := [term for term in terms if not term.aside] or terms:
                found[about] = frozenset().union(*(term.values for term in terms))
        return found

    def _read(self, text: str, topics: dict[str, frozenset[Any]]) -> None:
        headings, lead_in = {0: topics}, topics
        columns: list[Span] = []
        for start, end in self.sentences:
            if text[start] == "|" or text.count(" | ", start, end) > 1:
                cells = [cell.span() for cell in re.compile(r"[^|]+").finditer(text, start, end)]
                columns = columns or cells
                labels = [cell for cell in cells if all(figure.day for figure in _within(self.figures, cell))]
                for number, cell in enumerate(cells):
                    self._claim(cell, [*columns[number : number + 1], *labels, columns[0]], topics)
                continue
            columns, listed = [], re.match(LIST_MARK, text[text.rfind("\n", 0, start) + 1 : start + 1])
            if level := len(text[start:end]) - len(text[start:end].lstrip("#")):
                headings = {above: known for above, known in headings.items() if above < level}
                topics = headings[level] = headings[max(headings)] | self.topics((start, end))
            self._claim((start, end), [], topics)
            if listed and _within(self.figures, (start, end)):
                # The next item may go on from this one, or from the lead-in.
                topics = topics | {k: v | lead_in.get(k, v) for k, v in self.topics((start, end)).items()}
            else:
                topics = lead_in = topics | self.topics((start, end))

    def _claim(self, sentence: Span, headers: list[Span], topics: dict[str, frozenset[Any]]) -> None:
        figures = _within(self.figures, sentence)
        amounts = [figure for figure in figures if not figure.day]
        cuts = sorted(self._cuts(sentence, amounts))
        heads = " | ".join(self.text[start:end] for start, end in headers)
        claims = []
        for figure in figures:
            clause = max(c for c in cuts if c <= figure.start), min(c for c in cuts if c >= figure.end)
            start = max([clause[0], *(other.end for other in amounts if other.end <= figure.start)])
            end = min([clause[1], *(other.start for other in amounts if other.start >= figure.end)])
            before, after = self.text[start : figure.start], self.text[figure.end : end]
            base = bool(follows(COMPARED, self.bare, figure.start))
            base = base and (len(amounts) > 1 or before.lower().startswith("from"))
            claim = Claim(figure, sentence, (start, end), before, after, heads, base)
            claim.direction = None if figure.day else self._direction(claim)
            opened = follows(_OPENS_EARLIER, self.text, start)
            claim.earlier = not claim.direction and bool(opened or re.search(_EARLIER, before + after))
            claims.append(claim)
        for claim in claims:
            for about in ABOUT:
                said = self._own(claim, about, amounts) or self._borrowed(claim, about, claims, headers) or Said()
                # In "Its revenue was $5, and Bolt grew too", the company may well be the one of the sentence before.
                late = about == "entity" and said.term and said.term.start > claim.clause[1] and not headers
                if about in topics and (late or not said.values):
                    said = Said(topics[about] | said.values, Place.EARLIER)
                claim.said[about] = said
            own = [about for about in ("entity", "measure", "quarter") if claim.said[about].place == Place.CLAUSE]
            claim.earlier |= claim.base and not own
            claim.foreign = not claim.figure.day and self._is_foreign(claim, own, headers)
        self.claims += claims

    def _is_foreign(self, claim: Claim, own: list[str], headers: list[Span]) -> bool:
        if "entity" not in own or "measure" not in own:
            unknown = [self.bare[start:end] for start, end in headers[:2]]
            if any("§" not in header and content_words(header) for header in unknown):
                return True
        before = re.compile(_SUBJECT).search(self.bare, claim.clause[0], claim.figure.start)
        after = re.compile(_NOUN if re.search(r"\ban? $", claim.before) else _OBJECT).match(
            self.bare, claim.figure.end, claim.clause[1]
        )
        return "measure" not in own and any(content_words(found[0]) for found in (before, after) if found)

    def _cuts(self, sentence: Span, amounts: list[Written]) -> Iterator[int]:
        yield from sentence
        yield from (found.start() for found in re.compile(_CLAUSE_END).finditer(self.bare, *sentence))
        for bracket in re.compile(r"\([^()]*\)").finditer(self.bare, *sentence):
            inside = _within(amounts, bracket.span())
            if inside and len(bracket[0]) > len(inside[0].text) + 2:
                yield from bracket.span()
        for amount in amounts:
            if found := follows(rf"{COMPARED}|\bto\s+$", self.bare, amount.start):
                yield max(found.start(), sentence[0])

    def _own(self, claim: Claim, about: str, amounts: list[Written]) -> Said | None:
        """By its place in a list, else from the words attached after it, else from the rest of its clause."""
        figure = claim.figure
        if term := self._respective(claim, about, amounts):
            return Said(term.values, Place.CLAUSE, term)
        for kind in (about, "hint") if about == "measure" else (about,):
            head = self.terms_in((claim.clause[0], figure.start), kind)[-1:]
            tail = [term for term in self.terms_in((figure.end, claim.clause[1]), kind) if not term.aside][:1]
            joint = tail and re.fullmatch(_ATTACHED, self.bare[figure.end : tail[0].start].replace("§", ""))
            # In "$9 of revenue into $2 of profit", the words before a figure belong to the one before it.
            taken = head and self.bare[claim.clause[0] : head[0].start] in (" of ", " in ")
            attached = (
                joint
                and (joint[1] or about != "entity")
                and not (head and not taken and (kind == "hint" or (kind == "measure" and joint[1])))
            )
            for term in tail if attached else head or tail:
                # A hint is vague, so the measures that the sentence names outright remain possible.
                named = [*self.terms_in(claim.sentence, "measure"), *tail] if kind == "hint" else []
                return Said(term.values.union(*(other.values for other in named)), Place.CLAUSE, term)
        return None

    def _respective(self, claim: Claim, about: str, amounts: list[Written]) -> Term | None:
        runs: list[list[Written]] = []
        for amount in amounts:
            if runs and re.fullmatch(_LISTED, self.text[runs[-1][-1].end : amount.start]):
                runs[-1].append(amount)
            else:
                runs.append([amount])
        for run in (run for run in runs if len(run) > 1 and claim.figure in run):
            previous = max([claim.sentence[0], *(other.end for other in amounts if other.end <= run[0].start)])
            following = min([claim.sentence[1], *(other.start for other in amounts if other.start >= run[-1].end)])
            for span in ((previous, run[0].start), (run[-1].end, following), (claim.sentence[0], run[0].start)):
                terms = list({term.values: term for term in self.terms_in(span, about)}.values())
                if len(terms) == len(run):
                    return terms[run.index(claim.figure)]
        return None

    def _borrowed(self, claim: Claim, about: str, claims: list[Claim], headers: list[Span]) -> Said | None:
        """From the sentence's other clauses, but for those that only compare; else from a table's headers."""
        figure = claim.figure
        asides = [
            c.clause for c in claims if not c.figure.day and (c.base or c.earlier or self.text[c.clause[0]] == "(")
        ]
        for kind in (about, "hint") if about == "measure" else (about,):
            terms = self.terms_in(claim.sentence, kind)
            terms = [term for term in terms if not any(a <= term.start < b for a, b in asides)] or (
                terms if about == "measure" else []
            )
            head = [term for term in terms if term.start < figure.start]
            tail = [term for term in terms if term.start >= figure.end and not term.aside]
            # "rose 5% to $8 in 2025" is one statement, though it is cut in two.
            if (
                about == "time"
                and tail
                and re.fullmatch(r"\s*to [§\s]+\w[a-z ]*", self.bare[figure.end : tail[0].start])
            ):
                head = []
            if head and head[-1].aside:
                # "Acme outsold Bolt, with $5" and "… more than Bolt, which had $3" leave it open.
                return Said(frozenset().union(*(term.values for term in head[-2:])), Place.SENTENCE, head[-1])
            for term in head[-1:] or tail[:1]:
                return Said(term.values, Place.SENTENCE, term)
            for header in headers:
                if found := self.terms_in(header, kind):
                    return Said(frozenset().union(*(term.values for term in found)), Place.CLAUSE, found[0])
        return None

    def _direction(self, claim: Claim) -> re.Match[str] | None:
        figure, turning = claim.figure, words()["opposite"].keys() - words()["comparing"]
        if figure.kind in ("percent", "points"):
            trailing = turning | {"more", "less", "above", "below"}
        else:
            turning -= words()["losing"]
            trailing = turning | {"more", "less"}
        found = re.compile(_TRAILING).match(self.bare, figure.end, claim.sentence[1])
        if found and found[1] in trailing:
            # In "$5 up 2%" and "5% above Bolt's 3%", the word belongs to the next figure.
            reach = claim.sentence[1] if found[1] in words()["comparing"] else found.end() + 2
            if all(other.day for other in self.figures_in((found.end(), reach))):
                return found
        before = re.compile(r"(\w+)\b(?! than)").finditer(self.bare, claim.clause[0], figure.start)
        labelled = re.compile(r"(?i)\b(growth)\b").finditer(self.text, claim.clause[0], figure.start)
        return next((word for word in reversed([*labelled, *before]) if word[1].lower() in turning), None)


def _within(spans: Sequence[T], span: Span) -> Sequence[T]:
    first, last = (bisect_left(spans, place, key=lambda found: found.start) for place in span)
    return spans[first:last]
