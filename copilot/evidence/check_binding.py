"""Binding each claim of a text to a finding, or finding what would mend it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

from copilot.evidence import vocabulary
from copilot.evidence.check_claims import Claim, Place, Reading
from copilot.evidence.check_facts import Fact
from copilot.evidence.check_quotes import Quotes
from copilot.evidence.check_terms import content_words, follows, is_down, qualifiers, words
from copilot.evidence.figures import SCALES
from copilot.evidence.findings import Finding
from copilot.evidence.formatting import format_value
from copilot.evidence.sources import Source

_CHANGE = r"(?i)\b(?:chang|differen|grow|increas|decreas|declin|cagr|yoy|return|moved?\b)|Δ"
_NEGATIVE = r"(?i)\b(?:negative|minus|loss|lost|deficit|outflow|burn(?:ed)?)\b"
_BOUND = r"\b(above|below|exceed\w*|over|under|at least|at most|nearly|almost|\w+(?= than))(?: than)? $"
_END_OF_SPAN = r"(?i)\b(?:from|between|and|to|through|since|before|after|until|by)\b[a-z ]*$"


@dataclass
class Verdict:
    claim: Claim
    finding: Finding | None = None
    source: Source | None = None
    fact: Fact | None = None  # only where the figure is, or is to be, its value
    mended: str | None = None  # what must stand in the figure's place
    wrong_word: re.Match[str] | None = None  # a direction that must be turned round

    def bind(self, finding: Finding | None) -> bool:
        if finding:
            self.finding, self.source = finding, finding.source
        return bool(finding)


class Binder:
    """Binds the claims of one reading, in order."""

    def __init__(self, reading: Reading, facts: Sequence[Fact], quotes: Quotes) -> None:
        self.reading, self.facts, self.quotes = reading, facts, quotes
        self.stated: dict[Fact, tuple[int, int]] = {}  # with the sentence that last stated each

    def verdicts(self) -> list[Verdict]:
        copied = self.quotes.copied(self.reading)
        verdicts = [Verdict(claim) for claim in self.reading.claims]
        for sentence, found in groupby(verdicts, lambda verdict: verdict.claim.sentence):
            group = list(found)
            for verdict in sorted(group, key=lambda verdict: bool(verdict.claim.figure.day)):
                claim = verdict.claim
                if verdict.bind(copied.get(claim.figure) or self.quotes.verbatim(self.reading, claim)):
                    continue
                if claim.figure.day:
                    self._bind_date(verdict, group)
                else:
                    self._bind_amount(verdict)
                if verdict.fact:
                    self.stated[verdict.fact] = sentence
        return [verdict for verdict in verdicts if verdict.source or not _counts_things(verdict.claim)]

    def _bind_amount(self, verdict: Verdict) -> None:
        claim = verdict.claim
        candidates = _of_kind(claim, self._about(claim), self.reading)
        facts = self._in_period(claim, candidates)
        # With a day that no finding has, the value decides, and the day is then checked as a figure of its own.
        by_day = any(day and day.day for when in claim.said["time"].values for day in when)
        factors = _factors(claim, self.reading.text)
        sized = [f for f in facts or candidates * by_day if any(f.has_size(claim.figure, by) for by in factors)]
        if right := [fact for fact in sized if _sign_agrees(claim, fact)]:
            verdict.fact = _narrowed(right, lambda fact: fact not in self.stated)[0]
            verdict.bind(verdict.fact.finding)
            return
        if verdict.bind(self.quotes.paraphrased(self.reading, claim)):
            return
        facts = sized or _narrowed(facts, lambda fact: not fact.qualifiers)
        only = len({(fact.entity, fact.order, format_value(fact.finding)) for fact in facts}) == 1
        bound = follows(_BOUND, self.reading.text, claim.figure.start)
        verdict.source = self.quotes.given(self.reading, claim)
        if only and verdict.source and bound and bound[1].lower() in words()["opposite"]:
            # "above your $500" is the user's number, but a claim about the finding.
            negated = re.search(r"\bnot\b|n['’]t", self.reading.text[claim.sentence[0] : bound.start()])
            wrong = not negated and is_down(bound) != (facts[0].value < claim.figure.size)
            verdict.wrong_word = bound if wrong and self._is_plain(claim) else None
        elif only and not verdict.source and (sized or (self._is_plain(claim) and not bound)):
            _mend(verdict, facts[0], keep_digits=bool(sized))

    def _about(self, claim: Claim) -> list[Fact]:
        """The findings of the claim's entity and measure."""
        entities, measures = claim.said["entity"].values, set(claim.said["measure"].values)
        if re.match(r" (?:per|a) (?:diluted )?share", claim.after):
            measures = {words()["per_share"].get(measure, measure) for measure in measures}
        for whole in self.reading.terms_in((claim.figure.end, claim.clause[1]), "measure"):
            if claim.figure.kind == "percent" and claim.after.startswith(" of "):  # "net income was 10% of revenue"
                shares = {f"{part} / {of}" for part in measures for of in whole.values}
                measures = {
                    m.name for m in vocabulary.measures().values() if shares.intersection(m.formulas)
                } or measures
        facts = [fact for fact in self.facts if not entities or not fact.entity or fact.entity in entities]
        if claim.foreign:
            # The names of a user's columns are no vocabulary, so prose may call them anything.
            facts = [fact for fact in facts if not fact.known and claim.said["measure"].place > Place.SENTENCE]
        return [fact for fact in facts if not measures or fact.measures & measures]

    def _in_period(self, claim: Claim, facts: list[Fact]) -> list[Fact]:
        time, quarter = claim.said["time"], claim.said["quarter"]
        ends = [when.last for when in time.values if when.last]
        if quarter.place <= Place.SENTENCE:
            facts = [fact for fact in facts if fact.is_in_quarter(quarter.values)]
        elif quarter.place == Place.NOWHERE and time.place <= Place.SENTENCE and not any(end.month for end in ends):
            facts = [fact for fact in facts if not fact.finding.period.quarter]
        elif quarter.place == Place.NOWHERE and ends:
            facts = _narrowed(facts, lambda fact: not fact.finding.period.quarter or any(end.month for end in ends))
        fitting = [fact for fact in facts if any(fact.is_of(when, base=claim.base) for when in time.values)]
        if time.place == Place.CLAUSE:
            return fitting
        if claim.earlier and not any(when.first for when in time.values):
            if ends and not fitting:
                return [fact for fact in facts if fact.years[-1:] <= [max(ends).year]]
            now = max((fact.order for fact in fitting or facts), default=())
            return [fact for fact in facts if fact.order < now or (len(facts) == 1 and not fitting)]
        if not fitting and time.place == Place.SENTENCE:
            # Another figure's year says nothing about a quote or a snapshot beside it.
            return [f for f in facts if not f.is_fiscal and claim.sentence in self.stated.values()]
        # "$5 in 2024, and then $6": a period that is only borrowed lapses once its value has been stated.
        stated = [
            f for f in fitting if f in self.stated and (time.place > Place.SENTENCE or self.stated[f] == claim.sentence)
        ]
        return facts if stated == fitting else fitting

    def _is_plain(self, claim: Claim) -> bool:
        """Whether the claim is surely about a finding. "Cloud revenue" and "will reach" must not get its value."""
        bare, measure = self.reading.bare, claim.said["measure"]
        if words()["forecast"].intersection(re.findall(r"\w+", bare[claim.sentence[0] : claim.clause[1]].lower())):
            return False
        named = measure.term and measure.place == Place.CLAUSE and measure.term.about == "measure"
        if measure.place == Place.NOWHERE or (not named and content_words(bare[slice(*claim.clause)])):
            return False
        if not measure.term:
            return True
        modifier = follows(r"\w+[ -]$", bare, measure.term.start)
        part = re.compile(r" (?:from|in|of|per|for|at) (?:the |its )?\w+").match(bare, measure.term.end)
        return not any(content_words(found[0]) for found in (modifier, part) if found)

    def _bind_date(self, verdict: Verdict, group: list[Verdict]) -> None:
        """A date that dates an amount must be that finding's. Any other may be that of a finding it speaks of."""
        claim, day = verdict.claim, verdict.claim.figure.day
        assert day
        amounts = [(v.fact, v.claim.said["time"].term) for v in group if v.fact]
        dated = [fact for fact, term in amounts if term and term.start <= claim.figure.start < term.end]
        dated = [fact for own in dated for fact in (*own.siblings, own) if fact.days]
        facts = dated or self._about(claim)
        entities = claim.said["entity"].values
        vague = not dated and claim.said["measure"].place > Place.CLAUSE
        others = [fact for fact in self.facts if vague and (not entities or not fact.entity or fact.entity in entities)]
        if having := [fact for fact in facts + others if any(map(day.covers, fact.days))]:
            verdict.bind(_narrowed(having, lambda fact: fact.finding.unit == "date")[0].finding)
            return
        if verdict.bind(self.quotes.paraphrased(self.reading, claim)):
            return
        single = not re.search(_END_OF_SPAN, claim.before)
        if not (dated and single) or claim.before.lower().endswith("as of "):
            verdict.source = self.quotes.given(self.reading, claim)
        facts = _narrowed(facts, lambda fact: fact.finding.unit == "date")
        days = {fact.days[0] for fact in facts if fact.days and (fact.finding.unit == "date" or not fact.is_span)}
        if len(days) == 1 and single and not verdict.source and (dated or self._is_plain(claim)):
            verdict.mended = "{:04}-{:02}-{:02}".format(*days.pop())


