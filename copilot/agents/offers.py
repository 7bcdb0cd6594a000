"""Tools and tables as a subtask agent is shown them: what is left to decide, with the choices that really exist."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from rapidfuzz import fuzz, utils

from copilot.evidence.findings import Entity
from copilot.evidence.tables import Table
from copilot.market.assets import kind_of
from copilot.worksheet.columns import unit_by_type
from copilot.worksheet.feed import EARLIER, END, PRICES, START, SYMBOL, WHO, Need
from copilot.worksheet.pins import as_named, spelled
from tools_index.calls.arguments import DATES, choice_for
from tools_index.calls.quirks import EXACT_DATES, matches
from tools_index.schemas import first_sentence, main_parameters
from tools_index.spec import Parameter, Provider, Tool

TICKERS = ("symbol", "symbols", "ticker", "tickers")
LENGTHS = ("frequency", "period")  # parameters that say how long each row's period is
UNASKED = ("limit", "sort", *DATES)  # code picks the rows
MOST_PARAMETERS = 8
MOST_CHOICES = 150  # in a schema; beyond that a value is free text, which a failed call corrects
TEXT = {"type": "string"}
TYPES = {"integer": "integer", "number": "number", "boolean": "boolean"}


@dataclass
class Offer:
    tool: Tool
    fixed: dict[str, Any]  # arguments that follow from who and when
    usual: dict[str, Any]  # and those that do unless the agent says otherwise
    open: list[Parameter]

    def text(self, words: str, room: int) -> str:
        """`room` is how many of a parameter's choices are spelled out: those nearest to the words."""
        parts = []
        for parameter in self.open:
            default = self.usual.get(parameter.name, parameter.default)
            choices = nearest_first([str(choice) for choice in parameter.choices], words, room, str(default))
            shown = "|".join(choices + ["…"] * (len(choices) < len(parameter.choices)))
            told = first_sentence(parameter.description, 12 * room) if room > 6 or not parameter.required else ""
            shown = shown or ("true|false" if parameter.type == "boolean" else "")
            shown += f" ({told})" * bool(told and (room > 6 or not shown))
            ending = "" if parameter.required else "?" if default is None else f"={default}"
            parts.append(f"{parameter.name}{ending}" + f": {shown.strip()}" * bool(shown))
        return f"{self.tool.name}({', '.join(parts)})\n  {first_sentence(self.tool.description, 25 * room)}"

    def schema(self) -> dict[str, Any]:
        properties = {parameter.name: _property(parameter) for parameter in self.open}
        return an_object(properties, [parameter.name for parameter in self.open if not parameter.required])


def offer(tool: Tool, providers: Sequence[Provider], need: Need, subject: Entity) -> Offer | None:
    """None for a tool that needs a table which there is no way to give."""
    found, kind = Offer(tool, {}, {}, []), kind_of(subject.symbol)
    parameters = main_parameters(tool, providers)
    ranged = any(parameter.name == "start_date" for parameter in parameters)
    leading = {parameter.name for parameter in (providers or tool.providers)[0].parameters}
    for parameter in parameters:
        name = parameter.name
        if parameter.type == "table":
            if parameter.required and (not subject.symbol or kind == "country" or PRICES in found.fixed.values()):
                return None
            found.fixed |= {name: PRICES} if parameter.required else {}
        elif name in DATES and not (parameter.required and need.whens[0].latest):
            start = START if matches(tool.name, EXACT_DATES) else EARLIER
            found.fixed |= {} if name == "date" and ranged else {name: start if name == "start_date" else END}
        elif name in TICKERS and subject.symbol and kind == "security" and not parameter.choices:
            found.fixed[name] = SYMBOL
        elif (name == "country" and kind == "country") or (need.who and _choice(parameter, spelled(as_named(need)))):
            found.fixed[name] = WHO
        elif parameter.required or name not in UNASKED:
            found.open.append(parameter)
            if name in LENGTHS and name in leading and need.grain != "day" and (own := _choice(parameter, need.grain)):
                found.usual[name] = own
    found.open = found.open[: max(MOST_PARAMETERS, sum(parameter.required for parameter in found.open))]
    return found


