"""Binding each claim of a text to a finding, or finding what would mend it."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date

from copilot.evidence import vocabulary
from copilot.evidence.check_claims import Claim, Place, Reading
from copilot.evidence.check_facts import Fact
from copilot.evidence.check_terms import When, content_words, follows, measure_key, qualifiers, words
from copilot.evidence.figures import SCALES, Written, read_figures
from copilot.evidence.findings import Finding
from copilot.evidence.formatting import format_value, statement
from copilot.evidence.sources import Given, Source

_CHANGE = r"(?i)\b(?:chang|differen|grow|increas|decreas|declin|cagr|yoy|return|moved?\b)|Δ"
_NEGATIVE = r"(?i)\b(?:negative|minus|loss|lost|deficit|outflow|burn(?:ed)?|used)\b"
# Where a clause names what it measures: "its backlog was $5", "$5 in backlog".
_SUBJECT = (
    r"([a-z]+)[\s§]*(?:\b(?:was|were|is|are|of|reached|totall?ed|stood at|came to|rose|fell|grew)|:)(?: about)?\s+$"
)
_OBJECT = r" (?:in|of) ([a-z]+)"
_RESTATED = r"\b(?:your?|if|assuming)\b[^,;]*$|\b(?:not|than|above|below|over|under|exceed\w*|short of)(?: the)? $"


@dataclass
class Verdict:
    claim: Claim
    finding: Finding | None = None
    source: Source | None = None
    fact: Fact | None = None  # only where the figure is, or is to be, its value
    mended: str | None = None  # what must stand in the figure's place
    wrong_word: re.Match[str] | None = None  # a direction that must be turned round

    def bind(self, finding: Finding) -> None:
        self.finding, self.source = finding, finding.source


class Binder:
    def __init__(self, findings: Sequence[Finding], question: str) -> None:
        self.question = question
        self.asked = read_figures(question)
        self.facts = [Fact(finding) for finding in sorted(findings, key=lambda finding: not finding.key)]
        self.quotes = [(f, read_figures(str(f.finding.value))) for f in self.facts if f.finding.unit == "text"]
        self.statements: dict[str, list[Fact]] = defaultdict(list)
        dates = [fact for fact in self.facts if fact.finding.unit == "date"]
        for fact in self.facts:
            self.statements[statement(fact.finding)].append(fact)
            fact.siblings = [day for day in dates if day.dates(fact)]

    def verdicts(self, text: str, reading: Reading) -> list[Verdict]:
        self.text, self.reading = text, reading
        self.stated: dict[Fact, tuple[int, int]] = {}  # with the sentence that last stated each
        verdicts = [Verdict(claim) for claim in reading.claims]
        by_sentence = defaultdict(list)
        for verdict in verdicts:
            by_sentence[verdict.claim.sentence].append(verdict)
        self._bind_statements(verdicts)
        for group in by_sentence.values():
            for verdict in sorted(group, key=lambda verdict: bool(verdict.claim.figure.day)):
                if not verdict.source and verdict.claim.figure.day:
                    self._bind_date(verdict, group)
                elif not verdict.source:
                    self._bind_amount(verdict)
                if verdict.fact:
                    self.stated[verdict.fact] = verdict.claim.sentence
        return [verdict for verdict in verdicts if verdict.source or not self._counts_things(verdict.claim)]

    def _bind_statements(self, verdicts: list[Verdict]) -> None:
        """A sentence that code wrote from a finding needs no reading."""
        for sentence, facts in self.statements.items():
            start, turn = -1, 0
            while (start := self.text.find(sentence, start + 1)) >= 0:
                if follows(r"[\w,'’&-] ?$", self.text, start) and not follows(r"(?m)^\s*- $", self.text, start):
                    continue
                for verdict in verdicts:
                    if start <= verdict.claim.figure.start < start + len(sentence):
                        verdict.bind(facts[turn % len(facts)].finding)
                turn += 1

    def about(self, claim: Claim) -> list[Fact]:
        """The findings of the claim's entity and measure."""
        entities, measures = claim.said["entity"].values, set(claim.said["measure"].values)
        if re.match(r" (?:per|a) (?:diluted )?share", claim.after):
            measures = {words()["per_share"].get(measure, measure) for measure in measures}
        whole = claim.after.startswith(" of ") and self.reading.terms_in((claim.figure.end, claim.clause[1]), "measure")
        if whole and claim.figure.kind == "percent":  # "net income was 10% of revenue"
            shares = {f"{part} / {of}" for part in measures for of in whole[0].values}
            measures |= {m.name for m in vocabulary.measures().values() if shares.intersection(m.formulas)}
        facts = [fact for fact in self.facts if not entities or not fact.entity or fact.entity in entities]
        facts = [fact for fact in facts if not measures or fact.measures & measures]
        if claim.said["measure"].place > Place.CLAUSE and not claim.figure.day and self._names_another(claim):
            facts = [fact for fact in facts if not fact.known and claim.said["measure"].place > Place.SENTENCE]
        return facts

    def _names_another(self, claim: Claim) -> bool:
        """Whether the clause or the table's headers name a measure that no finding has."""
        bare, figure = self.reading.bare, claim.figure
        before = re.compile(_SUBJECT, re.IGNORECASE).search(bare, claim.clause[0], figure.start)
        after = re.compile(_OBJECT).match(bare, figure.end, claim.clause[1])
        return any(content_words(found[1]) for found in (before, after) if found)

    def _fitting(self, claim: Claim, direction: re.Match[str] | None) -> list[Fact]:
        facts = [fact for fact in self.about(claim) if fact.may_be(claim.figure)]
        around = self.reading.text[slice(*claim.sentence)] + claim.headers
        if direction:
            facts = [f for f in facts if f.finding.change or not f.known or _is_directed(f)]
        elif not re.search(_CHANGE, around):
            level = claim.figure.kind != "percent" or re.match(r"(?i)\s*(?:to|from)\b", claim.before)
            facts = [fact for fact in facts if not (fact.finding.change and level and not claim.figure.sign)]
        if said := qualifiers(f"{claim.before} {claim.after} {claim.headers}"):
            facts = _narrowed([f for f in facts if not f.qualifiers or f.qualifiers & said], lambda f: f.qualifiers)
        if (detail := claim.said["detail"]).place == Place.CLAUSE:
            facts = _narrowed(facts, lambda fact: detail.values.intersection(fact.finding.details.values()))
        return facts

    def in_period(self, claim: Claim, facts: list[Fact]) -> list[Fact]:
        time, quarter = claim.said["time"], claim.said["quarter"]
        if quarter.place <= Place.SENTENCE:
            facts = [f for f in facts if _in_quarter(f, quarter.values)]
        elif quarter.place == Place.NOWHERE and time.place <= Place.SENTENCE:
            facts = [
                f for f in facts if not f.finding.period.quarter or any(w.last and w.last.month for w in time.values)
            ]
        fitting = [fact for fact in facts if any(fact.is_of(when, base=claim.base) for when in time.values)]
        if time.place == Place.CLAUSE or quarter.place == Place.CLAUSE:
            return fitting if time.values and time.place <= Place.SENTENCE else fitting or facts
        compares_others = Place.CLAUSE in (claim.said["entity"].place, claim.said["measure"].place)
        if claim.base and not any(when.first and when.last for when in time.values):
            now = [f for f in fitting if any(when.last for when in time.values)] or facts
            earlier = [fact for fact in facts if fact.order < max(other.order for other in now)]
            if compares_others:
                return earlier + now
            return earlier if len(facts) > 1 or fitting else facts
        # "$5 in 2024, and then $6": a period that is only borrowed lapses once its value has been stated.
        if fitting and not all(
            f in self.stated and (time.place > 1 or self.stated[f] == claim.sentence) for f in fitting
        ):
            return fitting
        if time.place == Place.SENTENCE and not fitting:
            shared = any(c.said["time"].term is time.term and c.said["time"].place == Place.CLAUSE and not c.figure.day
                         for c in self.reading.claims)  # fmt: skip
            return [fact for fact in facts if shared and not fact.finding.period.years]
        return facts

    def _bind_amount(self, verdict: Verdict) -> None:
        claim, direction = verdict.claim, self.reading.direction(verdict.claim)
        if quoted := self._quoted(claim, verbatim=True):
            return verdict.bind(quoted)
        candidates = self._fitting(claim, direction)
        facts = self.in_period(claim, candidates)
        # With a day that no finding has, the value decides, and the day is then checked as a figure of its own.
        by_day = any(day and day.day for when in claim.said["time"].values for day in when)
        sized = [
            f
            for f in facts or (candidates if by_day else [])
            if any(f.has_size(claim.figure, factor) for factor in self._factors(claim))
        ]
        if right := [fact for fact in sized if self._sign_agrees(claim, direction, fact)]:
            verdict.fact = next((fact for fact in right if fact not in self.stated), right[0])
            return verdict.bind(verdict.fact.finding)
        if quoted := self._quoted(claim, verbatim=False):
            return verdict.bind(quoted)
        verdict.source = self._given(claim)
        facts = sized or _narrowed(facts, lambda fact: not fact.qualifiers)
        if (
            not verdict.source
            and len({(f.entity, format_value(f.finding), f.order) for f in facts}) == 1
            and (sized or self._is_plain(claim))
        ):
            self._mend(verdict, facts[0], direction, keep_digits=bool(sized))
        return None

    def _factors(self, claim: Claim) -> list[float]:
        """A figure without a scale may have its header's, or its neighbour's: "$4 to $5 billion"."""
        shared = re.compile(r" ?(?:to|and|[-–]) ?\D?[\d.,]+ ?(\w+|%)").match(self.reading.text, claim.figure.end)
        said = [shared[1]] if shared else re.findall(r"(?<!\w)([A-Za-z]+?|%)s?(?!\w)", claim.headers)
        scales = SCALES | {"%": 0.01}
        factors = [scales[word.lower()] for word in said if word.lower() in scales]
        return [1.0, *factors] if claim.figure.scale == 1 and claim.figure.kind != "percent" else [1.0]

    def _sign_agrees(self, claim: Claim, direction: re.Match[str] | None, fact: Fact) -> bool:
        figure = claim.figure
        if figure.sign < 0 or not fact.value:
            return fact.value <= 0
        if re.search(r"(?i)\b(?:negative|minus) $", claim.before):
            return fact.value < 0
        if direction:
            return (direction[1].lower() in words()["down"]) == (fact.value < 0)
        negative = re.search(_NEGATIVE, f"{claim.before} {claim.after[:12]}".replace(fact.finding.label, ""))
        if fact.value > 0:
            return not negative or (fact.known and vocabulary.measures()[fact.finding.measure].outflow)
        bracketed = self.text[figure.start - 1 : figure.start] + self.text[figure.end : figure.end + 1] == "()"
        return not figure.sign and bool(negative or bracketed or fact.measure == "drawdown")

    def _is_plain(self, claim: Claim) -> bool:
        """Whether the claim is surely about a finding. "Cloud revenue" and "will reach" must not get its value."""
        unknown, measure = self.reading.unknown_words(claim.clause), claim.said["measure"]
        if words()["forecast"].intersection(unknown):
            return False
        if not measure.term or measure.place > Place.CLAUSE or measure.term.about == "hint":
            return not unknown and measure.place < Place.NOWHERE
        bare = self.reading.bare
        modifier = follows(r"\w+[ -]$", bare, measure.term.start)
        part = re.compile(r" (?:from|in|of|per|for|at) (?:the |its )?\w+").match(bare, measure.term.end)
        return not any(content_words(found[0]) for found in (modifier, part) if found)

    def _mend(self, verdict: Verdict, fact: Fact, direction: re.Match[str] | None, *, keep_digits: bool) -> None:
        claim, verdict.fact = verdict.claim, fact
        worded = bool(direction) or (fact.value < 0 and bool(re.search(_NEGATIVE, claim.before + claim.after[:12])))
        if direction and fact.value and (direction[1].lower() in words()["down"]) != (fact.value < 0):
            verdict.wrong_word = direction
        elif not direction and fact.value > 0 and not claim.figure.sign and not self._sign_agrees(claim, None, fact):
            verdict.fact = None  # "a loss of $5" for a profit: no other number would make it true
            return
        if not (keep_digits and verdict.wrong_word and not claim.figure.sign):
            verdict.mended = format_value(fact.finding, signed=not worded)

    def _bind_date(self, verdict: Verdict, group: list[Verdict]) -> None:
        claim, day = verdict.claim, verdict.claim.figure.day
        assert day
        dated = [
            v for v in group if v.fact and (t := v.claim.said["time"].term) and t.start <= claim.figure.start < t.end
        ]
        near = [v.fact for v in dated if v.fact and v.fact.days + list(v.fact.siblings)]
        facts = [fact for own in near for fact in (*own.siblings, own)] or self.about(claim)
        others = [v.fact for v in group if v.fact] + ([] if near or claim.said["measure"].place == Place.CLAUSE else
                  [f for f in self.facts if f.entity in claim.said["entity"].values or not claim.said["entity"].values])  # fmt: skip
        having = [fact for fact in facts + ([] if near else others) if any(day.covers(own) for own in fact.days)]
        if having:
            return verdict.bind(min(having, key=lambda fact: fact.finding.unit != "date").finding)
        if quoted := self._quoted(claim, verbatim=True) or self._quoted(claim, verbatim=False):
            return verdict.bind(quoted)
        asked = next((figure for figure in self.asked if figure.day and day.covers(figure.day)), None)
        single = not follows(
            r"\b(?:from|between|and|to|through|since|before|after|until|by)\b[a-z ]*$", claim.before, len(claim.before)
        )
        if asked and asked.day and not (near and single and not claim.before.lower().endswith("as of ")):
            verdict.source = Given(quote=asked.text, value=float("{}{:02}{:02}".format(*asked.day)))
            return None
        days = {fact.days[0] for fact in _narrowed(facts, lambda fact: fact.finding.unit == "date") if fact.days}
        spans = any(fact.finding.period.start and fact.finding.unit != "date" for fact in facts[:1])
        if len(days) == 1 and single and not spans and (near or self._is_plain(claim)) and min(*days) > 0:
            verdict.mended = date(*days.pop()).isoformat()
        return None

    def _quoted(self, claim: Claim, *, verbatim: bool) -> Finding | None:
        """The passage that holds the figure, in the same words or else in the same context."""
        figure, sentence = claim.figure, self.text[slice(*claim.sentence)]
        for fact, figures in self.quotes:
            quote = str(fact.finding.value)
            for twin in (twin for twin in figures if _same(figure, twin)):
                if verbatim:
                    parts = [part for part in re.split(r'["“”]', sentence) if figure.text in part]
                    if any(len(part.split()) > 2 and _squeezed(part) in _squeezed(quote) for part in parts):
                        return fact.finding
                elif self._shares_context(claim, fact, quote, twin):
                    return fact.finding
        return None

    def _shares_context(self, claim: Claim, fact: Fact, quote: str, twin: Written) -> bool:
        entity, measure, time = (claim.said[about] for about in ("entity", "measure", "time"))
        near = quote[max(0, twin.start - 200) : twin.end + 120]
        if (
            fact.entity
            and entity.place == Place.CLAUSE
            and not any(e == fact.entity or e[1:] in quote for e in entity.values)
        ):
            return False
        dated = set(re.findall(r"\d{4}", quote))
        if time.place == Place.CLAUSE and dated and any(w.last and str(w.last.year) not in dated for w in time.values):
            return False
        direction = self.reading.direction(claim)
        if direction:
            way = words()["up" if direction[1].lower() in words()["up"] else "down"]
            said = [
                w
                for w in re.findall(r"\w+", quote[max(0, twin.start - 30) : twin.end + 10].lower())
                if w in words()["opposite"]
            ]
            if said and not any(word in way for word in said):
                return False
        if measure.place == Place.CLAUSE and measure.term and measure.term.about == "measure":
            return any(measure_key(mention.measure.name) in measure.values for mention in vocabulary.mentions(near))
        mine = {word[:5] for word in content_words(self.reading.text[slice(*claim.sentence)])}
        shared = mine & ({word[:5] for word in content_words(near)} - {word[:5] for word in content_words(twin.text)})
        return len(shared) >= (1 if len(mine) < 5 else 2)

    def _given(self, claim: Claim) -> Given | None:
        """The user's own number, where it is restated as theirs and not as a fact."""
        for asked in (asked for asked in self.asked if _same(claim.figure, asked)):
            thing = re.match(r" (?:of |in )?\w+", self.question[asked.end :])
            same_thing = (
                thing
                and content_words(thing[0])
                and claim.after.startswith(thing[0])
                and not vocabulary.mentions(thing[0])
            )
            theirs = re.match(r" (?:that )?you\b", claim.after) or follows(
                _RESTATED, self.reading.text, claim.figure.start
            )
            if same_thing or theirs:
                return Given(quote=asked.text, value=asked.size * (asked.sign or 1))
        return None

    def _counts_things(self, claim: Claim) -> bool:
        """A small whole number before a noun, as in "its 3 peers", is no amount unless a finding counts such things."""
        counts = claim.figure.text.isdigit() and claim.figure.size <= 20 and re.match(r" [A-Za-z]|\)", claim.after)
        term = claim.said["measure"].term
        return bool(counts) and not (
            term
            and claim.said["measure"].place == Place.CLAUSE
            and (
                claim.figure.end <= term.start <= claim.figure.end + 1
                or re.search(r"\b(?:was|is|of|at) $", claim.before)
            )
        )


def _narrowed(facts: list[Fact], preferred: Callable[[Fact], object]) -> list[Fact]:
    return [fact for fact in facts if preferred(fact)] or facts


def _is_directed(fact: Fact) -> bool:
    return fact.finding.unit == "points" or fact.measure in words()["directed"]


def _in_quarter(fact: Fact, quarters: frozenset[int]) -> bool:
    period = fact.finding.period
    return bool({0, period.quarter} & quarters) if period.quarter else not period.years or 0 in quarters


def _same(figure: Written, other: Written) -> bool:
    """Whether a figure repeats another, perhaps rounded."""
    if figure.day or other.day:
        return bool(figure.day and other.day and figure.day.covers(other.day))
    alike = (figure.kind, figure.currency, figure.sign < 0) == (other.kind, other.currency, other.sign < 0)
    return alike and abs(figure.size - other.size) <= min(figure.step * 0.501, other.size / 100)


def _squeezed(text: str) -> str:
    return " ".join(text.lower().split()).strip(" .,;…>")
