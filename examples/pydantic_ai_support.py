"""A support agent on Pydantic AI, for two tenants. A script stands in for the model."""

import json

from pydantic_ai import (
    Agent,
    DeferredToolRequests,
    DeferredToolResults,
    ModelResponse,
    RunContext,
    TextPart,
    ToolCallPart,
)
from pydantic_ai.models.function import FunctionModel

from memstore import Store, guard
from memstore.integrations.pydantic_ai import guarded_toolset, memory_tools

NOTE = {"text": "Ana's e-mail is ana.reis@mailbox.org."}
store = Store(":memory:")
script = []


def scripted(messages, _):
    """Each step is a tool and a function from the last result to its arguments. The last is the answer."""
    last = messages[-1].parts[-1].content
    if not script:
        return ModelResponse([TextPart(last)])
    name, arguments = script.pop(0)
    return ModelResponse([ToolCallPart(name, arguments(last))])


def handle(ctx):
    return store.agent("support", namespace=f"tenants/{ctx.deps}")


@guard(
    handle,
    action_type="refund",
    target_resource="orders/{order}",
    recipient="shop",
    scope="support",
    ignore=["ctx"],
)
def refund(ctx: RunContext[str], order: str) -> str:
    """Refund an order."""
    return f"refunded {order}"


agent = Agent(
    FunctionModel(scripted),
    deps_type=str,
    tools=memory_tools(handle),
    toolsets=[guarded_toolset([refund], store)],
    output_type=[str, DeferredToolRequests],
)


def run(tenant, *calls):
    script.extend(calls)
    return agent.run_sync("Hello", deps=tenant)


corrected = ("remember", lambda refusal: NOTE | json.loads(refusal)["fix"])
print("corrected:", run("acme", ("remember", lambda _: NOTE), corrected).output)
for tenant in ("acme", "globex"):
    print(f"{tenant} recalls:", run(tenant, ("recall", lambda _: {"query": "e-mail"})).output)

for order, approve in (("A-17", True), ("B-40", False)):
    paused = run("acme", ("refund", lambda _, order=order: {"order": order}))
    print("waiting:", [request.arguments for request in store.requests()])
    answers = DeferredToolResults(approvals={call.tool_call_id: approve for call in paused.output.approvals})
    resumed = agent.run_sync(
        message_history=paused.all_messages(), deferred_tool_results=answers, deps="acme"
    )
    print("finished:", resumed.output)
print("answers:", [entry.outcome for entry in store.log(event="request") if entry.outcome != "shown"])
print("runs:", len(store.log(event="action")))
