"""Whether a plan asks for what the question asks for, and the question's own clauses as a plan where it does not.

Small models drop a year, swap a company or add steps of their own. Where code can read the question, it can tell.
"""

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace
from datetime import date

from copilot.agents import wording
from copilot.agents.need import Need, read_need
from copilot.agents.previews import stems
from copilot.evidence.findings import Entity
from copilot.evidence.periods import Point, When, months
from copilot.evidence.vocabulary import mentions
from copilot.plan import Outcome, Subtask

SHAPING = {
    "same_time",
    "basis_points",
    "multiple",
    "difference",
    "combined",
    "correlation",
}  # cues that change the result


def faithful_plan(
    question: str, planned: list[Subtask], companies: Sequence[Entity], today: date, *, loose: bool
) -> list[Subtask]:
    """`loose` lets code's reading stand even where some of the question's words are unexplained."""
    own = clause_plan(question, companies, today)
    needs = [read_need(subtask.question, companies, today) for subtask in own]
    readable = all(need.has_subject and (loose or not need.unexplained) for need in needs)
    keywords = list(dict.fromkeys(keyword for subtask in planned for keyword in subtask.keywords))
    if len(own) == 1 and "peers" not in needs[0].cues and (readable or loose or len(planned) < 2):
        # One request: the user's own words lose nothing.
        return [own[0].model_copy(update={"keywords": keywords[:4]})] if readable or loose or not planned else planned
    if planned and (not readable or demands(planned, companies, today) == demands(own, companies, today)):
        return planned
    return own


def clause_plan(question: str, companies: Sequence[Entity], today: date) -> list[Subtask]:
    question = _unnested(question, companies, today)
    clauses: list[str] = []
    for clause in filter(None, wording.pattern("clause_break").split(question)):
        supposing = clauses and re.match(r"(?i)(if|suppose|say|had|assume)\b", clauses[-1]) and "?" not in clauses[-1]
        if supposing or (clauses and not (_asks(clause, companies, today) and _asks(clauses[-1], companies, today))):
            clauses[-1] = question[question.index(clauses[-1]) : question.rindex(clause) + len(clause)]
        else:
            clauses.append(clause)
    subtasks = []
    for number, clause in enumerate(clauses, 1):
        need = read_need(clause, companies, today)
        follows = number > 1 and not need.entities and (need.of_company or not need.has_subject)
        follows |= number > 1 and "same_time" in need.cues
        subtasks.append(Subtask(id=number, question=clause.strip(), depends_on=[number - 1] * follows))
    return subtasks


def _unnested(question: str, companies: Sequence[Entity], today: date) -> str:
    """A time that must itself be looked up becomes a question of its own, which comes first."""
    found = wording.pattern("time_first").search(question) or wording.pattern("time_last").search(question)
    if not found:
        return question
    event = re.sub(r"(?i)\b(?:when|that|on which|in which|of) ", "", found["event"], count=1)
    steps = [f"When: {event}?", f"{found['asked'][0].upper()}{found['asked'][1:]} that {found['grain'].lower()}?"]
    return " ".join(steps) if all(read_need(step, companies, today).has_subject for step in steps) else question


def _asks(clause: str, companies: Sequence[Entity], today: date) -> bool:
    """Whether it asks for data of its own, as "and on which day?" does not."""
    need = read_need(clause, companies, today)
    if "own" in need.cues and (need.hints or need.unexplained):
        return True
    if need.hinted and not need.entities and not need.ranking and "its" not in clause.split():
        # "When was it made?" asks for no profit, and "at what price?" for no quote.
        telling = [hint for hint in mentions(clause, hints=True) if stems(clause[hint.start : hint.end])]
        return need.refers and any(hint.measure.name != "price" for hint in telling)
    return bool(need.measures or need.ranking or need.topic or "peers" in need.cues or len(need.unexplained) > 1) or (
        need.is_analysis and bool(need.entities)
    )


def inherit_period(need: Need, whole: Need) -> Need:
    """A step that names no time takes the question's, if it is about statements or prices, or one firm's target."""
    if whole.firm and not need.firm and not need.entities and any("events" in m.shapes for m in need.measures):
        return replace(need, firm=whole.firm, when=need.when if need.when.historical else whole.when)
    wanted = need.measures or ([need.ranking.measure] if need.ranking else [])
    dated = all(measure.shapes & {"statement", "series"} and "quote" not in measure.at for measure in wanted)
    return replace(need, when=whole.when) if dated and not _names_time(need) else need


def _names_time(need: Need) -> bool:
    when = need.when
    return bool(when.points or when.count or when.latest or when.trailing or when.quarterly)


def at_time_found(need: Need, earlier: Sequence[Outcome]) -> Need:
    """ "That day" or "that year" is the one of what the step before has found."""
    lead = next((f for outcome in reversed(earlier) for f in outcome.findings if f.key), None)
    if lead is None:
        return need
    # After "On which day was it highest?", a price in the past tense is that day's.
    found_day = lead.unit == "date" or (lead.label.startswith(("highest", "lowest")) and not lead.period.start)
    daily = need.measures and all(
        "series" in measure.shapes and "quote" not in measure.at and measure.window is None for measure in need.measures
    )
    implied = found_day and daily and need.operation == "value" and not (need.ranking or _names_time(need))
    if not (implied or "same_time" in need.cues):
        return need
    day = date.fromisoformat(str(lead.value)) if lead.unit == "date" else lead.period.end
    if day is None:
        return need
    if re.search(r"(?i)\b(?:that|same) (?:fiscal )?year\b", need.text):
        year = lead.period.years[-1] if lead.period.years else day.year
        return replace(need, when=When((replace(months(year, 1, 12, "year"), text=str(year)),)))
    return replace(need, when=When((Point("day", day, day, str(day)),)))


def demands(subtasks: Sequence[Subtask], companies: Sequence[Entity], today: date) -> set[Hashable]:
    """What a plan will fetch and for whom, in a form that does not depend on how it is split into steps."""
    subjects: dict[int, Hashable] = {}
    found: set[Hashable] = set()
    for subtask in subtasks:
        try:
            need = read_need(subtask.question, companies, today)
        except ValueError:
            return {subtask.question}
        handed = [subjects[number] for number in subtask.depends_on]
        subject: Hashable = frozenset(entity.symbol for entity in need.entities) or (handed[-1] if handed else None)
        subject = need.group.lower() or subject
        if "peers" in need.cues and (need.entities or not isinstance(subject, tuple)):
            subject = ("peers", subject, "worldwide" in need.cues)
            found.add(subject)
        wanted = {measure.name for measure in need.measures} | {"analysis" for _ in range(need.is_analysis)}
        if need.ranking:
            name = need.ranking.measure.name
            wanted -= {name}
            timing = None if name == "market_cap" else (need.when, need.operation)
            choice = (name, need.ranking.highest, need.ranking.count, need.ranking.place, timing)
            restated = isinstance(subject, tuple) and subject[2:] == choice
            subject = subject if restated else ("top", subject, *choice)
            found.add(subject)
        wanted |= {need.topic} if need.topic else set()
        how = (need.when, need.operation, need.threshold, need.firm, frozenset(need.cues & SHAPING))
        found |= {(name, subject, how) for name in wanted}
        found |= {subtask.question for _ in range(not need.has_subject)} | set(need.qualified)
        subjects[subtask.id] = subject
    return found
