"""A worksheet while it is being changed: its first fault, and its constants as fields to fill in."""

import ast
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from pydantic import BaseModel, Field

from copilot.frontends.lines import on_one_line
from copilot.worksheet.assumptions import CONVENTIONS
from copilot.worksheet.evaluate import bind
from copilot.worksheet.faults import Fault
from copilot.worksheet.lint import checked
from copilot.worksheet.own_measures import Owns
from copilot.worksheet.parse import Line, Sheet, calls_in, parse
from copilot.worksheet.registry import as_called

MOST_INPUTS = 24
LONGEST_INPUT = 80
NO_INPUTS = {"pin", "define", "ignore", "sql", "decline", "ask", "explain"}
PERIODS = {"when", "before", "after"}
LABELS = {"who": "company", "when": "period"}
# A comma only between thousands: 0,09 must not become 9.
NUMBER = re.compile(r"([-+]?)\$?((?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d*)?|\.\d+)(e[-+]?\d{1,2})? ?(%?)", re.ASCII)


class Input(BaseModel):
    name: str = Field(description="That of its line or parameter.")
    value: str


class Problem(BaseModel):
    text: str
    line: int | None = Field(None, description="Counted from 1.")
    input: int | None = Field(None, description="Counted from 0.")


class Draft(BaseModel):
    lines: list[str] = Field([], description="The formulas, with the changes made.")
    inputs: list[Input] = Field([], description="As they were before the changes.")
    problem: Problem | None = None


@dataclass
class _Constant:
    name: str
    value: str | float
    places: list[tuple[int, ast.expr]] = field(default_factory=list)  # by the line's number


def draft_of(worksheet: str, changes: Mapping[int, str], owns: Owns | None = None) -> Draft:
    """`changes` gives new values for inputs, by their places in the list."""
    draft = Draft()
    try:
        sheet = checked(worksheet.encode(errors="replace").decode(), owns)
        sheet = parse("\n".join(on_one_line(line.text) for line in sheet.lines))
        constants = _constants(sheet)
        draft.inputs = [Input(name=LABELS.get(each.name, each.name), value=str(each.value)) for each in constants]
        edits = []
        for place, typed in changes.items():
            if not (0 <= place < len(constants) and (written := _written(constants[place], typed.strip()))):
                wanted = "a number, such as 0.09, 9% or 1,500" if typed.strip() else "a value"
                draft.problem = Problem(text=f"This needs {wanted}.", input=place)
                return draft
            edits += [(number, node, written) for number, node in constants[place].places]
        texts = [line.text.encode() for line in sheet.lines]  # the parser counts bytes
        for number, node, written in sorted(edits, key=lambda edit: -edit[1].col_offset):
            text = texts[number - 1]
            texts[number - 1] = text[: node.col_offset] + written.encode(errors="replace") + text[node.end_col_offset :]
        draft.lines = [text.decode() for text in texts]
        checked("\n".join(draft.lines))
    except Fault as fault:
        placed = re.fullmatch(r"Line (\d+), `.*?`: (.+)", str(fault), re.DOTALL)
        draft.problem = Problem(text=placed[2], line=int(placed[1])) if placed else Problem(text=str(fault))
    return draft


def _written(constant: _Constant, typed: str) -> str:
    """As it stands in a formula; empty where it does not fit."""
    if isinstance(constant.value, str) or constant.name in PERIODS:
        return json.dumps(typed, ensure_ascii=False) if typed else ""
    if not (number := NUMBER.fullmatch(typed.replace("−", "-"))):
        return ""
    sign, digits, power, percent = number.groups("")
    written = f"{float(sign + digits.replace(',', '') + power) / (100 if percent else 1):.15g}"
    return f"({written})" if sign == "-" and constant.name.startswith("number in") else written  # -2 ** 2 is -4


def _constants(sheet: Sheet) -> list[_Constant]:
    """A company or a period that several lines name is one input, so that it is changed everywhere."""
    found: dict[object, _Constant] = {}
    for line in sheet.lines:
        for name, node in sorted(_named(line), key=lambda named: named[1].col_offset):
            if (value := _value(node)) is not None and len(str(value)) <= LONGEST_INPUT:
                key = (name, str(value)) if isinstance(value, str) or name in PERIODS else id(node)
                found.setdefault(key, _Constant(name, value)).places.append((line.number, node))
    return list(found.values())[:MOST_INPUTS]


def _named(line: Line) -> Iterator[tuple[str, ast.expr]]:
    calls = calls_in(line.formula)
    if any(name in NO_INPUTS for name, _ in calls):
        return
    given = [(line.name, line.formula)] * bool(line.name)
    for name, call in calls:
        keywords = {keyword.arg or "": keyword.value for keyword in call.keywords}
        for parameter, argument in bind(as_called(name), call.args, keywords).arguments.items():
            given += argument.items() if isinstance(argument, dict) else [(parameter, argument)]
    for name, argument in given:
        several = argument if isinstance(argument, tuple) else getattr(argument, "elts", [argument])
        tried = len(several) > 1 and name not in PERIODS and all(isinstance(_value(n), int | float) for n in several)
        yield from ((f"{name} {place}" if tried else name, node) for place, node in enumerate(several, 1))
    for node in ast.walk(line.formula):
        sides = [node.left, node.right] if isinstance(node, ast.BinOp) else []
        sides = [node.left, *node.comparators] if isinstance(node, ast.Compare) else sides
        yield from ((f"number in line {line.number}", side) for side in sides if _value(side) not in CONVENTIONS)


def _value(node: ast.expr) -> str | float | None:
    match node:
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            return -number
        case ast.Constant(value=int() | float() | str() as value) if not isinstance(value, bool):
            return value
    return None
