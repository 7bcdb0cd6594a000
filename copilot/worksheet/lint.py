"""What can be said of a worksheet without running it. Every check is mechanical; none reads the question's words."""

import ast
import re
from collections.abc import Iterator
from datetime import date

from pydantic import ValidationError

from copilot.market.measures import measures
from copilot.market.periods import read_when
from copilot.worksheet.evaluate import bind
from copilot.worksheet.faults import Fault, nearest, suggesting
from copilot.worksheet.feed import Pin
from copilot.worksheet.own_measures import Owns, defined_in, require_sound, with_own
from copilot.worksheet.parse import Definition, Line, LineFault, Sheet, calls_in, parse, variables_in
from copilot.worksheet.registry import KEPT, MEASURES, as_called, function_named, functions, near_names

WITHIN_A_RANGE = {"cell", "change", "mean", "sum", "abs", "percent", "multiple"}  # these read no year before it


def checked(text: str, owns: Owns | None = None) -> Sheet:
    """Parses it, and makes sure that its names exist and its calls fit. Raises Fault, which names the line.

    Those of the user's definitions that it calls are added to it.
    """
    sheet = parse(with_own(text, owns) if owns else text)
    defined = defined_in(sheet)
    for line in sheet.lines:
        try:
            _check(line, sheet, defined)
        except Fault as fault:
            raise LineFault(line, fault) from None
    return sheet


def _check(line: Line, sheet: Sheet, defined: Owns) -> None:
    unknowns = set()
    for name, call in calls_in(line.formula):
        function = as_called(name) if name in defined else function_named(name)
        bound = bind(function, call.args, {keyword.arg or "": keyword.value for keyword in call.keywords})
        if isinstance(unknown := bound.arguments.get("unknown"), ast.Name):
            unknowns.add(unknown.id)
        for parameter in ("when", "before", "after"):
            if isinstance(given := bound.arguments.get(parameter), ast.Constant) and given.value is not None:
                try:
                    read_when(str(given.value), date.today())
                except ValueError as error:
                    raise Fault(f"{error}. Write {function.usage}") from None
        if name == "pin":
            _pin(call)
        elif name == "define":
            for own in defined_in(Sheet([line])).values():
                require_sound(own, defined)
    for name in variables_in(line.formula):
        if name in functions() and name not in line.uses.keys() | unknowns:
            raise Fault(f"{name} is a function. Write {function_named(name).usage}")
        if name not in line.uses.keys() | unknowns:
            earlier = [other.name for other in sheet.lines[: line.number - 1] if other.name]
            near = nearest(name, earlier, 2) + near_names(name) * (len(name) > 2)
            raise Fault(f"no earlier line is named {name}{suggesting(near)}")


def require_no_identity(sheet: Sheet) -> None:
    """A value that is set against itself gives a figure, but none that anybody asks for. Raises Fault."""
    for line in sheet.lines:
        for node in ast.walk(line.formula):
            match node:
                case (
                    ast.BinOp(left=a, op=ast.Div() | ast.Sub(), right=b)
                    | ast.Compare(left=a, comparators=[b])
                    | ast.Call(func=ast.Name(id="change" | "correlation"), args=[a, b])
                ) if ast.dump(a) == ast.dump(b) and not isinstance(a, ast.Constant):
                    raise LineFault(line, "both sides are the same. For the change over a range, write change(x)")


def _pin(call: ast.Call) -> Pin:
    try:
        fields = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
        return Pin.model_validate({"what": ast.literal_eval(call.args[0]), **fields})
    except (ValidationError, ValueError, IndexError):
        raise Fault('write pin("words", tool="…", arguments={…}, column="…"), with constants only') from None


def pins_of(sheet: Sheet) -> list[Pin]:
    return [_pin(call) for line in sheet.lines for name, call in calls_in(line.formula) if name == "pin"]


def without_pins(sheet: Sheet) -> str:
    return "\n".join(line.text for line in sheet.lines if dict(calls_in(line.formula)).keys().isdisjoint(KEPT))


def needs_an_agent(sheet: Sheet) -> bool:
    """Whether it has a `find`, or a subtask in plain words, with no pin."""
    wanted = [
        call.args[0] for line in sheet.lines for name, call in calls_in(line.formula) if name == "find" and call.args
    ]
    wanted += [
        line.formula for line in sheet.lines if not line.name and isinstance(getattr(line.formula, "value", 0), str)
    ]
    pinned = {pin.what for pin in pins_of(sheet)}
    return any(getattr(words, "value", None) not in pinned for words in wanted)


