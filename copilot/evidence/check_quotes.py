"""Figures that are traced by their words: to a finding's own wording, to a passage, or to the user's question."""

import re
from collections import defaultdict
from collections.abc import Sequence

from copilot.evidence import vocabulary
from copilot.evidence.check_claims import Claim, Place, Reading
from copilot.evidence.check_terms import content_words, entity_key, follows, is_down, measure_key, words
from copilot.evidence.figures import YEAR, Written, read_figures, sentences
from copilot.evidence.findings import Finding
from copilot.evidence.formatting import statement
from copilot.evidence.sources import Given

_RESTATED = (
    r"\b(?:your|whether|if|assuming|you (?:asked|gave|paid|bought|hold|own|have|invested|mentioned))\b[^,;]*$"
    r"|\b(?:not|than|above|below|over|under|exceed\w*|short of)(?: the)? $"
)


class Quotes:
    def __init__(self, findings: Sequence[Finding], question: str) -> None:
        self.question, self.asked = question, read_figures(question)
        texts = [(finding, str(finding.value)) for finding in findings if finding.unit == "text"]
        self.quoted = [(finding, quote, figure) for finding, quote in texts for figure in read_figures(quote)]
        self.statements: dict[str, list[Finding]] = defaultdict(list)
        self.phrases: dict[str, Finding] = {}  # words of a finding that hold an amount, such as "above $100"
        for finding in findings:
            self.statements[statement(finding)].append(finding)
            details = (f"{name}: {detail}" for name, detail in finding.details.items())
            for phrase in (finding.label, finding.period.label, *finding.details.values(), *details):
                self.phrases.setdefault(phrase, finding)
        self.phrases = {phrase: finding for phrase, finding in self.phrases.items() if _words_an_amount(phrase)}

    def copied(self, reading: Reading) -> dict[Written, Finding]:
        """What code wrote from a finding needs no reading."""
        text, found = reading.original, {}
        for phrase, finding in self.phrases.items():
            for place in re.finditer(rf"(?<!\w){re.escape(phrase)}(?![\w%]|[.,]\d)", text):
                found.update(dict.fromkeys(reading.figures_in(place.span()), finding))
        for sentence, findings in self.statements.items():
            start, turn = -1, 0
            while (start := text.find(sentence, start + 1)) >= 0:
                if not follows(r"[\w,'’&] ?$", text, start):
                    figures = reading.figures_in((start, start + len(sentence)))
                    found.update(dict.fromkeys(figures, findings[turn % len(findings)]))
                    turn += 1
        return found

    def verbatim(self, reading: Reading, claim: Claim) -> Finding | None:
        """The passage that has the figure's sentence, or the quotation around the figure, word for word."""
        start, end = claim.sentence
        before = re.split(r'["“”]', reading.original[start : claim.figure.start])[-1]
        said = _squeezed(before + re.split(r'["“”]', reading.original[claim.figure.start : end])[0])
        for finding, quote, twin in self.quoted:
            if _same(claim.figure, twin) and said.count(" ") >= 2 and said in _squeezed(quote):
                return finding
        return None

    def paraphrased(self, reading: Reading, claim: Claim) -> Finding | None:
        for finding, quote, twin in self.quoted:
            if _same(claim.figure, twin) and _shares_context(reading, claim, finding, quote, twin):
                return finding
        return None

    def given(self, reading: Reading, claim: Claim) -> Given | None:
        """The user's own date, or their number where it is restated as theirs and not as a fact."""
        for asked in (asked for asked in self.asked if _same(claim.figure, asked)):
            if asked.day:
                return Given(quote=asked.text, value=float("{}{:02}{:02}".format(*asked.day)))
            noun = re.match(r" (?:of |in )?\w+", self.question[asked.end :])
            thing = noun[0] if noun and content_words(noun[0]) and not vocabulary.mentions(noun[0]) else " you "
            if claim.after.startswith((thing, " you ")) or follows(_RESTATED, reading.text, claim.figure.start):
                return Given(quote=asked.text, value=asked.size * (asked.sign or 1))
        return None


def _shares_context(reading: Reading, claim: Claim, finding: Finding, quote: str, twin: Written) -> bool:
    """Whether the passage's sentence has the claim's company, year, direction and subject."""
    entity, measure, time = (claim.said[about] for about in ("entity", "measure", "time"))
    near = next((quote[start:end] for start, end in sentences(quote) if start <= twin.start < end), quote)
    owner = entity_key(finding.entity)
    named = reading.text[entity.term.start : entity.term.end] if entity.term and entity.place == Place.CLAUSE else ""
    if owner and owner not in entity.values and named not in quote:
        return False
    years = {int(year) for year in re.findall(YEAR, near)}
    if years and time.place == Place.CLAUSE and any(when.last and when.last.year not in years for when in time.values):
        return False
    beside = re.finditer(r"(\w+)", quote[max(0, twin.start - 30) : twin.end + 10])
    ways = {is_down(word) for word in beside if word[1].lower() in words()["opposite"]}
    if claim.direction and ways and is_down(claim.direction) not in ways:
        return False
    if measure.place == Place.CLAUSE and measure.term and measure.term.about == "measure":
        if measure.values.intersection(measure_key(mention.measure.name) for mention in vocabulary.mentions(near)):
            return True
        if not measure.values.intersection([finding.measure]):
            return False
    mine, theirs = ({word[:5] for word in content_words(text)} for text in (reading.text[slice(*claim.sentence)], near))
    return len(mine & theirs) >= (1 if len(mine) < 6 else 2)


def _words_an_amount(phrase: str) -> bool:
    amounts = [figure for figure in read_figures(phrase) if not figure.day] if re.search(r"\d", phrase) else []
    return bool(amounts) and amounts[0].text != phrase.strip()


def _same(figure: Written, other: Written) -> bool:
    """Whether a figure repeats another, perhaps rounded."""
    if figure.day or other.day:
        return bool(figure.day and other.day and figure.day.covers(other.day))
    alike = (figure.kind, figure.currency, figure.sign < 0) == (other.kind, other.currency, other.sign < 0)
    return alike and abs(figure.size - other.size) <= min(figure.step * 0.501, other.size / 100)


def _squeezed(text: str) -> str:
    return " ".join(text.lower().split()).strip(" .,;…>")
