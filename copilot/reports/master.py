"""A report's master: which company is meant, and which specialists it gets. Data confirms whatever the model names."""

import asyncio
import re
from contextlib import suppress
from typing import Any

from pydantic import BaseModel

from copilot.agents.companies import Named, directory, identify, merged
from copilot.agents.directory import Directory
from copilot.agents.prompts import render
from copilot.agents.run import Run
from copilot.errors import BadReply, BudgetSpent, CopilotError
from copilot.events import CompaniesResolved, Notice
from copilot.evidence.findings import Entity
from copilot.evidence.vocabulary import measures
from copilot.models import Request
from copilot.plan import Subtask
from copilot.reports.desks import Kind, desks, kind_of, table
from copilot.reports.listings import listings, peek
from copilot.reports.options import Options, Role
from tools_index.spec import ToolError

# The most entries that each field of the reply may have: for a small model, and for any other.
GUIDED = {"statements": 2, "risks": 2, "competitors": 3}
FREE = {"statements": 6, "valuation": 3, "compared": 3, "risks": 4, "competitors": 5, "specialists": 4}


class Specialist(BaseModel):
    name: str
    question: str


class Team(BaseModel):
    statements: list[str] = []
    valuation: list[str] = []
    compared: list[str] = []
    risks: list[str] = []
    competitors: list[str] = []
    specialists: list[Specialist] = []


class Ticker(BaseModel):
    ticker: str


async def assemble(run: Run, options: Options) -> list[Subtask]:
    """Sets `run.companies` to the company and then its named competitors. Raises CopilotError for an unknown one."""
    run.companies = []
    company, notes = await _company(run)
    listing, profile = await asyncio.gather(listings(run), _snapshot(run, "profile", company))
    own = {**listing.get(company.symbol, {}), **{name: value for name, value in profile.items() if value}}
    company = company.model_copy(update={"currency": own.get("currency") or company.currency})
    industry = str(own.get("industry_category") or own.get("industry") or "")
    kind, guided = kind_of(industry), (await run.services.models.planner()).profile.loose_reading
    team = await _team(run, company, industry, str(own.get("long_description") or "")[:800], kind, options.roles)

    rivals = []
    for name in options.peers or team.competitors:
        named = await _named(run, name)
        if options.peers:
            notes += named.assumptions
            notes += [f"“{name}” matches no listed company, and is not compared."] * (not named.companies)
            rivals += named.companies
        elif len(named.companies) == 1 and not named.doubts and (row := listing.get(named.companies[0].symbol)):
            # A small model names any famous company, so the data must also agree that the two are alike.
            alike = row.get("industry") == listing.get(company.symbol, {}).get("industry")
            rivals += named.companies * (alike or not guided)
    run.companies, run.notes = merged([company, *rivals]), notes
    run.emit(CompaniesResolved(companies=run.companies, notes=run.notes))
    return _subtasks(run, team, kind, options.roles)


async def _company(run: Run) -> tuple[Entity, list[str]]:
    name = " ".join(run.question.split())
    named, notes = await _named(run, name), []
    if not named.companies and not named.outage and (ticker := await _proposed_ticker(run, name)):
        named = await _named(run, name, ticker)
        notes = [f"“{name}” is taken to mean {company.title}." for company in named.companies]
    if len(named.companies) > 1:
        both = " and ".join(company.title for company in named.companies)
        raise CopilotError(f"“{name}” names {both}. A report is on one company; give the others with --peers.")
    if not named.companies:
        raise CopilotError(Named(unknown=[name], outage=named.outage).gaps[0])
    return named.companies[0], notes or named.assumptions


async def _named(run: Run, name: str, proposed: str = "") -> Named:
    """The whole text is a name here, so it counts even where it is also a common word."""
    try:
        listed = await directory(run)
    except ToolError:
        listed = Directory([])
    by_ticker = [listing for listing in [listed.by_ticker(name.removeprefix("$"))] if listing]
    by_name = listed.by_name(name)
    exact = name.isupper() or (name.islower() and not listed.is_whole_name(name) and len(by_name) != 1)
    if found := (by_ticker or by_name) if exact else (by_name or by_ticker):
        entities = [listing.entity(*{name} - {listing.name, listing.symbol}) for listing in found]
        return Named(entities[:1], doubts={name: entities} if len(entities) > 1 else {})
    named = await identify(run, f"{name}'s", {name: proposed} if proposed else None)
    # Any capitals pass for a ticker; one that no list has must at least have prices.
    named.companies = [
        company
        for company in named.companies
        if listed.by_ticker(company.symbol) or company.name != company.symbol or await _snapshot(run, "prices", company)
    ]
    return named


