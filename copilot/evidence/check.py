"""The figure check: each figure of a text is traced to a finding, or repaired, or visibly marked."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from copilot.evidence import vocabulary
from copilot.evidence.check_binding import Binder, Verdict
from copilot.evidence.check_claims import Reading
from copilot.evidence.check_directions import wrong_directions
from copilot.evidence.check_facts import facts_of
from copilot.evidence.check_quotes import Quotes
from copilot.evidence.check_terms import Glossary, content_words, follows, words
from copilot.evidence.figures import LIST_MARK, MONTH, readable, sentences
from copilot.evidence.findings import Entity, Figure, Finding

__all__ = ["MARK", "Checked", "check", "sentences", "unsupported_names"]

MARK = " [untraced]"
_MARKS = r"(?i) ?\[(?:un)?(?:traced|verified)\]"
_REPAIR_ROUNDS = 4  # a repaired date can change what its neighbours claim
Edit = tuple[int, int, str]


@dataclass(frozen=True)
class Checked:
    text: str
    figures: list[Figure]


def check(
    text: str,
    findings: Sequence[Finding],
    *,
    question: str = "",
    others: Sequence[Entity] = (),
    drop_untraced: bool = False,
) -> Checked:
    """`others` are companies that the text may name though they have no finding. Checking twice changes nothing."""
    glossary, facts = Glossary(findings, others), facts_of(findings)
    quotes = Quotes([fact.finding for fact in facts], question)
    # Only this check may say what is traced.
    while re.search(_MARKS, text):
        text = re.sub(_MARKS, "", text)
    replaced: dict[int, str] = {}
    repairs = 0
    while True:
        reading = Reading(text, glossary, question)
        verdicts = Binder(reading, facts, quotes).verdicts()
        edits = []
        if repairs < _REPAIR_ROUNDS:
            edits = list(_repairs(text, verdicts, replaced))
            edits = edits or [_turned(text, word) for word in wrong_directions(reading, verdicts, facts)]
        repairs += bool(edits)
        if not edits and drop_untraced:
            edits = list(_removals(text, reading, verdicts, replaced))
        if not edits:
            return _marked(text, verdicts, replaced)
        for start, end, new in sorted(set(edits), reverse=True):
            text = text[:start] + new + text[end:]
            replaced = {at + (len(new) - end + start) * (at >= end): old for at, old in replaced.items()}


def _repairs(text: str, verdicts: list[Verdict], replaced: dict[int, str]) -> Iterator[Edit]:
    for verdict in verdicts:
        figure, word = verdict.claim.figure, verdict.wrong_word
        if word:
            replaced.setdefault(figure.start, text[min(word.start(1), figure.start) : max(word.end(1), figure.end)])
            yield _turned(text, word)
        if verdict.mended and verdict.mended != figure.text:
            replaced.setdefault(figure.start, figure.text)
            yield figure.start, figure.end, verdict.mended


def _turned(text: str, word: re.Match[str]) -> Edit:
    start, new = word.start(1), words()["opposite"][word[1].lower()]
    if article := follows(r"\ban? $", text, start):
        start, new = article.start(), f"{'an' if new[0] in 'aeiou' else 'a'} {new}"
    return start, word.end(1), new.capitalize() if text[start].isupper() else new


def _removals(text: str, reading: Reading, verdicts: list[Verdict], replaced: dict[int, str]) -> Iterator[Edit]:
    untraced = [verdict.claim.figure.start for verdict in verdicts if not verdict.source]
    doomed: list[list[int]] = []
    for start, end in reading.sentences:
        if any(start <= place < end for place in untraced):
            if doomed and not text[doomed[-1][1] : start].strip(" "):
                start = doomed.pop()[0]
            doomed.append([start, end])
    for start, end in doomed:
        line = text.rfind("\n", 0, start) + 1
        first, rest = re.fullmatch(rf"{LIST_MARK}|\s*", text[line:start]), re.compile(r"[ \t]*(\n|$)?").match(text, end)
        assert rest
        if first and rest[1] is not None:
            paragraph = text[max(0, line - 2) : line] in ("", "\n\n") and text.startswith("\n", rest.end())
            start, end = line, rest.end() + paragraph
        elif rest[1] is None:
            end = rest.end()
        else:
            start = len(text[:start].rstrip(" "))
        for place in [place for place in replaced if start <= place < end]:
            del replaced[place]
        yield start, end, ""


def _marked(text: str, verdicts: list[Verdict], replaced: dict[int, str]) -> Checked:
    figures, shift = [], 0
    for verdict in verdicts:
        written, traced = verdict.claim.figure, verdict.source is not None
        start, end = written.start + shift, written.end + shift
        figures.append(
            Figure(
                text=written.text,
                traced=traced,
                source=verdict.source,
                start=start,
                end=end,
                finding=verdict.finding,
                replaced=replaced.get(written.start),
            )
        )
        if not traced:
            text, shift = text[:end] + MARK + text[end:], shift + len(MARK)
    return Checked(text, figures)


def unsupported_names(text: str, findings: Sequence[Finding], question: str = "") -> list[str]:
    """Capitalised names, as of people and firms, that stand in no finding and not in the question."""
    known = set(re.findall(r"\w+", " ".join([question, *(f.model_dump_json() for f in findings)]).lower()))
    plain, names = readable(text), []
    for start, end in sentences(text):
        if text[start] in "#|":  # headings and headers are capitalised anyway
            continue
        for found in re.compile(r"\b[A-Z]\w+(?:(?: | & |-)[A-Z]\w+)*").finditer(plain, start, end):
            name = found[0]
            opens = not re.search(r"\w[^:]*$", plain[start : found.start()])
            rest = name.partition(" ")[2] if opens and not plain.startswith(("'s", "’s"), found.end()) else name
            new = [word for word in content_words(re.sub(rf"{MONTH}|\w+day\b", "", rest)) if word not in known]
            if new and not vocabulary.mentions(name) and not re.fullmatch(r"[A-Z\d]{2,4}", name):
                names.append(name if content_words(name.partition(" ")[0]) else name.partition(" ")[2])
    return list(dict.fromkeys(names))
