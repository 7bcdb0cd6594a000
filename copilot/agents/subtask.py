"""The subtask agent. Code serves what it can read; the model explores the rest."""

import asyncio
import re
from dataclasses import replace

from copilot.agents import holdings
from copilot.agents.companies import Named, identify, merged
from copilot.agents.explorer import Explorer
from copilot.agents.fidelity import at_time_found, inherit_period
from copilot.agents.firms import with_firm
from copilot.agents.guided import Guided
from copilot.agents.lookup import Lookup
from copilot.agents.meaning import reconsidered
from copilot.agents.need import Need, read_need
from copilot.agents.retrieval import is_own, key_advice, retrieve
from copilot.agents.run import Run
from copilot.agents.shortfalls import shortfalls
from copilot.errors import BudgetSpent, ModelError, UsageError
from copilot.evidence.findings import Entity
from copilot.evidence.sources import table_ids
from copilot.evidence.tables import Table
from copilot.evidence.vocabulary import datasets, mentions
from copilot.plan import Outcome, Subtask
from tools_index.spec import Match, ToolError


def need_of(run: Run, text: str, companies: list[Entity]) -> Need:
    try:
        return read_need(text, companies, run.today)
    except ValueError as error:
        raise UsageError(f"{error}. Write dates as YYYY-MM-DD.") from None


def keywords_of(need: Need) -> list[str]:
    """What to search for where a plan gives no keywords."""
    wanted = [*need.measures, *([need.ranking.measure] if need.ranking else [])]
    topics = ["peers"] * ("peers" in need.cues) + ["financial statements"] * need.is_analysis
    topics += [need.topic] if need.topic else []
    return list(dict.fromkeys([*topics, *(m.label for m in wanted)])) or [" ".join(need.unexplained) or need.text]


async def solve(run: Run, subtask: Subtask, earlier: list[Outcome]) -> Outcome:
    outcome = Outcome(subtask=subtask.id)
    try:
        await _solve(run, subtask, earlier, outcome)
    except (BudgetSpent, ModelError) as error:
        # What was found before the model gave out is still evidence.
        outcome.gaps.append(f"“{subtask.question}” was not finished: {error}")
        outcome.interrupted = True
    outcome.tables = list(dict.fromkeys([*outcome.tables, *(t for f in outcome.findings for t in table_ids(f.source))]))
    outcome.tools = list(dict.fromkeys([*(run.tables[name].info.tool for name in outcome.tables), *outcome.tools]))
    outcome.notes, outcome.gaps = list(dict.fromkeys(outcome.notes)), list(dict.fromkeys(outcome.gaps))
    return outcome


async def _solve(run: Run, subtask: Subtask, earlier: list[Outcome], outcome: Outcome) -> None:
    if run.user_tables and not subtask.only_tools and await holdings.serve(run, subtask, outcome):
        return
    need, named = await _read(run, subtask, earlier)
    own = holdings.meant_tables(run, need)
    entities = await _entities(run, need, earlier, own, bool(named.unknown))
    if earlier and not entities and not need.entities and all(past.status == "failed" for past in earlier):
        outcome.gaps.append(f"“{subtask.question}” was skipped, since the step that it depends on found nothing.")
        return
    need, entities = await with_firm(run, need, entities, named.unknown)
    keywords = subtask.keywords or keywords_of(need)
    matches = await retrieve(run, subtask, keywords)
    outcome.tools = [match.name for match in matches]
    model = await run.services.models.worker()
    loose, from_documents = model.profile.loose_reading, await _documents(run, subtask, outcome)
    in_columns = [table for table in own if holdings.is_about_columns(table, need) or not entities]
    tables = [*run.user_tables, *(run.tables[name] for past in earlier for name in past.tables)]
    index, kind = await run.services.index(), Guided if loose else Explorer
    agent = kind(run, subtask, need, entities, earlier, matches, outcome, model, index, tables, in_columns)
    elsewhere = not (entities or earlier) and _is_no_companys(need, matches, named)
    if holdings.wants_worth(need) and entities and (own or need.shares_held):
        await holdings.value_positions(run, need, entities, own[0] if own else None, outcome)
    elif await agent.finds_narrower_line():
        outcome.entities = entities
    elif not (in_columns or elsewhere) and _readable(need, subtask, matches, loose=loose):
        need, doubt = await asyncio.to_thread(reconsidered, need, run.settings.embedder) if loose else (need, None)
        await _look_up(run, subtask, need, entities, earlier, outcome, named, from_documents)
        outcome.gaps += [doubt] if doubt and outcome.findings else []
    elif not (from_documents and loose and not entities and not in_columns):
        await agent.explore()
        outcome.entities = _found_companies(outcome) or entities
        if from_documents and not entities and not outcome.tables:
            outcome.gaps.clear()  # no tool was needed
        if outcome.status == "failed" and not own:
            await _from_web(run, subtask, outcome)
    if outcome.status == "failed" and (advice := await key_advice(run, keywords)):
        outcome.gaps[-1] += f" {advice}"
    if "chart" in need.cues and outcome.findings:
        from copilot.agents.charting import draw_findings

        outcome.charts = await draw_findings(run, outcome.findings)


