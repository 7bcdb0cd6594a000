"""Events as lines for people to read."""

import re

from copilot import events

# Control characters could drive a terminal, and direction overrides could disguise what a line says.
CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def describe(event: events.Event) -> str | None:
    """One line, safe to print; None for an event that isn't worth one."""
    text = _words(event)
    return None if text is None else CONTROLS.sub("", " ".join(text.split()))


def _words(event: events.Event) -> str | None:
    match event:
        case events.RunStarted():
            return f"run {event.run_id}: {event.workflow} as of {event.today}: {event.question}"
        case events.Notice():
            return f"notice: {event.text}"
        case events.Stage():
            return event.name
        case events.CompaniesResolved():
            names = ", ".join(company.title for company in event.companies) or "none"
            return " ".join([f"companies: {names}.", *event.notes])
        case events.WorksheetWritten():
            return "worksheet: " + " | ".join(event.worksheet.splitlines())
        case events.Pinned():
            return event.line
        case events.SubtasksAdded():
            steps = (
                f"{subtask.id}. {subtask.question}"
                + (f" (after {', '.join(map(str, subtask.depends_on))})" if subtask.depends_on else "")
                + (f" (added: {subtask.reason})" if subtask.reason else "")
                for subtask in event.subtasks
            )
            return "plan: " + " | ".join(steps)
        case events.SubtaskStarted():
            return f"subtask {event.subtask} started"
        case events.ToolsRetrieved():
            scores = ", ".join(f"{name} {score:.2f}" for name, score in event.scores.items())
            return f"subtask {event.subtask} searched for {', '.join(event.keywords)}: {scores or 'no tool'}"
        case events.ToolCalled():
            caller = "" if event.subtask is None else f"subtask {event.subtask} "
            arguments = ", ".join(f"{name}={value!r:.200}" for name, value in event.arguments.items())
            result = "; ".join([f"failed: {event.error}" if event.error else f"table {event.table}", *event.warnings])
            return f"{caller}called {event.tool}({arguments}) in {event.seconds:.2f} s: {result}"
        case events.TableKept(table=table):
            span = f", {table.first_date} to {table.last_date}" if table.first_date else ""
            return f"kept {table.id}: {table.tool} ({table.provider}), {table.row_count:,} rows{span}"
        case events.ModelReplied(exchange=exchange):
            tokens = f"{exchange.input_tokens:,} tokens in, {exchange.output_tokens:,} out"
            return f"{exchange.role} ({exchange.model}) replied in {exchange.seconds:.1f} s: {tokens}"
        case events.SubtaskFinished(outcome=outcome):
            ending = f"subtask {outcome.subtask} {outcome.status}, findings: {len(outcome.findings)}"
            return "; ".join([ending, *(f"gap: {gap}" for gap in outcome.gaps)])
        case events.Reviewed(review=review):
            verdict = f"review {review.rounds}: {'approved' if review.approved else 'not approved'}"
            return "; ".join([verdict, *review.objections])
        case events.RunFinished(answer=answer):
            traced = sum(figure.traced for figure in answer.figures)
            cause = f"; {answer.error}" if answer.error else ""
            return f"{answer.status}: {traced} of {len(answer.figures)} figures traced{cause}"
    return None
