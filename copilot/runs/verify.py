"""Checking a saved answer again, with no model and no network.

It does not bind figures to findings anew, and compares no wording, so that a later version of the figure check or of
the labels cannot fail an old, sound run.
"""

import math
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from pydantic import BaseModel

from copilot import events
from copilot.answer import Answer
from copilot.check.figures import SCALES, Written, read_figures
from copilot.errors import CopilotError
from copilot.evidence.findings import Figure, Finding
from copilot.evidence.formatting import format_value
from copilot.evidence.sources import Cell, Given, Passage, Series, Source, leaves
from copilot.runs.database import file_digest
from copilot.runs.formulas import NoValue, evaluate
from copilot.runs.replay import Replay
from copilot.runs.saved import SavedRun, doubt_about

AMOUNTS = ("money", "percent", "points")  # a plain number may be part of a name, or a constant of a formula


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
    values = _Values(saved, answer)
    written = {(figure.start, figure.end): figure for figure in read_figures(answer.answer)}
    for figure in answer.figures:
        if doubt := doubt_about(figure):
            yield f"{doubt} Ask anew."
        if not figure.text or answer.answer[figure.start : figure.end] != figure.text:
            yield f"{figure.text} no longer stands at its place in the answer."
        elif figure.traced and not figure.source:
            yield f"{figure.text} is called traced, but has no source."
        elif figure.traced and figure.source:
            try:
                value = values.of(figure.source, figure.finding)
            except CopilotError as error:
                yield f"{figure.text} cannot be worked out again: {error}"
                continue
            own = written.get((figure.start, figure.end))
            if not figure.cites:  # a citation states no value; its words were found just now
                yield from _figure_problems(figure, [own] if own else read_figures(figure.text), value, answer)
            yield from _origin_problems(figure.text, figure.source, saved)
    for amount in _unlisted(saved, answer):
        yield f"{amount.text} stands in the answer, but not among its figures."


class _Values:
    """What a figure's worksheet gives now. A quotation, and a run from before worksheets, have only their source."""

    def __init__(self, saved: SavedRun, answer: Answer) -> None:
        self._saved, self._worksheet = saved, answer.worksheet
        self._of_sources: dict[str, Any] = {}  # since a query takes a process to run

    @cached_property
    def _replay(self) -> Replay:
        return Replay(self._saved, self._worksheet)

    def of(self, source: Source, finding: Finding | None) -> Any:
        if finding is None or finding.line is None or isinstance(source, Passage):
            if (key := source.model_dump_json()) not in self._of_sources:
                self._of_sources[key] = evaluate(source, self._saved.tables)
            return self._of_sources[key]
        agreeing = False
        for _, again in self._replay.rows_of(finding):
            if _read(again.source) == _read(source):
                return again.value
            agreeing = True
        if agreeing:
            raise NoValue("the worksheet reads other cells than the figure cites.")
        if (other := self._replay.in_place_of(finding)) and not _same_value(finding.value, other.value):
            return other.value
        raise NoValue(self._replay.failures.get(finding.line) or "no line of the worksheet gives it.")


def _read(source: Source) -> set[str]:
    return {leaf.model_dump_json(exclude={"tool", "provider"}) for leaf in leaves(source) if leaf.kind != "given"}


def _figure_problems(figure: Figure, readings: list[Written], value: Any, answer: Answer) -> Iterator[str]:
    finding, shown = figure.finding, f"{value:,.15g}" if isinstance(value, float) else f"{value!r:.100}"
    if finding and not _same_value(finding.value, value):
        yield f"{figure.text} rests on the value {finding.value!r:.100}, but its source now gives {shown}."
    elif figure.text == value or (finding and figure.text in _as_code_writes(finding)):
        return
    elif not (readings and all(_agrees(one, figure, value, answer) for one in readings)):
        yield f"{figure.text} does not agree with its source, which gives {shown}."


def _as_code_writes(finding: Finding) -> set[str]:
    return {format_value(finding), f"+{format_value(finding)}", format_value(finding, signed=not finding.change)}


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
    elif finding and finding.unit == "basis_points":
        value /= 10_000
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
    """Amounts outside the figures, but for those in the question and in the notes that code appended."""
    notes = [*answer.gaps, answer.error or "", answer.question]
    for event in saved.events:
        if isinstance(event, events.CompaniesResolved):
            notes += event.notes
        elif isinstance(event, events.SubtaskFinished):
            notes += getattr(event.outcome, "notes", [])  # of format 1
        elif isinstance(event, events.TableKept):
            notes += event.table.notes
    covered = [(figure.start, figure.end) for figure in answer.figures]
    covered += [found.span() for note in set(notes) - {""} for found in re.finditer(re.escape(note), answer.answer)]
    for written in read_figures(answer.answer):
        listed = any(start < written.end and written.start < end for start, end in covered)
        if written.kind in AMOUNTS and not listed:
            yield written
