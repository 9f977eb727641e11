import asyncio
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from typing import TypedDict

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph.store.base import GetOp, ListNamespacesOp, MatchCondition, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore

from memstore import AdmissionRefused, AsyncStore, ConfigurationError, InvalidInput, InvalidMemory, Store
from memstore.integrations.langgraph import GatedStore, GuardedStore
from memstore.model import item_names
from memstore.model.namespaces import check_name, check_namespace
from tests.audit.support import admit, database
from tests.integrations.support import MARKER, fresh_agent
from tests.samples import PASSWORD, VPN_NOTE, VPN_WITHHELD, holds, vendor_token

NS = ("users", "u1")
HOME = "agents/bot/langgraph/users/u1"


@pytest.fixture
def gated(store):
    return GatedStore(store.agent("bot"))


@pytest.fixture
def repairing(store):
    return GatedStore(store.agent("bot", mode="repair"))


def keys(items):
    return [item.key for item in items]


labels = st.sampled_from(["a", "ab", "b", "a/b", "%2F", " ", "..", "배포", "x\ny"])
namespaces = st.lists(labels, max_size=3).map(tuple)
item_keys = st.sampled_from(["k", "K", "", "a/b", "%00", "\0", "."])
scalars = st.sampled_from([None, True, 0, 1, 1.0, -2.5, "", " ", "tea", "tabs\0\u2028"])
nested = st.recursive(
    scalars, lambda x: st.lists(x, max_size=2) | st.dictionaries(st.sampled_from(["x", ""]), x), max_leaves=4
)
values = st.fixed_dictionaries({"n": st.integers(0, 3)}, optional={"x": nested, "y": scalars})
comparisons = st.dictionaries(
    st.sampled_from(["$eq", "$ne", "$gt", "$gte", "$lt", "$lte"]), st.integers(0, 3)
)
filters = st.none() | st.fixed_dictionaries({}, optional={"n": comparisons, "x": nested, "y": scalars})
conditions = st.builds(
    MatchCondition,
    st.sampled_from(["prefix", "suffix"]),
    st.lists(labels | st.just("*"), max_size=2).map(tuple),
)
places = st.tuples(namespaces, item_keys) | st.sampled_from([(("a",), "k"), (("a", "b"), "k"), (("ab",), "")])
operations = st.one_of(
    st.builds(lambda place, value: PutOp(*place, value), places, values),
    st.builds(lambda place, value: PutOp(*place, value), places, values | st.none()),
    st.builds(lambda place: GetOp(*place), places),
    st.builds(lambda *given: SearchOp(*given, limit=100), st.lists(labels, max_size=1).map(tuple), filters),
    st.builds(
        ListNamespacesOp,
        st.lists(conditions, max_size=2).map(tuple),
        st.none() | st.integers(1, 2),
        st.integers(0, 4),
        st.integers(0, 1),
    ),
)


def comparable(result):
    if isinstance(result, list):
        return result if result and isinstance(result[0], tuple) else sorted(map(comparable, result))
    return result and (result.namespace, result.key, repr(result.value))


class Reference(InMemoryStore):
    """`InMemoryStore` goes on listing a namespace that was only read, or was emptied. No database does."""

    def _handle_list_namespaces(self, op):
        for namespace in [namespace for namespace, items in self._data.items() if not items]:
            del self._data[namespace]
        return super()._handle_list_namespaces(op)


@pytest.mark.parametrize("kind", ["gated", "guarded"])
@given(batches=st.lists(st.lists(operations, min_size=1, max_size=4), min_size=3, max_size=10))
def test_it_agrees_with_the_in_memory_store(store, kind, batches):
    ours = GatedStore(fresh_agent(store)) if kind == "gated" else GuardedStore(Reference())
    theirs = Reference()
    for batch in [*batches, [SearchOp((), limit=100), ListNamespacesOp()]]:
        assert list(map(comparable, ours.batch(batch))) == list(map(comparable, theirs.batch(batch)))


@given(st.lists(st.text(max_size=6) | st.text("%-./ 2F", max_size=4), max_size=3).map(tuple))
def test_any_labels_and_key_have_a_valid_name_that_reads_back(parts):
    namespace = check_namespace(item_names.namespace_of("root", parts))
    assert item_names.labels_of("root", namespace) == parts
    assert [item_names.unescape(check_name(item_names.id_of(key), "id")) for key in parts] == list(parts)


