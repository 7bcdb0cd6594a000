"""The measure that a request describes without naming it, by the likeness of its words to meanings.toml."""

from __future__ import annotations

import re
import tomllib
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from importlib.resources import files
from typing import TYPE_CHECKING

from copilot.agents import wording
from copilot.agents.need import Need, entity_pattern
from copilot.evidence.vocabulary import Measure, measures
from tools_index.embedding import load_embedder

if TYPE_CHECKING:
    import numpy as np

# In standard deviations of all measures' scores, which embedders agree on far better than on raw similarity.
STANDS_OUT = 2.8  # above their mean
CLEARLY_AHEAD = 0.35  # of the next, and of a measure that the request seems to name
NO_SINGLE_MEASURE = {"peers", "analysis", "bear", "bull", "why", "own"}


@dataclass(frozen=True)
class Likeness:
    scores: dict[str, float]  # by measure, best first

    @property
    def meant(self) -> Measure | None:
        (name, best), (_, second), *_ = self.scores.items()
        return measures()[name] if best >= STANDS_OUT and best - second >= CLEARLY_AHEAD else None

    def doubts(self, measure: Measure) -> bool:
        """Whether the request sounds clearly more like something else."""
        best = next(iter(self.scores.values()))
        return best - self.scores.get(measure.name, best) >= CLEARLY_AHEAD


@cache
def meanings() -> dict[str, list[str]]:
    return tomllib.loads(files("copilot.agents").joinpath("meanings.toml").read_text(encoding="utf-8"))


@lru_cache(maxsize=2)
def _vectors(embedder: str | None) -> tuple[list[int], np.ndarray]:
    """The row at which each measure's texts begin, and the vectors of all."""
    starts, texts = [], list[str]()
    for name, plain in meanings().items():
        starts.append(len(texts))
        texts += [*plain, measures()[name].label, *measures()[name].terms]
    return starts, load_embedder(embedder).embed_passages(texts)


def reconsidered(need: Need, embedder: str | None) -> tuple[Need, str | None]:
    """The need with the measure that it sounds like, and a gap that says so. What it names is still looked up."""
    # Everyday words such as "cash" and "profit" name lines of statements. Other names leave a stray hint no doubt.
    vague = need.hinted or all("statement" in measure.shapes for measure in need.measures)
    passed_over = vague and any(hint not in need.measures for hint in need.hints)
    # A percentage is asked for, and only amounts are named.
    amounts = need.operation == "value" and all(measure.unit == "money" for measure in need.measures)
    mismatched = amounts and re.search(r"(?i)percent|%", need.text)
    if not (any(map(str.islower, need.unexplained)) or passed_over or mismatched):
        return need, None
    if need.topic or need.firm or need.group or need.invested or need.cues & NO_SINGLE_MEASURE:
        return need, None
    if any(measure.name not in meanings() for measure in need.measures):
        return need, None
    like = likeness(need, embedder)
    if not all(map(like.doubts, need.measures)):
        return need, None
    said = " ".join(need.unexplained)
    if not (meant := like.meant):
        doubt = f"The words “{said}” were not understood, so the question may ask for something else."
        return need, doubt if need.measures and said and not need.qualified else None
    ranking = need.ranking and replace(need.ranking, measure=meant)
    gap = f"{f'No measure is named “{said}”' if said else 'The measure is unclear'}; the nearest is {meant.label}."
    return replace(need, measures=[meant, *need.measures], ranking=ranking, unexplained=[], qualified=[]), gap


def likeness(need: Need, embedder: str | None) -> Likeness:
    """Blocks for a second or two when it is first used."""
    import numpy as np

    starts, vectors = _vectors(embedder)
    scores = np.maximum.reduceat(vectors @ load_embedder(embedder).embed_queries([_bare(need)])[0], starts)
    scores = (scores - scores.mean()) / (scores.std() or 1)
    return Likeness(dict(sorted(zip(meanings(), scores.tolist(), strict=True), key=lambda pair: -pair[1])))


def _bare(need: Need) -> str:
    """Without whom and when, which say nothing about the measure."""
    text = need.text
    for entity in need.entities:
        text = entity_pattern(entity).sub(lambda found: "its" if re.search(r"['’]s?$", found[0]) else "it", text)
    for point in need.when.points:
        text = re.sub(rf"(?:\b(?:in|for|on|during|at (?:the )?end of) )?{re.escape(point.text)}", "", text)
    return " ".join(word for word in text.split() if word not in wording.words("chatter"))
