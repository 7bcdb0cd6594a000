"""Steps as Excel's formulas. Only numbers, addresses and known functions go into one, and never anybody's text."""

import ast
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from xlsxwriter.utility import xl_rowcol_to_cell

from copilot.runs.export.contents import Contents, Result
from copilot.runs.export.workings import Block, Node

WORKINGS = "Workings"
VALUE_COLUMN = 2  # there
LONGEST = 8_000  # characters of a formula; Excel takes 8,192
MOST_PIECES = 30  # cells and ranges in one function's brackets
LAST_ROW = 1_048_575
COMPARED, ADDED, MULTIPLIED, RAISED, ATOM = range(5)  # how tightly a formula is bound
OPERATORS: dict[type, tuple[str, int]] = {
    **{ast.Add: ("+", ADDED), ast.Sub: ("-", ADDED), ast.Mult: ("*", MULTIPLIED), ast.Div: ("/", MULTIPLIED)},
    **{ast.Pow: ("^", RAISED), ast.Eq: ("=", COMPARED), ast.NotEq: ("<>", COMPARED), ast.Lt: ("<", COMPARED)},
    **{ast.Gt: (">", COMPARED), ast.LtE: ("<=", COMPARED), ast.GtE: (">=", COMPARED)},
}
FUNCTIONS = {
    **{name: name.upper() for name in ("abs", "sqrt", "exp", "round", "min", "max", "sum", "product", "median")},
    **{"log": "LN", "floor": "INT", "mean": "AVERAGE", "std": "STDEV", "len": "COUNT", "all": "AND"},
    **{"correlation": "CORREL", "covariance": "_xlfn.COVARIANCE.S", "slope": "SLOPE", "only_if": "IF"},
}
OF_PAIRS = ("correlation", "covariance", "slope")


class Place(NamedTuple):
    sheet: str
    row: int
    column: int


class Written(NamedTuple):
    text: str
    binding: int = ATOM
    truth: bool = False  # it gives TRUE or FALSE, where a worksheet has 1 or 0

    def number(self, binding: int = COMPARED) -> str:
        if self.truth:
            return f"IF({self.text},1,0)"
        return self.text if self.binding >= binding else f"({self.text})"


@dataclass
class Entry:
    """A row of the sheet of workings."""

    name: str
    caption: str
    value: float | str
    words: str = ""
    formula: str = ""
    is_value: bool = False  # Excel cannot work it out


class Unwritable(Exception):
    """Excel has no formula for it, or none that is short enough."""