def keywords_of(line: Line) -> list[str]:
    """Its measures, also those behind a definition, and the quoted words by which it finds data."""
    return list(dict.fromkeys(_keywords(line.formula, set())))


def _keywords(formula: ast.expr, seen: set[str]) -> Iterator[str]:
    if isinstance(formula, ast.Constant) and isinstance(formula.value, str) and not seen:
        yield formula.value
    for name, call in calls_in(formula):
        function = as_called(name)
        if function.group == MEASURES:
            yield (measures()[function.name].label if function.name in measures() else function.doc).replace("{} ", "")
        elif isinstance(function.run, Definition) and name not in seen:
            for inner in [*(step for _, step in function.run.steps), function.run.result]:
                yield from _keywords(inner, seen | {name})
        elif function.group == "Data" and name not in KEPT:
            first = call.args[0] if call.args and "what" in function.signature.parameters else None
            yield str(first.value) if isinstance(first, ast.Constant) else name


def unused_numbers(question: str, sheet: Sheet) -> list[str]:
    """The question's numbers that no line has, compared as digits only."""
    if (called := {name for line in sheet.lines for name, _ in calls_in(line.formula)}) == {"documents"}:
        return []  # it calculates nothing, and the writer reads the question
    text = "\n".join(_with_definitions(sheet))
    used = {form for number in numbers_in(text) for form in _forms(number)}
    years = [int(year) for year in re.findall(r"(?<![\d.])(?:19|20)\d\d(?!\d)|(?<=\.\.)(?:19|20)\d\d", text)]
    years += [int(year) + 1 for year in re.findall(r"after='(\d{4})'", text)]
    asked = {digits(number) for number in numbers_in(question)}
    calls = (call for line in sheet.lines for name, call in calls_in(line.formula) if name == "cell")
    if any(len(call.args) == 1 and not call.keywords for call in calls):  # a cell's handle stands for its year
        years += [int(year) for year in re.findall(r"(?<!\d)(?:19|20)\d\d(?!\d)", question)]
    # A range holds the years between its ends. A growth rate holds the year before, where both are asked about.
    looks_back = ".." not in text or not called <= WITHIN_A_RANGE
    for year in range(min(years), max(years) + 1) if years else ():
        used |= _spellings(year) | (_spellings(year - 1) if looks_back and _spellings(year) & asked else set())
    # A period that ends with a month or a year holds that month's number and its last day.
    used |= {"1", "12", "3", "31"} if years else set()
    return [number for number in dict.fromkeys(numbers_in(question)) if digits(number) and not _parts(number) & used]


def _spellings(year: int) -> set[str]:
    return {digits(str(year)), digits(str(year % 100))}


def numbers_in(text: str) -> list[str]:
    return re.findall(r"\d+(?:[.,]\d+)*", text.replace("_", ""))


def digits(number: str) -> str:
    """Without separators or scale: 5%, 0.05 and 5,000 have the same."""
    return re.sub(r"\D", "", number).strip("0")


def _parts(number: str) -> set[str]:
    """Two separators may make it a date, as in 3.4.2021."""
    return {digits(number)} | ({digits(part) for part in re.split("[.,]", number)} if number.count(".") > 1 else set())


def _forms(number: str) -> set[str]:
    """1.05 and 0.95 both use a 5."""
    forms = {digits(part) for part in [number, *number.split(",")]}
    if re.fullmatch(r"[01]\.\d+", number):
        forms.add(digits(f"{abs(1 - float(number)):.10f}"))
    return forms


def _with_definitions(sheet: Sheet) -> Iterator[str]:
    for line in sheet.lines:
        yield ast.unparse(line.formula)
        for name in (as_called(name).name for name, _ in calls_in(line.formula)):
            if isinstance(definition := as_called(name).run, Definition):
                yield from (ast.unparse(default) for default in definition.parameters.values() if default)
                yield from (ast.unparse(step) for step in [*(step for _, step in definition.steps), definition.result])
            elif name in measures():
                yield " ".join([measures()[name].label, *measures()[name].terms])
                yield "365" * (measures()[name].unit == "days")
            elif form := as_called(name).signature.parameters.get("form"):
                yield str(form.default)
