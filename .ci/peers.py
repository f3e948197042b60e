"""Checks agentbox against independent peers: the official Python client, and mcp-server-time.

Usage: peers.py AGENTBOX MCP-SERVER-TIME
"""

import asyncio
import datetime
import json
import sys
import tempfile
from pathlib import Path
from typing import Any, Literal

from mcp import Client, StdioServerParameters, types

CONFIG = """
[[rules]]
tools = ["rm"]
decision = "ask"

[servers.time]
command = [{time_server}]
"""


async def run_tool(client: Client, name: str, *args: str) -> Any:
    """The client itself checks each result against the output schema."""
    result = await client.call_tool("run_tool", {"name": name, "args": list(args)})
    return result.structured_content


async def check(agentbox: str, time_server: str, mode: Literal["auto", "legacy"]) -> None:
    questions: list[str] = []

    async def accept(context: Any, params: types.ElicitRequestParams) -> types.ElicitResult:
        questions.append(params.message)
        return types.ElicitResult(action="accept", content={"allow": True})

    with tempfile.TemporaryDirectory() as scratch:
        root, config = Path(scratch, "root"), Path(scratch, "config.toml")
        (root / "src").mkdir(parents=True)
        (root / "src/shop.py").write_text("import os\nclass Cart:\n    pass\n")
        config.write_text(CONFIG.format(time_server=json.dumps(time_server)))
        server = StdioServerParameters(
            command=agentbox, args=["mcp", "--config", str(config)], cwd=root
        )
        async with Client(server, mode=mode, elicitation_callback=accept) as client:
            expected_version = "2026-07-28" if mode == "auto" else "2025-11-25"
            assert client.protocol_version == expected_version, client.protocol_version
            offered = [tool.name for tool in (await client.list_tools()).tools]
            assert offered[:3] == ["list_tools", "run_tool", "shell"], offered

            listed = await client.call_tool("list_tools", {"group": "mcp"})
            assert "time__get_current_time" in json.dumps(listed.structured_content), listed

            found = await run_tool(client, "grep", "-rn", "class", "src")
            assert found == {"stdout": "src/shop.py:2:class Cart:\n", "stderr": "", "exit_code": 0}
            assert (await run_tool(client, "seq", "100000"))["truncated"]

            pipeline = "time__get_current_time --timezone UTC | jq -r .datetime"
            now = await run_tool(client, "sh", "-c", pipeline)
            moment = datetime.datetime.fromisoformat(now["stdout"].strip())
            assert moment.utcoffset() == datetime.timedelta(0), now

            removed = await run_tool(client, "sh", "-c", "echo a; rm src/shop.py; ls src")
            assert removed["stdout"] == "a\n" and removed["exit_code"] == 0, removed
            assert len(questions) == 1 and "rm src/shop.py" in questions[0], questions
    print(f"the Python client passes in {mode} mode")


async def main(agentbox: str, time_server: str) -> None:
    await asyncio.wait_for(check(agentbox, time_server, "auto"), timeout=120)
    await asyncio.wait_for(check(agentbox, time_server, "legacy"), timeout=120)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], sys.argv[2]))
