"""A worksheet's subject, which is the first company in it, and the same worksheet for other companies."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count

from copilot.evidence.findings import Entity
from copilot.worksheet.evaluate import bind
from copilot.worksheet.faults import MAX_COMPANIES, Fault
from copilot.worksheet.parse import Line, Sheet, calls_in, parse
from copilot.worksheet.registry import as_called

REMARKS = {"pin", "define", "ignore", "decline", "ask", "explain", "look", "read_as"}  # lines that give no result


def subject_of(sheet: Sheet) -> str:
    """As it is written there; empty where it names no company. What `find` is given may be a country, so comes last."""
    named = [
        (name == "find", line.number, node.lineno, node.col_offset, str(node.value))
        for line in _working(sheet)
        for name, call in calls_in(line.formula)
        for node in _texts(_who(name, call), line, sheet)
    ]
    return min(named)[-1] if named else ""


def for_companies(text: str, companies: Sequence[str]) -> str:
    """With one company, it takes the subject's place. With several, the results become a table with a row for each."""
    sheet = parse(text)
    companies = list(dict.fromkeys(filter(None, map(str.strip, companies))))
    if not 0 < len(companies) <= MAX_COMPANIES:
        raise Fault(f"--for names {len(companies):,} companies; give from 1 to {MAX_COMPANIES}. `batch` takes more.")
    if not (subject := subject_of(sheet)):
        raise Fault("The worksheet names no company, so --for has nothing to replace.")
    _require_replaceable(sheet, subject)

    def replacing(node: ast.expr) -> list[str]:
        return _rewritten(sheet, lambda words: node if words.casefold() == subject.casefold() else None)

    if len(companies) == 1:
        return "\n".join(replacing(ast.Constant(companies[0])))
    [name] = free_names(sheet, "subject", 1)
    lines, results = named_results(parse("\n".join(replacing(ast.Name(name)))))
    table = f"for_each({name}, [{', '.join(map(_quoted, companies))}], table({', '.join(results)}))"
    return "\n".join([f"{name} = {_quoted(companies[0])}", *lines, table])


def one_spelling(text: str, companies: Iterable[Entity]) -> str:
    """A company that is written in two ways gets the first of them throughout, so that --for replaces all of it."""
    first: dict[str, str] = {}
    spelling = {alias: first.setdefault(entity.symbol, alias) for entity in companies for alias in entity.aliases}
    others = {alias: ast.Constant(chosen) for alias, chosen in spelling.items() if alias != chosen}
    return "\n".join(_rewritten(parse(text), others.get)) if others else text


def named_results(sheet: Sheet) -> tuple[list[str], list[str]]:
    """Its lines, with a name of its own for each result, and those names."""
    working = [line for line in _working(sheet) if line in sheet.results]
    wanted = [line for line in working if not (line.name and _is_constant(line.formula))] or working
    names = [line.name for line in sheet.lines]
    lines, results, free = [line.text for line in sheet.lines], [], iter(free_names(sheet, "result", len(wanted)))
    for line in wanted:
        name = line.name
        if not name or name in names[line.number :]:  # a later line would hide it
            formula = ast.unparse(line.formula) if name else line.text
            is_plain = not name and isinstance(getattr(line.formula, "value", None), str)
            name = next(free)
            lines[line.number - 1] = f"{name} = {f'find({formula})' if is_plain else formula}"
        results.append(name)
    if not results:
        raise Fault("The worksheet gives no result.")
    return lines, results


def free_names(sheet: Sheet, stem: str, how_many: int) -> list[str]:
    taken = set(re.findall(r"\w+", sheet.text))
    names = (name for number in count(1) if (name := stem + str(number) * (number > 1)) not in taken)
    return [next(names) for _ in range(how_many)]


def _working(sheet: Sheet) -> list[Line]:
    return [line for line in sheet.lines if getattr(getattr(line.formula, "func", None), "id", "") not in REMARKS]


def _is_constant(formula: ast.expr) -> bool:
    return not any(isinstance(node, ast.Name) for node in ast.walk(formula))


def _who(name: str, call: ast.Call) -> ast.expr | None:
    bound = bind(as_called(name), call.args, {keyword.arg or "": keyword.value for keyword in call.keywords})
    return bound.arguments.get("who")


def _texts(node: ast.expr | None, line: Line, sheet: Sheet) -> Iterator[ast.Constant]:
    """The quoted names that an argument stands for, also by way of a list or of a named line."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value:
        yield node
    elif isinstance(node, ast.List | ast.Tuple):
        yield from (text for part in node.elts for text in _texts(part, line, sheet))
    elif isinstance(node, ast.Name) and node.id in line.uses:
        used = sheet.line(line.uses[node.id])
        for text in _texts(used.formula, used, sheet):
            yield ast.copy_location(ast.Constant(text.value), node)


def _require_replaceable(sheet: Sheet, subject: str) -> None:
    """A line that went on reading the old company would put its figure in another's row."""
    within = re.compile(rf"(?<!\w){re.escape(subject)}(?!\w)")
    for line in _working(sheet):
        for node in ast.walk(line.formula):
            words = node.value if isinstance(node, ast.Constant) else None
            if isinstance(words, str) and words != subject and within.search(words):
                if words.startswith((f"{subject}.", f"{subject}-")) and " " not in words:
                    continue  # another listing
                raise Fault(
                    f"Line {line.number} has {subject} inside the text “{words[:80]}”, where --for cannot replace it. "
                    "Give the company as an argument of its own."
                )


def _rewritten(sheet: Sheet, change: Callable[[str], ast.expr | None]) -> list[str]:
    """Each line with some quoted texts replaced, and the rest as it was written."""
    lines = [line.text for line in sheet.lines]
    for line in _working(sheet):
        rows = line.text.encode().split(b"\n")
        texts = [node for node in ast.walk(ast.parse(line.text)) if isinstance(node, ast.Constant)]
        for node in sorted(texts, key=lambda node: (node.lineno, node.col_offset), reverse=True):
            if isinstance(node.value, str) and node.lineno == node.end_lineno and (new := change(node.value)):
                written = _quoted(str(new.value)) if isinstance(new, ast.Constant) else ast.unparse(new)
                row = rows[node.lineno - 1]
                rows[node.lineno - 1] = row[: node.col_offset] + written.encode() + row[node.end_col_offset :]
        lines[line.number - 1] = b"\n".join(rows).decode()
    return lines


def _quoted(words: str) -> str:
    written = repr(words)
    return f'"{written[1:-1]}"' if not {'"', "'"} & set(words) else written
