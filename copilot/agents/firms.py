"""Telling the firm behind a price target from the company that it is on. Many such firms are listed companies too."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace

from copilot.agents.need import Need, entity_pattern
from copilot.agents.run import Run
from copilot.agents.shelf import same_firm
from copilot.evidence.findings import Entity
from copilot.evidence.vocabulary import datasets, measures
from tools_index.spec import ToolError

OF_FIRMS = {"price_target", "previous_target", "recommendation"}


async def with_firm(run: Run, need: Need, entities: list[Entity], unknown: Sequence[str]) -> tuple[Need, list[Entity]]:
    """A second name is a firm where the data has it as the author of a target on the first."""
    wanted = {measure.name for measure in [*need.measures, *need.hints]} & OF_FIRMS
    if not wanted or not entities:
        return need, entities
    loose = [*unknown, *(word for word in need.unexplained if len(word) > 2)]
    companies = need.entities if len(need.entities) == 2 and not _listed_together(need) else []
    if not need.firm and len(entities) <= 2 and (loose or companies):
        authors = await asyncio.gather(*(_authors(run, entity) for entity in entities))
        for subject, firms in zip(entities, authors, strict=True):
            others = [name for other in companies if other != subject for name in (*other.aliases, other.name)]
            if named := [name for name in [*others, *loose] if any(same_firm(firm, name) for firm in firms)]:
                spare = [word for word in need.unexplained if word not in named[0]]
                narrowed = [phrase for phrase in need.qualified if not set(phrase.split()) & set(named[0].split())]
                entities = [subject] if named[0] in others else entities
                need = replace(need, firm=named[0], unexplained=spare, qualified=narrowed)
                break
    if need.firm:
        # One firm's rating stands in the row of its target.
        asked = [measure for measure in need.measures if measure.name not in ("recommendation", "price")]
        need = replace(need, measures=asked or [measures()["price_target"]])
    return need, entities


def _listed_together(need: Need) -> bool:
    first, second = (entity_pattern(entity).pattern for entity in need.entities)
    return bool(re.search(rf"{first}(?:,| and| or| vs\.?| versus| ?/) ?(?:on |for )?{second}", need.text))


async def _authors(run: Run, entity: Entity) -> set[str]:
    try:
        result = await (await run.services.executor()).call(datasets()["targets"].tool, {"symbol": entity.symbol})
    except ToolError:
        return set()
    return (
        set(filter(None, result.rows["analyst_firm"].to_pylist()))
        if "analyst_firm" in result.rows.schema.names
        else set()
    )
