"""One compiled graph serves two tenants. The run's config decides whose memory the store is."""

import tempfile
from typing import TypedDict

from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime

from memstore import Store
from memstore.integrations.langgraph import GatedStore


class State(TypedDict, total=False):
    learnt: dict
    profile: dict


def update_profile(state: State, runtime: Runtime) -> State:
    old = runtime.store.get(("users",), "profile")
    runtime.store.put(("users",), "profile", (old.value if old else {}) | state["learnt"])
    return {"profile": runtime.store.get(("users",), "profile").value}


with tempfile.TemporaryDirectory() as folder, Store(f"{folder}/agent.db") as store:

    def agent_for(config):
        return store.agent("support", namespace=f"tenants/{config['configurable']['tenant']}", mode="repair")

    graph = StateGraph(State).add_node(update_profile).add_edge(START, "update_profile")
    app = graph.compile(store=GatedStore(agent_for))

    for tenant, learnt in [
        ("acme", {"password": "plum7Kettle"}),
        ("globex", {"theme": "light"}),
        ("acme", {"theme": "dark"}),
    ]:
        print(tenant, app.invoke({"learnt": learnt}, {"configurable": {"tenant": tenant}})["profile"])

    print("the host sees", store.reveal("profile", namespace="tenants/acme/langgraph/users").metadata)