def _narrowed(facts: list[Fact], preferred: Callable[[Fact], object]) -> list[Fact]:
    return [fact for fact in facts if preferred(fact)] or facts


def _of_kind(claim: Claim, facts: list[Fact], reading: Reading) -> list[Fact]:
    """Those whose unit fits, that are a change or a level as the claim is, and that its other words point to."""
    facts = [fact for fact in facts if fact.may_be(claim.figure)]
    if claim.direction:
        facts = [fact for fact in facts if fact.is_change or fact.is_directed or not fact.known]
    elif not claim.figure.sign and not re.search(_CHANGE, reading.text[slice(*claim.sentence)] + claim.headers):
        level = claim.figure.kind not in ("percent", "points") or re.match(r"(?i)\s*(?:to|from)\b", claim.before)
        facts = [fact for fact in facts if not (fact.is_change and level)]
    if said := qualifiers(f"{claim.before} {claim.after} {claim.headers}"):
        facts = _narrowed([f for f in facts if not f.qualifiers or f.qualifiers & said], lambda fact: fact.qualifiers)
    if (detail := claim.said["detail"]).place == Place.CLAUSE:
        facts = _narrowed(facts, lambda fact: detail.values.intersection(fact.finding.details.values()))
    return facts


def _factors(claim: Claim, text: str) -> list[float]:
    """A figure without a scale may have its header's, or its neighbour's: "$4 to $5 billion"."""
    shared = re.compile(r" ?(?:to|and|[-–]) ?\D?[\d.,]+ ?(\w+|%)").match(text, claim.figure.end)
    said = [shared[1]] if shared else re.findall(r"(?<![\w.'’])([A-Za-z]+?|%)s?(?!\w)", claim.headers)
    scales = SCALES | {"%": 0.01}
    factors = [scales[word.lower()] for word in said if word.lower() in scales]
    return [1.0, *factors] if claim.figure.scale == 1 and claim.figure.kind != "percent" else [1.0]


