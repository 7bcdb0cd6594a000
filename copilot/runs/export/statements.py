"""Steps as plain Python. Whatever came from outside goes into the code as a literal or a comment, never as code."""

import ast
import builtins
import keyword
import math
import re
from collections.abc import Iterable, Iterator
from itertools import count

from copilot.evidence.sources import Passage, Query
from copilot.runs.export.contents import Contents, Result
from copilot.runs.export.workings import Block, Node
from copilot.runs.log import CONTROLS
from copilot.worksheet.lineage import Origin

Item = tuple[str, int | None] | str  # a variable with a place in it, or an expression


def is_name(text: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", text)) and not keyword.iskeyword(text)


def variable(table_id: str) -> str:
    return table_id if re.fullmatch(r"t\d+", table_id) else "t_" + re.sub(r"[^A-Za-z0-9]", "_", table_id)


def comment(text: str) -> str:
    return "# " + CONTROLS.sub("", " ".join(text.split())).rstrip("\\")


class Coder:
    """Writes each step once, before the first figure that needs it. `reserved` are the notebook's own names."""

    def __init__(self, contents: Contents, reserved: Iterable[str]) -> None:
        self._contents, self._workings = contents, contents.workings
        self._taken = {*reserved, *map(variable, contents.tables), *dir(builtins)}
        self._items: dict[object, Item] = {}  # by node, or by table, column and row
        self._written: set[Origin] = set()
        self._lines: list[str] = []
        self.assumptions = {each.name: (self._free(each.name), each.value) for each in contents.assumed.values()}

    def code(self, result: Result) -> tuple[list[str], str]:
        """Assignments, and then the expression that gives the result."""
        self._lines, needed, waiting = [], set(), [result.node[0]]
        while waiting:
            if (origin := waiting.pop()) in self._workings.blocks and origin not in self._written:
                self._written.add(origin)
                needed.add(origin)
                waiting += self._workings.blocks[origin].sources
        for block in (block for step, block in self._workings.blocks.items() if step in needed):
            self._block(block)
        if isinstance(result.value, str) and result.node[0] not in self._workings.blocks:
            is_stored = self._workings.cell(result.node) or result.node in self._workings.stated
            expression = _one(self._item(result.node)) if is_stored else repr(result.value)
        else:
            expression = _one(self._item(result.node))
        return self._lines, self._guarded(expression, result.fixed)

    def _guarded(self, expression: str, fixed: Iterable[str]) -> str:
        unchanged = " and ".join("{} == {!r}".format(*self.assumptions[name]) for name in sorted(fixed))
        return f"only_if({expression}, {unchanged})" if unchanged else expression

    def _free(self, wish: str) -> str:
        stem = wish if is_name(wish) else "step"
        name = next(name for n in count(1) if (name := stem if n == 1 else f"{stem}_{n}") not in self._taken)
        self._taken.add(name)
        return name

    def _assign(self, wish: str, expression: str, words: str = "") -> str:
        name, said = self._free(wish), self._contents.discreet.text(words)
        self._lines.append(f"{name} = {expression}" + f"  {comment(said)}" * bool(words))
        return name

    def _block(self, block: Block) -> None:
        rows, words = block.rows, block.step.label
        if block.tree is None:
            values = [self._guarded(self._constant(block, row), block.assumptions) for row in rows]
            expression = values[0] if len(rows) == 1 else f"[{', '.join(values)}]"
            words = f"as the run gave it: {words or block.step.formula}"
        else:
            fixed, varying = dict[str, str](), dict[str, str]()
            for symbol, operand in block.operands.items():
                used = [[self._item(node) for node in operand.nodes(row)] for row in rows]
                each = [_list(items) if operand.many else items[0] for items in used]
                if len(set(each)) == 1:
                    fixed[symbol] = _one(each[0])
                else:
                    fixed[symbol], varying[symbol] = (
                        f"_{chr(97 + len(varying) % 26)}{len(varying) // 26 or ''}",
                        _list(each),
                    )
            expression = re.sub(r"\b_\d+\b", lambda symbol: fixed[symbol[0]], ast.unparse(block.tree))
            if varying:
                lists = f"zip({', '.join(varying.values())})" if len(varying) > 1 else next(iter(varying.values()))
                expression = f"[{expression} for {', '.join(fixed[symbol] for symbol in varying)} in {lists}]"
            elif len(rows) > 1:
                expression = f"[{expression}] * {len(rows)}"
        name = self._assign(self._contents.names.get(block.step, ""), expression, words)
        for place, row in enumerate(rows):
            self._items[block.step, row] = name, place if len(rows) > 1 else None

    def _constant(self, block: Block, row: int) -> str:
        value = block.step.values[row]
        return repr(self._contents.discreet.text(value)) if isinstance(value, str) else _number(float(value))

    def _item(self, node: Node) -> Item:
        if cell := self._workings.cell(node):
            table, column, _ = cell
            if cell not in self._items:
                name = self._assign(column, f"column({variable(table)}, {column!r})")
                rows = enumerate(self._contents.tables[table].numbers)
                self._items |= {(table, column, row): (name, place) for place, row in rows}
            return self._items[cell]
        if assumption := self._workings.assumed.get(node[0]):
            return self.assumptions[assumption.name][0], None
        if node not in self._items:
            self._items[node] = self._stated(node)
        return self._items[node]

    def _stated(self, node: Node) -> Item:
        source = self._workings.stated.get(node)
        if isinstance(source, Passage):
            return (
                f"quoted({variable(source.table)}, {source.column!r}, {self._contents.discreet.text(source.quote)!r})"
            )
        value = self._workings.known.get(node)
        text = (
            repr(self._contents.discreet.text(value))
            if isinstance(value, str)
            else _number(self._workings.number(node))
        )
        return (
            (self._assign("result", text, f"as the run gave it: {source.sql}"), None)
            if isinstance(source, Query)
            else text
        )


def _number(number: float) -> str:
    text = repr(number).removesuffix(".0") if math.isfinite(number) else "math.nan"
    return f"({text})" if number < 0 else text


def _one(item: Item) -> str:
    return item if isinstance(item, str) else item[0] if item[1] is None else f"{item[0]}[{item[1]}]"


def _list(items: list[Item]) -> str:
    pieces = list(_pieces(items))
    return pieces[0][1:] if len(pieces) == 1 and pieces[0][0] == "*" else f"[{', '.join(pieces)}]"


def _pieces(items: list[Item]) -> Iterator[str]:
    """Neighbours in one variable become a slice, forward or backward."""
    start = 0
    while start < len(items):
        first, end = items[start], start + 1
        if not isinstance(first, str) and (place := first[1]) is not None:
            way = -1 if items[end : end + 1] == [(first[0], place - 1)] else 1
            while items[end : end + 1] == [(first[0], place + way * (end - start))]:
                end += 1
            if end - start > 1:
                low = min(place, place + way * (end - start - 1))
                yield f"*{first[0]}[{low}:{low + end - start}]" + "[::-1]" * (way < 0)
        if end - start == 1:
            yield _one(first)
        start = end
