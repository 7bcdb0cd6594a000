"""Making a score mean the same under every embedder. Measured when the index is built, from the vocabulary alone."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tools_index.embedding import Embedder
from tools_index.search.evidence import Scale

_SAMPLE = 120
# An embedder's similarities to the nearest term, and to those a twentieth of the way down, fix the two ends.
_UNRELATED_RANK = 0.05


@dataclass(frozen=True)
class Calibration:
    scale: Scale
    noise: float  # the merit that the best tool typically has for a need that nothing serves

    def to_members(self) -> dict[str, bytes]:
        scale = self.scale
        values = {"centre": scale.centre.tolist(), "unrelated": scale.unrelated, "same": scale.same}
        return {"calibration.json": json.dumps(values | {"noise": self.noise}).encode()}

    @classmethod
    def from_members(cls, members: Mapping[str, bytes]) -> Calibration:
        values = json.loads(members["calibration.json"])
        return cls(Scale(np.array(values["centre"], np.float32), values["unrelated"], values["same"]), values["noise"])


def measure_scale(terms: list[str], matrix: np.ndarray, embedder: Embedder) -> Scale:
    """Search the terms' vectors for some of the terms: how alike does it find the same thing, and unrelated things?"""
    centre = matrix.mean(axis=0)
    queries = embedder.embed_queries(terms[:: max(len(terms) // _SAMPLE, 1)])
    above = -np.sort(-(queries @ (matrix - centre).T), axis=1)
    unrelated, same = np.median(above[:, [int(len(matrix) * _UNRELATED_RANK), 0]], axis=0)
    return Scale(centre, float(unrelated), float(max(same, unrelated + 1e-6)))
