"""An answer as a page of its own, and as a fragment for Jupyter."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

from copilot.answer import Answer
from copilot.evidence.formatting import statement
from copilot.evidence.tables import Table
from copilot.runs.export.charts import data_urls
from copilot.runs.export.explanation import Explanation, explain
from copilot.runs.export.private import HOLDS, Discreet
from copilot.runs.export.prose import WEB_LINK, answer_html, prose_html
from copilot.runs.export.text import branches, has_title
from copilot.runs.log import CONTROLS

if TYPE_CHECKING:
    from jinja2 import Environment


def html_page(
    answer: Answer, tables: Mapping[str, Table], folder: Path, options: Mapping[str, Any] | None = None
) -> str:
    """One file that needs nothing else. Its policy lets no script run but its own, and lets nothing be fetched."""
    script = template_text("page.js")
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    discreet = Discreet(tables, options)
    explanations = [discreet.model(explain(figure, tables, bare=True)) for figure in answer.figures]
    answer = discreet.answer(answer)
    title = answer.answer.lstrip().partition("\n")[0][2:] if has_title(answer) else answer.question
    more = {"script": script, "script_hash": script_hash, "title": title, "holds": HOLDS}
    return _render("page.html", answer, explanations, folder, **more)


def html_fragment(answer: Answer, tables: Mapping[str, Table], folder: Path | None = None) -> str:
    """Needs no script, and takes its colours from the notebook. Charts are shown if the run's folder is known."""
    return _render("fragment.html", answer, [explain(figure, tables, bare=True) for figure in answer.figures], folder)


def template_text(name: str) -> str:
    return (files("copilot.runs.export") / "templates" / name).read_text(encoding="utf-8")


def _render(template: str, answer: Answer, explanations: list[Explanation], folder: Path | None, **more: Any) -> str:
    urls = data_urls(answer, folder)
    html = (
        _templates()
        .get_template(template)
        .render(
            answer=answer,
            has_title=has_title(answer),
            body=answer_html(answer, lambda chart: urls.get(chart.path)),
            explanations=explanations,
            traced=sum(figure.traced for figure in answer.figures),
            sources=list({str(source): source for source in answer.sources}.values()),
            branches=branches(answer.tree),
            **more,
        )
    )
    return CONTROLS.sub("", html)


@cache
def _templates() -> Environment:
    from jinja2 import Environment, FunctionLoader, StrictUndefined

    environment = Environment(
        loader=FunctionLoader(template_text),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"prose": prose_html, "statement": statement}
    environment.tests["web_link"] = lambda url: bool(WEB_LINK.fullmatch(url or ""))
    return environment
