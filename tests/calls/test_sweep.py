"""Tools of every kind really run. Nothing here can reach a vendor: the workers replay recordings."""

import json

import pytest

from tools_index.calls import Executor
from tools_index.calls.rows import to_table
from tools_index.spec import ToolError

# Where OpenBB's example is not about one company's prices.
NEEDS_SYMBOLS = ("econometrics.panel_", "technical.correlation", "technical.relative_rotation", "technical.screen")
OTHER_ARGUMENTS = {
    "econometrics.panel_": {"y_column": "close", "x_columns": ["open"]},
    "quantitative.performance.omega_ratio": {"target": "close"},
    "technical.relative_rotation": {"benchmark": "MRDX"},
    "technical.multi": {"indicators": '[{"indicator": "rsi"}]'},
    "technical.screen": {"conditions": '[{"indicator": "rsi", "column": "rsi", "operator": "gt", "value": 0}]'},
}
# The first downloads factors, and the second finds none in these prices.
MAY_BE_EMPTY = {"quantitative.capm", "technical.signals.divergences"}


async def test_analytics_take_an_earlier_result_as_their_table(sample):
    prices = (await sample.call("equity.price.historical", {"symbol": "KSTW"})).rows
    result = await sample.call("technical.sma", {"data": prices, "length": "20"})
    assert result.rows["sma"][-1].as_py() == pytest.approx(sum(prices["close"].to_pylist()[-20:]) / 20)
    assert result.rows["date"][-1] == prices["date"][-1]
    assert result.arguments == {"data": f"table of {prices.num_rows} rows", "length": 20}
    with pytest.raises(ToolError, match="nothing") as caught:
        await sample.call("technical.sma", {"data": to_table([{"date": "2025-01-02"}] * 60), "target": "nothing"})
    assert caught.value.kind == "invalid"


@pytest.mark.slow
async def test_every_analytics_tool_gives_rows(sample, sample_index, recorded):
    async def prices(symbols):
        return (await sample.call("equity.price.historical", {"symbol": symbols, "start_date": "2024-01-01"})).rows

    one, several = await prices("KSTW"), await prices("KSTW,QLLS,TRNH,MRDX")
    chain = (await recorded.call("derivatives.options.chains", {"symbol": "AAPL"})).rows
    tools = [tool for tool in map(sample_index.get, sample_index) if tool.kind == "analytics"]
    failed = {}
    for tool in tools:
        table = chain if "options" in tool.name else several if tool.name.startswith(NEEDS_SYMBOLS) else one
        arguments = {k: table if tool.parameters[k].type == "table" else v for k, v in tool.example.items()}
        arguments |= next((more for start, more in OTHER_ARGUMENTS.items() if tool.name.startswith(start)), {})
        try:
            await sample.call(tool.name, arguments)
        except ToolError as error:
            if not (error.kind == "empty" and tool.name in MAY_BE_EMPTY):
                failed[tool.name] = str(error)
    assert len(tools) > 100
    assert failed == {}


@pytest.mark.slow
async def test_every_keyless_function_gives_rows_or_gets_as_far_as_asking_its_vendor(index, tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps({"entries": [{"host": "nobody.example", "path": "/"}]}))
    tools = [tool for tool in map(index.get, index) if tool.kind == "function" and index.usable(tool)]
    # OECD's first call reads its metadata into 1.9 GB of memory.
    tools = [tool for tool in tools if not tool.name.startswith("oecd.")]
    failed = {}
    with Executor(index, recordings=tmp_path) as executor:
        for tool in tools:
            try:
                await executor.call(tool.name, tool.example)
            except ToolError as error:
                if error.kind != "empty":
                    failed[tool.name] = str(error)
    assert len(tools) > 40
    assert failed == {}
