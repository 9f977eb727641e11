"""A guarded tool inside the real frameworks, which read its signature and run it again."""

import asyncio
from typing import TypedDict

import pytest

from memstore import ApprovalRequired, guard
from tests.authorize.examples import issue

RECIPE = {
    "action_type": "pay",
    "target_resource": "invoices/{invoice}",
    "recipient": "vendor:kiln",
    "scope": "purchasing",
}


def test_langgraph_interrupts_for_approval_and_resumes(store, monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    pytest.importorskip("langgraph")
    from langchain_core.runnables import RunnableConfig
    from langchain_core.tools import tool
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, StateGraph
    from langgraph.types import Command, interrupt

    paid = []

    @tool
    @guard(
        lambda config: store.agent("payer", namespace=config["configurable"]["tenant"]),
        **RECIPE,
        ignore=["config"],
    )
    def pay(invoice: int, config: RunnableConfig) -> str:
        """Pay an invoice."""
        paid.append(invoice)
        return "paid"

    class State(TypedDict):
        result: str

    def node(state, config):
        while True:
            try:
                return {"result": pay.invoke({"invoice": 7}, config)}
            except ApprovalRequired as waiting:
                interrupt(waiting.request_id)

    graph = StateGraph(State).add_node(node).add_edge(START, "node").compile(checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": "1", "tenant": "acme"}}
    assert list(pay.args) == ["invoice"]
    request_id = graph.invoke({"result": ""}, config)["__interrupt__"][0].value
    # Resuming is not approving.
    assert graph.invoke(Command(resume=True), config)["__interrupt__"][0].value == request_id
    store.approve_request(request_id)
    assert graph.invoke(Command(resume=True), config) == {"result": "paid"}
    assert (paid, store.requests()) == ([7], [])


def test_an_mcp_server_sees_the_tools_own_parameters(store):
    server = pytest.importorskip("mcp.server.mcpserver").MCPServer("payments")
    issue(store)

    @server.tool()
    @store.agent("payer").guard(**RECIPE)
    async def pay(invoice: int, memo: str = "") -> str:
        return "paid"

    (listed,) = asyncio.run(server.list_tools())
    assert (listed.name, list(listed.input_schema["properties"])) == ("pay", ["invoice", "memo"])
    assert asyncio.run(server.call_tool("pay", {"invoice": 7})).content[0].text == "paid"
