"""Markdown as HTML that is safe whoever wrote it."""

import re
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from html import escape
from typing import Any
from urllib.parse import unquote

from copilot.answer import Answer
from copilot.evidence.findings import Figure
from copilot.evidence.formatting import statement
from copilot.plan import Chart
from copilot.runs.log import CONTROLS

WEB_LINK = re.compile(r"https?://[^\s<>]+", re.IGNORECASE)


def answer_html(answer: Answer, chart_url: Callable[[Chart], str | None] | None = None) -> str:
    """Each figure is wrapped in `<span class="figure" data-figure="N">`, N being its index in `answer.figures`.

    `chart_url` gives the address of a chart's picture; without it, that is the chart's own path.
    """
    urls = {chart.path: chart_url(chart) if chart_url else chart.path for chart in answer.charts}
    return _Renderer(answer.figures, answer.charts, urls).render(answer.answer)


def prose_html(text: str) -> str:
    return _Renderer([], [], {}).render(text)


class _Renderer:
    """Figures pass through the Markdown parser as placeholders that no text can guess."""

    def __init__(self, figures: Sequence[Figure], charts: Sequence[Chart], urls: Mapping[str, str | None]) -> None:
        self._figures = figures
        self._charts = {chart.path: chart for chart in charts}
        self._unshown = dict(self._charts)
        self._urls = urls
        self._opening = "\ue000" + secrets.token_hex(8)
        self._placeholder = re.compile(self._opening + r"(\d+)\ue001")

    def render(self, text: str) -> str:
        from markdown_it import MarkdownIt

        parser: Any = MarkdownIt("commonmark", {"html": False}).enable("table")
        normalize = parser.normalizeLink
        parser.normalizeLink = lambda url: normalize(self._restored(url))
        parser.validateLink = lambda url: bool(WEB_LINK.fullmatch(url)) or unquote(url) in self._charts
        rules: dict[str, Callable[[Any], str]] = {
            "text": lambda token: self._marked(token.content),
            "code_inline": lambda token: f"<code>{self._marked(token.content)}</code>",
            "code_block": self._code,
            "fence": self._code,
            "link_open": self._link,
            "image": self._image,
            "table_open": lambda _: '<div class="scroll"><table>\n',
            "table_close": lambda _: "</table></div>\n",
        }
        for name, rule in rules.items():
            parser.renderer.rules[name] = lambda tokens, index, *_, rule=rule: rule(tokens[index])
        html = parser.render(CONTROLS.sub("", "".join(self._pieces(text))))
        return str(html) + "".join(f"<p>{self._chart(chart)}</p>\n" for chart in list(self._unshown.values()))

    def _pieces(self, text: str) -> Iterator[str]:
        done = 0
        for number, figure in sorted(enumerate(self._figures), key=lambda pair: pair[1].start):
            if figure.text and figure.start >= done and text[figure.start : figure.end] == figure.text:
                yield f"{text[done : figure.start]}{self._opening}{number}\ue001"
                done = figure.end
        yield text[done:]

    def _restored(self, text: str) -> str:
        return self._placeholder.sub(lambda match: self._figures[int(match[1])].text, text)

    def _marked(self, text: str) -> str:
        return self._placeholder.sub(lambda match: self._figure(int(match[1])), escape(text))

    def _figure(self, number: int) -> str:
        figure = self._figures[number]
        kind, hint = "figure untraced", "Not traced to any data"
        if figure.traced:
            kind, hint = "figure", statement(figure.finding) if figure.finding else "Traced"
        return (
            f'<span class="{kind}" data-figure="{number}" role="button" tabindex="0" title="{escape(hint)}">'
            f"{escape(figure.text)}</span>"
        )

    def _code(self, token: Any) -> str:
        return f"<pre><code>{self._marked(token.content)}</code></pre>\n"

    def _link(self, token: Any) -> str:
        url = token.attrs["href"]
        return f'<a href="{escape(url)}" rel="noopener noreferrer">' if WEB_LINK.fullmatch(url) else "<a>"

    def _image(self, token: Any) -> str:
        if chart := self._charts.get(unquote(token.attrs["src"])):
            return self._chart(chart)
        return self._marked(f"![{token.content}]({token.attrs['src']})")

    def _chart(self, chart: Chart) -> str:
        self._unshown.pop(chart.path, None)
        if url := self._urls[chart.path]:
            return f'<img class="chart" src="{escape(url)}" alt="{escape(chart.title)}">'
        return f"<em>Chart not available here: {escape(chart.title)}</em>"
