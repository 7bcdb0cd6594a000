"""All the steps and stored cells that some results rest on, each once, for the workbook and the notebook."""

from __future__ import annotations

import ast
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from copilot.evidence.sources import Cell, Formula, Given, Passage, Query, Series, Source
from copilot.evidence.tables import Table
from copilot.plan import Assumption
from copilot.runs.export.private import is_query
from copilot.runs.formulas import FUNCTIONS, NoValue, calculate, evaluate
from copilot.worksheet.lineage import Cells, Input, Origin, Stated, Step
from copilot.worksheet.values import frame

Node = tuple[Origin, int]  # one row of an origin

MOST_NODES = 500_000  # a step that would take more stays a value
CHECKED_ROWS = 200  # of each step
OF_MANY = {"sum", "product", "mean", "median", "std", "min", "max", "len", "all"}
# A change from a base that is not positive is no figure.
WHERE_MEANINGFUL = {"after / before - 1": "only_if(after / before - 1, before > 0)"}
_ARITHMETIC = (
    *(ast.Expression, ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Call, ast.Name, ast.Constant),
    *(ast.List, ast.Subscript, ast.Slice, ast.Load, ast.operator, ast.unaryop, ast.boolop, ast.cmpop),
)


@dataclass
class Operand:
    name: str
    origins: np.ndarray
    places: np.ndarray
    given: Input
    many: bool = False  # the formula takes it as a list

    def nodes(self, row: int) -> list[Node]:
        used = self.given.used(np.array([row]))
        return list(zip(self.origins[used], self.places[used].tolist(), strict=True))


@dataclass(eq=False)
class Block:
    """The rows of one step that are needed."""

    step: Step
    captions: dict[int, str] = field(default_factory=dict)  # by row: whose it is, and of when
    operands: dict[str, Operand] = field(default_factory=dict)  # by their names in `tree`
    tree: ast.expr | None = None  # None where the formula does not say all that was done: the rows are then values
    sources: dict[Origin, None] = field(default_factory=dict)
    assumptions: set[str] = field(default_factory=set)  # that it rests on
    users: Counter[Block] = field(default_factory=Counter)

    @property
    def rows(self) -> list[int]:
        return sorted(self.captions)


