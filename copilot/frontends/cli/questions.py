"""`ask`, `calc`, `report` and `research`."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer

from copilot.errors import UsageError
from copilot.frontends.cli.options import RUN, Json, settings_from, with_options

Question = Annotated[list[str], typer.Argument(metavar="QUESTION", help="In plain words; up to 2,000 characters.")]
Values = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Another value for a named line or an assumption. Repeatable."),
]
Period = Annotated[
    str | None, typer.Option(metavar="SPAN", help="How far back prices are analysed, such as 6m or 5y. Default: 1y.")
]
Benchmark = Annotated[str | None, typer.Option(metavar="TICKER", help="What the return is compared with.")]
Roles = Annotated[
    list[str] | None, typer.Option("--role", metavar="'NAME: BRIEF'", help="A specialist of your own. Repeatable.")
]
RolesFile = Annotated[
    Path | None,
    typer.Option("--roles", metavar="FILE", help="A TOML file of specialists: name, brief and, if you wish, tools."),
]
_ROLE_FILE = 'Write each as [[roles]], then name = "…", brief = "…" and, if you wish, tools = ["…"].'


@with_options(*RUN)
def ask(
    question: Question,
    follows: Annotated[
        str | None, typer.Option(metavar="RUN_ID", help="The run that this question follows up; `last` for the newest.")
    ] = None,
    as_json: Json = False,
    **options: Any,
) -> int:
    """Answer a question from data, with every figure traced."""
    return _answer(" ".join(question), as_json, options, follows=follows)


@with_options(*RUN)
def calc(
    lines: Annotated[list[str] | None, typer.Argument(metavar="LINES", help="The worksheet's formulas.")] = None,
    file: Annotated[Path | None, typer.Option(metavar="FILE", help="A file that holds the worksheet.")] = None,
    values: Values = None,
    as_json: Json = False,
    **options: Any,
) -> int:
    """Run a worksheet. Known measures need no model."""
    if bool(lines) == bool(file):
        raise UsageError("Give the worksheet either as LINES or with --file.")
    try:
        text = file.read_text(encoding="utf-8-sig") if file else "\n".join(lines or [])
    except (OSError, UnicodeError) as error:
        raise UsageError(f"--file {file}: {getattr(error, 'strerror', 'it is not text in UTF-8')}.") from None
    return _answer(text, as_json, options, workflow="calc", set=read_values(values))


def read_values(given: list[str] | None) -> dict[str, str]:
    pairs = [text.partition("=") for text in given or []]
    if wrong := [name for name, _, value in pairs if not (name.strip() and value.strip())]:
        raise UsageError(f"--set {wrong[0]} needs a name, = and a value: --set discount=0.09")
    return {name.strip(): value.strip() for name, _, value in pairs}


@with_options(*RUN)
def report(
    company: Annotated[list[str], typer.Argument(metavar="COMPANY", help="Its name or ticker.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets report.md, report.html, charts/ and data/.")],
    period: Period = None,
    benchmark: Benchmark = None,
    peers: Annotated[
        list[str] | None, typer.Option(metavar="NAMES", help="Competitors, by name or ticker, with commas between.")
    ] = None,
    role: Roles = None,
    roles: RolesFile = None,
    values: Values = None,
    as_json: Json = False,
    **options: Any,
) -> int:
    """Write a memo on a company: a view of its value, then sections and charts."""
    named = [name.strip() for names in peers or [] for name in names.split(",") if name.strip()]
    arguments = {"period": period, "benchmark": benchmark, "peers": named or None, "roles": read_roles(role, roles)}
    assumed = read_values(values) or None
    return _answer(" ".join(company), as_json, options, workflow="report", out=out, set=assumed, **arguments)


@with_options(*RUN)
def research(
    question: Question,
    max_questions: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="The most questions in the tree.")
    ] = None,
    length: Annotated[int | None, typer.Option(metavar="WORDS", min=1, help="The answer's length.")] = None,
    as_json: Json = False,
    **options: Any,
) -> int:
    """Research a question in depth, over market data, the web and your documents."""
    return _answer(
        " ".join(question), as_json, options, workflow="research", max_questions=max_questions, length=length
    )


def _answer(question: str, as_json: bool, options: dict[str, Any], **arguments: Any) -> int:
    settings = settings_from(options)
    from copilot.frontends.cli.answers import follow
    from copilot.frontends.warm.client import stream

    return follow(stream(settings, options, question, **arguments), settings, as_json)


def read_roles(given: list[str] | None, file: Path | None) -> list[dict[str, Any]] | None:
    roles = _roles_in(file) if file else []
    for text in given or []:
        name, _, brief = (part.strip() for part in text.partition(":"))
        if not name or not brief:
            raise UsageError(f'--role {text!r} needs a name, a colon and a brief: --role "Debt: when does it mature?"')
        roles.append({"name": name, "brief": brief, "tools": []})
    return roles or None


def _roles_in(file: Path) -> list[dict[str, Any]]:
    try:
        roles = tomllib.loads(file.read_text(encoding="utf-8-sig")).get("roles")
    except OSError as error:
        raise UsageError(f"--roles {file}: {error.strerror}.") from None
    except ValueError as error:
        raise UsageError(f"--roles {file} is not TOML in UTF-8: {error}.") from None
    if not roles or not isinstance(roles, list):
        raise UsageError(f"--roles {file} holds no specialist. {_ROLE_FILE}")
    for number, role in enumerate(roles, 1):
        match role:
            case {"name": str(), "brief": str(), **rest} if rest.keys() <= {"tools"}:
                tools = role.setdefault("tools", [])
                if isinstance(tools, list) and all(isinstance(tool, str) for tool in tools):
                    continue
        raise UsageError(f"--roles {file}: specialist {number} cannot be read. {_ROLE_FILE}")
    return roles
