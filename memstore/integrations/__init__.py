"""This package puts the gate where agents already keep their memories.

`tools.py` defines once the tools that a model may call. The MCP server and the bindings for LangChain, OpenAI
Agents and Pydantic AI each hand those tools to their framework, and the bindings also pause a guarded call
in their framework's own way. `conversations.py` makes each of their conversations a run. `langgraph.py` and
`anthropic.py` implement a storage interface that the framework defines, and `functions.py` guards any other
store. Each module imports its own library, so importing this package needs none of them.
"""
