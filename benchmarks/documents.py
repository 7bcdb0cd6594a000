"""How much of the evidence for a question is in what the model is shown, and how much of it is read as figures.

    python -m benchmarks.documents ../shared/documents/financebench [--folder]
    python -m benchmarks.documents ../shared/documents/tatqa

The folder holds questions.jsonl, whose rows name `docs`, the evidence `pages` and the `working`. FinanceBench is by
Islam and others (Patronus AI), and TAT-QA by Zhu and others. No chat model is asked: each size of model
is given its view. With --folder every question is
put to all the documents at once. A page counts as shown when a passage from it is; the stricter count is of the
working's figures that are among the figures shown from those pages.
"""

import argparse
import json
import re
import tempfile
import time
from collections import Counter
from pathlib import Path

from copilot.material.documents import Archive, figures, tokens
from copilot.models.profiles import PROFILES
from copilot.workflows.reading import view_of
from tools_index.embedding import load_embedder

CONSTANTS = {1, 2, 3, 4, 5, 100, 365}  # of a formula, not of a page


def measure(archive: Archive, row: dict, size: str) -> Counter:
    names = {Path(name).name for name in row["docs"]}
    budget, show = view_of(PROFILES[size])
    shown = archive.gather(row["question"], budget, show)
    right = [p for p in shown if p.document in names and {page or 1 for page in p.pages} & set(row["pages"])]
    pages = {page or 1 for passage in right for page in passage.pages} & set(row["pages"])
    needed = {float(digits.replace(",", "")) for digits in re.findall(r"\d[\d,]*\.?\d*", row["working"])} - CONSTANTS
    printed = {round(abs(figure.value / figure.scale), 4) for passage in right for figure in figures(passage)}
    if missing := [*(f"page {page}" for page in set(row["pages"]) - pages), *(needed - printed)]:
        print(f"  {row['id']} lacks, for a {size} model, {missing}")
    return Counter(
        pages=len(row["pages"]),
        pages_shown=len(pages),
        figures=len(needed),
        figures_shown=len(needed & printed),
        complete=not missing,
        tokens=sum(tokens(show(passage)) for passage in shown),
        whole=sum(tokens(passage.text) for name in names for passage in archive.documents[name]),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("set", type=Path)
    parser.add_argument("--folder", action="store_true")
    parser.add_argument("--home", type=Path, help="keeps what was read, for the next time")
    options = parser.parse_args()
    rows = [json.loads(line) for line in (options.set / "questions.jsonl").read_text().splitlines()]
    totals = {size: Counter() for size in PROFILES}
    seconds, opened, archive = Counter(), None, None
    with tempfile.TemporaryDirectory() as scratch:
        for row in rows:
            paths = [options.set / name for name in row["docs"]]
            paths = [paths[0].parent] if options.folder else paths
            start = time.process_time()
            if paths != opened:
                archive = Archive.open(paths, home=options.home or scratch, embedder=load_embedder(None), notice=len)
                opened = paths
            read = time.process_time()
            for size in PROFILES:
                totals[size].update(measure(archive, row, size))
            seconds.update(read=read - start, search=time.process_time() - read)
    for size, total in totals.items():
        print(
            f"A {size} model: {total['pages_shown']} of {total['pages']} pages, "
            f"{total['figures_shown']} of {total['figures']} figures, all of both for {total['complete']} of "
            f"{len(rows)} questions; {total['tokens'] / len(rows):,.0f} tokens a question, "
            f"of {total['whole'] / len(rows):,.0f} in its document (estimated)"
        )
    for step, spent in seconds.items():
        print(f"CPU seconds to {step}: {spent / len(rows):.1f} a question")


if __name__ == "__main__":
    main()
