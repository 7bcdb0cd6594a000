"""Measures that the user defines, which win over ours.

They come from a file in the home folder. A run writes those that it used into its worksheet as `define(…)` lines, so
that it gives the same figures after the file has changed.
"""

import ast
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from copilot.errors import UsageError
from copilot.evidence.findings import Unit
from copilot.market.measures import Measure, measures
from copilot.worksheet.faults import MAX_CHARACTERS, Fault, nearest, suggesting
from copilot.worksheet.parse import Line, Sheet, calls_in, parse, variables_in
from copilot.worksheet.registry import functions

FILE = "definitions.sheet"
CALLS: dict[str, Unit | None] = {"percent": "fraction", "multiple": "ratio", "abs": None, "positive": None}
QUOTIENTS: dict[tuple[Unit, Unit], Unit] = {("money", "count"): "price", ("money", "price"): "count"}
_NAME = re.compile(r"\b[a-z_]\w*\b(?!\()")


@dataclass(frozen=True)
class Own:
    name: str
    formula: str  # over bare measures; its own name there means ours
    remark: str = ""

    @property
    def line(self) -> str:
        parts = filter(None, (self.name, self.formula, self.remark))
        return f"define({', '.join(json.dumps(part, ensure_ascii=False) for part in parts)})"

    @property
    def note(self) -> str:
        remark = f" {self.remark.rstrip('.')}." * bool(self.remark)
        return f"By your definition, `{self.name}` is `{self.formula}`.{remark}"


Owns = Mapping[str, Own]


def own_measures(home: Path) -> dict[str, Own]:
    """Each line is `name = formula`, and the comment above it says what it is for. Raises UsageError."""
    if not (file := home / FILE).is_file():
        return {}
    found: dict[str, Own] = {}
    remark, number = "", 0
    try:
        for number, written in enumerate(file.read_text(encoding="utf-8-sig").splitlines(), 1):  # noqa: B007
            formula, _, comment = (part.strip() for part in written.partition("#"))
            if formula:
                line = _line(formula.lower())
                own = Own(line.name, ast.unparse(line.formula), comment or remark)
                if own.name in found:
                    raise Fault(f"{own.name} is defined twice")
                require_sound(own, found)
                found[own.name] = own
            remark = "" if formula or not comment else f"{remark} {comment}".strip()
    except (Fault, UnicodeError, OSError) as error:
        cause = re.sub(r"^Line 1, ", "", str(error)).rstrip(".")
        raise UsageError(f"{file}{f', line {number}' * bool(number)}: {cause}.") from None
    return found


def _line(written: str) -> Line:
    line, *others = parse(written).lines
    if others or not line.name:
        raise Fault("write `name = formula`, such as cushion = cash - debt")
    return line


def require_sound(own: Own, others: Owns) -> None:
    if own.name in functions() and own.name not in measures() and callable(functions()[own.name].run):
        raise Fault(f"{own.name} is a function of the language. Choose another name")
    tree = _line(f"{own.name} = {own.formula}").formula
    if stray := [name for name, _ in calls_in(tree) if name not in CALLS]:
        raise Fault(f"{stray[0]}(…) cannot stand here. Write measures with no brackets, as in cash - debt")
    known = [name for name, each in measures().items() if each.unit not in ("text", "date") and not each.choices]
    known += [name for name in others if name != own.name]
    for name in variables_in(tree):
        if name not in known:
            raise Fault(f"there is no measure {name}{suggesting(nearest(name, known, 3))}")
    if not variables_in(tree):
        raise Fault("the formula has no measure")


def defined_in(sheet: Sheet) -> dict[str, Own]:
    calls = (call for line in sheet.lines for name, call in calls_in(line.formula) if name == "define")
    try:
        found = [Own(*(str(ast.literal_eval(part)) for part in call.args)) for call in calls]
    except (ValueError, TypeError):
        raise Fault('write define("name", "formula"), with quoted text only') from None
    return {own.name: own for own in found}


def with_own(text: str, owns: Owns) -> str:
    """The worksheet with the definitions that it calls by name, and those that they rest on. Raises Fault."""
    sheet = parse(text)
    wanted = [name for line in sheet.lines for name, _ in calls_in(line.formula)]
    added, there = dict[str, Own](), defined_in(sheet)
    for name in wanted:
        if name in owns and name not in added and name not in there:
            added[name] = owns[name]
            wanted += _NAME.findall(owns[name].formula)
    return "\n".join([text.rstrip(), *(own.line for own in added.values())])


def as_defined(name: str, ours: Measure | None, owns: Owns) -> tuple[Measure, list[Own]] | None:
    """The measure by the user's definitions, and those that it uses. None where they do not touch it."""
    used: dict[str, Own] = {}
    if not (formulas := _formulas(name, ours, owns, used, ())):
        return None
    label = ours.label if ours else name.replace("_", " ")
    unit = ours.unit if ours else _unit(ast.parse(formulas[0], mode="eval").body) or "ratio"
    note = " ".join(own.note for own in used.values())
    made = Measure(name=name, label=f"{label} (by your definition)", unit=unit, formulas=formulas, note=note, own=True)
    return made, list(used.values())


def _formulas(name: str, ours: Measure | None, owns: Owns, used: dict[str, Own], within: tuple[str, ...]) -> list[str]:
    """Over our measures alone. What a company reports is never worked out from the user's definition of another."""
    own = owns.get(name)
    if name in within or (not own and (not ours or any(place.shape != "snapshot" for place, _ in ours.places))):
        return []
    found = []
    for formula in [own.formula] if own else ours.formulas if ours else []:

        def spelt(part: re.Match[str]) -> str:
            inner = _formulas(part[0], measures().get(part[0]), owns, used, (*within, name))
            return f"({inner[0]})" if inner else part[0]

        if len(whole := _NAME.sub(spelt, formula)) > MAX_CHARACTERS:
            raise Fault(f"the definition of {name} is too long once its parts are written out")
        found += [whole] * bool(own or whole != formula)
    if own:
        if set(_NAME.findall(found[0])) - measures().keys():
            raise Fault(f"the definition of {name} rests on itself")
        used[name] = own
    return found


def _unit(node: ast.expr) -> Unit | None:
    """None for a pure number."""
    match node:
        case ast.Name(id=name) if name in measures():
            return measures()[name].unit
        case ast.Call(func=ast.Name(id=name), args=[inner]):
            return CALLS.get(name) or _unit(inner)
        case ast.UnaryOp():
            return _unit(node.operand)
        case ast.BinOp():
            left, right = _unit(node.left), _unit(node.right)
            if not (left and right) or isinstance(node.op, ast.Add | ast.Sub):
                return left or (None if isinstance(node.op, ast.Div) else right)
            if isinstance(node.op, ast.Mult):
                amounts = [unit for unit in (left, right) if unit not in ("fraction", "ratio")]
                return "money" if set(amounts) == {"price", "count"} else amounts[0] if len(amounts) == 1 else "ratio"
            return left if right in ("fraction", "ratio") and left != right else QUOTIENTS.get((left, right), "ratio")
    return None
