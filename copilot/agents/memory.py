"""What a conversation keeps between turns. It is bounded, so a long one still fits a small context."""

from collections import deque
from dataclasses import dataclass, field

from copilot.agents.companies import merged
from copilot.agents.need import Need
from copilot.agents.previews import stems
from copilot.agents.run import Run
from copilot.answer import Answer
from copilot.evidence.findings import Entity, Finding
from copilot.evidence.sources import table_ids
from copilot.evidence.tables import Table

FINDINGS_KEPT = 60
COMPANIES_KEPT = 20
OPERATION_WORDS = {"change": "change", "difference": "change", "each_change": "change each year", "history": "history"}


@dataclass
class Memory:
    turns: deque[tuple[str, str]] = field(default_factory=lambda: deque(maxlen=3))
    findings: list[Finding] = field(default_factory=list)  # newest first
    tables: dict[str, Table] = field(default_factory=dict)
    companies: list[Entity] = field(default_factory=list)
    subject: list[Entity] = field(default_factory=list)  # what "it" means now
    need: Need | None = None
    pending: tuple[str, str, list[Entity]] | None = None  # a question, a name in it, and what that may mean

    def lend(self, run: Run) -> None:
        run.companies = list(self.companies)
        for table in self.tables.values():
            run.adopt(table)

    @property
    def history(self) -> list[str]:
        return [f"Earlier question: {asked[:200]}\nEarlier answer: {said[:300]}" for asked, said in self.turns]

    def settled(self, reply: str) -> str:
        """The question that was waiting for this reply, or else the reply as a question of its own."""
        pending, self.pending = self.pending, None
        if pending is None:
            return reply
        question, name, candidates = pending
        said = stems(reply) - stems(name)
        ordinals = [{str(number), word} for number, word in enumerate(["first", "second", "third", "fourth"], 1)]
        for entity, ordinal in zip(candidates, ordinals, strict=False):
            if said & stems(entity.title) or ordinal & set(reply.lower().strip(" .").split()):
                return question.replace(name, entity.symbol) if len(reply.split()) <= 5 else reply
        return reply

    def completed(self, need: Need) -> str:
        """A follow-up with what it leaves unsaid: "and Acme?" becomes "and Acme? (revenue, FY2021)"."""
        past, added = self.need, []
        if past is None:
            return need.text
        if not need.entities and (need.of_company or not need.has_subject) and "own" not in need.cues:
            added += [entity.symbol for entity in self.subject] * (
                need.has_subject or not need.unexplained or need.refers
            )
        bare = not need.unexplained and (not need.has_subject or need.guessed)
        if bare:
            added += self._topic(past, need)
        timeless = not (need.when.points or need.when.count or need.when.latest or need.when.quarterly)
        dated = all("statement" in measure.shapes for measure in need.measures) and not need.is_analysis
        if timeless and (bare or (need.measures and dated and not need.entities)):
            added.append(str(past.when))
        return f"{need.text} ({', '.join(filter(None, added))})" if any(added) else need.text

    def _topic(self, past: Need, need: Need) -> list[str]:
        if "why" in need.cues and not past.measures:
            # After an analysis, "it" is the largest move in the direction asked about.
            sign = -1 if stems(need.text) & stems("fall fell drop decline down shrink") else 1
            moves = [f for f in self.findings if f.key and f.change and f.unit == "fraction"]
            return [max(moves, key=lambda finding: sign * float(finding.value)).label] if moves else []
        topic = [measure.label for measure in past.measures] or ["fundamentals"] * past.is_analysis
        topic += ["peers"] * ("peers" in past.cues and bool(need.entities))
        if need.operation == "value" and past.operation != "value":
            topic.append(OPERATION_WORDS.get(past.operation, past.operation))
        return topic + [past.extreme] * bool(past.extreme and need.entities and not need.extreme)  # type: ignore[list-item]

    def keep(self, run: Run, need: Need, answer: Answer) -> None:
        self.turns.append((need.text, answer.answer))
        self.findings = [*run.findings, *self.findings][:FINDINGS_KEPT]
        self.tables = {name: run.tables[name] for finding in self.findings for name in table_ids(finding.source)}
        last = [
            outcome.entities for number, outcome in sorted(run.outcomes.items()) if not run.subtasks[number].optional
        ]
        self.subject = next((entities[:10] for entities in reversed(last) if entities), need.entities or self.subject)
        self.companies = merged([*self.subject, *run.companies])[:COMPANIES_KEPT]
        self.need = need if need.has_subject or need.entities else self.need
