"""The language as the planner and the user are told it, made from the registry."""

from collections.abc import Iterable
from itertools import groupby

from copilot.worksheet.registry import KEPT, MEASURES, Function, functions, other_names

MOST_ARGUMENTS = 12
# llama.cpp's GBNF. It admits only functions that exist and periods that can be read, and bounds every repetition.
GRAMMAR = r"""root ::= line ("\n" line){0,%(lines)d}
line ::= (name " = ")? either
either ::= compared ((" and " | " or " | " & " | " | ") compared){0,3}
compared ::= "not "? sum ((" < " | " > " | " <= " | " >= " | " == " | " != ") sum){0,2}
sum ::= term (" "? ("+" | "-" | "*" | "/" | "**") " "? term){0,6}
term ::= "-"? atom ("[" either "]" | "." name)?
atom ::= number | text | name | "True" | call | "(" either ")" | "[" either (", " either){0,20} "]"
call ::= measure "(" who (", " "when="? when)? (", " option){0,2} ")" | %(calls)s
who ::= "\"" [^"\\\n()]{1,60} "\"" | "[" who (", " who){0,20} "]" | call | name ("[" either "]")?
option ::= ("before" | "after") "=" when | ("firm" | "form" | "provider") "=" text
when ::= "\"" period "\"" | "[" when (", " when){0,11} "]" | name | call
period ::= (point (".." point?)? | ".." point | "last " [0-9]{1,3} " " length "s"?) " ttm"? | "ttm" | "ytd" | "all"
point ::= ("CY" | "FY")? [12] [0-9]{3} ("-" ("Q" [1-4] | "H" [12] | [01] [0-9] ("-" [0-3] [0-9])?))?
length ::= "day" | "week" | "month" | "quarter" | "year"
number ::= [0-9]{1,15} ("." [0-9]{1,8})? ("e" [0-9]{1,2})?
text ::= "\"" [^"\\\n]{0,200} "\""
name ::= [a-z] [a-z0-9_]{0,30}
measure ::= %(measures)s
"""


def grammar(lines: int, own: Iterable[str] = ()) -> str:
    """A function admits only its own keywords and number of arguments. `own` are the user's measures."""
    dated = list(own)
    by_keywords: dict[tuple[str, int], list[str]] = {}
    for each in functions().values():
        parameters = each.signature.parameters.values()
        if each.group == MEASURES and list(each.signature.parameters)[1] == "when":
            dated += [each.name, *(other for other, name in other_names().items() if name == each.name)]
        elif each.name not in KEPT:
            named = _any_of(p.name for p in parameters if p.kind != p.VAR_POSITIONAL)
            free = any(p.kind == p.VAR_KEYWORD for p in parameters)
            most = MOST_ARGUMENTS if free or any(p.kind == p.VAR_POSITIONAL for p in parameters) else len(parameters)
            by_keywords.setdefault(("name" if free else named, max(most, 1)), []).append(each.name)
    rules = []
    for n, ((keywords, most), names) in enumerate(by_keywords.items()):
        more = f'(", " given{n}){{0,{most - 1}}}' * (most > 1)
        rules.append(f'call{n} ::= ({_any_of(names)}) "(" (given{n} {more})? ")"')
        rules.append(f'given{n} ::= (({keywords}) "=")? either' if keywords else f"given{n} ::= either")
    calls = " | ".join(f"call{n}" for n in range(len(by_keywords)))
    return GRAMMAR % {"lines": lines - 1, "measures": _any_of(dated), "calls": calls} + "\n".join(rules) + "\n"


def _any_of(words: Iterable[str]) -> str:
    return " | ".join(f'"{word}"' for word in words)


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
