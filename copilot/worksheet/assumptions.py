"""The numbers of a worksheet that no data gave: listing them, and setting them anew."""

import ast
import math
import re
from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any

from copilot.plan import Assumption
from copilot.worksheet.evaluate import bind
from copilot.worksheet.faults import Fault
from copilot.worksheet.lint import checked
from copilot.worksheet.parse import Definition, Line, Sheet, calls_in
from copilot.worksheet.registry import as_called

CONVENTIONS = {0, 1, 2, 4, 12, 52, 100, 252, 365}  # arithmetic and the calendar, not opinions
NO_ASSUMPTIONS = ("pin", "define", "ignore")


def assumptions_of(sheet: Sheet, question: str | None) -> list[Assumption]:
    """`question` holds all that the user said, or is None where the user wrote the worksheet."""
    found: dict[tuple[str, float], Assumption] = {}
    numbers = {_number(node) for line in sheet.lines for _, node in _constants(line)}
    for line in sheet.lines:
        for name, node in () if _is_guess(line, sheet) else _constants(line):
            value = _number(node)
            given = question is None or _is_said(value, question, numbers, as_factor=not name)
            if name or not (given or abs(value) in CONVENTIONS):
                name = name or f"{value:g}"
                found[name, value] = Assumption(name=name, value=value, origin="user" if given else "model")
    return list(found.values())


def _is_said(value: float, question: str, numbers: set[float], *, as_factor: bool) -> bool:
    """By digits alone. The 5 of "5 years" is not a growth of 0.05 where another of the numbers is 5 itself."""
    for written, sign in re.findall(r"(\d+(?:[.,]\d+)*)( ?%)?", question):
        for text in {written.replace(",", ""), written.replace(".", "").replace(",", ".")}:
            said = float(text) if text.count(".") < 2 else math.nan
            forms = [] if sign else [said * 1000**power for power in range(5)]
            if sign or said not in numbers:
                forms += [said / 100, said / 10_000, *[1 + said / 100, 1 - said / 100] * as_factor]
            if any(math.isclose(abs(value), form) for form in forms):
                return True
    return False


def _is_guess(line: Line, sheet: Sheet) -> bool:
    """Whether only a goal seek uses it, as the place to start from."""
    users = [other for other in sheet.lines if line.number in other.uses.values()]
    return bool(users) and all(
        any(name == "solve" and ast.unparse(call.args[-1]) == line.name for name, call in calls_in(user.formula))
        for user in users
    )


def with_values(text: str, values: Mapping[str, Any]) -> str:
    """The worksheet with these named lines, or named arguments, set to other constants."""
    sheet = checked(text)
    own = {line.name: line for line in reversed(sheet.lines) if line.name}  # the first of each name
    known = [*reversed(own), *(name for line in sheet.lines for name in names_in(line.formula))]
    constants = [pair for line in sheet.lines for pair in _constants(line)]
    for name in values:
        if name not in known:
            raise Fault(f"The worksheet has no {name} to set. It has: {', '.join(dict.fromkeys(known)) or 'no names'}.")
        numbers = {_number(node) for other, node in constants if other == name}
        if name not in own and len(numbers) > 1:
            raise Fault(f"The worksheet has {len(numbers)} values for {name}. Give each a line and a name of its own.")
        if numbers and isinstance(literal(values[name]), str):
            raise Fault(f"{name} is a number, and {str(values[name])[:40]!r} is none. Write one such as 0.09 or 9%.")
    arguments: dict[str, ast.expr] = {
        name: ast.Constant(literal(value)) for name, value in values.items() if name not in own
    }
    lines = []
    for line in sheet.lines:
        if line.name in values and own[line.name] is line:
            lines.append(f"{line.name} = {literal(values[line.name])!r}")
        elif formula := with_arguments(line.formula, arguments):
            lines.append(f"{line.name} = " * bool(line.name) + ast.unparse(formula))
        else:
            lines.append(line.text)
    return "\n".join(lines)


def names_in(formula: ast.expr) -> list[str]:
    """The parameters of definitions that it gives a plain number, or leaves at one."""
    return [name for name, _, _ in _arguments(formula)]


def with_arguments(formula: ast.expr, values: Mapping[str, ast.expr]) -> ast.expr | None:
    """A copy in which those parameters have these values. None where it has none of them."""
    if not (values and values.keys() & names_in(formula)):
        return None
    formula = deepcopy(formula)
    for name, call, node in list(_arguments(formula)):
        if name in values and node in call.args:
            call.args[call.args.index(node)] = values[name]
        elif name in values:
            call.keywords = [*(other for other in call.keywords if other.arg != name), ast.keyword(name, values[name])]
    return formula


def _arguments(formula: ast.expr) -> Iterator[tuple[str, ast.Call, ast.expr | None]]:
    """Each with its call, and its number where the call states one."""
    for called, call in calls_in(formula):
        if isinstance(definition := (function := as_called(called)).run, Definition):
            given = bind(function, call.args, {keyword.arg or "": keyword.value for keyword in call.keywords}).arguments
            for name, default in definition.parameters.items():
                if name != "when" and _is_number(given.get(name, default)):
                    yield name, call, given.get(name)


def literal(value: Any) -> float | int | str:
    """A number as people type it, such as 11% or 1,000; anything else is text."""
    if isinstance(value, int | float) and math.isfinite(value):
        return value if isinstance(value, int) else float(value)
    plain = str(value).strip().removeprefix("$")
    if re.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", plain):  # 0,09 is not 9
        plain = plain.replace(",", "")
    try:
        number = round(float(plain.removesuffix("%")) / (100 if plain.endswith("%") else 1), 14)
    except ValueError:
        return str(value).strip("\"'")
    if not math.isfinite(number):
        return str(value)
    return int(number) if number.is_integer() and abs(number) < 1e15 else number


def _is_number(node: ast.AST | None) -> bool:
    inner = node.operand if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub) else node
    return isinstance(inner, ast.Constant) and type(inner.value) in (int, float)


def _number(node: ast.expr) -> float:
    return float(ast.literal_eval(node))


def _constants(line: Line) -> Iterator[tuple[str, ast.expr]]:
    """Each number, with the name of its line or of the definition's parameter that it is given for."""
    if _is_number(line.formula):
        yield line.name, line.formula
        return
    if any(name in NO_ASSUMPTIONS for name, _ in calls_in(line.formula)):
        return
    yield from ((name, node) for name, _, node in _arguments(line.formula) if node)
    for node in ast.walk(line.formula):
        sides = [node.left, node.right] if isinstance(node, ast.BinOp) else []
        sides = [node.left, *node.comparators] if isinstance(node, ast.Compare) else sides
        yield from (("", side) for side in sides if _is_number(side))
