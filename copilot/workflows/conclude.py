"""From checked text to an Answer: notes, sources, gaps and status."""

from collections.abc import Iterable
from datetime import date
from typing import Any

from copilot.answer import Answer, Citation, Status, SubtaskReport
from copilot.check.prose import Prose
from copilot.check.shown import Shown
from copilot.evidence.findings import Finding
from copilot.evidence.rows import day_of
from copilot.evidence.sources import Cell, Passage, Series, Source, leaves, table_ids
from copilot.evidence.tables import Table
from copilot.plan import Chart
from copilot.runtime.run import Run


def gaps_of(run: Run) -> list[str]:
    """A side line's failure is no gap."""
    outcomes = [outcome for number, outcome in sorted(run.outcomes.items()) if not run.subtasks[number].optional]
    return list(dict.fromkeys([*(gap for outcome in outcomes for gap in outcome.gaps), *run.gaps]))


def conclude(
    run: Run,
    text: Prose,
    shown: Shown | None = None,
    *,
    notes: Iterable[str] = (),
    gaps: Iterable[str] = (),
    status: Status | None = None,
    **extras: Any,
) -> Answer:
    """`notes` follow the text; `gaps` add to the subtasks'; `extras` go to Answer."""
    findings = shown.findings if shown else []
    untraced = [figure.text for figure in text.figures if not figure.traced and not figure.cites] if findings else []
    all_gaps = list(dict.fromkeys([*gaps_of(run), *gaps]))
    all_gaps += [f"No result supports {', '.join(untraced)}."] * bool(untraced)
    all_gaps += ["No passage supports what is marked [no source]."] * any(
        f.cites and not f.traced for f in text.figures
    )
    status = status or ("unanswered" if not text.text else "partial" if all_gaps else "answered")
    if status == "unanswered" and not all_gaps:
        all_gaps = ["The worksheet gives no result."]
    said = [*run.notes, *notes] if text.text else ["I could not answer this.", *all_gaps[:2]]
    whole, remarks = Prose(), Prose()
    remarks.own(" ".join(dict.fromkeys(said)))
    whole.extend(text)
    whole.extend(remarks, "\n\n")
    extras.setdefault("charts", [item for item in (shown.items if shown else []) if isinstance(item, Chart)])
    extras.setdefault("interrupted", run.interrupted or any(outcome.interrupted for outcome in run.outcomes.values()))
    extras.setdefault("worksheet", run.worksheet)
    answer = Answer(
        run_id=run.id,
        workflow=run.workflow,
        question=run.question,
        status=status,
        answer=whole.text,
        subtasks=_subtasks(run),
        figures=whole.figures,
        gaps=all_gaps,
        usage=run.budget.usage,
        model=run.model_name,
        sources=citations(run, [*(f.finding for f in whole.figures if f.finding), *(f for f in findings if f.key)]),
        findings=findings,
        **extras,
    )
    answer._tables, answer._folder = dict(run.tables), run.folder
    return answer


def _subtasks(run: Run) -> list[SubtaskReport]:
    reports = []
    for number, subtask in sorted(run.subtasks.items()):
        outcome = run.outcomes.get(number)
        status, tools = (outcome.status, outcome.tools) if outcome else ("unfinished", [])
        meaning = outcome.meaning if outcome else ""
        reports.append(SubtaskReport(**subtask.model_dump(), tools=tools, status=status, meaning=meaning))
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
        subject, url = leaf.place, leaf.url
    elif isinstance(leaf, Cell):
        subject = leaf.location or subject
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