class Workings:
    def __init__(
        self, tables: Mapping[str, Table], roots: Iterable[pd.DataFrame], assumed: Mapping[Origin, Assumption]
    ) -> None:
        self.assumed = assumed
        self.cells: dict[str, dict[str, set[int]]] = {}  # by table and column
        self.numeric: set[tuple[str, str]] = set()  # the columns that were read as numbers
        self.stated: dict[Node, Source] = {}  # queries, passages and documents' cells
        self._tables = tables
        self._found: dict[Origin, Block] = {}
        self._numbers: dict[tuple[str, str], np.ndarray] = {}
        self.known: dict[Node, object] = {}  # the values of `stated`
        self._cut: set[Block] = set()
        self._room = MOST_NODES
        self.blocks: dict[Origin, Block] = {}  # each right after those that it uses, so that they read in order
        roots = list(roots)
        waiting = list(roots)
        while waiting:
            waiting += self._visit(waiting.pop())
        path = [origin for rows in roots for origin in rows["origin"].unique()][::-1]
        while path:
            block = self._found.get(path[-1])
            first = [each for each in block.sources if each in self._found and each not in self.blocks] if block else []
            path += first[::-1]
            if not first and (step := path.pop()) in self._found:
                self.blocks[step] = self._found[step]
        for block in self.blocks.values():
            self._settle(block)

    def number(self, node: Node) -> float:
        """NaN where it is none."""
        origin, at = node
        if isinstance(origin, Cells):
            if (key := (origin.table.id, origin.column)) not in self._numbers:
                cells = origin.table.rows[origin.column].to_pandas()
                cells = cells.astype(str) if cells.dtype.kind == "M" else cells
                self._numbers[key] = pd.to_numeric(cells, errors="coerce").astype(float).to_numpy()
            return float(self._numbers[key][at])
        if isinstance(origin, Stated):
            source = origin.sources[at]
            value = source.value if isinstance(source, Given | Formula) else self.known.get(node)
        else:
            value = origin.values[at]
        return float(value) if isinstance(value, float | int | np.number | np.bool_) else math.nan

    def cell(self, node: Node) -> tuple[str, str, int] | None:
        """Its table, column and row, where it is a stored cell."""
        origin, at = node
        if isinstance(source := self.stated.get(node), Cell):
            return source.table, source.column, source.row
        return (origin.table.id, origin.column, at) if isinstance(origin, Cells) else None

    def _visit(self, rows: pd.DataFrame) -> list[pd.DataFrame]:
        """Takes note of these rows, and gives those that the new ones among them use."""
        used, (codes, origins) = [], pd.factorize(rows["origin"])
        for code, origin in enumerate(origins):
            own = rows[codes == code]
            places = own["at"].tolist()
            if isinstance(origin, Cells):
                self.cells.setdefault(origin.table.id, {}).setdefault(origin.column, set()).update(places)
                self.numeric.update([(origin.table.id, origin.column)] * (own["value"].dtype.kind == "f"))
            elif isinstance(origin, Stated):
                for at, value in zip(places, own["value"], strict=True):
                    if not isinstance(source := origin.sources[at], Given) and (origin, at) not in self.stated:
                        self.stated[origin, at], self.known[origin, at] = source, value
                        used += [] if isinstance(source, Query | Passage) else [lifted(source, self._tables, value)]
            else:
                block = self._found.setdefault(origin, Block(origin))
                new = {at: words for at, words in zip(places, _captions(own), strict=True) if at not in block.captions}
                block.captions |= new
                used += self._inputs(block, np.array(sorted(new))) if new else []
        return used

    def _inputs(self, block: Block, places: np.ndarray) -> list[pd.DataFrame]:
        used = [given.rows.iloc[given.used(places)] for given in block.step.inputs.values()]
        if is_query(block.step.formula):
            self._cut.add(block)
            return []
        if sum(map(len, used)) > self._room:
            self._cut.add(block)
            block.assumptions |= {assumption.name for assumption in self.assumed.values()}
            return []
        self._room -= sum(map(len, used))
        block.sources |= dict.fromkeys(origin for rows in used for origin in rows["origin"].unique())
        return used

    def _settle(self, block: Block) -> None:
        for origin in block.sources:
            block.assumptions |= {self.assumed[origin].name} if origin in self.assumed else set()
            block.assumptions |= self.blocks[origin].assumptions if origin in self.blocks else set()
        formula = block.step.formula
        with suppress(NoValue, SyntaxError, ValueError):
            if block not in self._cut:
                self._translate(block, WHERE_MEANINGFUL.get(formula, formula) if block.assumptions else formula)
        for operand in block.operands.values():
            for origin in block.sources.keys() & set(pd.unique(operand.origins)) & self.blocks.keys():
                self.blocks[origin].users[block] += 1

    def _translate(self, block: Block, formula: str) -> None:
        """Sets `tree` only if, over the rows that the lineage names, it gives what the step gave."""
        symbols = {name: f"_{number}" for number, name in enumerate(block.step.inputs)}
        formula = re.sub(r"\b[^\W\d]\w*\b(?!\()", lambda word: symbols.get(word[0], word[0]), formula)
        tree = ast.parse(formula.strip(), mode="eval")
        calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
        called = [call.func for call in calls]
        for node in ast.walk(tree):
            unknown = isinstance(node, ast.Name) and node.id not in (FUNCTIONS if node in called else symbols.values())
            if unknown or not isinstance(node, _ARITHMETIC) or isinstance(getattr(node, "value", 0), str | bytes):
                raise NoValue(f"{formula} is not plain arithmetic")
        sole = {ast.unparse(c.args[0]) for c in calls if len(c.args) == 1 and ast.unparse(c.func) in OF_MANY}
        operands = {}
        for name, given in block.step.inputs.items():
            if re.search(rf"\b{symbols[name]}\b", formula):
                if given.rows["value"].dtype.kind not in "fiub":
                    raise NoValue(f"{name} is no number")
                origins, places = given.rows["origin"].to_numpy(), given.rows["at"].to_numpy()
                operands[symbols[name]] = Operand(name, origins, places, given, symbols[name] in sole)
        rows = block.rows
        checked = {
            row: {s: o.nodes(row) for s, o in operands.items()} for row in rows[:: len(rows) // CHECKED_ROWS + 1]
        }
        for symbol, operand in operands.items():
            operand.many |= any(len(nodes[symbol]) != 1 for nodes in checked.values())
        for row, nodes in checked.items():
            numbers = {symbol: [self.number(node) for node in used] for symbol, used in nodes.items()}
            given_numbers = {s: cells if operands[s].many else cells[0] for s, cells in numbers.items()}
            result = calculate(formula, given_numbers)
            if not math.isclose(result, self.number((block.step, row)), rel_tol=1e-9, abs_tol=1e-12):
                raise NoValue(f"{formula} does not give the step's value")
        block.tree, block.operands = tree.body, operands


def _captions(rows: pd.DataFrame) -> list[str]:
    """A portfolio's inner steps have no keys."""
    keys = [rows["name"]] if "name" in rows else [[""] * len(rows)]
    if "period" in rows:
        keys.append(rows["date"].dt.strftime("%Y-%m-%d").where(rows["period"] > 0))
    if "step" in rows:
        keys.append("step " + rows["step"].astype(str))
    return [", ".join(part for part in parts if part and isinstance(part, str)) for parts in zip(*keys, strict=True)]


def lifted(source: Source, tables: Mapping[str, Table], stated: object = None) -> pd.DataFrame:
    """A stored source as rows with lineage, for a figure that no worksheet gives."""
    match source:
        case Cell():
            return frame([evaluate(source, tables)], Cells(tables[source.table], source.column), [source.row])
        case Series():
            table, way = tables[source.table], 1 if source.first_row <= source.last_row else -1
            cells = (
                table.rows[source.column].to_pandas().iloc[list(range(source.first_row, source.last_row + way, way))]
            )
            return frame(cells.dropna(), Cells(table, source.column), cells.dropna().index.to_numpy())
        case Formula():
            parts = {name: lifted(part, tables) for name, part in source.inputs.items()}
            if source.label and source.formula.startswith("["):
                return pd.concat(parts.values(), ignore_index=True)
            value = stated if source.value is None else source.value
            if value is None and not source.label:
                with suppress(NoValue):
                    value = evaluate(source, tables)
            values = np.array([math.nan if value is None else value])
            inputs = {name: everything(rows) for name, rows in parts.items()}
            return frame(values, Step(source.formula, inputs, values, source.label))
    return frame([evaluate(source, tables) if stated is None else stated], Stated([source]))


def everything(rows: pd.DataFrame) -> Input:
    """An input of which each row of a step uses all."""
    return Input(rows, lambda _: np.arange(len(rows)))
