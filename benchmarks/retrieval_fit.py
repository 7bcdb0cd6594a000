"""Fits the weights in tools_index/search/ranking.py, and says what they are worth on needs that the fit never saw.

    python -m benchmarks.retrieval_fit NEEDS.jsonl

Five-fold cross-validation on NEEDS; then a fit on all of it, checked on retrieval_needs.jsonl. The same follows with
parts of the evidence left out.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from benchmarks.retrieval import OWN_NEEDS, read_needs
from tools_index import ToolIndex
from tools_index.search.evidence import KINDS

# A guess made before any need was scored. The fit is drawn towards it, since there are few needs.
GUESS = np.array([3, 3, 1, 5, 2, 1, 3, 1, 1.5])
PULL, FOLDS = 0.003, 5
LEFT_OUT = {
    "nothing": (),
    "dense evidence": ("summary_meaning", "term_meaning", "field_meaning"),
    "lexical evidence": ("words", "terms", "labels"),
    "priors": ("standing", "company", "place"),
}


def examples(index: ToolIndex, file: Path) -> tuple[np.ndarray, np.ndarray]:
    """Evidence by need, tool and kind; and which tools are right for each need."""
    searcher = index._ready(frozenset())[0]
    needs = [need for need in read_needs(file) if set(need["gold"]) & set(searcher.names)]
    searches = [searcher.search(need["keywords"]) for need in needs]
    evidence = np.array([searcher.evidence(search.query, search.vector) for search in searches])
    return evidence, np.array([np.isin(searcher.names, need["gold"]) for need in needs])


def fit(evidence: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The weights under which a softmax over the tools gives the right ones most probability."""

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = np.exp(evidence @ weights)
        chances = odds / odds.sum(axis=1, keepdims=True)
        won = (chances * right).sum(axis=1, keepdims=True)
        slope = np.einsum("nt,ntk->k", chances - chances * right / won, evidence) / len(right)
        return -np.log(won).mean() + PULL * ((weights - GUESS) ** 2).sum(), slope + 2 * PULL * (weights - GUESS)

    return minimize(loss, GUESS, jac=True, method="L-BFGS-B").x


def hits(evidence: np.ndarray, right: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each need: whether a right tool is first, and whether one is in the best eight."""
    best = np.take_along_axis(right, np.argsort(-(evidence @ weights), axis=1)[:, :8], axis=1)
    return np.column_stack([best[:, 0], best.any(axis=1)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("needs", type=Path)
    file, index = parser.parse_args().needs, ToolIndex.load()
    (evidence, right), (other, other_right) = examples(index, file), examples(index, OWN_NEEDS)
    fold = np.arange(len(right)) % FOLDS
    print("weights:", dict(zip(KINDS, fit(evidence, right).round(1).tolist(), strict=True)))
    print(f"{'left out':<18}{'cross-validated: first, eight':>32}{OWN_NEEDS.name:>26}")
    for label, kinds in LEFT_OUT.items():
        kept = ~np.isin(KINDS, kinds)
        part = evidence * kept
        folds = [hits(part[fold == k], right[fold == k], fit(part[fold != k], right[fold != k])) for k in range(FOLDS)]
        results = np.concatenate(folds), hits(other * kept, other_right, fit(part, right))
        crossed, checked = (", ".join(f"{share:.1%}" for share in result.mean(axis=0)) for result in results)
        print(f"{label:<18}{crossed:>32}{checked:>26}")


if __name__ == "__main__":
    main()
