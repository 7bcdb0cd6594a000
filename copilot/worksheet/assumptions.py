"""The numbers of a worksheet that no data gave: listing them, and setting them anew."""

import ast
from collections.abc import Iterator, Mapping
from typing import Any

from copilot.plan import Assumption
from copilot.worksheet.evaluate import bind
from copilot.worksheet.faults import Fault
from copilot.worksheet.lint import checked, is_given
from copilot.worksheet.parse import Definition, Line, Sheet, calls_in
from copilot.worksheet.registry import function_named

CONVENTIONS = {0, 1, 2, 4, 12, 52, 100, 252, 365}  # arithmetic and the calendar, not opinions
NO_ASSUMPTIONS = ("pin", "ignore")


def assumptions_of(sheet: Sheet, question: str | None) -> list[Assumption]:
    """`question` holds all that the user said, or is None where the user wrote the worksheet."""
    found: dict[str, Assumption] = {}
    guesses = {
        ast.unparse(call.args[-1]) for line in sheet.lines for name, call in calls_in(line.formula) if name == "solve"
    }
    for line in sheet.lines:
        for name, node in _constants(line):
            value = _number(node)
            given = question is None or is_given(value, question)
            if name not in guesses and (name or not (given or abs(value) in CONVENTIONS)):
                name = name or f"{value:g}"
                found.setdefault(name, Assumption(name=name, value=value, origin="user" if given else "model"))
    return list(found.values())


def with_values(text: str, values: Mapping[str, Any]) -> str:
    """The worksheet with these named lines, or named arguments, set to other constants."""
    sheet, lines, done = checked(text), [], set()
    for line in sheet.lines:
        if line.name in values and line.name not in done:
            lines.append(f"{line.name} = {_literal(values[line.name])!r}")
            done.add(line.name)
            continue
        named = [(name, node) for name, node in _constants(line) if name in values]
        for name, node in named:
            if not any(other.name == name for other in sheet.lines):
                _replace(line, node, _literal(values[name]))
                done.add(name)
        lines.append((f"{line.name} = " * bool(line.name) + ast.unparse(line.formula)) if named else line.text)
    if unknown := [name for name in values if name not in done]:
        known = [name for line in sheet.lines for name in (line.name, *(name for name, _ in _constants(line))) if name]
        raise Fault(
            f"The worksheet has no {unknown[0]} to set. It has: {', '.join(dict.fromkeys(known)) or 'no names'}."
        )
    return "\n".join(lines)


def _replace(line: Line, old: ast.expr, value: Any) -> None:
    class Replace(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> Any:
            return ast.Constant(value) if node is old else super().visit(node)

    Replace().visit(line.formula)


def _literal(value: Any) -> float | int | str:
    """A number as people type it, such as 11% or 1,000; anything else is text."""
    if isinstance(value, int | float):
        return value
    plain = str(value).strip().replace(",", "").removeprefix("$")
    try:
        number = round(float(plain.removesuffix("%")) / (100 if plain.endswith("%") else 1), 14)
    except ValueError:
        return str(value).strip("\"'")
    return int(number) if number.is_integer() and abs(number) < 1e15 else number


def _is_number(node: ast.AST) -> bool:
    inner = node.operand if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub) else node
    return isinstance(inner, ast.Constant) and type(inner.value) in (int, float)


def _number(node: ast.expr) -> float:
    return float(ast.literal_eval(node))


def _constants(line: Line) -> Iterator[tuple[str, ast.expr]]:
    """Each number, with the name of its line or of the definition's parameter that it is given for."""
    if _is_number(line.formula):
        yield line.name, line.formula
        return
    for name, call in calls_in(line.formula):
        if name in NO_ASSUMPTIONS:
            return
        if isinstance((function := function_named(name)).run, Definition):
            bound = bind(function, call.args, {keyword.arg or "": keyword.value for keyword in call.keywords})
            yield from ((name, node) for name, node in bound.arguments.items() if _is_number(node) and name != "when")
    for node in ast.walk(line.formula):
        sides = [node.left, node.right] if isinstance(node, ast.BinOp) else []
        sides = [node.left, *node.comparators] if isinstance(node, ast.Compare) else sides
        yield from (("", side) for side in sides if _is_number(side))