async def _read(run: Run, subtask: Subtask, earlier: list[Outcome]) -> tuple[Need, Named]:
    bare = need_of(run, subtask.question, run.companies)
    about_company = (bare.of_company or bare.hints) and not subtask.only_tools
    named = await identify(run, subtask.question) if about_company else Named()
    need = need_of(run, subtask.question, merged([*run.companies, *named.companies]))
    need = at_time_found(need, earlier)
    if run.workflow == "ask" and len(run.subtasks) > 1 and not subtask.reason:
        need = inherit_period(need, need_of(run, run.question, run.companies))
    if not need.has_subject:
        # A hint among words that code cannot explain counts where the planner's keywords agree with it.
        agreed = [found.measure for found in mentions(", ".join(subtask.keywords)) if found.measure in need.hints]
        need = replace(need, measures=agreed[:1])
    return need, named


async def _entities(run: Run, need: Need, earlier: list[Outcome], own: list[Table], unknown: bool) -> list[Entity]:
    """Whom it is about: those it names, else those that earlier steps hand on, else the user's holdings."""
    if need.entities or need.group or unknown:
        return need.entities
    held = await holdings.held_companies(run, own[0]) if own else []
    if held and ("own" in need.cues or not earlier):
        return held
    # A step may depend on a whole chain; the last link has the last word.
    ancestors = {number for past in earlier for number in run.subtasks[past.subtask].depends_on}
    handed = merged([entity for past in earlier if past.subtask not in ancestors for entity in past.entities])
    return handed if earlier else run.companies if need.of_company or len(run.subtasks) > 1 else []


def _is_no_companys(need: Need, matches: list[Match], named: Named) -> bool:
    """Whether a company's measure is named of something else, as in "a country's debt", and a tool serves that."""
    if not (need.of_company and need.unexplained and matches) or need.group or matches[0].weak:
        return False
    takes = matches[0].tool.parameters
    # Given a company that nobody could find, a small model would look up some other one.
    return "symbol" not in takes and ("country" in takes or not named.unknown)


def _readable(need: Need, subtask: Subtask, matches: list[Match], *, loose: bool) -> bool:
    """Whether code's reading may stand. The user's own tool, or a route that failed before, needs the model."""
    chosen = subtask.only_tools or subtask.avoid_tools
    # In prose, the words that code cannot explain are what to search for.
    prose = bool(need.measures) and all("prose" in measure.shapes for measure in need.measures)
    # A filing's date does not answer what the filing says.
    loose = loose and not (need.topic == "filings" and any(map(str.islower, need.unexplained)))
    return (
        need.has_subject
        and (loose or prose or not need.unexplained)
        and not any(map(is_own, matches[:1]))
        and not chosen
    )


async def _look_up(
    run: Run,
    subtask: Subtask,
    need: Need,
    entities: list[Entity],
    earlier: list[Outcome],
    outcome: Outcome,
    named: Named,
    from_documents: bool,
) -> None:
    if need.of_company and not entities and not need.group:
        if not from_documents:
            outcome.gaps += named.gaps or [f"“{subtask.question}” names no company. Give its name or ticker."]
        return
    lists = [run.tables[name] for past in earlier for name in past.tables]
    peer_lists = [table for table in lists if table.info.tool == datasets()["peers"].tool and len(entities) > 1]
    await Lookup(run, subtask, need, outcome, [] if need.entities else peer_lists).serve(entities)
    # A product, a region or an analyst's firm is no missing company.
    explained = " ".join([need.firm, *need.qualified])
    outcome.gaps += replace(named, unknown=[name for name in named.unknown if name not in explained]).gaps
    if outcome.findings:
        gaps, notes = shortfalls(need, outcome.findings, named.unknown)
        outcome.gaps += gaps
        outcome.notes += notes
    if "forecast" in need.cues and need.measures and not re.search(r"target|forward", need.measures[0].name):
        outcome.gaps.append("No forecast was found; any figure given is a reported one.")


async def _documents(run: Run, subtask: Subtask, outcome: Outcome) -> bool:
    if not run.settings.docs:
        return False
    from copilot.agents.prose import from_documents

    outcome.findings += await from_documents(run, subtask.question)
    return bool(outcome.findings)


async def _from_web(run: Run, subtask: Subtask, outcome: Outcome) -> None:
    """The last resort, where the user has set up a web search."""
    from copilot.agents.prose import from_web

    try:
        outcome.findings += await from_web(run, subtask.question, subtask.id)
    except ToolError as error:
        outcome.gaps.append(f"The web search failed: {error}")
    if outcome.findings:
        outcome.gaps.clear()


def _found_companies(outcome: Outcome) -> list[Entity]:
    """The tickers among what an exploring agent found, for the subtasks that follow."""
    names = [
        text for f in outcome.findings for text in (f.entity.symbol or f.entity.name, f.value) if isinstance(text, str)
    ]
    return merged([Entity(symbol=name) for name in names if re.fullmatch(r"[A-Z]{1,5}([.\-][A-Z]{1,2})?", name)])
