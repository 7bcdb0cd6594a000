"""Checking a saved answer again, with no model and no network.

It does not bind figures to findings anew, so that a later version of the figure check cannot fail an old, sound run.
"""

import math
import re
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from copilot import events
from copilot.answer import Answer
from copilot.check.figures import SCALES, Written, read_figures
from copilot.errors import CopilotError
from copilot.evidence.findings import Figure, Finding
from copilot.evidence.sources import Cell, Given, Passage, Series, Source, leaves
from copilot.runs.database import file_digest
from copilot.runs.formulas import evaluate
from copilot.runs.saved import SavedRun

SMALL_COUNT = 20  # "its 3 peers" is no amount


class Verification(BaseModel):
    run_id: str
    ok: bool
    checked: int  # figures that were worked out again
    untraced: int  # figures that the answer itself marks as resting on nothing
    tables: int
    problems: list[str]


def verify(saved: SavedRun) -> Verification:
    problems = [f"A saved {kind} event was changed after it was written." for kind in saved.altered]
    problems += _table_problems(saved)
    figures = saved.answer.figures if saved.answer else []
    if saved.answer:
        problems += _answer_problems(saved, saved.answer)
    else:
        problems.append(f"The run has no answer yet. Finish it with `fincopilot runs resume {saved.started.run_id}`.")
    traced = sum(figure.traced for figure in figures)
    return Verification(
        run_id=saved.started.run_id,
        ok=not problems,
        checked=traced,
        untraced=len(figures) - traced,
        tables=len(saved.tables),
        problems=list(dict.fromkeys(problems)),
    )


def _table_problems(saved: SavedRun) -> Iterator[str]:
    for name in saved.tables:
        try:
            if file_digest(saved.folder / f"{name}.parquet") != saved.hashes.get(name):
                yield f"Table {name} was changed after it was saved."
        except OSError as error:
            yield f"Table {name} cannot be read: {error.strerror}."


def _answer_problems(saved: SavedRun, answer: Answer) -> Iterator[str]:
    values: dict[str, Any] = {}  # by source, since a query takes a process to run
    written = {(figure.start, figure.end): figure for figure in read_figures(answer.answer)}
    for figure in answer.figures:
        if not figure.text or answer.answer[figure.start : figure.end] != figure.text:
            yield f"{figure.text} no longer stands at its place in the answer."
        elif figure.traced and not figure.source:
            yield f"{figure.text} is called traced, but has no source."
        elif figure.traced and figure.source:
            try:
                if (key := figure.source.model_dump_json()) not in values:
                    values[key] = evaluate(figure.source, saved.tables)
            except CopilotError as error:
                yield f"{figure.text} cannot be worked out again: {error}"
                continue
            own = written.get((figure.start, figure.end))
            yield from _figure_problems(figure, [own] if own else read_figures(figure.text), values[key], answer)
            yield from _origin_problems(figure.text, figure.source, saved)
    for amount in _unlisted(saved, answer):
        yield f"{amount.text} stands in the answer, but not among its figures."


def _figure_problems(figure: Figure, readings: list[Written], value: Any, answer: Answer) -> Iterator[str]:
    finding, shown = figure.finding, f"{value:,.15g}" if isinstance(value, float) else f"{value!r:.100}"
    if finding and not _same_value(finding.value, value):
        yield f"{figure.text} rests on the value {finding.value!r:.100}, but its source now gives {shown}."
    elif figure.text != value and not (readings and all(_agrees(one, figure, value, answer) for one in readings)):
        yield f"{figure.text} does not agree with its source, which gives {shown}."


def _origin_problems(text: str, source: Source, saved: SavedRun) -> Iterator[str]:
    for leaf in leaves(source):
        if isinstance(leaf, Cell | Series | Passage):
            info = saved.tables[leaf.table].info
            if (leaf.tool, leaf.provider) != (info.tool, info.provider):
                yield f"{text} cites {leaf.tool} ({leaf.provider}), but its table is {info.tool} ({info.provider})."


