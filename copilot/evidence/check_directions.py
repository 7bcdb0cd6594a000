"""Direction words that have no figure of their own, and that the findings contradict."""

import re
from collections.abc import Iterator, Sequence

from copilot.evidence.check_binding import Verdict
from copilot.evidence.check_claims import Reading, Span
from copilot.evidence.check_facts import Fact
from copilot.evidence.check_terms import content_words, follows, is_down, words

# Negated, supposed or quoted, a direction is not the writer's claim.
_UNCLAIMED = r"(?i)\b(?:not|no|never|neither|if|whether|will|would|could|may|might)\b|n['’]t|[\"“”?]"
_COMPARES = r"above|below|exceed\w*|trail\w*|\w+(?= (?:on |in )?(?:§+ )?than\b)|(?:higher|lower|larger|smaller)(?= §)"


def wrong_directions(reading: Reading, verdicts: Sequence[Verdict], facts: Sequence[Fact]) -> Iterator[re.Match[str]]:
    own = {claim.direction.start(1) for claim in reading.claims if claim.direction}
    for sentence in reading.sentences:
        found = re.compile(r"(\w+)").finditer(reading.bare, *sentence)
        loose = [word for word in found if word[1].lower() in words()["opposite"] and word.start() not in own]
        if not loose or re.search(_UNCLAIMED, reading.text[slice(*sentence)]):
            continue
        bound = [v for v in verdicts if v.fact and sentence[0] <= v.claim.figure.start < sentence[1]]
        levels = [verdict for verdict in bound if verdict.fact and not verdict.fact.is_change]
        for word in loose:
            if re.compile(_COMPARES).match(reading.bare, word.start()):
                rises = _compared(reading, sentence, word, levels) if len(loose) == 1 else None
            else:
                rises = _moved(reading, sentence, word, levels, facts)
            if rises is not None and rises == is_down(word):
                yield word


def _compared(reading: Reading, sentence: Span, word: re.Match[str], levels: list[Verdict]) -> bool | None:
    """Whether the value on the word's left is the greater, where the sentence is about two values and nothing else."""
    pair = [verdict.fact for verdict in levels if verdict.fact]
    if (
        len(pair) != 2
        or len({(f.finding.unit, f.finding.currency) for f in pair}) > 1
        or min(f.value for f in pair) <= 0
    ):
        return None
    if any(not term.values & (pair[0].measures | pair[1].measures) for term in reading.terms_in(sentence, "measure")):
        return None
    # Each side stands where the words stand that tell it from the other.
    about = (
        "entity" if pair[0].entity != pair[1].entity else "measure" if pair[0].measure != pair[1].measure else "time"
    )
    places = [(verdict.claim.said[about].term or verdict.claim.figure).start for verdict in levels]
    right = max(places)
    if not min(places) < word.start() < right or content_words(reading.bare[word.end() : right]):
        return None
    left, other = pair if places[0] < right else pair[::-1]
    return None if left.value == other.value else left.value > other.value


def _moved(
    reading: Reading, sentence: Span, word: re.Match[str], levels: list[Verdict], facts: Sequence[Fact]
) -> bool | None:
    """Whether the measure rose: by two of its values in the sentence, else by its change over the period named."""
    clause = re.compile(r"(?:(?!\b(?:and|but|while)\b)[^,;.])*").match(reading.bare, word.end(), sentence[1])
    if not clause or content_words(clause[0]) or word[1].lower() in words()["comparing"] | words()["losing"]:
        return None
    following = [v.fact for v in levels if v.fact and word.end() <= v.claim.figure.start < clause.end()]
    if following and re.match(r"(?: [a-z§]+)*? (?:to|from) ", clause[0]):
        kind = (following[0].entity, following[0].finding.label)
        pair = {v.fact.order: v.fact.value for v in levels if v.fact and (v.fact.entity, v.fact.finding.label) == kind}
        if len(pair) == 2:
            before, after = (value for _, value in sorted(pair.items()))
            return after > before if before != after and min(before, after) >= 0 else None
    head = (sentence[0], word.start())
    entities, measures = reading.terms_in(head, "entity"), reading.terms_in(head, "measure")
    times = reading.terms_in(sentence, "time")
    if len(times) != 1 or not entities or not measures or reading.terms_in(sentence, "quarter"):
        return None
    modifier = follows(r"\w+[ -]$", reading.bare, measures[-1].start)
    if reading.bare[measures[-1].end : word.start()].strip() or (modifier and content_words(modifier[0])):
        return None
    changes = [f for f in facts if f.is_change and f.entity in entities[-1].values and f.measures & measures[-1].values]
    (when,) = times[0].values
    # "In 2025" speaks of that year's change, not of a longer one that ends in it.
    changes = [f for f in changes if f.is_of(when) and (when.first or (f.years and f.years[-1] - f.years[0] <= 1))]
    ways = {fact.value > 0 for fact in changes if fact.value and not fact.finding.period.quarter}
    return ways.pop() if len(ways) == 1 else None
