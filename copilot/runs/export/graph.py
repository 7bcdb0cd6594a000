"""A research tree as a Ladybug graph database, for Cypher queries."""

from pathlib import Path
from typing import Any

from copilot.answer import Answer
from copilot.errors import CopilotError, UsageError
from copilot.evidence.formatting import statement
from copilot.runs.export.explanation import where
from copilot.runs.export.private import Discreet
from copilot.runs.saved import SavedRun

SCHEMA = (
    "CREATE NODE TABLE Question(id INT64 PRIMARY KEY, question STRING, answer STRING, run_id STRING)",
    "CREATE NODE TABLE Finding(id INT64 PRIMARY KEY, statement STRING, symbol STRING, measure STRING, period STRING,"
    " value DOUBLE, unit STRING, source STRING)",
    "CREATE REL TABLE LED_TO(FROM Question TO Question)",
    "CREATE REL TABLE HAS_CONTEXT(FROM Question TO Finding)",
)
# Left alone, Ladybug claims most of the machine's memory and terabytes of address space.
LIMITS: dict[str, Any] = {"buffer_pool_size": 256 * 2**20, "max_db_size": 2**30, "max_num_threads": 1}


def write(saved: SavedRun, answer: Answer, path: Path) -> None:
    if not answer.tree:
        raise UsageError(f"Run {answer.run_id} has no research tree. Only `fincopilot research` grows one.")
    try:
        import ladybug
    except ImportError:
        raise UsageError("This format needs the graph extra: pip install 'fincopilot[graph]'.") from None
    try:
        with ladybug.Database(str(path), **LIMITS) as database, ladybug.Connection(database) as connection:
            for definition in SCHEMA:
                connection.execute(definition)
            connection.execute("BEGIN TRANSACTION")
            _fill(connection, Discreet(saved.tables, saved.started.options).answer(answer))
            connection.execute("COMMIT")
            connection.execute("CHECKPOINT")
    except RuntimeError as error:
        raise CopilotError(f"Ladybug could not write the graph ({error}). Check the space and permissions.") from None


def _fill(connection: Any, answer: Answer) -> None:
    def add(label: str, **properties: Any) -> None:
        connection.execute(f"CREATE (:{label} {{{', '.join(f'{name}: ${name}' for name in properties)}}})", properties)

    def link(question: int, relation: str, label: str, other: int) -> None:
        pair = f"MATCH (a:Question {{id: $a}}), (b:{label} {{id: $b}})"
        connection.execute(f"{pair} CREATE (a)-[:{relation}]->(b)", {"a": question, "b": other})

    for node in answer.tree:
        add("Question", id=node.id, question=node.question, answer=node.answer, run_id=answer.run_id)
    numbers: dict[str, int] = {}  # questions that rest on the same finding share its node
    for node in answer.tree:
        if node.parent is not None:
            link(node.parent, "LED_TO", "Question", node.id)
        for identity, finding in {item.model_dump_json(exclude={"key"}): item for item in node.context}.items():
            if identity not in numbers:
                numbers[identity] = len(numbers) + 1
                add(
                    "Finding",
                    id=numbers[identity],
                    statement=statement(finding),
                    symbol=finding.entity.symbol,
                    measure=finding.measure,
                    period=finding.period.label,
                    value=None if isinstance(finding.value, str) else finding.value,
                    unit=finding.unit,
                    source=where(finding.source),
                )
            link(node.id, "HAS_CONTEXT", "Finding", numbers[identity])
