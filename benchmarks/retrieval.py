"""How often the search finds a right tool, beside the plain method.

    python -m benchmarks.retrieval [NEEDS.jsonl ...] [--embedder NAME] [--misses]
    python -m benchmarks.retrieval NEEDS.jsonl --base-url URL [--count 30]     keywords from the real planner

A need is a line of JSON with `keywords`, `gold` (the tools that serve it; none where nothing does) and, for the
planner, `question`. The needs in retrieval_needs.jsonl are model-labelled.

The plain method embeds each tool's docstring and output field names, and keeps what reaches 0.65, else the best two.
"""

import argparse
import asyncio
import hashlib
import json
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np

from benchmarks.retrieval_bert import BertEmbedder
from tools_index import ToolIndex
from tools_index.embedding import load_embedder
from tools_index.spec import THRESHOLD

OWN_NEEDS = Path(__file__).with_name("retrieval_needs.jsonl")
Need = dict[str, Any]


@dataclass
class Found:
    ranked: list[str]
    selected: list[str]
    weak: bool


Method = Callable[[Sequence[str]], Found]


def read_needs(file: Path) -> list[Need]:
    return [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines() if line.strip()]


def ours(index: ToolIndex) -> Method:
    def find(keywords: Sequence[str]) -> Found:
        selected = index.select(keywords)
        return Found([m.name for m in index.rank(keywords)], [m.name for m in selected], selected[0].weak)

    return find


def plain(index: ToolIndex) -> Method:
    names, vectors = list(index), plain_vectors(index)
    usable = np.array([not index.missing_keys(index.get(name)) for name in names])

    def find(keywords: Sequence[str]) -> Found:
        scores = vectors @ index.embedder.embed_queries([", ".join(keywords)])[0]
        order = np.argsort(-scores)
        passing = int((scores[usable] >= THRESHOLD).sum())
        selected = order[usable[order]][: max(passing, 2)]
        return Found([names[row] for row in order[:8]], [names[row] for row in selected], not passing)

    return find


def plain_texts(index: ToolIndex) -> list[str]:
    return [f"{tool.description} Outputs: {', '.join(tool.outputs)}" for tool in map(index.get, index)]


def plain_vectors(index: ToolIndex) -> np.ndarray:
    """Kept between runs, since embedding them takes a minute."""
    texts = plain_texts(index)
    digest = hashlib.sha256(json.dumps([index.embedder.name, texts]).encode()).hexdigest()[:12]
    file = index.home / "benchmarks" / f"plain-{digest}.npy"
    if not file.exists():
        file.parent.mkdir(exist_ok=True)
        np.save(file, index.embedder.embed_passages(texts))
    return np.load(file)


def measure(index: ToolIndex, method: Method, needs: list[Need], misses: bool = False) -> dict[str, list[float]]:
    """For each measure, its value for each need that it applies to."""
    values: dict[str, list[float]] = {name: [] for name in MEASURES}
    for need in needs:
        found, gold = joined(method, need), set(need["gold"])
        if not gold:
            values["weak"].append(found.weak)
            continue
        values["first"].append(found.ranked[0] in gold)
        values["eight"].append(not gold.isdisjoint(found.ranked))
        if any(name in index and not index.missing_keys(index.get(name)) for name in gold):
            values["in set"].append(not gold.isdisjoint(found.selected))
            values["size"].append(len(found.selected))
            values["wrongly weak"].append(found.weak)
        if misses and found.ranked[0] not in gold:
            print(f"  {need['keywords']}: {found.ranked[0]}, not {need['gold'][0]}")
    return values


MEASURES = {
    "first": ("Right tool first", "70%"),
    "eight": ("Right tool in the best eight", "94%"),
    "in set": ("Right tool in the 0.65 rule's set", "90%"),
    "size": ("Tools in that set", "6"),
    "weak": ("Unserved needs reported as weak", "60%"),
    "wrongly weak": ("Served needs reported as weak", ""),
}


def report(title: str, columns: dict[str, dict[str, list[float]]]) -> None:
    print(f"\n{title:<36}{'needs':>6}" + "".join(f"{name:>10}" for name in [*columns, "target"]))
    for key, (label, target) in MEASURES.items():
        if count := len(next(iter(columns.values()))[key]):
            cells = [format(mean(values[key]), ".1f" if key == "size" else ".1%") for values in columns.values()]
            print(f"{label:<36}{count:>6}" + "".join(f"{cell:>10}" for cell in [*cells, target]))


