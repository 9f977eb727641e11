"""langmem's own tools and managers on both stores, and LangGraph's stores as the measure of a filter."""

import asyncio

import pytest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.store.base import PutOp
from langgraph.store.memory import InMemoryStore
from pydantic import BaseModel, Field

from memstore import Gate
from memstore.integrations.langgraph import GatedStore, GuardedStore
from tests.integrations.support import require

require("langmem")
from langmem import create_manage_memory_tool, create_memory_store_manager, create_search_memory_tool  # noqa: E402

NS = ("users", "u1")
MAIL = "ana.reis@mailbox.org"
TURN = {"messages": [{"role": "user", "content": "Is it raining?"}]}


@pytest.fixture(params=["gated", "guarded"])
def make(request, store):
    def make(mode, **options):
        if request.param == "gated":
            return GatedStore(store.agent("bot", mode=mode), **options)
        return GuardedStore(InMemoryStore(), Gate(mode=mode), **options)

    return make


def call(memory, name, **arguments):
    """As a model would, through a `ToolNode` with its default handling of errors."""
    tools = ToolNode([create_manage_memory_tool(NS), create_search_memory_tool(NS)])
    app = StateGraph(MessagesState).add_node("tools", tools).add_edge(START, "tools").compile(store=memory)
    asked = AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": "1"}])
    return app.invoke({"messages": [asked]})["messages"][-1]


def test_a_refusal_reaches_the_model_and_the_run_goes_on(make):
    memory = make("enforce")
    refused = call(memory, "manage_memory", content=f"Her e-mail is {MAIL}")
    assert (refused.status, "Nothing was stored" in refused.content, MAIL in refused.content) == (
        "error",
        True,
        False,
    )
    assert call(memory, "manage_memory", content="Her e-mail is in the CRM.").content.startswith("created")
    assert "in the CRM" in call(memory, "search_memory", query="mail").content


def test_the_tools_edit_around_a_value_and_may_quote_a_marker(make):
    memory = make("repair")
    key = call(memory, "manage_memory", content=f"Her e-mail is {MAIL}").content.split()[-1]
    call(memory, "manage_memory", action="update", id=key, content="Her e-mail is [pii withheld] at work")
    assert call(memory, "manage_memory", content="We will write to [pii withheld].").status == "success"
    found = call(memory, "search_memory", query="mail").content
    assert ("[pii withheld] at work" in found, "We will write" in found, MAIL in found) == (True, True, False)
    call(memory, "manage_memory", action="delete", id=key)
    assert memory.get(NS, key) is None


class Profile(BaseModel):
    """What is known of the user."""

    name: str = "unknown"


class Extractor(BaseChatModel):
    """It makes these calls once, and then finds nothing more."""

    calls: list = Field(default_factory=list)
    _llm_type = "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, *_, **__):
        calls, self.calls = self.calls, []
        return ChatResult(generations=[ChatGeneration(message=AIMessage("", tool_calls=calls))])


def test_a_profile_outlasts_a_turn_that_shares_no_word_with_it(make):
    memory = make("repair")
    memory.put(NS, "default", profile := {"kind": "Profile", "content": {"name": "Ana"}})
    options = {"schemas": [Profile], "enable_inserts": False, "default": Profile()}
    create_memory_store_manager(Extractor(), namespace=NS, store=memory, **options).invoke(TURN)
    assert [item.value for item in memory.search(NS)] == [profile]


def test_a_manager_keeps_what_is_admitted_and_reports_the_rest(make):
    refusals = []
    memory = make("enforce", on_refusal=refusals.append)
    notes = ["Likes rain.", f"Her e-mail is {MAIL}"]
    model = Extractor(
        calls=[{"name": "Memory", "args": {"content": note}, "id": f"m{n}"} for n, note in enumerate(notes)]
    )
    asyncio.run(create_memory_store_manager(model, namespace=NS, store=memory).ainvoke(TURN))
    assert [item.value["content"]["content"] for item in memory.search(NS)] == notes[:1]
    assert [decision.classes for decision in refusals] == [("pii",)]


def keys(items):
    return sorted(item.key for item in items)


def test_a_filter_with_dots_gives_what_langgraphs_store_gives(store):
    from langgraph.store.sqlite import SqliteStore

    puts = [PutOp(NS, level, {"user": {"level": level}}) for level in ("gold", "tin")]
    wanted = {"filter": {"user.level": "gold"}}
    with SqliteStore.from_conn_string(":memory:") as sqlite:
        sqlite.setup()
        for inner in (gated := GatedStore(store.agent("bot")), InMemoryStore(), sqlite):
            inner.batch(puts)
            assert keys(GuardedStore(inner).search(NS, **wanted)) == keys(inner.search(NS, **wanted))
        assert keys(gated.search(NS, **wanted)) == keys(sqlite.search(NS, **wanted)) == ["gold"]


def test_a_filter_over_postgres_misses_and_repeats_nothing_that_was_written_together(
    postgres_url, postgres_admin
):
    from langgraph.store.postgres import PostgresStore

    postgres_admin.execute("CREATE SCHEMA batches")
    try:
        with PostgresStore.from_conn_string(postgres_url) as inner:
            inner.conn.execute("SET search_path = batches")
            inner.setup()
            for batch in range(3):
                inner.batch([PutOp(NS, f"k{batch}-{n}", {"odd": n % 2}) for n in range(330)])
            for wanted in ({"odd": 1}, {"odd": {"$ne": 0}}):
                found = keys(GuardedStore(inner).search(NS, filter=wanted, limit=500))
                assert (found, len(found)) == (keys(inner.search(NS, filter=wanted, limit=500)), 495)
    finally:
        postgres_admin.execute("DROP SCHEMA batches CASCADE")
