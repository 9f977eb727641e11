"""Claude's memory tool, given the commands that a model would send.

With a model, pass it on: client.beta.messages.tool_runner(..., tools=[tool]).
"""

import tempfile

from anthropic.tools import ToolError

from memstore import Store
from memstore.integrations.anthropic import GatedMemoryTool

path = "/memories/office.md"

with tempfile.TemporaryDirectory() as folder, Store(f"{folder}/agent.db") as store:
    tool = GatedMemoryTool(store.agent("claude", mode="repair"))
    tool.call(
        {"command": "create", "path": path, "file_text": "Stand-up is at 09:30.\nLunch went on 4539 TODO"}
    )

    # Neither part is a card number. The file that they make holds one.
    tool.call({"command": "str_replace", "path": path, "old_str": "TODO", "new_str": "5787 6362 1486"})
    print(tool.call({"command": "view", "path": path}))

    try:
        tool.call({"command": "view", "path": "/memories/../notes.md"})
    except ToolError as error:
        print("error:", error)
