"""Accuracy on the sample market, with any model. Its figures are fictional, so no model can know them.

python -m benchmarks.accuracy [--model NAME] [--base-url URL] [--count N] [--seed N]
"""

import argparse
import re
from collections import defaultdict
from statistics import fmean

from benchmarks.sample_questions import Case, cases
from copilot import Answer, Copilot

SCALES = {"million": 1e6, "billion": 1e9, "trillion": 1e12}
NUMBER = re.compile(
    rf"(?P<fall>fell |-)?\$?(?P<whole>\d[\d,]*)(?:\.(?P<decimals>\d+))?(?: (?P<scale>{'|'.join(SCALES)}))?"
)
SPARE_FIGURES = 12  # an answer that lists a whole table has not answered


def states(text: str, wanted: float) -> bool:
    """Whether the text has the number, rightly rounded and no more than a percent off."""
    for found in NUMBER.finditer(text):
        decimals, scale = found["decimals"] or "", SCALES.get(found["scale"], 1)
        value = float(f"{found['whole'].replace(',', '')}.{decimals}0") * scale * (-1 if found["fall"] else 1)
        if abs(value - wanted) <= min(0.51 * 10 ** -len(decimals) * scale, 0.01 * abs(wanted)):
            return True
    return False


def fault(case: Case, answer: Answer) -> str | None:
    if untraced := [figure.text for figure in answer.figures if not figure.traced]:
        return f"untraced {untraced}"
    if case.kind == "unanswerable":
        named = all(word in " ".join(answer.gaps) for word in case.words)
        return None if answer.status != "answered" and named else "not declined with a named gap"
    missing = (
        [n for n in case.numbers if not states(answer.answer, n)],
        [w for w in case.words if w not in answer.answer],
    )
    if any(missing):
        return f"missing {[*missing[0], *missing[1]]}"
    return "too many figures" if len(answer.figures) > len(case.numbers) + SPARE_FIGURES else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model")
    parser.add_argument("--planner-model")
    parser.add_argument("--base-url")
    parser.add_argument("--count", type=int, default=40)
    parser.add_argument("--seed", type=int, default=1)
    options = vars(parser.parse_args())
    asked = cases(options.pop("count"), options.pop("seed"))
    results: dict[str, list[tuple[Answer, str | None]]] = defaultdict(list)
    for day in dict.fromkeys(case.as_of for case in asked):
        with Copilot(sample=True, as_of=day, **options) as copilot:
            for case in (case for case in asked if case.as_of == day):
                answer = copilot.ask(case.question)
                why = fault(case, answer)
                results[case.kind].append((answer, why))
                print(f"{'FAIL' if why else 'ok  '} {case.question}", flush=True)
                if why:
                    print(f"     {why}; {answer.status}, run {answer.run_id}: {answer.answer[:300]!r}", flush=True)
    results["all"] = [result for rows in results.values() for result in rows]
    print(f"\nModel: {results['all'][0][0].model}\n")
    print(
        "| Kind | Right | Wrong yet answered | Calls | Input tokens | Output tokens | Seconds |\n" + "| --- " * 7 + "|"
    )
    for kind, rows in results.items():
        right = sum(why is None for _, why in rows)
        wrong = sum(why is not None and answer.status == "answered" for answer, why in rows)
        fields = ("model_calls", "input_tokens", "output_tokens", "seconds")
        means = " | ".join(f"{fmean(getattr(answer.usage, name) for answer, _ in rows):.1f}" for name in fields)
        print(f"| {kind} | {right} of {len(rows)} | {wrong} | {means} |")


if __name__ == "__main__":
    main()
