"""A finished answer as Workspace shows it: text, tables, charts and citations."""

import base64
import html
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from openbb_ai import chart, citations, message_chunk, table
from openbb_ai.models import BaseSSE, Citation, ClientArtifact, MessageArtifactSSE, SourceInfo
from pydantic_core import to_json

from copilot import answer as answers
from copilot.evidence.findings import Finding
from copilot.evidence.formatting import format_value
from copilot.evidence.sources import Formula, table_ids
from copilot.evidence.tables import Table
from copilot.frontends.http.desk import Desk

RUN_LINE = "Saved as run `{}`"
MAX_TABLES = 4
MAX_ROWS = 200
MAX_CHARTS = 4
FEWEST_BARS = 3

_PICTURE = re.compile(r"!\[([^\]\n]*)\]\([^)\n]*\)")


def answer_events(answer: answers.Answer, desk: Desk) -> list[BaseSSE]:
    cited = list(dict.fromkeys(source.table for source in answer.sources))[:MAX_TABLES]
    return [
        message_chunk(_text(answer, desk)),
        *([_findings_table(answer)] if answer.findings else []),
        *(_data_table(answer._tables[name], answer.run_id) for name in cited),
        *(list(_pictures(answer, desk)) or list(_bar_charts(answer))[:MAX_CHARTS]),
        *_worksheet_tables(answer),
        *([citations([_citation(source) for source in answer.sources])] if answer.sources else []),
    ]


def _text(answer: answers.Answer, desk: Desk) -> str:
    gaps = "\n".join(f"- {desk.plain(gap)}" for gap in answer.gaps if gap not in answer.answer)
    said = desk.plain(answer.answer) if answer.status == "unanswered" else answer.answer
    parts = [_PICTURE.sub(r"*\1*", said), gaps and f"**Not found**\n\n{gaps}"]
    # Workspace renders Markdown: no words of a vendor's or a model's may become a tag or load a picture.
    text = re.sub(r"<(?=[A-Za-z/!?])", "&lt;", "\n\n".join(filter(None, parts))).replace("![", "!\\[")
    traced = f"{sum(figure.traced for figure in answer.figures)} of {len(answer.figures)} figures traced. "
    return f"{text}\n\n{traced if answer.figures else ''}{RUN_LINE.format(answer.run_id)}."


def _findings_table(answer: answers.Answer) -> BaseSSE:
    def origin(finding: Finding) -> str:
        tools = ", ".join(dict.fromkeys(answer._tables[name].info.tool for name in table_ids(finding.source)))
        return f"{finding.source.formula}, over {tools}" if isinstance(finding.source, Formula) else tools

    rows = [
        {
            "Subject": finding.entity.title,
            "Measure": finding.label,
            "Period": finding.period.label,
            "Value": format_value(finding),
            "Source": origin(finding),
        }
        for finding in answer.findings[:MAX_ROWS]
    ]
    return table(rows, name=f"Findings of {answer.run_id}", description="The facts that the answer was written from.")


def _worksheet_tables(answer: answers.Answer) -> Iterator[BaseSSE]:
    if lines := [{"Line": line.id, "Formula": line.question, "Means": line.meaning} for line in answer.subtasks]:
        yield table(lines, name=f"Worksheet of {answer.run_id}", description="A follow-up changes these lines.")
    if assumed := [{"Name": each.name, "Value": each.value, "From": each.origin} for each in answer.assumptions]:
        yield table(assumed, name=f"Assumptions of {answer.run_id}", description="Numbers that no data gave.")


def _data_table(data: Table, run_id: str) -> BaseSSE:
    info, rows = data.info, data.rows
    start = 0
    if info.date_column and rows.num_rows > MAX_ROWS:
        oldest_first = str(data.value(0, info.date_column)) < str(data.value(rows.num_rows - 1, info.date_column))
        start = rows.num_rows - MAX_ROWS if oldest_first else 0
    shown = json.loads(to_json(rows.slice(start, MAX_ROWS).to_pylist(), inf_nan_mode="null", fallback=str))
    description = f"From {info.provider}: {len(shown):,} of {rows.num_rows:,} rows."
    return table(shown, name=f"{info.tool} ({info.id} of {run_id})", description=description)


def _pictures(answer: answers.Answer, desk: Desk) -> Iterator[BaseSSE]:
    pictures = desk.pictures(answer)
    for drawn in answer.charts:
        if drawn.path in pictures:
            data = base64.b64encode(pictures[drawn.path]).decode()
            content = f'<img alt="{html.escape(drawn.title)}" width="100%" src="data:image/png;base64,{data}">'
            artifact = ClientArtifact(type="html", name=drawn.title, description=drawn.caption, content=content)
            yield MessageArtifactSSE(data=artifact)


def _bar_charts(answer: answers.Answer) -> Iterator[BaseSSE]:
    """One for each measure that has several values in one unit and currency."""
    groups: dict[tuple[Any, ...], list[Finding]] = defaultdict(list)
    for finding in answer.findings:
        if isinstance(finding.value, float):
            groups[finding.label, finding.change, finding.unit, finding.currency].append(finding)
    for (label, change, unit, currency), group in groups.items():
        if len(group) < FEWEST_BARS:
            continue
        several = len({finding.entity for finding in group}) > 1
        group.sort(key=lambda finding: str(finding.period.end))
        measure = f"{'change in ' if change else ''}{label} ({currency or unit})"
        rows = [
            {"of": f"{each.entity.title if several else ''} {each.period.label}".strip(), measure: each.value}
            for each in group
        ]
        name = measure if several else f"{group[0].entity.title} {measure}".strip()
        yield chart("bar", rows, x_key="of", y_keys=[measure], name=name, description="Drawn from the findings.")


def _citation(source: answers.Citation) -> Citation:
    details = {
        "Provider": source.provider,
        "Subject": source.subject,
        "Data of": source.data_date and str(source.data_date),
        "Fetched": f"{source.fetched_at:%Y-%m-%d %H:%M} UTC",
        "Link": source.url,
    }
    info = SourceInfo(
        type="web" if source.url else "direct retrieval",
        origin=source.provider,
        name=" ".join(filter(None, [source.tool, source.subject])),
        description=str(source),
    )
    return Citation(source_info=info, details=[{name: value for name, value in details.items() if value}])