def test_an_empty_value_is_an_item(gated):
    gated.put(NS, "k", {"a": 1})
    gated.put(NS, "k", {})
    assert gated.get(NS, "k").value == {}
    assert keys(gated.search(NS)) == ["k"]


def test_pages_cover_each_match_once(gated):
    gated.batch([PutOp(NS, f"k{n:03}", {"odd": n % 2, "note": "tea " * (1 + n % 3)}) for n in range(40)])
    for query in (None, "tea"):
        pages = [gated.search(NS, query=query, filter={"odd": 1}, limit=7, offset=n) for n in range(0, 28, 7)]
        assert sorted(key for page in pages for key in keys(page)) == [f"k{n:03}" for n in range(1, 40, 2)]


def test_a_query_ranks_by_the_strings_of_a_value(gated, store):
    gated.put(NS, "food", {"likes": [{"dish": "mushroom pizza"}]})
    gated.put(NS, "drink", {"likes": "tea with pizza and a long list of other drinks"})
    gated.put(NS, "editor", {"likes": "vim"})
    gated.put(NS, "unindexed", {"likes": "mushroom pizza"}, index=False)
    gated.put(("users", "u2"), "other", {"likes": "mushroom pizza"})
    found = gated.search(NS, query="mushroom pizzas?")
    assert keys(found) == ["food", "drink", "editor", "unindexed"]
    assert found[0].score > found[1].score > 0
    assert [item.score for item in [*found[2:], *gated.search(NS, query="LangGraph item")]] == [None] * 6
    assert keys(gated.search(NS, query="vim " * 5000, limit=1)) == ["editor"]
    assert gated.get(NS, "unindexed")
    assert '"likes": "vim"' in store.agent("bot").recall("vim").to_prompt()
    assert store.verify().ok


def test_a_filter_skips_what_it_cannot_compare(gated):
    for key, when in {"early": "2030-01-01", "late": "2031-06-01", "none": None, "list": [1]}.items():
        gated.put(NS, key, {"when": when})
    assert keys(gated.search(NS, filter={"when": {"$gt": "2031"}})) == ["late"]


def test_a_refusal_in_a_batch_raises_is_logged_and_changes_nothing(gated, store):
    gated.put(NS, "old", {"a": 1})
    with pytest.raises(AdmissionRefused) as refusal:
        gated.batch([PutOp(NS, "new", {"a": 2}), PutOp(NS, "old", None), PutOp(NS, "vpn", {"a": [VPN_NOTE]})])
    assert [finding.field for finding in refusal.value.decision.findings][:1] == ["metadata.a[0]"]
    assert keys(gated.search(())) == ["old"]
    assert len(store.log(outcome="refused")) == 1


@pytest.mark.parametrize(
    ("value", "secret"),
    [
        ({vendor_token(): True}, vendor_token()),
        ({"pin": 48213907}, "48213907"),
        ({"card": 4539578763621486}, "4539578763621486"),
        ({"password": PASSWORD, "hint": f"it is {PASSWORD}"}, PASSWORD),
    ],
)
def test_a_secret_in_a_key_or_a_number_is_withheld_and_survives_an_edit(repairing, store, value, secret):
    repairing.put(NS, "k", value)
    shown = repairing.get(NS, "k")
    assert not holds(secret, shown, repairing.search(NS))
    repairing.put(NS, "k", {"theme": "dark", **shown.value})
    assert store.reveal("k", namespace=HOME).metadata == {"theme": "dark", **value}
    assert not holds(secret, repairing.get(NS, "k"))


@pytest.mark.parametrize(
    ("namespace", "key"),
    [
        (NS, vendor_token()),
        (("users", vendor_token()), "k"),
        ((f"postgres://app:{PASSWORD}@db/orders",), "k"),  # escaping the slashes would hide it
        (NS, f"ssn\n{'412-55-1987'}"),
    ],
)
def test_a_secret_in_a_name_is_refused_even_under_repair(repairing, store, namespace, key):
    with pytest.raises(AdmissionRefused, match="value-in-name") as refusal:
        repairing.put(namespace, key, {"a": 1})
    for secret in (vendor_token(), PASSWORD, "412-55-1987"):
        assert not holds(secret, refusal.value, refusal.value.decision, store.log())
    assert len(store) == 0


