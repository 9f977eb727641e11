"""A support agent on the OpenAI Agents SDK, for two tenants. A script stands in for the model."""

import json

from agents import Agent, RunContextWrapper, Runner, set_tracing_disabled
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

from memstore import Store, guard
from memstore.integrations.openai_agents import guarded_tool, memory_tools

set_tracing_disabled(True)

NOTE = {"text": "Ana's e-mail is ana.reis@mailbox.org."}
store = Store(":memory:")


def handle(ctx):
    return store.agent("support", namespace=f"tenants/{ctx.context['tenant']}")


@guard(
    handle,
    action_type="refund",
    target_resource="orders/{order}",
    recipient="shop",
    scope="support",
    ignore=["ctx"],
)
def refund(ctx: RunContextWrapper, order: str) -> str:
    """Refund an order."""
    return f"refunded {order}"


model = ScriptedModel()
agent = Agent(name="support", model=model, tools=[*memory_tools(handle), guarded_tool(refund, store)])


def script(*calls):
    """Each call is a tool and a function from the last result to its arguments. The last is the answer."""

    def step(name, arguments):
        def respond(call):
            last = call.input[-1].get("output")
            if name is None:
                return [assistant_message(last)]
            return [function_call(name, arguments(last), call_id=f"call-{len(model.calls)}")]

        return ModelStep.respond(respond)

    model.extend(step(*call) for call in [*calls, (None, None)])


def run(tenant, *calls):
    script(*calls)
    return Runner.run_sync(agent, "Hello", context={"tenant": tenant})


corrected = ("remember", lambda refusal: NOTE | json.loads(refusal)["fix"])
print("corrected:", run("acme", ("remember", lambda _: NOTE), corrected).final_output)
for tenant in ("acme", "globex"):
    print(f"{tenant} recalls:", run(tenant, ("recall", lambda _: {"query": "e-mail"})).final_output)

for order, approve in (("A-17", True), ("B-40", False)):
    paused = run("acme", ("refund", lambda _, order=order: {"order": order}))
    print("waiting:", [request.arguments for request in store.requests()])
    state = paused.to_state()
    (state.approve if approve else state.reject)(paused.interruptions[0])
    print("finished:", Runner.run_sync(agent, state).final_output)
print("answers:", [entry.outcome for entry in store.log(event="request") if entry.outcome != "shown"])
print("runs:", len(store.log(event="action")))
