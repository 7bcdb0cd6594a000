"""Every function of the language. The planner's prompt, its grammar and the manual are made from this."""

import ast
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.resources import files
from pkgutil import iter_modules
from typing import Any, TypeVar

from copilot.market.measures import Measure, measures
from copilot.worksheet.faults import Fault, nearest, suggesting
from copilot.worksheet.parse import Definition, definitions

F = TypeVar("F", bound=Callable[..., Any])

MEASURES = "Measures"
KEPT = ("pin", "define")  # lines that code adds, so that a worksheet gives the same figures again
READS = {"Portfolio": "data", "Your files": "data", "Documents": "docs"}  # groups that need the user's material


@dataclass(frozen=True)
class Function:
    name: str
    group: str
    signature: inspect.Signature  # as a worksheet calls it
    doc: str
    run: Callable[..., Any] | Definition
    scoped: bool = False  # it is given the scope first
    core: bool = True  # every prompt lists it; the others are retrieved for the question
    tolerant: bool = False  # an argument without data is given as its Missing

    @property
    def reads(self) -> str:
        """The option without which it is of no use."""
        return "" if self.name == "sql" else READS.get(self.group, "")

    @property
    def usage(self) -> str:
        parts = []
        for name, parameter in self.signature.parameters.items():
            stars = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")  # type: ignore[call-overload]
            default = parameter.default
            if isinstance(default, ast.expr):
                default = default.value if isinstance(default, ast.Constant) else ast.unparse(default)
            suffix = "" if default is parameter.empty else "?" if default in (None, "", 0) else f"={default!r}"
            parts.append(stars + name + suffix.replace("'", '"'))
        return f"{self.name}({', '.join(parts)})"


_WRITTEN_IN_PYTHON: dict[str, Function] = {}


def function(group: str, *, core: bool = True, tolerant: bool = False) -> Callable[[F], F]:
    """Registers a function under its own name, less any trailing underscore. Its docstring is its documentation.

    An argument is converted to its parameter's type where that is Value, int, float or str. A parameter of type
    `ast.expr` gets the formula itself, unevaluated.
    """

    def register(run: F) -> F:
        parameters = list(inspect.signature(run, eval_str=True).parameters.values())
        scoped = bool(parameters) and parameters[0].name == "scope"
        name, doc = run.__name__.rstrip("_"), " ".join((run.__doc__ or "").split())
        _WRITTEN_IN_PYTHON[name] = Function(
            name, group, inspect.Signature(parameters[scoped:]), doc, run, scoped, core, tolerant
        )
        return run

    return register


def defined(definition: Definition, group: str) -> Function:
    """Its docstring's first paragraph is the label of its result, and the second is its documentation."""
    kind, empty = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.empty
    parameters = [
        inspect.Parameter(name, kind, default=default or empty) for name, default in definition.parameters.items()
    ]
    doc = " ".join(definition.doc.split("\n\n")[-1].split())
    return Function(definition.name, group, inspect.Signature(parameters), doc, definition, core=False)


def function_of(measure: Measure) -> Function:
    made: Function = import_module(f"{__package__}.functions.data").measure_function(measure)
    return made


@cache
def functions() -> dict[str, Function]:
    folder = files(__package__) / "functions"
    for each in iter_modules([str(folder)]):
        import_module(f"{__package__}.functions.{each.name}")
    found = {name: function_of(measure) for name, measure in measures().items()}
    for file in sorted((files(__package__) / "library").iterdir(), key=lambda file: file.name):
        group = file.name.removesuffix(".sheet").replace("_", " ").capitalize()
        found |= {each.name: defined(each, group) for each in definitions(file.read_text(encoding="utf-8"))}
    if twice := found.keys() & _WRITTEN_IN_PYTHON.keys():
        raise ValueError(f"two functions are named {twice}")
    # Not in the order of import, which would change the prompt's cached prefix from one front end to the next.
    return dict(sorted(_WRITTEN_IN_PYTHON.items(), key=lambda entry: entry[1].run.__module__)) | found


@cache
def other_names() -> dict[str, str]:
    """A measure can also be called by its label, as an answer or a prompt shows it: diluted_eps for eps."""
    spelt = {re.sub(r"[ -]", "_", each.label.lower().replace("'", "")): name for name, each in measures().items()}
    return {other: name for other, name in spelt.items() if other.isidentifier() and other not in functions()}


def function_named(name: str) -> Function:
    name = other_names().get(name, name)
    if name not in functions():
        raise Fault(
            f'there is no function {name}{suggesting(near_names(name))}. For other data use find("what", who, when)'
        )
    return functions()[name]


def as_called(name: str) -> Function:
    """For a worksheet that has been checked, in which any unknown name is a measure of the user's own."""
    known = functions().get(other_names().get(name, name))
    return known or function_of(Measure(name=name, label=name.replace("_", " "), unit="ratio"))


def near_names(name: str) -> list[str]:
    """By spelling, of the functions' names and of what else their measures are called."""
    called = {term: each.name for each in measures().values() for term in (each.label, *each.terms)}
    called |= {known.replace("_", " "): known for known in functions()}
    return list(dict.fromkeys(called[match] for match in nearest(name.replace("_", " "), called, 6)))[:4]
