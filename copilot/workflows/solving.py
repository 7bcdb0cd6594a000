"""A run's worksheet at work: each line is a subtask, which starts when the lines that it uses have ended."""

from collections.abc import Mapping, Sequence
from typing import Any

from copilot import events
from copilot.evidence.formatting import statement
from copilot.plan import Outcome, Subtask
from copilot.runtime.run import Run
from copilot.workflows.feed import LiveFeed
from copilot.workflows.graph import Graph
from copilot.worksheet.describe import findings_of, in_full
from copilot.worksheet.evaluate import Work
from copilot.worksheet.faults import Fault, Missing, UnknownName
from copilot.worksheet.feed import Pin
from copilot.worksheet.lint import keywords_of, pins_of
from copilot.worksheet.own_measures import defined_in
from copilot.worksheet.parse import LineFault, Sheet
from copilot.worksheet.present import Results, present
from copilot.worksheet.values import Display, Remark, Value

PREVIEWED = 5  # rows of each line, in its outcome


class Solver:
    """A subtask's id is its line's number."""

    def __init__(self, run: Run, pins: Sequence[Pin] = ()) -> None:
        self.run = run
        self.work = Work(Sheet([]), list(pins), owns=run.owns)
        self.faults: dict[int, LineFault] = {}

    async def solve(self, sheet: Sheet, fields: Mapping[int, Mapping[str, Any]] | None = None) -> None:
        """The worksheet takes the place of the last. The lines with which both begin are not worked out again.

        `fields` gives further fields of a line's subtask, such as a specialist's `role`.
        """
        run, work = self.run, self.work
        alike = [new.text == old.text for new, old in zip(sheet.lines, work.sheet.lines, strict=False)]
        same = [*alike, False].index(False)
        for kept in (work.results, self.faults, run.subtasks, run.outcomes):
            for number in [number for number in kept if number > same]:
                del kept[number]
        work.sheet, work.memo = sheet, {key: done for key, done in work.memo.items() if key[0] != "route"}
        work.pins[:0] = [pin for pin in pins_of(sheet) if pin not in work.pins]
        run.emit(events.WorksheetWritten(worksheet=sheet.text, lines=len(sheet.lines)))
        run.emit(events.Stage(name="solving"))
        graph = Graph(run, self._line)
        graph.extend(
            [
                Subtask(
                    id=line.number,
                    question=line.text,
                    depends_on=sorted(set(line.uses.values())),
                    keywords=keywords_of(line),
                ).model_copy(update=(fields or {}).get(line.number))
                for line in sheet.lines[same:]
            ]
        )
        await graph.finish()

    async def _line(self, run: Run, subtask: Subtask, earlier: list[Outcome]) -> Outcome:
        line = self.work.sheet.line(subtask.id)
        feed = LiveFeed(run, subtask, [statement(finding) for outcome in earlier for finding in outcome.findings])
        outcome = Outcome(subtask=subtask.id, interrupted=any(each.interrupted for each in earlier))
        try:
            result = await self.work.line(line, feed)
        except Missing as error:
            outcome.gaps = [str(error)] if str(error) else [gap for each in earlier for gap in each.gaps]
        except Fault as fault:
            self.faults[line.number] = LineFault(line, fault)
            outcome.gaps = [f"{fault}." if isinstance(fault, UnknownName) else str(self.faults[line.number])]
        else:
            values = _values(result)
            outcome.meaning = "; ".join(map(in_full, values[:3]))
            heads = [value.taking(range(min(len(value.rows), PREVIEWED))) for value in values[:PREVIEWED]]
            outcome.findings = [finding for head in heads for finding in findings_of(head, line=line.number)]
            outcome.gaps = list(dict.fromkeys(gap for value in values for gap in value.remarks.gaps))
        outcome.tools, outcome.tables = list(feed.tools), list(feed.used)
        return outcome

    @property
    def text(self) -> str:
        """The worksheet with its pins and definitions, which `calc` runs to the same figures with no model."""
        sheet = self.work.sheet
        written = pins_of(sheet)
        words = {word for line in sheet.lines for word in keywords_of(line)}
        needed = [
            pin for pin in self.work.pins if pin not in written and (pin.what in words or pin.what.isidentifier())
        ]
        owns = [own.line for name, own in self.work.used.items() if name not in defined_in(sheet)]
        return "\n".join([sheet.text, *dict.fromkeys(pin.line for pin in needed), *owns])

    def remarks(self, kind: str) -> list[str]:
        return [
            each.text for _, each in sorted(self.work.results.items()) if isinstance(each, Remark) and each.kind == kind
        ]

    def results(self, lines: Sequence[int] | None = None) -> Results:
        return present(self.work.sheet, self.work.results, lines)


def _values(result: Any) -> list[Value]:
    if isinstance(result, list | Display):
        return [value for part in (result.parts if isinstance(result, Display) else result) for value in _values(part)]
    return [result] * isinstance(result, Value)
