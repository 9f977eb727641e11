"""Over MCP, a password is refused, stored with its fix, recalled withheld, and revealed by a grant."""

import asyncio
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from mcp import Client, StdioServerParameters

from memstore import Store


async def main(db: Path) -> None:
    command = ["-m", "memstore", "mcp", "--agent", "helpdesk", "--db", str(db)]
    async with Client(StdioServerParameters(command=sys.executable, args=command)) as client:
        saved = await client.call_tool("remember", {"text": "Stand-up is at 09:30."})
        print("note:", saved.structured_content["outcome"])

        note = {"id": "vpn", "text": "The VPN password is plum7Kettle."}
        refused = await client.call_tool("remember", note)
        print("password:", refused.structured_content["outcome"])
        saved = await client.call_tool("remember", note | refused.structured_content["fix"])
        print("with the fix:", saved.structured_content["outcome"])

        found = (await client.call_tool("recall", {"query": "vpn password"})).structured_content
        print(f"recall: {found['action']}: {found['hits'][0]['text']}")

        denied = await client.call_tool("reveal", {"id": "vpn"})
        print("reveal:", "denied" if denied.is_error else "allowed")
        with Store(db) as host:  # the host is another process, and no tool does this
            host.grant(
                agent_id="helpdesk",
                action_type="read",
                target_resource="memory/agents/helpdesk/vpn",
                recipient="helpdesk",
                scope="reveal",
                expires_at=datetime.now(UTC) + timedelta(minutes=5),
            )
        revealed = await client.call_tool("reveal", {"id": "vpn"})
        print("with a grant:", revealed.structured_content["text"])


with tempfile.TemporaryDirectory() as folder:
    asyncio.run(main(Path(folder, "agent.db")))
