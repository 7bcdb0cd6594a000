"""The language as the planner and the user are told it, made from the registry."""

from itertools import groupby

from copilot.market.measures import measures
from copilot.worksheet.registry import MEASURES, Function, functions

# llama.cpp's GBNF. It admits only functions that exist, and ends a reply after a bounded number of lines.
GRAMMAR = r"""root ::= line ("\n" line){0,%(lines)d}
line ::= (name " = ")? either
either ::= compared ((" and " | " or " | " & " | " | ") compared)*
compared ::= "not "? sum (" "? ("<" | ">" | "<=" | ">=" | "==" | "!=") " "? sum){0,2}
sum ::= term (" "? ("+" | "-" | "*" | "/" | "**") " "? term)*
term ::= "-"? atom ("[" either "]" | "." name)?
atom ::= number | text | name | "True" | function "(" arguments? ")" | "(" either ")" | "[" either (", " either)* "]"
arguments ::= argument (", " argument)*
argument ::= (name "=")? either
number ::= [0-9]{1,15} ("." [0-9]{1,8})? ("e" [0-9]{1,2})?
text ::= "\"" [^"\\\n]{0,200} "\""
name ::= [a-z] [a-z0-9_]{0,30}
function ::= %(functions)s
"""


def grammar(lines: int) -> str:
    names = " | ".join(f'"{name}"' for name in functions() if name != "pin")
    return GRAMMAR % {"lines": lines - 1, "functions": names}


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
        "# Functions and measures",
        "This page is generated from the registry by `python -m copilot.worksheet.manual`. "
        "[Worksheets](worksheets.md) explains the language. A `?` marks an argument that may be left out.",
    ]
    others = [each for each in functions().values() if each.group != MEASURES]
    order = list(dict.fromkeys(each.group for each in others))
    for group, members in groupby(sorted(others, key=lambda each: order.index(each.group)), lambda each: each.group):
        rows = [f"| `{each.usage}` | {each.doc} |" for each in members]
        parts += [f"## {group}", "\n".join(["| Function | Gives |", "| --- | --- |", *rows])]
    rows = []
    for measure in measures().values():
        columns = [f"`{column}` of {dataset.tool}" for dataset, names in measure.places for column in names[:1]]
        ways = "; else ".join([*columns, *(f"`{formula}`" for formula in measure.formulas)])
        definition = ". ".join(filter(None, [ways, measure.note]))
        rows.append(f"| `{measure.name}` | {measure.label.format(', '.join(measure.choices))} | {definition} |")
    parts += ["## Measures", "\n".join(["| Measure | Means | Definition |", "| --- | --- | --- |", *rows])]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    print(reference(), end="")