def _choice(parameter: Parameter, words: str) -> Any:
    with suppress(ValueError):
        return choice_for(parameter.choices, words) if words and parameter.choices else None
    return None


def _property(parameter: Parameter) -> dict[str, Any]:
    kind = TYPES.get(parameter.type, "string")
    if not 0 < len(parameter.choices) <= MOST_CHOICES:
        return {"type": kind}
    return {"type": kind, "enum": list(dict.fromkeys(str(c) if kind == "string" else c for c in parameter.choices))}


def nearest_first(choices: Sequence[str], words: str, count: int, always: str = "") -> list[str]:
    """All in their own order where there is room, and else those that share most with the words."""
    if len(choices) <= count:
        return list(choices)
    wanted = [word for word in utils.default_process(words).split() if len(word) > 1 or word.isdigit()]

    def likeness(choice: str) -> float:
        own = utils.default_process(choice).split() or [""]
        scores = [max((fuzz.ratio(word, other, score_cutoff=70) for other in wanted), default=0) for word in own]
        return float(sum(scores) / (len(own) + 2) + 100 * (choice == always))

    return sorted(choices, key=likeness, reverse=True)[:count]


def kinds_of_row(table: Table) -> dict[str, list[str]]:
    """For each column of words that tells rows apart, the words that it holds."""
    found = {}
    for column in table.columns:
        if unit_by_type(table, column) == "text":
            cells = list(
                dict.fromkeys(" ".join(str(cell).split()) for cell in table.values(column) if cell is not None)
            )
            # Remarks that differ only in their figures are of one kind.
            stems = list(dict.fromkeys(re.sub(r" [$\d].*", "", cell) for cell in cells))
            cells = stems if len(cells) > 12 and len(stems) <= len(cells) / 2 else cells
            if len(cells) > 1 and max(map(len, cells)) <= 100:
                found[column] = cells
    return found


def preview(table: Table, tool: Tool, words: str, room: int, *, figures: bool) -> str:
    """Its columns, with the words that each holds or with one figure. `room` is how many words are shown of each."""
    info, kinds = table.info, kinds_of_row(table)
    dates = f", {info.first_date} to {info.last_date}" if info.first_date and not info.snapshot else ""
    lines = [f"The table has {info.row_count} rows{dates}. Its columns:"]
    columns = [column for column in table.columns if column != info.date_column or info.snapshot]
    shown = set(nearest_first(list(kinds), words, room) + nearest_first(columns, words, 4 * room))
    for column in (column for column in columns if column in shown):
        if column in kinds:
            cells = nearest_first(kinds[column], words, room + 2)
            held = " | ".join(cells + ["…"] * (len(cells) < len(kinds[column])))
        else:
            cell = next((cell for cell in reversed(table.values(column)) if cell is not None), "") if figures else ""
            held = f"{cell:.4g}" if isinstance(cell, float) else " ".join(str(cell).split())[:30]
        told = first_sentence(tool.outputs[column].description, 90) if column in tool.outputs and room > 6 else ""
        lines.append(f"{column}{f' ({told})' * bool(told)}{f': {held}' * bool(held)}")
    others = [column for column in columns if column not in shown] if room > 6 else []
    return "\n".join(lines + [f"Others: {', '.join(others[: 10 * room])}"] * bool(others))


def an_object(properties: dict[str, Any], optional: Sequence[str] = ()) -> dict[str, Any]:
    required = [name for name in properties if name not in optional]
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def one_of(choices: Sequence[str]) -> dict[str, Any]:
    return {"type": "string", "enum": list(choices)} if len(choices) <= MOST_CHOICES else TEXT
