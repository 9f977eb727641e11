"""A guarded tool in each framework: a grant needs no pause, and a block is a reason. The examples pause."""

import asyncio

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command

from memstore import InvalidInput
from memstore.integrations.langchain import guarded_tool
from tests.integrations.support import require

CALL = {"action_type": "refund", "recipient": "shop", "scope": "support"}


@pytest.fixture(params=["sync", "async"])
def refund(request, store):
    def refund(order: str, amount: float = 1) -> str:
        """Refund an order."""
        return f"refunded {order}"

    async def refund_later(order: str, amount: float = 1) -> str:
        """Refund an order."""
        return refund(order)

    refund_later.__name__ = "refund"
    guard = store.agent("bot").guard(target_resource="orders/{order}", **CALL)
    return guard(refund if request.param == "sync" else refund_later)


def graph(node):
    return StateGraph(MessagesState).add_node("tools", node).add_edge(START, "tools").compile(InMemorySaver())


def asking(*orders):
    calls = [{"name": "refund", "args": {"order": order}, "id": order} for order in orders]
    return {"messages": [AIMessage("", tool_calls=calls)]}


THREAD = {"configurable": {"thread_id": "1"}}


def on_langchain(store, function, order):
    app = graph(ToolNode([guarded_tool(function, store)]))
    return asyncio.run(app.ainvoke(asking(order), THREAD))["messages"][-1].content


def on_openai_agents(store, function, order):
    require("agents")
    from agents import Agent, RunConfig, Runner
    from agents.testing import ScriptedModel, assistant_message, function_call

    from memstore.integrations.openai_agents import guarded_tool

    model = ScriptedModel(
        [[function_call("refund", {"order": order}, call_id="1")], [assistant_message("Done.")]]
    )
    agent = Agent(name="bot", model=model, tools=[guarded_tool(function, store)])
    asyncio.run(Runner.run(agent, "Hello", run_config=RunConfig(tracing_disabled=True)))
    return model.last_call.input[-1]["output"]


def on_pydantic_ai(store, function, order):
    require("pydantic_ai")
    from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    from memstore.integrations.pydantic_ai import guarded_toolset

    def model(messages, _):
        first = len(messages) == 1
        return ModelResponse(
            [ToolCallPart("refund", {"order": order}) if first else TextPart(messages[-1].parts[0].content)]
        )

    return asyncio.run(
        Agent(FunctionModel(model), toolsets=[guarded_toolset([function], store)]).run("Hello")
    ).output


@pytest.mark.parametrize("run", [on_langchain, on_openai_agents, on_pydantic_ai])
def test_a_granted_call_just_runs_and_a_block_reaches_the_model_as_a_reason(store, refund, run):
    store.grant(agent_id="bot", target_resource="orders/A", **CALL, expires_at=None, max_uses=1)
    block = store.grant(agent_id="bot", target_resource="orders/B", **CALL, expires_at=None, decision="block")
    assert run(store, refund, "A") == "refunded A"
    assert run(store, refund, "B") == f"Not run. block: grant {block.id} blocks the call"
    assert [entry.outcome for entry in store.log(event="authorize")] == ["block", "allow"]
    assert store.requests() == []


def test_an_answer_in_the_store_stands_and_one_that_is_not_yes_or_no_allows_nothing(store, refund):
    app = graph(ToolNode([guarded_tool(refund, store)]))

    def run(given):
        return asyncio.run(app.ainvoke(given, THREAD))

    run(asking("A"))
    [pause] = run(Command(resume="maybe"))["__interrupt__"]
    store.approve_request(pause.value["request_id"])
    assert run(Command(resume="go on"))["messages"][-1].content == "refunded A"
    assert [entry.outcome for entry in store.log(event="authorize")] == ["allow", "verify_first"]


def test_a_node_that_langgraph_runs_again_does_not_repeat_an_approved_call(store, refund):
    tool = guarded_tool(refund, store)

    async def both(_):
        return {"messages": [await tool.ainvoke({"order": order}) for order in "AB"]}

    app = graph(both)
    for given in (asking("A"), Command(resume=True), Command(resume=True)):
        result = asyncio.run(app.ainvoke(given, THREAD))
    assert [message.content[:13] for message in result["messages"][-2:]] == ["Not run again", "refunded B"]
    assert (len(store.log(event="action")), store.requests()) == (2, [])


def test_it_needs_a_guarded_function_and_the_hosts_handle(store, refund):
    for arguments, why in (((len, store), "guard"), ((refund, store.agent("bot")), "Store")):
        with pytest.raises(InvalidInput, match=why):
            guarded_tool(*arguments)
