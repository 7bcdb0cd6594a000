"""Prints the command reference: `python -m copilot.frontends.cli.reference > docs/commands.md`."""

from collections.abc import Iterator
from typing import Any

import typer

from copilot.frontends.cli.app import app
from copilot.frontends.cli.options import OPTIONS

INTRODUCTION = """\
# Commands

<!-- Generated: python -m copilot.frontends.cli.reference > docs/commands.md -->

The command is `fincopilot`, or `python -m copilot`. Results go to stdout and progress to stderr. On a terminal the
plan is drawn live and the answer is rendered; when piped, both are plain text.

| Exit status | Meaning |
| --- | --- |
| 0 | answered, wholly or in part |
| 1 | unanswered, or an error |
| 2 | wrong usage |
| 130, 143 | stopped by Ctrl-C or SIGTERM; `runs resume` goes on |

`ask`, `calc`, `report`, `research`, `sheets run` and `runs resume` with `--json` print one object, also when they fail.
It holds `run_id`, `status`, `answer`, `subtasks`, `figures`, `gaps`, `usage` and `error`. A run that ended adds
`worksheet`, `assumptions`, `sources`, `findings`, `charts`, `review`, `tree` and `files`.

`fincopilot --version` prints the version, and `fincopilot --install-completion` sets up Tab completion for your shell.
"""
SHARED = """\
## Shared options

A flag wins over the variable `FINCOPILOT_<NAME>`, that over a `.env` file in the working folder or above it, and that
over the config file, whose place `fincopilot doctor` shows. So `--max-cost 1`, `FINCOPILOT_MAX_COST=1` and
`max_cost = 1` mean the same. A `.env` file gives only keys, such as `OPENAI_API_KEY`, and harmless options:
[Privacy](privacy.md#a-env-file) lists them.
"""
HEADER = "| Option | Meaning |\n| --- | --- |"


def reference() -> str:
    sections = [INTRODUCTION]
    shared: dict[str, Any] = {}
    for path, command in _commands(typer.main.get_command(app), "fincopilot"):
        own = [parameter for parameter in command.params if parameter.rich_help_panel not in OPTIONS]
        common = {parameter.name: parameter for parameter in command.params if parameter not in own}
        shared |= common
        usage = [_spelling(p) for p in own if p.required or p.param_type_name == "argument"]
        sections += [f"## {' '.join([path, *usage])}\n", f"{command.help}\n"]
        if own:
            sections.append("\n".join([HEADER, *map(_row, own), ""]))
        sections.append(f"Shared options: {', '.join(_taken(common))}.\n")
    sections.append(SHARED)
    for heading, group in OPTIONS.items():
        sections += [f"### {heading}\n", "\n".join([HEADER, *(_row(shared[name]) for name in group), ""])]
    return "\n".join(sections)


def _commands(command: Any, path: str) -> Iterator[tuple[str, Any]]:
    if not hasattr(command, "commands"):
        yield path, command
    for name, child in getattr(command, "commands", {}).items():
        yield from _commands(child, f"{path} {name}")


def _taken(common: dict[str, Any]) -> Iterator[str]:
    for heading, group in OPTIONS.items():
        if group.keys() <= common.keys():
            yield f"[{heading}](#{heading.lower().replace(' ', '-')})"
        else:
            yield from (f"`{common[name].opts[0]}`" for name in group if name in common)


def _spelling(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        return parameter.metavar if parameter.required else f"[{parameter.metavar}]"
    return " ".join(filter(None, [", ".join([*parameter.opts, *parameter.secondary_opts]), parameter.metavar]))


def _row(parameter: Any) -> str:
    return f"| `{_spelling(parameter)}` | {parameter.help} |"


if __name__ == "__main__":
    print(reference(), end="")
