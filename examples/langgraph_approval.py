"""A guarded tool pauses its graph with `interrupt()`, and runs once the host has approved that very call."""

import tempfile
from typing import TypedDict

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from memstore import ApprovalRequired, CallBlocked, Store


class State(TypedDict, total=False):
    order: str
    result: str


with tempfile.TemporaryDirectory() as folder, Store(f"{folder}/agent.db") as store:
    agent = store.agent("support")

    @agent.guard(action_type="execute", target_resource="orders/{order}", recipient="shop", scope="refund")
    def refund(order: str) -> str:
        return f"refunded {order}"

    def settle(state: State) -> State:
        # A resumed node starts again from here. Resuming allows nothing: only the host's approval does.
        while True:
            try:
                return {"result": refund(state["order"])}
            except ApprovalRequired as waiting:
                interrupt({"request_id": waiting.request_id})
            except CallBlocked:
                return {"result": f"not refunded: {state['order']}"}

    app = StateGraph(State).add_node(settle).add_edge(START, "settle").compile(checkpointer=InMemorySaver())

    for order, answer in [("A-17", store.approve_request), ("B-40", store.reject_request)]:
        config = {"configurable": {"thread_id": order}}
        app.invoke({"order": order}, config)
        (pause,) = app.invoke(Command(resume=True), config)["__interrupt__"]  # too early: it pauses again
        request = store.request(pause.value["request_id"])
        print("waiting:", request.arguments)
        answer(request.id)
        print(app.invoke(Command(resume=True), config)["result"])
