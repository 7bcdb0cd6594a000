"""The language as the planner and the user are told it, made from the registry."""

from itertools import groupby

from copilot.worksheet.registry import MEASURES, Function, functions


def entry(function: Function) -> str:
    if function.group == MEASURES:
        first = next(iter(function.signature.parameters))
        return f"{function.name}({'' if first == 'when' else first + ', '}when): {function.doc}"
    return f"{function.usage}: {function.doc}"


def built_in(*, core: bool) -> list[Function]:
    """The functions that are written in Python; with `core`, only those that every prompt lists."""
    return [
        each for each in functions().values() if each.group != MEASURES and callable(each.run) and each.core >= core
    ]


def reference() -> str:
    """The page of the manual."""
    parts = [
        "# Functions",
        "This page is generated from the registry by `python -m copilot.worksheet.manual`. "
        "[Worksheets](worksheets.md) explains the language, and [Definitions](definitions.md) lists the measures. "
        "A `?` marks an argument that may be left out.",
    ]
    others = [each for each in functions().values() if each.group != MEASURES]
    order = list(dict.fromkeys(each.group for each in others))
    for group, members in groupby(sorted(others, key=lambda each: order.index(each.group)), lambda each: each.group):
        rows = [f"| `{each.usage}` | {each.doc} |" for each in members]
        parts += [f"## {group}", "\n".join(["| Function | Gives |", "| --- | --- |", *rows])]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    print(reference(), end="")