def test_an_overwrite_of_a_repaired_item_is_read_back_and_stays_restricted(repairing, store):
    repairing.put(NS, "k", {"note": VPN_NOTE, "theme": "dark"})
    for value in ({"theme": "light"}, {"theme": "sepia"}):
        repairing.put(NS, "k", value)
        store.rescan()
        assert repairing.get(NS, "k").value == value
    memory = store.get("k", namespace=HOME)
    assert (memory.classes, memory.action) == (("credential",), "verify_first")
    repairing.put(NS, "k", {"note": VPN_NOTE})
    assert repairing.get(NS, "k").value == {"note": VPN_WITHHELD}


def test_an_overwrite_keeps_a_label_that_is_all_that_hides_a_value(gated, store):
    store.agent("bot").add("x", id="k", namespace=HOME, metadata={"a": "tea"}, memory_type="fact")
    store.agent("bot").update("k", namespace=HOME, resource_sensitivity="pii", verification_required=True)
    gated.put(NS, "k", {"a": "coffee"})
    assert gated.get(NS, "k").value == {"a": "[pii withheld 3]"}  # after the text and the source


def test_a_marker_under_another_key_is_an_error(repairing):
    repairing.put(NS, "k", {"password": PASSWORD})
    with pytest.raises(InvalidMemory, match="marker"):
        repairing.put(NS, "copy", repairing.get(NS, "k").value)


def test_filters_and_queries_cannot_tell_a_right_guess_from_a_wrong_one(repairing):
    repairing.put(NS, "k", {"password": PASSWORD, "pin": 48213907, "site": "intranet"})

    def probe(word, number):
        tests = [{"password": word}, {"password": {"$ne": word}}, {"password": {"$gte": word}}]
        tests += [{"pin": number}, {"pin": {"$lt": number}}, {"pin": {"$gte": number}}]
        found = [repairing.search(NS, filter=test) for test in tests]
        found += [repairing.search(NS, query=f"{lead} {word} {number}") for lead in ("", "intranet")]
        return [[(item.key, item.score) for item in items] for items in found]

    assert probe(PASSWORD, 48213907) == probe("plum8Kettle", 48213908) == probe("plum6Kettle", 11111111)


def test_a_cleared_handle_sees_its_classes_and_that_is_logged(store):
    cleared = GatedStore(store.agent("bot", mode="repair", clearance=["pii"]))
    cleared.put(NS, "k", {"ssn": "412-55-1987", "password": PASSWORD})
    cleared.list_namespaces()
    assert store.log(event="disclose") == []
    assert cleared.get(NS, "k").value == {"ssn": "412-55-1987", "password": MARKER}
    assert len(store.log(event="disclose")) == 1


def test_a_held_item_is_absent_until_it_is_approved(store, caplog):
    holding = GatedStore(store.agent("bot", mode="quarantine"))
    holding.put(NS, "k", {"note": VPN_NOTE})
    holding.put(NS, "k", {"note": VPN_NOTE, "again": True})
    assert (holding.get(NS, "k"), holding.search(()), holding.list_namespaces()) == (None, [], [])
    assert "awaits review" in caplog.text
    assert PASSWORD not in caplog.text
    store.approve("k", namespace=HOME)
    assert holding.get(NS, "k").value["note"] == VPN_WITHHELD


def test_a_harmless_put_does_not_release_a_held_item(store):
    holding = GatedStore(store.agent("bot", mode="quarantine"))
    holding.put(NS, "k", {"theme": "dark"})
    holding.put(NS, "k", {"note": VPN_NOTE})
    holding.put(NS, "k", {"theme": "light"})
    assert holding.get(NS, "k") is None
    store.reject("k", namespace=HOME)
    assert holding.get(NS, "k").value == {"theme": "dark"}


def test_what_the_host_wrote_is_read_only(gated, store):
    store.add("Defaults", id="k", namespace=HOME, metadata={"theme": "dark"})
    for value in ({"theme": "light"}, None):
        with pytest.raises(AdmissionRefused, match="host-owned"):
            gated.batch([PutOp(NS, "k", value)])
    assert gated.get(NS, "k").value == {"theme": "dark"}


