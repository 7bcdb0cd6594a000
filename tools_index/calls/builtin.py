"""What we add to OpenBB's catalogue: peers, and the sample market."""

from __future__ import annotations

from collections.abc import MutableMapping
from dataclasses import replace
from typing import TypeVar

from tools_index.spec import Output, Parameter, Provider, Tool

Tools = TypeVar("Tools", bound=MutableMapping[str, Tool])

PEERS = "equity.compare.peers"
SCREENER = "equity.screener"
_PEERS_DESCRIPTION = (
    "Get the peers of a company: its competitors, rivals and comparable companies in the same industry, "
    "with their market caps, largest first."
)
_PEERS_PARAMETERS = (
    Parameter("symbol", "string", "Ticker of the company whose peers are wanted.", required=True),
    Parameter(
        "scope",
        "string",
        "country: peers from the company's own country. global: foreign companies too.",
        default="country",
        choices=("country", "global"),
    ),
)
PEERS_OUTPUTS = (
    Output("symbol", "string", "Ticker of the peer."),
    Output("name", "string", "Name of the peer company."),
    Output("market_cap", "number", "Market capitalization of the peer.", "currency"),
    Output("industry", "string", "Industry that the peer shares with the company."),
    Output("sector", "string", "Sector of the peer."),
    Output("country", "string", "Country of the peer."),
    Output("last_price", "number", "Last share price of the peer.", "currency"),
)


def extend(tools: Tools, *, sample: bool) -> Tools:
    """Add our own providers to `tools`, in place, reading only the tools concerned."""
    if SCREENER in tools and any(provider.name == "nasdaq" for provider in tools[SCREENER].providers):
        _add(tools, _peers("nasdaq"))
    if sample:
        from tools_index.sample.tools import sample_tools

        for tool in (*sample_tools(), _peers("sample")):
            _add(tools, tool)
    return tools


def _peers(screener: str) -> Tool:
    provider = Provider(screener, _PEERS_PARAMETERS, PEERS_OUTPUTS, route={"derived": "peers"})
    return Tool(PEERS, _PEERS_DESCRIPTION, "derived", (provider,), {"symbol": "KSTW"})


def _add(tools: MutableMapping[str, Tool], ours: Tool) -> None:
    if ours.name not in tools:
        tools[ours.name] = ours
        return
    tool = tools[ours.name]
    present = {provider.name for provider in tool.providers}
    added = [provider for provider in ours.providers if provider.name not in present]
    if any(provider.name == "sample" for provider in added):
        # It alone will be used, so its parameters and example are the ones to show.
        tools[ours.name] = replace(tool, providers=(*added, *tool.providers), example=ours.example)
    else:
        tools[ours.name] = replace(tool, providers=(*tool.providers, *added))
