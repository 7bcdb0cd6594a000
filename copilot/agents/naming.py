"""Which measures a request names: misspelt, scattered over the sentence, narrowed, or as a ratio of two."""

import re
from collections.abc import Sequence
from itertools import pairwise

from copilot.agents import wording
from copilot.evidence.periods import blank
from copilot.evidence.vocabulary import Measure, Mention, known_words, longer_name, mentions

BAR = {"open", "high", "low", "close", "volume"}
LISTED = r",? (?:and )?(?:the )?|/"


def without(text: str, found: Sequence[Mention]) -> str:
    for mention in found:
        text = blank(text, mention.start, mention.end)
    return text


def is_slip(word: str, meant: str) -> bool:
    """One letter off, or two swapped. Another first letter or ending more often makes another word."""
    from rapidfuzz.distance import OSA

    alike = word[0] == meant[0] and (word[-1] == meant[-1] or (len(word) > 6 and meant.startswith(word)))
    return alike and OSA.distance(word, meant, score_cutoff=1) == 1


def respelt(text: str, strange: Sequence[str]) -> str:
    """A strange word is mended only where that makes the name of a measure."""
    for word in (word for word in strange if len(word) > 4 and word.islower() and word not in known_words()):
        for meant in sorted(known for known in known_words() if is_slip(word, known)):
            mended, place = text.replace(word, meant), text.index(word)
            made = [mention for mention in mentions(mended) if mention.start <= place < mention.end]
            # Beside another measure, a word that would be one by itself is more likely right: "debit card revenue".
            if made and (made[0].end - made[0].start > len(meant) + 1 or not mentions(text)):
                text = mended
                break
    return text


def gathered(text: str, rest: str, named: list[Mention], hinted: list[Mention]) -> tuple[list[Mention], str]:
    """Words left over anywhere may complete a name: "How much cash did its operations bring in?"."""
    spare = list(wording.strange_words(rest))
    found = []
    starts: Sequence[Mention | None] = named or hinted
    for mention in starts or [None]:
        own = text[mention.start : mention.end] if mention else ""
        measure, used = longer_name(own, [word[0] for word in spare])
        if any(word[0].islower() and word[0] not in used for word in spare):
            measure, used = None, []  # among several loose words, one fits some name by chance
        places = [word for word in spare if word[0] in used]
        for word in places:
            rest = blank(rest, *word.span())
            spare.remove(word)
        if measure:
            found.append(Mention(*(mention[:2] if mention else places[0].span()), measure))
        elif mention and named:
            found.append(mention)
    return found, rest


def unpadded(text: str, named: list[Mention]) -> list[Mention]:
    """In "How much cash went on dividends?" the cash is no second measure."""
    flows = any(mention.measure.at.keys() & {"cash", "income"} for mention in named)
    held = re.search(r"(?i)\b(have|has|had|hold|held|sit|sitting)\b(?!.*\b(spent|paid|used)\b)", text)
    padding = () if held or not flows else ("how much cash", "net cash")
    return [mention for mention in named if not text[: mention.end].lower().endswith(padding)] or named


def qualified(text: str, rest: str, mention: Mention) -> str | None:
    """The measure with the word that narrows it, as in "cloud revenue"."""
    if mention.measure.unit == "text":
        return None
    before = re.search(r"(\w[\w&\-]*) $", rest[: mention.start])
    after = re.match(
        r" (?:(?:from|by|per|excluding|without|ex|in(?= [A-Z][a-z])) (?:its |the )?)?(\w[\w&\-]*)", rest[mention.end :]
    )
    if before and not wording.is_idle(before[1].lower() if before.start() == 0 else before[1]):
        return text[before.start() : mention.end]
    if after and not wording.is_idle(after[1]):
        return text[mention.start : mention.end + after.end()]
    part = wording.pattern("part").search(rest)
    return f"{text[mention.start : mention.end]} of the {part[0]}" if part else None


def bars(text: str, named: list[Mention], hinted: list[Mention]) -> list[Mention]:
    """Alone, "high" or "open" may mean anything. In "high, low and close" they are prices."""
    fields = sorted((m for m in named + hinted if m.measure.name in BAR), key=lambda mention: mention.start)
    pairs = [pair for pair in pairwise(fields) if re.fullmatch(LISTED, text[pair[0].end : pair[1].start])]
    listed = [mention for mention in hinted if any(mention in pair for pair in pairs)]
    return sorted(named + listed, key=lambda mention: mention.start)


def divided(text: str, named: list[Mention]) -> list[Mention]:
    """One measure as a share or multiple of another becomes a measure of its own."""
    for first, second in pairwise(named):
        if first.measure != second.measure and (ratio := _read_ratio(text, first, second)):
            later = [mention for mention in named if mention.start > second.start]
            others = [m for m in named if m.start < first.start] + divided(text, later)
            parts = (first.measure, second.measure)
            return [Mention(first.start, second.end, ratio), *(m for m in others if m.measure not in parts)]
    return named


def _read_ratio(text: str, first: Mention, second: Mention) -> Measure | None:
    between = text[first.end : second.start]
    share = "how many dollars" not in text.lower()
    of_second = wording.pattern("share_of").search(between) or wording.pattern("whole").search(between)
    if of_second or wording.pattern("share_of_it").search(text, second.end):
        return _ratio(first.measure, second.measure, share=share)
    if wording.pattern("whole").search(text[: first.start]):
        if re.search(r"(?i)\bafter\b", between):
            whole, part = first.measure, second.measure
            label, formula = f"{whole.label} left after {part.label}", f"1 - {part.name} / {whole.name}"
            return Measure(name=f"{whole.name}_after_{part.name}", label=label, unit="fraction", formulas=[formula])
        return _ratio(second.measure, first.measure, share=share)
    comparing = re.search(r"(?i)\bcompar", text) and "to" in between.split()
    if (wording.pattern("divided_by").search(between) and not comparing) or "how many times" in text.lower():
        return _ratio(first.measure, second.measure, share="percent" in text.lower())
    return None


def _ratio(above: Measure, below: Measure, *, share: bool) -> Measure:
    return Measure(
        name=f"{above.name}_over_{below.name}",
        label=f"{above.label} {'as a share of' if share else 'divided by'} {below.label}",
        unit="fraction" if share else above.unit if below.unit == "count" else "ratio",
        formulas=[f"{above.name} / {below.name}"],
    )