def _same_value(stated: Any, value: Any) -> bool:
    if isinstance(stated, float) and isinstance(value, float):
        return math.isclose(stated, value, rel_tol=1e-9, abs_tol=1e-12)
    return bool(stated == value)


def _agrees(written: Written, figure: Figure, value: Any, answer: Answer) -> bool:
    """Whether the figure is the value itself, or stands in the words or the period that go with the value."""
    finding, words = figure.finding, [value] if isinstance(value, str) else []
    if isinstance(figure.source, Given):
        words.append(figure.source.quote)
    if finding:
        words += [*_names(finding), finding.period.label, str(finding.period.start), str(finding.period.end)]
    if isinstance(figure.source, Passage):
        words += [figure.source.title, figure.source.location]
    if any(_repeats(written, other) for text in words for other in read_figures(text)):
        return True
    if written.day or not isinstance(value, float):
        return False
    if finding and (finding.unit == "percent" or (finding.currency == "GBp" and written.kind != "plain")):
        value /= 100
    if written.sign * value < 0 or not _in_currency(written, finding):
        return False
    return any(_rounds_to(abs(value) / factor, written) for factor in _factors(written, answer.answer))


def _factors(written: Written, text: str) -> set[float]:
    """A figure without a scale may have that of a table's header, or of its neighbour: "$4 to $5 billion"."""
    if written.scale != 1 or written.kind == "percent":
        return {1.0}
    block = text[: written.start].rpartition("\n\n")[2] + text[written.start :].partition("\n\n")[0]
    near = block if "|" in block else "".join(re.findall(r"^ ?(?:to|and|[-–]) ?\D?[\d.,]+ ?\S+", text[written.end :]))
    scales = SCALES | {"%": 0.01}
    said = re.findall(r"(?<![a-z])([a-z]+?)s?\b", near.lower()) + re.findall("%", near)
    return {1.0, *(scales[word] for word in said if word in scales)}


def _in_currency(written: Written, finding: Finding | None) -> bool:
    currency = finding and (finding.currency or finding.entity.currency)
    return not currency or written.currency in (None, currency.upper())


def _rounds_to(size: float, written: Written) -> bool:
    return abs(written.size - size) <= written.step * 0.501 + size * 1e-12


def _repeats(written: Written, other: Written) -> bool:
    if written.day or other.day:
        return bool(written.day and other.day and written.day.covers(other.day))
    return (written.kind, written.currency) == (other.kind, other.currency) and _rounds_to(other.size, written)


def _names(finding: Finding) -> list[str]:
    return [finding.entity.title, *finding.entity.aliases, finding.label, *finding.details.values()]


def _unlisted(saved: SavedRun, answer: Answer) -> Iterator[Written]:
    """Amounts outside the figures, but for those in names, in the question and in the notes that code appended."""
    notes = [*answer.gaps, answer.error or "", answer.question]
    names = [name for finding in answer.findings for name in _names(finding)]
    for event in saved.events:
        if isinstance(event, events.CompaniesResolved):
            notes += event.notes
            names += [name for company in event.companies for name in (company.title, *company.aliases)]
        elif isinstance(event, events.SubtaskFinished):
            notes += event.outcome.notes
        elif isinstance(event, events.TableKept):
            notes += event.table.notes
    covered = [(figure.start, figure.end) for figure in answer.figures]
    covered += [found.span() for note in set(notes) - {""} for found in re.finditer(re.escape(note), answer.answer)]
    in_names = {figure.text for name in set(names) for figure in read_figures(name)}
    for written in read_figures(answer.answer):
        counts = written.text.isdigit() and written.size <= SMALL_COUNT
        names_something = written.kind == "plain" and written.text in in_names
        listed = any(start <= written.start and written.end <= end for start, end in covered)
        if not (written.day or counts or names_something or listed):
            yield written