def test_an_expired_item_is_absent_and_can_be_put_again(gated):
    gated.put(NS, "k", {"drink": "tea"}, ttl=0)
    assert gated.get(NS, "k") is None
    assert gated.search(NS) == gated.search(NS, query="tea") == gated.list_namespaces() == []
    gated.put(NS, "k", {"drink": "tea"})
    assert keys(gated.search(NS, query="tea")) == ["k"]


@pytest.mark.parametrize("read", [lambda s, **o: s.get(NS, "k", **o), lambda s, **o: s.search(NS, **o)[0]])
def test_a_read_refreshes_the_ttl(store, read):
    agent = store.agent("bot", mode="repair")
    gated = GatedStore(agent, ttl={"default_ttl": 60})
    gated.put(NS, "k", {"password": PASSWORD})
    read(gated)
    assert store.get("k", namespace=HOME).version == 1  # too soon to be worth a write

    def minutes_left():
        return round((store.get("k", namespace=HOME).expires_at - datetime.now(UTC)) / timedelta(minutes=1))

    agent.update("k", namespace=HOME, expires_at=datetime.now(UTC) + timedelta(minutes=20))
    before = read(gated, refresh_ttl=False)
    assert minutes_left() == 20
    read(gated)
    assert minutes_left() == 60
    assert read(gated) == before
    assert store.reveal("k", namespace=HOME).metadata == {"password": PASSWORD}
    assert store.verify().ok


def test_an_item_expires_by_the_clock(gated):
    gated.put(NS, "k", {}, ttl=0.05 / 60)
    time.sleep(0.06)
    assert gated.get(NS, "k") is None


def test_rival_puts_of_one_new_key_all_succeed(gated, store):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: gated.put(NS, f"k{n // 8}", {"n": n}), range(32)))
    assert [memory.version for memory in store.list(namespace=HOME)] == [8] * 4


@pytest.mark.parametrize(
    ("op", "message"),
    [
        (PutOp(NS, "k", [PASSWORD]), "must be a dict"),
        (PutOp(NS, "k", {"when": datetime.now(UTC)}), "datetime, which is not JSON"),
        (PutOp(NS, "k", {1: PASSWORD}), "key that is not a string"),
        (PutOp(NS, "k", {"a": "x" * 2**20}), "1 MiB"),
        (PutOp(NS, "k" * 600, {}), "512 characters"),
        (PutOp(NS, "k", {}, ttl=float("nan")), "`ttl`"),
        (PutOp("users", "k", {}), "tuple of labels"),
        (GetOp((1,), "k"), "must be a string"),
        (SearchOp(NS, {"a": {"$in": [PASSWORD]}}), "operators"),
        (SearchOp(NS, limit=-1), "`limit`"),
        ("get", "not a store operation"),
    ],
)
def test_bad_input_is_named_and_not_quoted(gated, op, message):
    with pytest.raises(InvalidInput, match=message) as error:
        gated.batch([op])
    assert not holds(PASSWORD, error.value)


class State(TypedDict, total=False):
    seen: list


def tenant_graph(store, node):
    def agent_for(config):
        return store.agent("bot", namespace=f"tenants/{config['configurable']['tenant']}", mode="repair")

    return StateGraph(State).add_node("n", node).add_edge(START, "n").compile(store=GatedStore(agent_for))


def run_of(tenant):
    return {"configurable": {"tenant": tenant}}


def expected_by(tenant):
    return {"seen": [{"owner": tenant, "password": MARKER}]}


def test_a_graph_serves_two_tenants_at_once(store):
    both_have_written = threading.Barrier(2, timeout=20)

    def node(state, config, runtime: Runtime):
        runtime.store.put(NS, "k", {"owner": config["configurable"]["tenant"], "password": PASSWORD})
        both_have_written.wait()
        return {"seen": [item.value for item in runtime.store.search(())]}

    results = tenant_graph(store, node).batch([{}, {}], [run_of("a"), run_of("ab")])
    assert results == [expected_by("a"), expected_by("ab")]


