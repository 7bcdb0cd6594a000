"""How soon `fincopilot mcp` is ready for a real client, and how many tokens its tool list takes.

    python -m benchmarks.mcp_start [--rounds 5] [--openbb]

The yardstick is an empty server of the same library. `--openbb` adds OpenBB's own server, which takes minutes
and needs the package `openbb-mcp-server`.
"""

import argparse
import asyncio
import json
import os
import statistics
import sys
import time
from pathlib import Path

from fastmcp import Client
from fastmcp.client.transports import StdioTransport

from copilot.models import estimate_tokens

OURS = [sys.executable, "-m", "copilot", "mcp"]
EMPTY = [sys.executable, "-c", "from fastmcp import FastMCP; FastMCP('empty').run(show_banner=False)"]
OPENBB = [str(Path(sys.executable).with_name("openbb-mcp")), "--transport", "stdio"]
TARGET_SECONDS, TOKENS_A_TOOL = 5, 250


async def start(command: list[str]) -> tuple[float, int, str]:
    """Seconds from launch until the tool list has arrived, the number of tools, and all that a model would read."""
    transport = StdioTransport(command[0], command[1:], dict(os.environ), keep_alive=False, log_file=Path(os.devnull))
    began = time.perf_counter()
    async with Client(transport, init_timeout=900) as client:
        tools = await client.list_tools()
        seconds = time.perf_counter() - began
        listed = [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in tools]
        return seconds, len(tools), json.dumps(listed, separators=(",", ":")) + (client.instructions or "")


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--openbb", action="store_true")
    options = parser.parse_args()
    rounds = [(await start(OURS), await start(EMPTY)) for _ in range(options.rounds)]
    ours, empty = (statistics.median(pair[side][0] for pair in rounds) for side in (0, 1))
    _, count, text = rounds[0][0]
    print(f"ready in {ours:.2f} s (target: under {TARGET_SECONDS}), {ours / empty:.2f} times an empty server's start")
    print(
        f"{count} tools: {len(text):,} characters, about {estimate_tokens(text):,} tokens "
        f"(target: {TOKENS_A_TOOL * count:,})"
    )
    if options.openbb:
        seconds, count, theirs = await start(OPENBB)
        longer = len(theirs) / len(text)
        print(f"OpenBB's server: {seconds / ours:.0f} times as long; {count} tools, {longer:.0f} times the text")


if __name__ == "__main__":
    asyncio.run(main())
