"""The language as a grammar for llama.cpp (GBNF), which keeps a local model from writing what cannot run.

It admits only functions that exist, their own arguments, and periods that can be read, and bounds every repetition.
"""

import ast
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from inspect import Parameter

from copilot.material.documents.menus import Menu
from copilot.worksheet.registry import KEPT, MEASURES, Function, functions, other_names

MOST_ARGUMENTS = 12
SPAN = re.compile(r"\d{4}\.\.\d{4}")
BY_NAME = {"who": "who@", "when": "when@", "before": "when@", "after": "when@"}
SHEET = r'(either0 "\n"){0,%(more)d} (either0 | name " = " either0 ("\n" line){0,%(more)d})'
FEW_CELLS = r'either0 ("\n" either0){0,2}'  # given names, a small model builds programs around a document's handles
WORDS = r"""root ::= %(root)s
line ::= (name " = ")? either1
period ::= (point (".." point?)? | ".." point | "last " [0-9]{1,3} " " length "s"?) " ttm"? | undated
undated ::= "latest" | "ttm" | "ytd" | "all"
point ::= ("CY" | "FY")? [12] [0-9]{3} ("-" ("Q" [1-4] | "H" [12] | [01] [0-9] ("-" [0-3] [0-9])?))?
length ::= "day" | "week" | "month" | "quarter" | "year"
number ::= [0-9]{1,15} ("." [0-9]{1,8})? ("e" [0-9]{1,2})?
text ::= "\"" [^"\\\n]{0,200} "\""
name ::= [a-z] [a-z0-9_]{0,30}
measure ::= %(measures)s
result0 ::= call0
result1 ::= call1 | name
words0 ::= text
words1 ::= text | name
"""
# These rules stand twice, with 0 and 1 for the @. Until a line has been given a name, no formula can use one.
FORMULAS = r"""either@ ::= compared@ ((" and " | " or " | " & " | " | ") compared@){0,3}
compared@ ::= "not "? sum@ ((" < " | " > " | " <= " | " >= " | " == " | " != ") sum@){0,2}
sum@ ::= term@ (" "? ("+" | "-" | "*" | "/" | "**") " "? term@){0,6}
term@ ::= "-"? atom@ ("[" either@ "]" | "." name)?
atom@ ::= number | text | "True" | result@ | "(" either@ ")" | "[" either@ (", " either@){0,20} "]" | case@
case@ ::= "{" (text ": " either@ (", " text ": " either@){0,11})? "}"
who@ ::= "\"" [^"\\\n()]{1,60} "\"" | "[" who@ (", " who@){0,20} "]" | result@ ("[" either@ "]")?
when@ ::= "\"" period "\"" | "[" when@ (", " when@){0,11} "]" | result@
bound@ ::= ", " ("before" | "after") "=" when@
dated@ ::= measure "(" who@ (", " "when="? when@ | bound@{1,2})? (", " ("firm" | "form" | "provider") "=" text){0,2} ")"
"""


def grammar(lines: int, own: Iterable[str] = (), menus: Sequence[Menu] = ()) -> str:
    """`own` are the user's measures. With `menus`, a document's cell is one of theirs."""
    dated, by_arguments = list(own), defaultdict(list)
    special = {"cell": "cell@", "change": "changed@"} if menus else {}
    for each in functions().values():
        if each.group == MEASURES and list(each.signature.parameters)[1] == "when":
            dated += [each.name, *(other for other, name in other_names().items() if name == each.name)]
        elif each.name not in KEPT and not (menus and each.name == "table"):  # it would be given a table's handle
            by_arguments[special.get(each.name) or _arguments(each)].append(each.name)
    calls = [f'({_any_of(names)}) "(" {arguments} ")"' for arguments, names in by_arguments.items()]
    formulas = f"{FORMULAS}call@ ::= dated@ | {' | '.join(calls)}\n" + _cells(menus)
    words = WORDS % {"root": FEW_CELLS if menus else SHEET % {"more": lines - 1}, "measures": _any_of(dated)}
    return words + formulas.replace("@", "0") + formulas.replace("@", "1")


def _cells(menus: Sequence[Menu]) -> str:
    """A row with years changes over a range of them, which cannot be written the wrong way round."""
    if not menus:
        return ""
    spans = [replace(menu, columns=tuple(filter(SPAN.fullmatch, menu.columns))) for menu in menus]
    yearly = " | ".join(_cell(menu) for menu in spans if menu.columns)
    others = " | ".join(_cell(menu) for menu, span in zip(menus, spans, strict=True) if not span.columns)
    changed = ["dated@", yearly and f'"cell(" ({yearly}) ")"', others and f'"cell(" ({others}) "), cell(" cell@ ")"']
    return f"cell@ ::= {' | '.join(map(_cell, menus))}\nchanged@ ::= {' | '.join(filter(None, changed))}\n"


def _cell(menu: Menu) -> str:
    parts = [f"({_any_of(map(_quoted, words))})" for words in (menu.rows, menu.columns) if words]
    return ' ", " '.join([*parts, _quoted(f"table={_quoted(menu.handle)}")])


def _arguments(function: Function) -> str:
    """Some of them in their order, and then others by name."""
    parameters = list(function.signature.parameters.values())
    # An unevaluated formula may bring names of its own, as the unknown of an equation.
    rules = {each.name: "either1" if _binds(function) else _rule(each) for each in parameters}

    def from_(at: int) -> str:
        """The arguments from this one on. A period that is given has no `before` or `after`."""
        given = {each.name for each in parameters[:at]}
        left = [each for each in parameters[at:] if not ("when" in given and each.name in ("before", "after"))]
        if not left:
            return ""
        first, rule, ways = left[0], rules[left[0].name], []
        if first.kind in (first.POSITIONAL_OR_KEYWORD, first.VAR_POSITIONAL):
            more = f' (", " {rule}){{0,{MOST_ARGUMENTS - 1}}}' * (first.kind == first.VAR_POSITIONAL)
            ways.append(rule + more + (f' (", " {rest})?' if (rest := from_(at + 1)) else ""))
        if (at or first.default is not first.empty) and first.kind != first.VAR_POSITIONAL:
            keywords = ['name "="' if each.kind == each.VAR_KEYWORD else f'"{each.name}="' for each in left]
            named = " | ".join(f"{keyword} {rules[each.name]}" for keyword, each in zip(keywords, left, strict=True))
            most = MOST_ARGUMENTS if left[-1].kind == first.VAR_KEYWORD else len(left)
            ways.append(f"({named})" + f' (", " ({named})){{0,{most - 1}}}' * (most > 1))
        return f"({' | '.join(ways)})"

    return from_(0) + "?" * bool(parameters and parameters[0].default is not Parameter.empty)


def _binds(function: Function) -> bool:
    return sum(each.annotation is ast.expr for each in function.signature.parameters.values()) > 1


def _rule(parameter: Parameter) -> str:
    return "words@" if parameter.annotation is str else BY_NAME.get(parameter.name, "either@")


def _any_of(words: Iterable[str]) -> str:
    return " | ".join(map(_quoted, words)).replace("@", "\\u0040")  # which would be taken for a rule's own


def _quoted(text: str) -> str:
    """As both a worksheet and the grammar spell it."""
    return json.dumps("".join(c if c.isprintable() else " " for c in text), ensure_ascii=False)