@pytest.mark.anyio
async def test_an_async_graph_serves_two_tenants_at_once(store):
    both_have_written = asyncio.Barrier(2)

    async def node(state, config, runtime: Runtime):
        await runtime.store.aput(NS, "k", {"owner": config["configurable"]["tenant"], "password": PASSWORD})
        await asyncio.wait_for(both_have_written.wait(), 20)
        return {"seen": [item.value for item in await runtime.store.asearch(())]}

    graph = tenant_graph(store, node)
    results = await asyncio.gather(graph.ainvoke({}, run_of("a")), graph.ainvoke({}, run_of("ab")))
    assert results == [expected_by("a"), expected_by("ab")]


@pytest.mark.anyio
async def test_an_async_stores_handle_will_do(location):
    async with AsyncStore(location) as store:
        gated = GatedStore(store.agent("bot"))
        await gated.aput(NS, "k", {"a": 1})
        assert await gated.alist_namespaces() == [NS]


def test_there_is_no_fallback_to_the_hosts_handle(store):
    with pytest.raises(InvalidInput, match="agent handle"):
        GatedStore(store)
    with pytest.raises(ConfigurationError, match="outside a run"):
        GatedStore(lambda config: store.agent("bot")).get(NS, "k")
    graph = StateGraph(State).add_node("n", lambda state, runtime: runtime.store.get(NS, "k"))
    with pytest.raises(InvalidInput, match="agent handle"):
        graph.add_edge(START, "n").compile(store=GatedStore(lambda config: store)).invoke({})


def test_a_migrated_store_serves_the_values_that_it_had(tmp_path):
    values = {
        (("users", "a/b"), "50%"): {"content": "Likes tea.", "status": "archived", "none": None},
        (("_",), "todo"): {"type": "policy", "priority": "high", "embedding": [0.5]},
        (("users",), "empty"): {},
        (("users",), "wifi"): {"network": "guest", "password": PASSWORD},
    }
    rows = [(".".join(labels), key, json.dumps(v), "2025-03-01") for (labels, key), v in values.items()]
    source = database(tmp_path / "old.db", {"store (prefix, key, value, created_at)": rows})
    options = ["--db", tmp_path / "new.db", "--mode", "repair", "--namespace", "agents/bot"]
    assert admit(source, *options, "--langgraph-items").counts == {"scanned": 4, "admitted": 3, "repaired": 1}
    values[("users",), "wifi"]["password"] = "[credential withheld]"
    with Store(tmp_path / "new.db") as store:
        moved = GatedStore(store.agent("bot"))
        assert {name: moved.get(*name).value for name in values} == values
        ranked = [item for item in moved.search((), query="tea") if item.score]
        assert [(item.key, item.created_at.year) for item in ranked] == [("50%", 2025)]
        moved.put(("users",), "wifi", values[("users",), "wifi"] | {"network": "hall"})
        assert store.reveal("wifi", namespace="agents/bot/langgraph/users").metadata["password"] == PASSWORD


def test_reading_a_migrated_item_refreshes_its_ttl(tmp_path):
    soon = datetime.now(UTC) + timedelta(minutes=5)
    table = {
        "store (prefix, key, value, expires_at, ttl_minutes)": [("users", "k", "{}", soon.isoformat(), 60)]
    }
    options = ["--db", tmp_path / "new.db", "--namespace", "agents/bot", "--langgraph-items"]
    admit(database(tmp_path / "old.db", table), *options)
    with Store(tmp_path / "new.db") as store:
        GatedStore(store.agent("bot")).get(("users",), "k")
        assert store.get("k", namespace="agents/bot/langgraph/users").expires_at > soon + timedelta(
            minutes=50
        )


def test_an_item_past_retention_is_gone_and_its_key_can_be_used_again(store, gated, monkeypatch):
    store.set_retention("agents/bot", timedelta(hours=1))
    with monkeypatch.context() as patch:
        yesterday = time.time() - 86_400
        patch.setattr(time, "time", lambda: yesterday)
        gated.put(NS, "drink", {"likes": "tea"})
    assert (gated.get(NS, "drink"), gated.search(NS), gated.list_namespaces()) == (None, [], [])
    gated.put(NS, "drink", {"likes": "coffee"})
    assert gated.get(NS, "drink").value == {"likes": "coffee"}
