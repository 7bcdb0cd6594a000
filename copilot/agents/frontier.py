"""The open questions of a research run, and which of them comes next."""

import asyncio
import re
from collections.abc import Sequence

from pydantic import BaseModel

from copilot.agents import prose
from copilot.agents.gatherer import quoted, uses_market
from copilot.agents.leads import Lead, leads_in, unmet
from copilot.agents.need import Need
from copilot.agents.questioner import MOST, further_questions
from copilot.agents.run import Run
from copilot.agents.subtask import need_of
from copilot.errors import UsageError
from copilot.evidence.findings import Finding
from copilot.evidence.sources import Passage
from tools_index.embedding import load_embedder

NEAR_DUPLICATE = 0.9  # cosine
MOST_LEADS = 2  # of one question's three, so that the model keeps a say
NAMES_TRIED = 8
# A rewording of the question is always nearest to it and brings least, so a new name counts for something itself.
NEW_NAME = 0.3


class Open(BaseModel):
    question: str
    parent: int
    relevance: float  # to the user's question
    name: str = ""  # that it follows up
    unmet: str = ""  # what is to be found out about that name
    doubtful: bool = False  # the name may be a common word, or beside the point
    through: str = ""  # the passage that gave the name, where the answer seems to lead through it


async def propose(run: Run, parent: int) -> list[Open]:
    """Up to three questions that the context of one gives rise to: code's leads, then the model's."""
    context = run.outcomes[parent].findings
    leads = await _leads(run, parent, context)
    questions = await further_questions(run, context)
    closeness = await _closeness(run, run.question, questions)
    asked = [Open(question=q, parent=parent, relevance=c) for q, c in zip(questions, closeness, strict=True)]
    return [*leads, *asked][:MOST]


async def choose(run: Run, candidates: Sequence[Open]) -> Open | None:
    """The most relevant one that is no near-duplicate of a question asked, and that could bring something new."""
    for candidate in sorted(candidates, key=lambda candidate: -candidate.relevance):
        if not await _repeats(run, candidate) and await _promising(run, candidate):
            return candidate
    return None


async def _closeness(run: Run, text: str, others: Sequence[str]) -> list[float]:
    if not others:
        return []
    vectors = await asyncio.to_thread(load_embedder(run.settings.embedder).embed_queries, [text, *others])
    return [float(value) for value in vectors[1:] @ vectors[0]]


async def _leads(run: Run, parent: int, context: Sequence[Finding]) -> list[Open]:
    """Each is judged by how well its sentence, with the best passage that it leads to, matches the user's question."""
    passages = [f.source for f in context if isinstance(f.source, Passage) and f.source.tool in ("docs", prose.WEB)]
    followed = " ".join([run.question, *(f"{k}," for subtask in run.subtasks.values() for k in subtask.keywords)])
    found: dict[str, tuple[Lead, Passage]] = {}
    for passage in passages:
        for lead in leads_in(passage.quote, prose.headings_of(run, passage), followed):
            found.setdefault(lead.name, (lead, passage))
    opened, chains, sought = [], [], run.subtasks[parent].brief or run.question
    for lead, passage in sorted(found.values(), key=lambda pair: not pair[0].sure)[:NAMES_TRIED]:
        rest = unmet(sought, lead.sentence)
        ahead = await prose.document_quotes(run, rest, 1, naming=lead.name, skip=quoted(run))
        if not rest or not (ahead or (passage.url and lead.sure)):
            continue
        needed = not _outdone(sought, passage, passages)
        chains.append(" ".join([lead.sentence, *(quote for _, quote in ahead)]))
        opened.append(
            Open(
                question=f"What is said about {lead.name}?",
                parent=parent,
                relevance=NEW_NAME if needed and lead.sure and ahead else 0,
                name=lead.name,
                unmet=rest,
                doubtful=not (needed and lead.sure),
                through=passage.quote if needed else "",
            )
        )
    for candidate, closeness in zip(opened, await _closeness(run, run.question, chains), strict=True):
        candidate.relevance += closeness
    return sorted(opened, key=lambda candidate: -candidate.relevance)[:MOST_LEADS]


def _outdone(question: str, passage: Passage, others: Sequence[Passage]) -> bool:
    """Whether another passage has all that this one has of the question, and more. Then no answer leads through it."""
    lacks, *lacking = (set(unmet(question, f"{p.location} {p.quote}").split()) for p in (passage, *others))
    return any(words < lacks for words in lacking)


async def _repeats(run: Run, candidate: Open) -> bool:
    asked = [subtask.question for subtask in run.subtasks.values()]
    if candidate.question.lower() in map(str.lower, asked):
        return True
    try:
        need = need_of(run, candidate.question, run.companies)
    except UsageError:  # the model wrote a date that does not exist
        return True
    for question, closeness in zip(asked, await _closeness(run, candidate.question, asked), strict=True):
        other = need_of(run, question, run.companies)
        # Embeddings hardly tell one year, company or measure from another.
        pairs = list(zip(_demand(need), _demand(other), strict=True))
        same, nothing_new = all(a == b for a, b in pairs), all(not a or a == b for a, b in pairs)
        if same and need.has_subject and not (need.unexplained or other.unexplained):
            return True
        if nothing_new and closeness >= NEAR_DUPLICATE and _particulars(need) <= _particulars(other):
            return True
    return False


def _demand(need: Need) -> tuple[object, ...]:
    whom = {entity.symbol for entity in need.entities}
    how = need.operation if need.operation != "value" else ""
    return whom, {measure.name for measure in need.measures}, how, str(need.when), need.extreme, need.cues


def _particulars(need: Need) -> set[str]:
    return {word.lower() for word in need.unexplained if re.search(r"[A-Z\d]", word) and not need.text.startswith(word)}


async def _promising(run: Run, candidate: Open) -> bool:
    """Where documents are the only source, looking ahead is nearly free, and saves a place in the tree."""
    if (uses_market(run) and not candidate.name) or prose.web_search(run):
        return True
    query = candidate.unmet or candidate.question
    return bool(await prose.document_quotes(run, query, 1, naming=candidate.name, skip=quoted(run)))
