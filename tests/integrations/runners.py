"""Each framework's own runner behind one face, with a scripted model.

A conversation keeps only what its framework can save. Every step builds the tools and the agent anew, from
the store that it is given, as a process does that has just started.
"""

import asyncio
import json
import uuid

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command

from memstore.integrations import langchain
from tests.integrations.support import require

CALL = {"action_type": "refund", "recipient": "shop", "scope": "support"}


def grant(store, order, **terms):
    return store.grant(agent_id="bot", target_resource=f"orders/{order}", **CALL, expires_at=None, **terms)


def refund_tool(store, ran, *, is_async=False):
    def refund(order: str) -> str:
        """Refund an order."""
        ran.append(order)
        return f"refunded {order}"

    async def refund_later(order: str) -> str:
        """Refund an order."""
        await asyncio.sleep(0.005)
        return refund(order)

    refund_later.__name__ = "refund"
    guard = store.agent("bot").guard(target_resource="orders/{order}", **CALL)
    return guard(refund_later if is_async else refund)


class Conversation:
    """The model asks for the orders of each turn side by side, with the call ids "0", "1" and so on.

    `shown` has the order of each call that the last pause showed, by a ticket that answers it. `told` is what
    the model last read, one result for each call of a turn.
    """

    def __init__(self, *turns, ran, is_async=False):
        self.turns, self.ran, self.is_async = turns, ran, is_async
        self.shown, self.told, self.saved = {}, [], None

    def calls(self, turn):
        return [(str(n), {"order": order}) for n, order in enumerate([*self.turns, []][turn])]

    def function(self, store):
        return refund_tool(store, self.ran, is_async=self.is_async)

    def answer(self, store, answer):
        """The same answer to all that is shown."""
        return self.step(store, dict.fromkeys(self.shown, answer))


class ToolNodeGraph(Conversation):
    def __init__(self, *turns, saver=None, **options):
        super().__init__(*turns, **options)
        self.saver = saver or InMemorySaver()
        self.config = {"configurable": {"thread_id": uuid.uuid4().hex}}
        self.options = {}

    def reply(self, messages):
        turns = [n for n, message in enumerate(messages) if isinstance(message, AIMessage)]
        if turns:
            results = [one for one in messages[turns[-1] :] if isinstance(one, ToolMessage)]
            self.told = [one.content for one in sorted(results, key=lambda one: one.tool_call_id)]
        calls = [{"name": "refund", "args": args, "id": id} for id, args in self.calls(len(turns))]
        return AIMessage("Done.", tool_calls=calls)

    def build(self, tool):
        graph = StateGraph(MessagesState).add_node("tools", ToolNode([tool])).add_edge("tools", "model")
        graph.add_node("model", lambda state: {"messages": [self.reply(state["messages"])]})
        return (
            graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).compile(self.saver)
        )

    def send(self, store, given):
        app = self.build(langchain.guarded_tool(self.function(store), store))
        if self.is_async:
            result = asyncio.run(app.ainvoke(given, self.config, **self.options))
        else:
            result = app.invoke(given, self.config, **self.options)
        orders = {request.id: request.arguments["order"] for request in store.requests()}
        self.shown = {
            pause.id: orders[pause.value["request_id"]] for pause in result.get("__interrupt__", [])
        }
        return self

    def step(self, store, answers=None):
        if answers is None:
            return self.send(store, {"messages": ["Hello"]})
        if not answers:
            return self.send(store, None)
        first, *_ = answers.values()
        return self.send(store, Command(resume=answers if len(self.shown) > 1 else first))


class LangChainAgent(ToolNodeGraph):
    """`create_agent` runs each call as a task of its own, so several can pause at once."""

    def calls(self, turn):
        # It takes a call for answered if any earlier one had that id.
        return [(f"{turn}.{id}", args) for id, args in super().calls(turn)]

    def build(self, tool):
        reply = self.reply

        class Scripted(BaseChatModel):
            _llm_type = "scripted"

            def bind_tools(self, tools, **_):
                return self

            def _generate(self, messages, *_, **__):
                return ChatResult(generations=[ChatGeneration(message=reply(messages))])

        require("langchain")
        from langchain.agents import create_agent

        return create_agent(Scripted(), [tool], checkpointer=self.saver)


class OpenAIAgents(Conversation):
    namespace = None
    always = False
    tool = None  # one that outlives the steps, as in a process that goes on

    def calls(self, turn):
        # The SDK refuses an id that comes twice in one run.
        return [(f"{turn}.{id}", args) for id, args in super().calls(turn)]

    def step(self, store, answers=None):
        require("agents")
        return asyncio.run(self._step(store, answers))

    async def _step(self, store, answers):
        from agents import Agent, RunConfig, Runner, RunState, tool_namespace
        from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

        from memstore.integrations.openai_agents import guarded_tool

        def reply(call):
            results = {item["call_id"]: item["output"] for item in call.input if "output" in item}
            turn = len({id.split(".")[0] for id in results})
            self.told = [results[id] for id, _ in self.calls(turn - 1)]
            return [
                function_call("refund", args, call_id=id, namespace=self.namespace)
                for id, args in self.calls(turn)
            ] or [assistant_message("Done.")]

        tools = [self.tool or guarded_tool(self.function(store), store)]
        if self.namespace:
            tools = tool_namespace(name=self.namespace, description="Billing.", tools=tools)
        model = ScriptedModel([ModelStep.respond(reply)] * (len(self.turns) + 1))
        agent, given = Agent(name="bot", model=model, tools=tools), "Hello"
        if answers is not None:
            given = await RunState.from_string(agent, self.saved)
            for pause in given.get_interruptions():
                if (answer := answers.get(pause.call_id)) is not None:
                    (given.approve if answer else given.reject)(pause, self.always)
        result = await Runner.run(agent, given, run_config=RunConfig(tracing_disabled=True))
        self.shown = {pause.call_id: json.loads(pause.arguments)["order"] for pause in result.interruptions}
        self.saved = result.to_state().to_string() if self.shown else None
        return self


class PydanticAI(Conversation):
    conversation_id = None

    def step(self, store, answers=None):
        require("pydantic_ai")
        import pydantic_ai as ai
        from pydantic_ai.models.function import FunctionModel

        from memstore.integrations.pydantic_ai import guarded_toolset

        def reply(messages, _):
            turns = [n for n, message in enumerate(messages) if message.kind == "response"]
            if turns:
                results = [part for message in messages[turns[-1] + 1 :] for part in message.parts]
                self.told = [part.content for part in sorted(results, key=lambda part: part.tool_call_id)]
            calls = [ai.ToolCallPart("refund", args, id) for id, args in self.calls(len(turns))]
            return ai.ModelResponse(calls or [ai.TextPart("Done.")])

        tools = guarded_toolset([self.function(store)], store)
        agent = ai.Agent(FunctionModel(reply), toolsets=[tools], output_type=[str, ai.DeferredToolRequests])
        given = {"user_prompt": "Hello"}
        if answers is not None:
            history = ai.ModelMessagesTypeAdapter.validate_json(self.saved)
            given = {
                "message_history": history,
                "deferred_tool_results": ai.DeferredToolResults(approvals=answers),
            }
        result = asyncio.run(agent.run(**given, conversation_id=self.conversation_id))
        waiting = getattr(result.output, "approvals", [])
        self.shown = {call.tool_call_id: call.args_as_dict()["order"] for call in waiting}
        self.saved = result.all_messages_json()
        return self


RUNNERS = [ToolNodeGraph, LangChainAgent, OpenAIAgents, PydanticAI]