class Formulas:
    """`places` says where each stored cell stands, by table, column and row."""

    def __init__(self, contents: Contents, places: dict[tuple[str, str, int], Place]) -> None:
        self._workings, self._stored = contents.workings, places
        self._values = {assumption.name: assumption.value for assumption in contents.assumed.values()}
        self.names = _defined_names(self._values)  # of the assumptions' cells
        self.entries: list[Entry] = []
        self.unfollowed: set[str] = set()  # the assumptions that some value does not follow
        self._places: dict[Node, Place] = {}
        self._valued: set[Block] = set()  # those that are values, or rest on one which an assumption would move
        for block in self._workings.blocks.values():
            rests = (self._workings.blocks.get(origin) for origin in block.sources)
            if not _can_be_written(block) or any(each and each in self._valued and each.assumptions for each in rests):
                self._valued.add(block)
            if self._stands_alone(block, block.step in contents.names):
                for row in block.rows:
                    self._enter(block, row, contents.names.get(block.step, ""))

    def of(self, result: Result, sheet: str) -> tuple[str, str]:
        """Its formula, which is empty for a plain value, and what a reader must be told of it."""
        block = self._workings.blocks.get(result.node[0])
        fixed = result.fixed | (block.assumptions if block and not _can_be_written(block) else set())
        is_input = self._workings.cell(result.node) or result.node[0] in self._workings.assumed
        is_value = not (is_input or (block and _can_be_written(block)))
        try:
            if isinstance(result.value, str):
                raise Unwritable
            if not math.isclose(self._workings.number(result.node), result.value, rel_tol=1e-9, abs_tol=1e-12):
                raise Unwritable
            text = _limited(self._node(result.node, sheet).number())
        except Unwritable:
            fixed, is_value = fixed | (block.assumptions if block else set()), True
            if isinstance(result.value, str):
                return "", f"Text, for the run's {', '.join(sorted(fixed))}." * bool(fixed)
            text = _literal(result.value).text
        notes = ["A value: Excel cannot work it out."] * is_value
        notes += [f"Shows #N/A once you change {', '.join(sorted(fixed))}."] * bool(fixed)
        notes += ["Rests on a value: see Workings."] * (not notes and block in self._valued)
        return "" if is_value and not fixed else "=" + self._guarded(text, fixed), " ".join(notes)

    def unchanged(self, names: Iterable[str]) -> str:
        return (
            "AND(" + ",".join(f"{self.names[name]}={_literal(self._values[name]).text}" for name in sorted(names)) + ")"
        )

    def _guarded(self, text: str, fixed: frozenset[str] | set[str]) -> str:
        """A value that an assumption would move must not stay as though it were still right."""
        self.unfollowed |= fixed
        return f"IF({self.unchanged(fixed)},{text},NA())" if fixed else text

    def _stands_alone(self, block: Block, named: bool) -> bool:
        """Any other step is written into the one formula that uses it."""
        if not _can_be_written(block):
            return True
        users = [user for user in block.users if _can_be_written(user)]
        if len(users) != 1:
            return bool(users)
        listed = any(each.many and (each.origins == block.step).any() for each in users[0].operands.values())
        return named or listed or block.users[users[0]] > 1 or len(users[0].captions) > len(block.captions)

    def _enter(self, block: Block, row: int, name: str) -> None:
        value = block.step.values[row]
        number = self._workings.number((block.step, row))
        entry = Entry(name, block.captions[row], number if math.isfinite(number) else str(value), block.step.label)
        try:
            if not (block.tree and _can_be_written(block)):
                raise Unwritable
            entry.formula = "=" + _limited(self._written(block.tree, block, row, WORKINGS).number())
        except Unwritable:
            entry.is_value, entry.words = True, f"{block.step.label} ({block.step.formula})".strip()
            if block.assumptions and math.isfinite(number):
                entry.formula = "=" + self._guarded(_literal(number).text, block.assumptions)
        self._places[block.step, row] = self._append(entry)

    def _append(self, entry: Entry) -> Place:
        self.entries.append(entry)
        return Place(WORKINGS, len(self.entries), VALUE_COLUMN)

    def place(self, node: Node) -> Place | None:
        return self._stored[cell] if (cell := self._workings.cell(node)) else self._places.get(node)

    def _node(self, node: Node, sheet: str) -> Written:
        if place := self.place(node):
            return Written(address(place, sheet))
        if assumption := self._workings.assumed.get(node[0]):
            return Written(self.names[assumption.name])
        if (block := self._workings.blocks.get(node[0])) and block.tree:
            return self._written(block.tree, block, node[1], sheet)
        return _literal(self._workings.number(node))

    def _written(self, tree: ast.expr, block: Block, row: int, sheet: str) -> Written:
        def part(node: ast.expr) -> Written:
            return self._written(node, block, row, sheet)

        def arguments(nodes: list[ast.expr], paired: bool = False) -> Iterator[str]:
            for node in nodes:
                if isinstance(node, ast.List):
                    yield from arguments(node.elts)
                elif isinstance(node, ast.Name) and block.operands[node.id].many:
                    yield self._list(block.operands[node.id].nodes(row), sheet, paired)
                else:
                    yield part(node).number()

        match tree:
            case ast.Name():
                if len(nodes := block.operands[tree.id].nodes(row)) != 1:
                    raise Unwritable
                return self._node(nodes[0], sheet)
            case ast.Constant(value=int(number) | float(number)):
                return _literal(number)
            case ast.UnaryOp(op=ast.Not()):
                return Written(f"NOT({part(tree.operand).text})", truth=True)
            case ast.UnaryOp(op=ast.USub()):
                return Written(f"-{part(tree.operand).number(ATOM)}", COMPARED)  # Excel's -a^2 is (-a)^2
            case ast.BinOp(left=a, op=sign, right=b) | ast.Compare(left=a, ops=[sign], comparators=[b]):
                symbol, binding = OPERATORS[type(sign)]
                left = part(a).number(binding if binding in (ADDED, MULTIPLIED) else binding + 1)
                return Written(f"{left}{symbol}{part(b).number(binding + 1)}", binding, binding == COMPARED)
            case ast.BoolOp():
                name = "AND" if isinstance(tree.op, ast.And) else "OR"
                return Written(f"{name}({','.join(part(each).text for each in tree.values)})", truth=True)
            case ast.IfExp():
                return Written(f"IF({part(tree.test).text},{part(tree.body).number()},{part(tree.orelse).number()})")
            case ast.Call(func=ast.Name(id="only_if"), args=[value, holds]):
                return Written(f"IF({part(holds).text},{part(value).number()},NA())")
            case ast.Call(func=ast.Name(id=name)):
                listed = ",".join(arguments(tree.args, name in OF_PAIRS))
                return Written(f"{FUNCTIONS[name]}({listed})", truth=name == "all")
        raise Unwritable

    def _list(self, nodes: list[Node], sheet: str, paired: bool) -> str:
        """Ranges where the cells lie together. Scattered ones are first gathered in rows of their own."""
        spans: list[list[Place] | Node] = []
        places = [self.place(node) for node in nodes]
        pairs = list(zip(nodes, places, strict=True))
        for node, place in pairs if paired else sorted(pairs, key=lambda pair: pair[1] or Place("", 0, 0)):
            last = spans[-1] if spans and isinstance(spans[-1], list) else None
            if place and last and last[-1] == (place.sheet, place.row - 1, place.column):
                last[1:] = [place]
            else:
                spans.append([place] if place else node)
        if len(spans) > (1 if paired else MOST_PIECES):
            if len(self.entries) + len(nodes) > LAST_ROW // 2:
                raise Unwritable
            formulas = ["=" + self._node(node, WORKINGS).number() for node in nodes]
            entries = zip(map(self._workings.number, nodes), formulas, strict=True)
            gathered = [self._append(Entry("", "", value, "gathered for a range", text)) for value, text in entries]
            spans = [[gathered[0], gathered[-1]]]
        return ",".join(
            address(span[0], sheet, *span[1:]) if isinstance(span, list) else self._node(span, sheet).number()
            for span in spans
        )


