"""A support agent on LangChain, for two tenants. A script stands in for the model."""

import json
import uuid

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from memstore import Store, guard
from memstore.integrations.langchain import guarded_tool, memory_tools

NOTE = {"text": "Ana's e-mail is ana.reis@mailbox.org."}
store = Store(":memory:")
script = []


class Scripted(BaseChatModel):
    """Each step is a tool and a function from the last result to its arguments. The last is the answer."""

    _llm_type = "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        reply = AIMessage(last := messages[-1].content)
        if script:
            name, arguments = script.pop(0)
            reply = AIMessage(
                "", tool_calls=[{"name": name, "args": arguments(last), "id": uuid.uuid4().hex}]
            )
        return ChatResult(generations=[ChatGeneration(message=reply)])


def handle(config):
    return store.agent("support", namespace=f"tenants/{config['configurable']['tenant']}")


@guard(
    handle,
    action_type="refund",
    target_resource="orders/{order}",
    recipient="shop",
    scope="support",
    ignore=["config"],
)
def refund(order: str, config: RunnableConfig) -> str:
    """Refund an order."""
    return f"refunded {order}"


agent = create_agent(
    Scripted(), [*memory_tools(handle), guarded_tool(refund, store)], checkpointer=InMemorySaver()
)


def run(tenant, *calls):
    script.extend(calls)
    config = {"configurable": {"tenant": tenant, "thread_id": uuid.uuid4().hex}}
    return agent.invoke({"messages": ["Hello"]}, config)["messages"][-1].content, config


corrected = ("remember", lambda refusal: NOTE | json.loads(refusal)["fix"])
print("corrected:", run("acme", ("remember", lambda _: NOTE), corrected)[0])
for tenant in ("acme", "globex"):
    print(f"{tenant} recalls:", run(tenant, ("recall", lambda _: {"query": "e-mail"}))[0])

for order, approve in (("A-17", True), ("B-40", False)):
    _, config = run("acme", ("refund", lambda _, order=order: {"order": order}))
    print("waiting:", [request.arguments for request in store.requests()])
    print("finished:", agent.invoke(Command(resume=approve), config)["messages"][-1].content)
print("answers:", [entry.outcome for entry in store.log(event="request") if entry.outcome != "shown"])
print("runs:", len(store.log(event="action")))