async def planned(needs: list[Need], base_url: str) -> list[Need]:
    """The needs with the keywords of the planner's worksheet, or the question where it has none."""
    from copilot.agents.planner import Planner
    from copilot.errors import BadReply
    from copilot.events import RunStarted
    from copilot.models import Budget
    from copilot.runtime.run import Run
    from copilot.runtime.services import Services
    from copilot.settings import load_settings

    settings = load_settings(base_url=base_url)
    services, rewritten = Services(settings), []
    try:
        for need in needs:
            now, question = datetime.now(UTC), need["question"]
            started = RunStarted(run_id="-", workflow="ask", question=question, today=now.date(), started_at=now)
            try:
                sheet = await Planner(Run(started, settings, services, Budget(), lambda event: None), question).plan()
                searches = searches_of(sheet.text)
            except BadReply:
                searches = []
            rewritten.append(need | {"searches": searches or [[question]]})
            print(f"  {question} -> {searches}", flush=True)
    finally:
        services.close()
    return rewritten


def searches_of(worksheet: str) -> list[list[str]]:
    """What the tool index is asked when the worksheet runs: one search for each measure and each `find`."""
    from copilot.market.assets import asset_named, kind_of
    from copilot.market.measures import first_dataset, measures
    from copilot.worksheet.lint import checked, keywords_of
    from copilot.worksheet.parse import calls_in

    by_label, searches = {each.label.replace("{} ", ""): each for each in measures().values()}, []
    for line in checked(worksheet).lines:
        quoted = [
            (name, [part.value for part in call.args[:2] if isinstance(getattr(part, "value", None), str)])
            for name, call in calls_in(line.formula)
        ]
        searches += [words for name, words in quoted if name == "find" and words]
        assets = [asset for _, words in quoted if words and (asset := asset_named(words[0]))]
        for label in keywords_of(line):
            if label in by_label:
                dataset = first_dataset(by_label[label])
                dataset = (dataset.of(kind_of(assets[0].symbol)) if assets else None) or dataset
                searches.append([label, dataset.keywords])
            elif label in ("peers", "stocks"):
                searches.append(["company peers" if label == "peers" else "stock screener"])
    return searches


def joined(method: Method, need: Need) -> Found:
    """A worksheet searches once for each thing that it needs. Their tools are taken in turns."""
    found = [method(keywords) for keywords in need.get("searches") or [need["keywords"]]]
    ranked = [name for names in zip(*(each.ranked for each in found), strict=False) for name in names]
    selected = [name for each in found for name in each.selected]
    return Found(list(dict.fromkeys(ranked))[:8], list(dict.fromkeys(selected)), all(each.weak for each in found))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("needs", nargs="*", type=Path, default=[OWN_NEEDS])
    parser.add_argument("--embedder", help="as the command's option, or safetensors:HUB/REPO for a BERT with no ONNX")
    parser.add_argument("--misses", action="store_true", help="list the needs whose first tool is wrong")
    parser.add_argument("--base-url", help="an OpenAI-compatible server, whose model plans the questions")
    parser.add_argument("--count", type=int, default=30, help="how many needs the planner gets")
    options = parser.parse_args()
    kind, _, model = (options.embedder or "").partition(":")
    index = ToolIndex.load(embedder=BertEmbedder(model) if kind == "safetensors" else load_embedder(options.embedder))
    methods = {"plain": plain(index), "ours": ours(index)}

    def compare(title: str, needs: list[Need]) -> None:
        report(
            title, {name: measure(index, m, needs, options.misses and name == "ours") for name, m in methods.items()}
        )

    for file in options.needs:
        needs = read_needs(file)
        asked = [need for need in needs if "question" in need]
        if options.base_url:
            if not asked:
                parser.error(f"the needs in {file} have no questions for the planner")
            needs = asked = random.Random(0).sample(asked, min(options.count, len(asked)))
            plans = asyncio.run(planned(asked, options.base_url))
            compare(f"{file.name}, planner's keywords", plans)
        compare(f"{file.name}, its keywords", needs)
        if asked:
            compare(f"{file.name}, whole questions", [need | {"keywords": [need["question"]]} for need in asked])


if __name__ == "__main__":
    main()
