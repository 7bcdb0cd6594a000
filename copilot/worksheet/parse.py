"""From text to lines. The syntax is a subset of Python's expressions; nothing is ever handed to Python to run."""

import ast
import re
import warnings
from dataclasses import dataclass
from functools import lru_cache

from copilot.worksheet.faults import MAX_CHARACTERS, MAX_DEPTH, MAX_LINES, Fault

SIGNS: dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"},
    **{ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.Gt: ">", ast.LtE: "<=", ast.GtE: ">="},
    **{ast.And: "and", ast.BitAnd: "and", ast.Or: "or", ast.BitOr: "or"},
}
ALLOWED = (
    *(ast.Constant, ast.Name, ast.Load, ast.Call, ast.keyword, ast.List, ast.Tuple, ast.Dict, ast.Subscript),
    *(ast.Attribute, ast.BinOp, ast.BoolOp, ast.Compare, ast.UnaryOp, ast.USub, ast.UAdd, ast.Not, ast.Invert, *SIGNS),
)
INSTEAD: dict[type, str] = {
    ast.BitXor: "write a power as a ** b",
    ast.Mod: "write 5% as 0.05",
    ast.IfExp: "write where(condition, a, b)",
    ast.Slice: "use first(x, n), last(x, n) or top(x, n)",
    ast.ListComp: "a measure takes a list of companies, and arithmetic works on every row",
}


@dataclass(frozen=True)
class Line:
    number: int  # among the lines that hold a formula, from 1
    name: str  # empty for a line that is only shown
    formula: ast.expr
    text: str
    uses: dict[str, int]  # each earlier name that it uses, with the number of the line that it means


@dataclass(frozen=True)
class Definition:
    """A function that is written in the language."""

    name: str
    parameters: dict[str, ast.expr | None]  # with their defaults
    doc: str
    steps: list[tuple[str, ast.expr]]
    result: ast.expr


@dataclass(frozen=True)
class Sheet:
    lines: list[Line]

    @property
    def text(self) -> str:
        return "\n".join(line.text for line in self.lines)

    def line(self, number: int) -> Line:
        return self.lines[number - 1]

    def behind(self, line: Line) -> set[int]:
        """The numbers of all the lines that it rests on."""
        found = set(line.uses.values())
        for earlier in reversed(self.lines[: line.number - 1]):
            if earlier.number in found:
                found.update(earlier.uses.values())
        return found

    @property
    def results(self) -> list[Line]:
        """The lines that it is written for: those that no other uses."""
        used = {number for line in self.lines for number in line.uses.values()}
        return [line for line in self.lines if line.number not in used]


class LineFault(Fault):
    def __init__(self, line: Line, cause: Exception | str) -> None:
        shown = line.text if len(line.text) <= 200 else f"{line.text[:200]}…"
        super().__init__(f"Line {line.number}, `{shown}`: {str(cause).rstrip('.')}.")
        self.cause = cause


def parse(text: str) -> Sheet:
    """Raises Fault, which names the line."""
    statements = _statements(text)
    if not statements:
        raise Fault('The worksheet is empty. Write a formula, such as revenue("ACME", "2021").')
    if len(statements) > MAX_LINES:
        raise Fault(f"The worksheet has {len(statements):,} lines; the limit is {MAX_LINES}.")
    lines: list[Line] = []
    known: dict[str, int] = {}
    for number, statement in enumerate(statements, 1):
        written = ast.get_source_segment(text.strip(), statement) or ""
        try:
            name, formula = _named(statement)
        except Fault as fault:
            raise LineFault(Line(number, "", ast.Constant(None), written, {}), fault) from None
        uses = {used: known[used] for used in _names_in(formula) if used in known}
        lines.append(Line(number, name, formula, written, uses))
        if name:
            known[name] = number
    return Sheet(lines)


