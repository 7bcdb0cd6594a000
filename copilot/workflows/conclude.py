"""From a draft to an Answer: the last figure check, sources, gaps and status."""

from collections.abc import Iterable, Sequence
from datetime import date
from typing import Any

from copilot.agents.run import Run
from copilot.answer import Answer, Citation, Status, SubtaskReport
from copilot.evidence.check import check
from copilot.evidence.figures import read_figures
from copilot.evidence.findings import Figure, Finding
from copilot.evidence.rows import day_of
from copilot.evidence.sources import Cell, Given, Passage, Series, Source, leaves, table_ids
from copilot.evidence.tables import Table
from copilot.plan import Outcome

STALE = " is stale: "


def open_outcomes(run: Run) -> list[Outcome]:
    """All outcomes but those of side lines, and of failures that a later subtask took over."""
    reported = {
        number: outcome for number, outcome in sorted(run.outcomes.items()) if not run.subtasks[number].optional
    }
    for subtask in run.subtasks.values():
        if subtask.replaces is not None and subtask.id in run.outcomes:
            # The first failure names what is missing best, so a failed second try adds nothing to it.
            reported.pop(subtask.replaces if run.outcomes[subtask.id].status == "done" else subtask.id, None)
    return list(reported.values())


def gaps_of(run: Run) -> list[str]:
    return list(dict.fromkeys([*(gap for outcome in open_outcomes(run) for gap in outcome.gaps), *run.gaps]))


def notes_of(run: Run, findings: Sequence[Finding]) -> list[str]:
    """What the reader must know besides the figures: assumptions, rules, ties, stale or fictional data."""
    used = dict.fromkeys(name for finding in findings for name in table_ids(finding.source))
    of_tables = [note for name in used for note in run.tables[name].info.notes]
    of_subtasks = [note for _, outcome in sorted(run.outcomes.items()) for note in outcome.notes]
    # An agent's warning about stale data says the same as the table's own, in fewer words.
    told = {note.partition(STALE)[2] for note in of_subtasks} - {""}
    of_tables = [note for note in of_tables if note.partition(STALE)[2] not in told]
    return list(dict.fromkeys([*run.notes, *of_subtasks, *of_tables]))


def verdicts_of(run: Run) -> str:
    return " ".join(dict.fromkeys(verdict for outcome in open_outcomes(run) for verdict in outcome.verdicts))


def conclude(
    run: Run,
    text: str,
    *,
    findings: Sequence[Finding] | None = None,
    notes: Iterable[str] = (),
    gaps: Iterable[str] = (),
    status: Status | None = None,
    **extras: Any,
) -> Answer:
    """`notes` follow the text and hold no new amounts; `gaps` add to the subtasks'; `extras` go to Answer."""
    findings = run.findings if findings is None else list(findings)
    all_gaps = list(dict.fromkeys([*gaps_of(run), *gaps]))
    checked = check(text, findings, question=run.question, others=run.companies)
    if status is None:
        status = "unanswered" if not findings else "partial" if all_gaps else "answered"
    cited = [figure.finding for figure in checked.figures if figure.finding]
    extras.setdefault("charts", [chart for _, outcome in sorted(run.outcomes.items()) for chart in outcome.charts])
    extras.setdefault("interrupted", run.interrupted or any(outcome.interrupted for outcome in run.outcomes.values()))
    whole = "\n\n".join(filter(None, [checked.text, " ".join(notes)]))
    answer = Answer(
        run_id=run.id,
        workflow=run.workflow,
        question=run.question,
        status=status,
        answer=whole,
        subtasks=_subtasks(run),
        figures=[*checked.figures, *_echoed(whole, len(checked.text), run.question)],
        gaps=all_gaps,
        usage=run.budget.usage,
        model=run.model_name,
        sources=citations(run, [*cited, *(finding for finding in findings if finding.key)]),
        findings=findings,
        **extras,
    )
    answer._tables, answer._folder = dict(run.tables), run.folder
    return answer


def _echoed(text: str, start: int, question: str) -> list[Figure]:
    """A note or gap may repeat an amount from the question."""
    asked = {figure.text for figure in read_figures(question) if figure.kind in ("money", "percent")}
    return [
        Figure(
            text=f.text, traced=True, source=Given(quote=f.text, value=f.size * (f.sign or 1)), start=f.start, end=f.end
        )
        for f in (read_figures(text) if asked else [])
        if f.start >= start and f.text in asked
    ]


def _subtasks(run: Run) -> list[SubtaskReport]:
    reports = []
    for number, subtask in sorted(run.subtasks.items()):
        outcome = run.outcomes.get(number)
        status, tools = (outcome.status, outcome.tools) if outcome else ("unfinished", [])
        reports.append(SubtaskReport(**subtask.model_dump(), tools=tools, status=status))
    return reports


def citations(run: Run, findings: Iterable[Finding]) -> list[Citation]:
    found: dict[tuple[str, str], Citation] = {}
    for leaf in (leaf for finding in findings for leaf in leaves(finding.source)):
        for table in (run.tables[name] for name in table_ids(leaf)):
            citation = _citation(table, leaf)
            known = found.setdefault((table.id, citation.subject), citation)
            known.data_date = max(filter(None, [known.data_date, citation.data_date]), default=None)
    return list(found.values())


def _citation(table: Table, leaf: Source) -> Citation:
    info, subject, url = table.info, str(table.info.arguments.get("symbol", "")), None
    if isinstance(leaf, Passage):
        subject, url = ", ".join(filter(None, (leaf.title, leaf.location))), leaf.url
    return Citation(
        table=info.id,
        tool=info.tool,
        provider=info.provider,
        subject=subject,
        data_date=_data_date(table, leaf),
        fetched_at=info.fetched_at,
        url=url,
    )


def _data_date(table: Table, leaf: Source) -> date | None:
    if table.info.date_column and isinstance(leaf, Cell | Passage | Series):
        row = leaf.last_row if isinstance(leaf, Series) else leaf.row
        return day_of(table.value(row, table.info.date_column))
    return table.info.last_date