def _is_said_negative(claim: Claim, fact: Fact) -> bool:
    return bool(re.search(_NEGATIVE, f"{claim.before} {claim.after[:12]}".replace(fact.finding.label, "")))


def _sign_agrees(claim: Claim, fact: Fact) -> bool:
    if claim.figure.sign < 0 or not fact.value or re.search(r"(?i)\b(?:negative|minus) $", claim.before):
        return fact.value <= 0
    if claim.direction:
        return is_down(claim.direction) == (fact.value < 0)
    if fact.value > 0:
        return fact.is_outflow or not _is_said_negative(claim, fact)
    bracketed = claim.before.endswith("(") and claim.after.startswith(")")
    return not claim.figure.sign and (_is_said_negative(claim, fact) or bracketed or fact.measure == "drawdown")


def _mend(verdict: Verdict, fact: Fact, *, keep_digits: bool) -> None:
    claim = verdict.claim
    negative = not claim.direction and _is_said_negative(claim, fact)
    if negative and fact.value > 0 and not fact.is_outflow:
        return  # "a loss of $5" for a profit: no other number would make it true
    verdict.fact = fact
    if claim.direction and fact.value and is_down(claim.direction) != (fact.value < 0):
        verdict.wrong_word = claim.direction
    if claim.figure.sign or not (keep_digits and verdict.wrong_word):
        verdict.mended = format_value(fact.finding, signed=not (claim.direction or negative))


def _counts_things(claim: Claim) -> bool:
    """A small whole number, as in "its 3 peers" or a rank, is an amount only where it is given as a measure's."""
    figure, measure = claim.figure, claim.said["measure"]
    if not figure.text.isdigit() or figure.size > 20:
        return False
    its_noun = measure.term and measure.term.about == "measure" and measure.term.start == figure.end + 1
    predicate = re.search(r"(?:\b(?:was|is|of|at)|:) +$", claim.before) or (claim.headers and not claim.after.strip())
    return not (measure.place == Place.CLAUSE and (its_noun or predicate))
