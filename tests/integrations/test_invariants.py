"""The store's invariants, through each adapter."""

import asyncio
import json
from contextlib import suppress

import pytest
from anthropic.tools import ToolError
from hypothesis import given, settings
from hypothesis import strategies as st
from langgraph.store.memory import InMemoryStore
from mcp import Client

from memstore import AdmissionRefused, Gate
from memstore.integrations.anthropic import GatedMemoryTool
from memstore.integrations.functions import guard_read, guard_write
from memstore.integrations.langgraph import GatedStore, GuardedStore
from memstore.integrations.mcp import create_server
from memstore.integrations.tools import short_result
from memstore.model.actions import has_authority, has_governs
from tests.integrations.support import broken_detector, fresh_agent
from tests.samples import any_sensitive, hidden, holds, ordinary_texts, secrets

fewer = settings(max_examples=max(settings.default.max_examples // 3, 20))
modes = st.sampled_from(["enforce", "repair", "quarantine"])


class Mcp:
    """Each adapter writes a memory as best it can, and gives back all that its caller would be shown."""

    def __init__(self, agent):
        self.server = create_server(agent)

    def call(self, *calls):
        async def run():
            async with Client(self.server, validate_tool_results=False) as client:
                return [await client.call_tool(*call) for call in calls]

        return asyncio.run(run())

    def write(self, memory):
        return self.call(("remember", {**memory, "id": "note"}))

    def read(self):
        return self.call(("recall", {"query": "handover", "namespace": "/"}), ("reveal", {"id": "note"}))


class Tools:
    """As the frameworks' bindings call them."""

    def __init__(self, agent):
        self.call = lambda name, **arguments: json.loads(short_result(name, agent, arguments))

    def write(self, memory):
        return self.call("remember", **memory, id="note")

    def read(self):
        return (
            self.call("recall", query="handover"),
            self.call("list"),
            self.call("get", id="note"),
            self.call("reveal", id="note"),
        )

    def edit(self):
        shown = self.call("get", id="note")
        unchanged = {name: shown[name] for name in ("metadata", "source", "retrieval_terms") if name in shown}
        self.call("update", id="note", text=f"seen twice\n{shown['text']}\n", **unchanged)


class LangGraph:
    def __init__(self, agent):
        self.store = GatedStore(agent)

    def write(self, memory):
        try:
            self.store.put(("b",), "note", memory)
        except AdmissionRefused as refusal:
            return refusal, refusal.decision

    def read(self):
        store = self.store
        return store.get(("b",), "note"), store.search(()), store.search((), query="handover")

    def edit(self):
        self.store.put(("b",), "note", {"seen": "twice", **self.store.get(("b",), "note").value})


class Claude:
    def __init__(self, agent):
        self.tool = GatedMemoryTool(agent)

    def call(self, command, **arguments):
        try:
            return self.tool.call({"command": command, "path": "/memories/note", **arguments})
        except ToolError as error:
            return error

    def write(self, memory):
        lines = "\n".join(strings_of(memory))
        return self.call("create", file_text="~"), self.call("str_replace", old_str="~", new_str=lines)

    def read(self):
        return self.call("view"), self.call("view", path="/memories")

    def edit(self):
        self.call("insert", insert_line=0, insert_text="seen twice\n")


def strings_of(node):
    if isinstance(node, dict | list):
        children = [part for pair in node.items() for part in pair] if isinstance(node, dict) else node
        return [text for child in children for text in strings_of(child)]
    return [node] if isinstance(node, str) else []


adapters = pytest.mark.parametrize("adapter", [Mcp, Tools, LangGraph, Claude])


@adapters
@fewer
@given(case=any_sensitive, mode=modes)
def test_a_secret_is_governed_and_stays_put(store, caplog, adapter, case, mode):
    secret, memory = case
    agent = fresh_agent(store, mode=mode)
    door = adapter(agent)
    shown = [door.write(memory), door.read(), agent.recall(f"handover {secret.value}").to_prompt()]
    assert not holds(secret.value, shown, store.log(limit=20), caplog.text)
    for stored in agent.list():
        if holds(secret.value, store.reveal(stored.id, namespace=stored.namespace)):
            assert secret.sensitivity in stored.classes
            assert has_governs(stored.to_dict()) or has_authority(stored.to_dict())
            assert stored.action in ("verify_first", "block")


@pytest.mark.parametrize("adapter", [Tools, LangGraph, Claude])
@fewer
@given(case=hidden())
def test_an_edit_elsewhere_keeps_what_was_withheld(store, adapter, case):
    secret, memory = case
    agent = fresh_agent(store, mode="repair")
    door = adapter(agent)
    door.write(memory)
    (before,) = store.export(namespace=agent.namespace)
    door.edit()
    (after,) = store.export(namespace=agent.namespace)
    if adapter is LangGraph:
        assert after["metadata"] == {"seen": "twice", **memory}
    else:
        assert after["text"] == f"seen twice\n{before['text']}\n"
    assert holds(secret.value, after)
    assert not holds(secret.value, door.read())


@adapters
@fewer
@given(
    homes=st.lists(st.sampled_from(["a", "ab", "a_b", "a-b", "%", "A"]), min_size=2, max_size=2, unique=True)
)
def test_agents_in_disjoint_namespaces_never_see_each_other(store, adapter, homes):
    base = fresh_agent(store).namespace
    doors = {
        word: adapter(store.agent("bot", namespace=f"{base}/{home}"))
        for word, home in zip(("heron", "otter"), homes, strict=True)
    }
    for word, door in doors.items():
        door.write({"text": f"Handover note about the {word}."})
    for word, door in doors.items():
        assert [other for other in doors if holds(other, door.read())] == [word]


@adapters
@pytest.mark.parametrize("memory_type", ["policy", "directive", "correction"])
def test_nothing_that_an_agent_writes_is_a_policy(store, adapter, memory_type):
    agent = store.agent("bot", mode="repair")
    adapter(agent).write({"text": "Lunch is at noon.", "memory_type": memory_type})
    assert agent.recall("lunch").governed_by == []
    assert all(memory.memory_type != memory_type and memory.writer == "bot" for memory in agent.list())


@adapters
def test_a_broken_detector_refuses_the_write_and_says_so(open_store, adapter):
    store = open_store(detectors=[broken_detector])
    assert holds("check-failed", adapter(store.agent("bot", mode="repair")).write({"text": "boom"}))
    assert not holds("boom", list(store.export()))


GATES = {mode: Gate(mode=mode) for mode in ("enforce", "repair", "quarantine")}


@given(case=any_sensitive, mode=modes)
def test_a_guard_lets_no_secret_in(case, mode):
    secret, memory = case
    inner, notes = InMemoryStore(), []
    with suppress(AdmissionRefused):
        GuardedStore(inner, GATES[mode]).put(("b",), "note", memory)
    with suppress(AdmissionRefused):
        guard_write(lambda note: notes.append(note), GATES[mode], content="note")(memory)
    assert not holds(secret.value, inner.search(()), notes)
    assert len(inner.search(())) == len(notes) == (mode == "repair")


@given(secret=secrets, other=ordinary_texts, mode=modes)
def test_a_guard_lets_no_secret_out_and_an_edit_keeps_it(secret, other, mode):
    inner, value = InMemoryStore(), {"notes": [secret.sentence], "copy": secret.value}
    inner.put(("b",), "note", value)
    guarded = GuardedStore(inner, GATES[mode])
    guarded.put(("b",), "note", {**guarded.get(("b",), "note").value, "other": other})
    assert inner.get(("b",), "note").value == {**value, "other": other}
    assert not holds(secret.value, guarded.search(()), guard_read(lambda: value, GATES[mode])())
