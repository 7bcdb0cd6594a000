"""The context of one research question: from the user's documents, from OpenBB's tools and from the web."""

import asyncio
import re
from dataclasses import replace

from copilot.agents import holdings, prose, wording
from copilot.agents.companies import identify, merged
from copilot.agents.fidelity import clause_plan
from copilot.agents.need import Need
from copilot.agents.run import Run
from copilot.agents.subtask import need_of, solve
from copilot.events import CompaniesResolved
from copilot.evidence.findings import Entity, Finding
from copilot.evidence.sources import Passage, table_ids
from copilot.evidence.vocabulary import Measure, measures, mentions
from copilot.plan import Outcome, Subtask
from tools_index.spec import ToolError

ROOT = 1
OPEN_TOPICS = ("risk_factors", "news")  # searched where no figure answers a question about a company


def quoted(run: Run) -> set[str]:
    """The passages that some question has already. Another gains nothing by finding them again."""
    return {f.source.quote for o in run.outcomes.values() for f in o.findings if isinstance(f.source, Passage)}


def followed_name(subtask: Subtask) -> str:
    """A lead has its name as its one keyword, and what is still to be found out about it as its brief."""
    return subtask.keywords[0] if subtask.keywords else ""


def uses_market(run: Run) -> bool:
    """Whether the first question went beyond the documents. If it did not, no later one does."""
    fetched = any(table.info.tool not in ("docs", prose.WEB) for table in run.tables.values())
    return not run.settings.docs or bool(run.companies) or fetched


async def gather(run: Run, subtask: Subtask, earlier: list[Outcome]) -> Outcome:
    name, seen = followed_name(subtask), quoted(run)
    query = subtask.brief if name else subtask.question
    outcome = Outcome(subtask=subtask.id)
    own = await prose.from_documents(run, query, naming=name, skip=seen) if run.settings.docs else []
    web, market = await asyncio.gather(_web(run, subtask, f"{name} {query}".strip()), _market(run, subtask, own))
    if market and (market.findings or run.companies or not (own or web.findings)):
        outcome = market
    fresh = [f for f in [*own, *outcome.findings, *web.findings] if not _is_among(f, seen)]
    outcome.findings = list({_identity(finding): finding for finding in reversed(fresh)}.values())[::-1]
    outcome.gaps += web.gaps
    if not outcome.findings and not outcome.gaps:
        where = "No passage in the documents bears" if run.settings.docs else "Nothing new was found"
        outcome.gaps.append(f"{where} on “{subtask.question}”")
    outcome.tables = list(dict.fromkeys([*outcome.tables, *(t for f in fresh for t in table_ids(f.source))]))
    outcome.tools = list(dict.fromkeys([*(run.tables[table].info.tool for table in outcome.tables), *outcome.tools]))
    return outcome


def _identity(finding: Finding) -> str:
    source = finding.source
    return source.quote if isinstance(source, Passage) else finding.label + source.model_dump_json()


def _is_among(finding: Finding, quotes: set[str]) -> bool:
    return isinstance(finding.source, Passage) and finding.source.quote in quotes


async def _web(run: Run, subtask: Subtask, query: str) -> Outcome:
    try:
        return Outcome(subtask=subtask.id, findings=await prose.from_web(run, query, subtask.id, skip=quoted(run)))
    except ToolError as error:
        return Outcome(subtask=subtask.id, gaps=[f"The web was not searched: {error}"] * (error.kind != "empty"))


async def _market(run: Run, subtask: Subtask, own: list[Finding]) -> Outcome | None:
    first = subtask.id == ROOT
    if followed_name(subtask) or not (_beyond_documents(run, own) if first else uses_market(run)):
        return None
    if first and not holdings.settles(run, run.question):
        named = await identify(run, run.question)
        run.companies, run.notes = merged([*run.companies, *named.companies]), named.assumptions
        run.emit(CompaniesResolved(companies=run.companies, notes=run.notes))
    need, asked = need_of(run, subtask.question, run.companies), need_of(run, run.question, run.companies)
    companies = need.entities or run.companies
    topics = _topics(need)
    if companies and topics and len(topics) >= len(need.measures):
        return await _read(run, subtask, companies, topics, _dated(need, asked))
    small = (await run.services.models.worker()).profile.loose_reading
    # Exploring costs a small model minutes, which only the user's own question is worth.
    explore = first or not small
    outcome = Outcome(subtask=subtask.id)
    if run.user_tables and await holdings.serve(run, subtask, outcome):
        return outcome
    if (need.has_subject and not _wants_prose(need, asked)) or (explore and not (need.unexplained and _topics(asked))):
        outcome = await _solve_clauses(run, subtask)
    if companies and need.unexplained and not outcome.findings and not outcome.interrupted:
        topics = _topics(asked) or [measures()[name] for name in OPEN_TOPICS]
        found = await _read(run, subtask, companies, topics, _dated(need, asked))
        # Passages do not stand in for a figure that was asked for.
        kept = outcome.gaps if (need.has_subject and not _wants_prose(need, asked)) or not found.findings else []
        outcome = found.model_copy(update={"gaps": kept or found.gaps * (not found.findings)})
    return outcome


async def _solve_clauses(run: Run, subtask: Subtask) -> Outcome:
    """A question may ask for several things in turn, as in "which peer is largest, and what is its margin?"."""
    clauses = clause_plan(subtask.question, run.companies, run.today)
    parts: list[Outcome] = []
    for clause in clauses:
        earlier = parts[-1:] if clause.depends_on else []
        parts.append(await solve(run, subtask.model_copy(update={"question": clause.question}), earlier))
    lists = [name for name in Outcome.model_fields if isinstance(getattr(parts[0], name), list)]
    joined = {name: [item for part in parts for item in getattr(part, name)] for name in lists}
    return parts[-1].model_copy(update=joined | {"interrupted": any(part.interrupted for part in parts)})


def _beyond_documents(run: Run, own: list[Finding]) -> bool:
    """With documents, market data is fetched only for a measure that they lack or that is asked of a ticker."""
    if not run.settings.docs or run.user_tables:
        return True
    need = need_of(run, run.question, [])
    if not need.has_subject or need.hinted:
        return False
    text = " ".join(str(finding.value) for finding in own)
    covered = {mention.measure.name for mention in mentions(text)}
    capitals = set(re.findall(r"\b[A-Z]{1,5}\b", run.question)) - wording.words("abbreviations")
    tickers = [word for word in capitals if word.lower() in map(str.lower, need.unexplained)]
    return not own or bool(tickers) or any(measure.name not in covered for measure in need.measures)


def _topics(need: Need) -> list[Measure]:
    return [measure for measure in need.measures or need.hints if "prose" in measure.shapes]


def _wants_prose(need: Need, asked: Need) -> bool:
    """Under a question about a filing, "what could leave it with too much inventory?" is one about the filing too."""
    return bool(_topics(asked) and need.unexplained)


def _dated(need: Need, asked: Need) -> Need:
    return need if str(need.when) else replace(need, when=asked.when)


async def _read(run: Run, subtask: Subtask, companies: list[Entity], topics: list[Measure], need: Need) -> Outcome:
    outcome = Outcome(subtask=subtask.id, entities=companies)
    seen = quoted(run)
    for measured in await asyncio.gather(
        *(prose.read_topic(run, subtask, company, topic, need, skip=seen) for company in companies for topic in topics)
    ):
        outcome.findings += measured.findings
        outcome.notes += measured.notes
        outcome.gaps += measured.gaps
    return outcome
