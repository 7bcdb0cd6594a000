"""An answer as a Markdown document."""

import re
from collections.abc import Iterator, Mapping
from urllib.parse import quote, unquote

from copilot.answer import Answer, TreeNode
from copilot.evidence.formatting import statement
from copilot.runs.log import CONTROLS
from copilot.runs.saved import doubt_about

_IMAGE = re.compile(r"!\[[^\]\n]*\]\(<?([^()<>\n]+)>?\)")
# What a Markdown viewer would run or fetch: tags, images, links to anything but the web, and link definitions.
_ACTIVE = [
    (re.compile(r"<(?=\S)(?!https?://[^\s<>]+>)"), "&lt;"),
    (re.compile(r"!\[([^\[\]]*)\]\("), r"!\\[\1]\\("),
    (re.compile(r"!\["), r"!\\["),
    (re.compile(r"\]\((?!https?://)"), r"]\\("),
    (re.compile(r"\]:"), r"]\\:"),
]


def markdown(answer: Answer, chart_links: Mapping[str, str] | None = None) -> str:
    """The answer, then its open objections, gaps, sources and tree. `chart_links` moves charts, by their paths."""
    links = {chart.path: chart.path for chart in answer.charts} if chart_links is None else chart_links
    lists = {
        "Open objections": answer.review.objections if answer.review else [],
        "Gaps": answer.gaps,
        "Doubtful figures": list(filter(None, map(doubt_about, answer.figures))),
        "Sources": list(dict.fromkeys(map(str, answer.sources))),
    }
    parts = [*_with_charts(answer, links)]
    for heading, items in lists.items():
        if items:
            parts.append(f"## {heading}\n\n" + "\n".join(f"- {line(item)}" for item in items))
    if answer.tree:
        parts.append("## Research tree\n\n" + "\n".join(_tree(answer.tree)))
    return "\n\n".join(filter(None, parts)) + "\n"


def titled_markdown(answer: Answer, chart_links: Mapping[str, str]) -> str:
    title = "" if has_title(answer) else f"# {line(answer.question)}\n\n"
    return title + markdown(answer, chart_links)


def has_title(answer: Answer) -> bool:
    return answer.answer.lstrip().startswith("# ")


def inert(text: str) -> str:
    """Markdown that keeps its layout, but in which nothing runs and nothing is fetched."""
    text = CONTROLS.sub("", text)
    for pattern, replacement in _ACTIVE:
        text = pattern.sub(replacement, text)
    return text


def line(text: str) -> str:
    return inert(" ".join(text.split()))


def branches(tree: list[TreeNode]) -> dict[int | None, list[TreeNode]]:
    """The children of each node. A node whose parent was left out of the tree is a root, under None."""
    known = {node.id for node in tree}
    children: dict[int | None, list[TreeNode]] = {}
    for node in tree:
        children.setdefault(node.parent if node.parent in known else None, []).append(node)
    return children


def _with_charts(answer: Answer, links: Mapping[str, str]) -> list[str]:
    """The text, and after it the charts that it doesn't place itself."""
    images = {}
    for chart in answer.charts:
        title = line(re.sub(r"[\[\]\\`]", "", chart.title))
        images[chart.path] = f"![{title}]({quote(links[chart.path])})" if chart.path in links else f"*{title}*"
    text, done, unplaced = "", 0, dict(images)
    for match in _IMAGE.finditer(answer.answer):
        if (path := unquote(match[1])) in images:
            text += inert(answer.answer[done : match.start()]) + images[path]
            done = match.end()
            unplaced.pop(path, None)
    return [(text + inert(answer.answer[done:])).strip(), *unplaced.values()]


def _tree(tree: list[TreeNode]) -> Iterator[str]:
    children = branches(tree)

    def lines(parent: int | None, indent: str) -> Iterator[str]:
        for node in children.get(parent, []):
            yield f"{indent}- **{line(node.question)}** {line(node.answer)}".rstrip()
            yield from (f"{indent}  - Context: {line(statement(finding))}" for finding in node.context)
            yield from lines(node.id, indent + "  ")

    return lines(None, "")