async def _proposed_ticker(run: Run, name: str) -> str:
    request = Request("ticker", render("ticker", name=name), Ticker.model_json_schema(), 20)
    with suppress(BadReply):
        return (await run.reply(await run.services.models.planner(), request, Ticker.model_validate)).ticker.strip()
    return ""


async def _snapshot(run: Run, dataset: str, company: Entity) -> dict[str, Any]:
    columns = ["industry_category", "long_description", "currency", "close"]
    return next(iter(await peek(run, dataset, {"symbol": company.symbol}, columns)), {})


def _choices(kind: Kind, guided: bool) -> dict[str, list[str]]:
    """The measures that each field may name."""
    numeric = [measure for measure in measures().values() if measure.of_company and measure.unit != "text"]
    reported = [measure.name for measure in numeric if measure.shapes - {"snapshot"} == {"statement"}]
    reported = [name for name in reported if name not in table()["multiples"]]
    market = [m.name for m in numeric if m.name in table()["multiples"] or m.shapes == {"snapshot"}]
    return {"statements": kind.offered if guided else reported, "valuation": market, "compared": reported}


async def _team(run: Run, company: Entity, industry: str, description: str, kind: Kind, roles: list[Role]) -> Team:
    model = await run.services.models.planner()
    guided = model.profile.loose_reading
    limits, choices, schema = GUIDED if guided else FREE, _choices(kind, guided), Team.model_json_schema()
    schema["properties"] = {
        name: {"type": "array", "items": schema["properties"][name]["items"], "maxItems": limit}
        | ({"items": {"type": "string", "enum": choices[name]}} if name in choices else {})
        for name, limit in limits.items()
    }
    schema["required"] = list(limits)
    variables = {"company": company, "industry": industry, "description": description, "kind": kind, "roles": roles}
    request = Request(
        "master", render("master", guided=guided, today=run.today, **variables), schema, 90 if guided else 700
    )
    try:
        team = await run.reply(model, request, Team.model_validate)
    except (BadReply, BudgetSpent):
        run.emit(Notice(text="The master gave no usable plan, so the standing specialists do their standard tasks."))
        return Team()
    # Not every server holds a model to the schema.
    kept = {name: [e for e in getattr(team, name) if name not in choices or e in choices[name]] for name in limits}
    return Team(**{name: entries[: limits[name]] for name, entries in kept.items()})


def _subtasks(run: Run, team: Team, kind: Kind, roles: list[Role]) -> list[Subtask]:
    company, known = run.companies[0], measures()

    def labels(*names: str) -> list[str]:
        return [known[name].label for name in dict.fromkeys(names)]

    topics = {
        "statements": labels(*kind.statements, *kind.also, *team.statements),
        "valuation": labels(*kind.valuation, *team.valuation),
        "competitors": labels(*(team.compared or kind.compared)),
        "risks": list(dict.fromkeys(filter(None, [*map(_words, team.risks), *kind.risks]))),
    }
    tasks: list[dict[str, Any]] = [
        {
            "role": desk.role,
            "question": desk.question.format(company=company.title),
            "keywords": [desk.keyword, *topics.get(name, [])],
            "optional": desk.optional,
        }
        for name, desk in desks().items()
        if name != "material" or run.settings.docs or run.user_tables
    ]
    added: list[tuple[str, str, list[str], bool]] = [
        (_words(s.name), s.question.strip()[:300], [], True) for s in team.specialists if s.question.strip()
    ]
    for name, question, tools, optional in [*((r.name, r.brief, r.tools, False) for r in roles), *added]:
        about = "" if company.symbol in question or company.name in question else f"{company.title}: "
        tasks.append(
            {"role": name or "Specialist", "question": about + question, "only_tools": tools, "optional": optional}
        )
    return [Subtask(id=number, **task) for number, task in enumerate(tasks, 1)]


def _words(text: str) -> str:
    """A model's name for something, fit for a heading: no figure and no markup."""
    return " ".join(re.findall(r"[^\W\d_][^\W\d_&'’/-]*(?:[&'’/-][^\W\d_]+)*", text)[:6])
