"""A provider that the product has never heard of, installed into a real OpenBB."""

import pytest

from copilot import Copilot
from copilot.testing import instant_model
from tests.support.environments import OPENBB_5, Environment
from tests.support.market import finds
from tools_index import ToolIndex, update_index
from tools_index.calls import Executor
from tools_index.calls.units import UNKNOWN, Unit, unit_of

PROJECT = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "openbb-harbours"
version = "1"
[project.entry-points]
openbb_provider_extension = { harbours = "openbb_harbours:provider" }
openbb_core_extension = { harbours = "openbb_harbours.routes:router" }
"""
PROVIDER = """
from datetime import date as Day
from typing import Literal

from openbb_core.provider.abstract.data import Data
from openbb_core.provider.abstract.fetcher import Fetcher
from openbb_core.provider.abstract.provider import Provider
from openbb_core.provider.abstract.query_params import QueryParams
from pydantic import Field


class BerthsQuery(QueryParams):
    harbour: Literal["oban", "wick"] = Field(description="The harbour.")


class BerthsData(Data):
    date: Day
    occupancy: float = Field(
        description="Berths in use.", json_schema_extra={"x-unit_measurement": "percent", "x-frontend_multiply": 100}
    )
    dues: float = Field(description="Harbour dues, in thousands of dollars.")
    swell: float = Field(description="Swell.")


class BerthsFetcher(Fetcher[BerthsQuery, list[BerthsData]]):
    @staticmethod
    def transform_query(params):
        return BerthsQuery(**params)

    @staticmethod
    def extract_data(query, credentials, **kwargs):
        return [{"date": f"2025-0{n}-01", "occupancy": n / 10, "dues": 7 * n, "swell": 2} for n in (1, 2, 3, 4)]

    @staticmethod
    def transform_data(query, data, **kwargs):
        return [BerthsData(**row) for row in data]


provider = Provider(name="harbours", description="Harbours.", fetcher_dict={"Berths": BerthsFetcher})
"""
ROUTES = '''
from openbb_core.app.model.command_context import CommandContext
from openbb_core.app.model.obbject import OBBject
from openbb_core.app.provider_interface import ExtraParams, ProviderChoices, StandardParams
from openbb_core.app.query import Query
from openbb_core.app.router import Router

router = Router(prefix="")


@router.command(model="Berths")
async def berths(
    cc: CommandContext, provider_choices: ProviderChoices, standard_params: StandardParams, extra_params: ExtraParams
) -> OBBject:
    """Get the monthly berth occupancy and dues of a harbour."""
    return await OBBject.from_query(Query(**locals()))
'''


@pytest.mark.slow
async def test_a_new_provider_is_found_called_and_understood_after_an_update(indexed_home, tmp_path):
    package = tmp_path / "harbours" / "openbb_harbours"
    package.mkdir(parents=True)
    (package.parent / "pyproject.toml").write_text(PROJECT)
    (package / "__init__.py").write_text(PROVIDER)
    (package / "routes.py").write_text(ROUTES)
    python = Environment(tmp_path / "openbb", *OPENBB_5[:2], package.parent).python
    assert "harbours.berths" in update_index(openbb_python=python).added

    index = ToolIndex.load(openbb_python=python)
    tool = index.select("berth occupancy")[0].tool
    with Executor(index, as_of="2025-04-15") as executor:
        result = await executor.call(tool.name, {"harbour": "Oban", "start_date": "2025-02-20"})
    assert (result.rows["occupancy"].to_pylist(), result.months) == ([0.2, 0.3], 1)
    units = [unit_of(tool, result.provider, column) for column in ("occupancy", "dues", "swell")]
    assert units == [Unit("fraction"), Unit("money", 1000, "USD"), UNKNOWN]

    model = instant_model(agent=finds(tool.name, "dues"))
    with Copilot(model=model, openbb_python=python) as copilot:
        answer = await copilot.aask('sum(find("harbour dues", "Oban", "2025-Q1"))')
    assert answer.status == "answered" and "Oban's total harbour dues" in answer.answer and "$42,000" in answer.answer