def definitions(text: str) -> list[Definition]:
    """`def name(parameters):`, a docstring, named lines, and `return`."""
    found = []
    for statement in _tree(text):
        if not isinstance(statement, ast.FunctionDef) or not isinstance(last := statement.body[-1], ast.Return):
            raise Fault(f"Line {statement.lineno}: a definition is `def name(…):`, and ends with `return`.")
        doc, names = ast.get_docstring(statement) or "", [argument.arg for argument in statement.args.args]
        defaults = [None] * (len(names) - len(statement.args.defaults)) + [*map(_checked, statement.args.defaults)]
        steps = [_named(step) for step in statement.body[bool(doc) : -1]]
        result = _checked(last.value or ast.Constant(None))
        found.append(Definition(statement.name, dict(zip(names, defaults, strict=True)), doc, steps, result))
    return found


def _statements(text: str) -> list[ast.stmt]:
    if len(text) > MAX_CHARACTERS:
        raise Fault(f"The worksheet has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}.")
    return _tree(text.strip())


def _tree(text: str) -> list[ast.stmt]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text).body
    except SyntaxError as error:
        written = (error.text or "").strip()[:200]
        hint = "; write 5% as 0.05" if re.search(r"\d%", written) else ""
        raise Fault(f"Line {error.lineno or 1}, `{written}`: {error.msg}{hint}.") from None
    except (RecursionError, MemoryError, ValueError):
        raise Fault(f"The worksheet cannot be read: a formula may be at most {MAX_DEPTH} levels deep.") from None


def _named(statement: ast.stmt) -> tuple[str, ast.expr]:
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)], value=formula):
            return name, _checked(formula)
        case ast.Expr(value=formula):
            return "", _checked(formula)
    raise Fault("a line is a formula, or `name = formula`")


def _checked(formula: ast.expr) -> ast.expr:
    waiting: list[tuple[ast.AST, int]] = [(formula, 0)]
    while waiting:
        node, depth = waiting.pop()
        if depth > MAX_DEPTH:
            raise Fault(f"the formula is over {MAX_DEPTH} levels deep. Split it into named lines")
        if not isinstance(node, ALLOWED):
            raise Fault(INSTEAD.get(type(node), f"Python's {type(node).__name__} is not part of the language"))
        if isinstance(node, ast.Call) and not isinstance(node.func, ast.Name):
            raise Fault("only a function's name can be called. Write f(x), not x.f()")
        if isinstance(node, ast.keyword) and not node.arg:
            raise Fault("arguments are written one by one")
        if isinstance(node, ast.Dict) and not all(isinstance(key, ast.Constant) for key in node.keys):
            raise Fault("the keys between braces must be quoted words")
        if isinstance(node, ast.Constant) and not _is_plain(node.value):
            raise Fault("a constant is a finite number or quoted text")
        waiting += [(child, depth + 1) for child in ast.iter_child_nodes(node)]
    return formula


def _is_plain(value: object) -> bool:
    return value is None or isinstance(value, str) or (isinstance(value, int | float) and abs(value) < 1e300)


@lru_cache(maxsize=4096)  # each company of each line looks through the whole worksheet for pins
def calls_in(formula: ast.AST) -> tuple[tuple[str, ast.Call], ...]:
    calls = [node for node in ast.walk(formula) if isinstance(node, ast.Call)]
    return tuple((call.func.id, call) for call in calls if isinstance(call.func, ast.Name))


def variables_in(formula: ast.AST) -> list[str]:
    """The names that stand for values. A line may have the name of a function, since only functions are called."""
    called = {id(call.func) for _, call in calls_in(formula)}
    return [node.id for node in ast.walk(formula) if isinstance(node, ast.Name) and id(node) not in called]


def _names_in(formula: ast.expr) -> list[str]:
    """SQL names lines inside its text."""
    queries = [ast.unparse(call) for name, call in calls_in(formula) if name == "sql"]
    return variables_in(formula) + re.findall(r"\w+", " ".join(queries).replace("\\n", " "))