def address(place: Place, seen_from: str, last: Place | None = None) -> str:
    cells = ":".join(xl_rowcol_to_cell(each.row, each.column) for each in (place, last) if each)
    name = place.sheet if place.sheet.isalpha() else f"'{place.sheet}'"
    return cells if place.sheet == seen_from else f"{name}!{cells}"


def _can_be_written(block: Block) -> bool:
    return block.tree is not None and not any(
        isinstance(node, ast.Subscript)
        or (isinstance(node, ast.Call) and ast.unparse(node.func) not in FUNCTIONS)
        or (isinstance(node, ast.operator | ast.cmpop) and type(node) not in OPERATORS)
        for node in ast.walk(block.tree)
    )


def _literal(number: float) -> Written:
    if not math.isfinite(number):
        raise Unwritable
    return Written(repr(float(number)).removesuffix(".0").upper(), ATOM if number >= 0 else COMPARED)


def _limited(text: str) -> str:
    if len(text) > LONGEST:
        raise Unwritable
    return text


def _defined_names(names: Iterable[str]) -> dict[str, str]:
    """Excel takes no name that reads as a cell, such as g1 or r, and tells no capital from a small letter."""
    defined: dict[str, str] = {}
    for name in names:
        own = re.sub(r"[^A-Za-z0-9_]", "_", name)[:200]
        own = "_" * bool(re.fullmatch(r"(?i)[a-z]{1,3}\d.*|[rc]|rc|true|false|\d.*", own)) + own
        while own.lower() in map(str.lower, defined.values()):
            own += "_"
        defined[name] = own
    return defined
