"""Findings as a report's sentences, quotations and tables. Whatever others wrote stays text in them."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from urllib.parse import quote, urlsplit

from copilot.charts.plot import capitalised
from copilot.evidence.facts import facts
from copilot.evidence.figures import read_figures, sentences
from copilot.evidence.findings import Entity, Finding
from copilot.evidence.formatting import format_value, statement, subject
from copilot.evidence.sources import Passage

_MARKUP = r"!?\[[^\]]*\]\([^)]*\)|\]\(|<[^>]*>|https?://\S+|\||[“”]{2}"


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def plain(text: str) -> str:
    """One line that is safe in a heading or a table's cell."""
    return " ".join(re.sub(r"[|\[\]<>*`#\\]", " ", text).split())


def said(findings: Sequence[Finding]) -> list[str]:
    """Sentences without the company's name, for a text that is about nothing else."""
    nameless = [finding.model_copy(update={"entity": Entity()}) for finding in findings]
    return [capitalised(sentence.removeprefix("The ")) for sentence in facts(nameless)]


def name_of(finding: Finding) -> str:
    """What a table calls it."""
    return "Price return" if finding.change and finding.measure == "close" else capitalised(finding.label)


def with_pronouns(text: str, like: Finding) -> str:
    """Of sentences in a row that each open with the name of that finding's company, only the first keeps it."""
    opening = subject(like.model_copy(update={"label": ""}))
    spans = sentences(text)
    for (before, _), (start, _) in reversed(list(pairwise(spans))):
        if text.startswith((opening, "Its "), before) and text.startswith(opening, start):
            text = f"{text[:start]}Its {text[start + len(opening) :]}"
    return text


def merged_notes(notes: Sequence[str]) -> list[str]:
    """Notes that differ only in the tool that they are about become one."""
    tools: dict[tuple[str, ...], list[str]] = {}
    for note in notes:
        before, *rest = re.split(r"(?<= for )([a-z_]+(?:\.[a-z_]+)+)", note, maxsplit=1)
        tools.setdefault((before, *rest[1:]), []).extend(rest[:1])
    return [" ".join(listed(names).join(parts).split()) for parts, names in tools.items()]


def signed(change: Finding) -> str:
    return "+" * (float(change.value) > 0) + format_value(change).replace("percentage points", "pp")


def grid(header: Sequence[str], rows: Iterable[Sequence[str]], *, text_columns: Sequence[int] = (0,)) -> str:
    rule = [":--" if number in text_columns else "--:" for number in range(len(header))]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def quotable(finding: Finding) -> Finding:
    """A passage cut to its longest stretch without links or markup, which a page would otherwise obey."""
    if not isinstance(source := finding.source, Passage):
        return finding
    words = max(re.split(_MARKUP, source.quote), key=len).strip()
    place = {"title": plain(source.title), "location": plain(source.location), "quote": words}
    return finding.model_copy(update={"value": words, "source": source.model_copy(update=place)})


def quoted(finding: Finding, *, headed: bool = False) -> str:
    """The passage with its place, and where it has them, its date and link. With `headed`, its heading leads."""
    source, lead, after = finding.source, "", []
    assert isinstance(source, Passage)
    # An amount in a heading is traced only within the finding's own sentence.
    if headed and source.location and not read_figures(source.location):
        lead, source = f"**{source.location}.**", source.model_copy(update={"location": ""})
    if finding.period.end:
        after.append(f"Dated {finding.period.end}")
    if site := re.match(r"https?://[\w.-]+", url := source.url or "", re.IGNORECASE):
        after.append(f"[{urlsplit(site[0]).hostname}]({quote(url, safe=':/?&=#%+,;@~')})")
    sentence = statement(finding.model_copy(update={"source": source}))
    return " ".join(filter(None, [lead, sentence, ", ".join(after)])) + "." * bool(after)
