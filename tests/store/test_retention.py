"""A namespace's retention period."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from memstore import AdmissionRefused, InvalidInput, MemoryNotFound, ValueNotFound
from memstore.limits import MAX_PINNED
from tests.at_rest import bytes_at_rest
from tests.authorize.examples import CALL, issue
from tests.formats.freeze import embedder
from tests.samples import PASSWORD, RESTRICTED, VPN_NOTE
from tests.store.test_whole_erasure import ask, ids

DAY = timedelta(days=1)
POLICY = {"memory_type": "policy", "allowed_action_hint": "block", "governs": {"any_terms": ["fruit"]}}


@pytest.fixture
def wait(monkeypatch):
    """Moves the store's clock on."""
    now = [time.time()]
    monkeypatch.setattr(time, "time", lambda: now[0])

    def wait_(period):
        now[0] += period.total_seconds()

    return wait_


def recalled(handle, namespace="/"):
    return {hit.id for hit in handle.recall("tea", 200, namespace=namespace).hits if "tea" in hit.text}


@pytest.mark.parametrize("options", [{}, {"embedder": embedder}], ids=["words", "vectors"])
def test_every_process_obeys_at_once_and_the_shortest_period_wins(open_store, wait, options):
    host, other = open_store(**options), open_store(**options)
    for name in ("org", "org/a", "org/a/x", "org/b", "org2"):
        host.add("Likes tea.", id=name, namespace=name)
    host.add_many({"text": f"Shelf {n}.", "namespace": "org/a"} for n in range(130))
    wait(5 * DAY)
    assert len(recalled(other)) == 5
    periods = {"org": 10 * DAY, "org/a": 3 * DAY, "org/a/x": 30 * DAY}
    assert [host.set_retention(*pair) for pair in periods.items()] == [0, 132, 1]
    assert recalled(other) == ids(other.list(namespace="/")) == {"org", "org/b", "org2"}
    assert other.configuration()["retention"] == {"org": 864_000, "org/a": 259_200, "org/a/x": 2_592_000}

    other.add("Likes tea too.", id="new", namespace="org/a")
    wait(3 * DAY)
    assert recalled(host) == {"org", "org/b", "org2"}
    host.set_retention("org/a", None)
    assert "org/a" in recalled(other, namespace="org/a")
    wait(2 * DAY)
    assert recalled(other) == {"new", "org2"}
    assert [entry.outcome for entry in host.log(event="retention", namespace="org/a")] == ["removed", "set"]
    assert (host.forget_expired().count, len(host), host.verify().problems) == (134, 2, [])


def test_it_counts_from_the_last_change_and_an_earlier_expiry_holds(store, wait):
    store.set_retention("/", 10 * DAY)
    soon = datetime.fromtimestamp(time.time(), UTC) + 2 * DAY
    store.add("Green tea.", id="edited")
    store.add("Black tea.", id="far", expires_at="2999-01-01")
    store.add("Mint tea.", id="soon", expires_at=soon)
    wait(6 * DAY)
    store.update("edited", source="chat")
    assert recalled(store) == {"edited", "far"}
    wait(6 * DAY)
    assert recalled(store) == {"edited"}
    memory = store.get("edited")
    assert (memory.expires_at, memory.retained_until) == (None, memory.updated_at + 10 * DAY)
    store.rescan()
    assert (recalled(store), store.verify().problems) == ({"edited"}, [])


def test_an_agent_can_neither_read_nor_revive_what_is_past_it(store, wait):
    store.set_retention("agents", DAY)
    bot = store.agent("bot", clearance=["credential"])
    bot.add(VPN_NOTE, id="vpn", pinned=True, **RESTRICTED)
    ref = store.get("vpn", namespace="agents/bot").values[0].ref
    wait(DAY)
    assert (bot.recall("vpn").hits, bot.recall("vpn").pinned, bot.list().items) == ([], [], [])
    for verb in (bot.get, bot.reveal, lambda name: bot.update(name, source="chat")):
        with pytest.raises(MemoryNotFound):
            verb("vpn")
    with pytest.raises(ValueNotFound):
        store.resolve(ref)
    assert bot.keyed.peek("agents/bot", "vpn").has_expired(datetime.fromtimestamp(time.time(), UTC))
    assert ids(store.find(PASSWORD)) == {"vpn"}


@pytest.mark.parametrize("named", [{}, {"id": "a"}])
def test_saying_it_again_is_no_duplicate_of_what_is_past_it(store, wait, named):
    store.set_retention("default", DAY)
    store.add("Likes tea.", **named)
    wait(DAY)
    again = store.add("Likes tea.", **named)
    assert (again.duplicate, recalled(store)) == (False, {again.id})
    assert store.add("Likes tea.", **named).duplicate
    assert store.verify().problems == []


def test_an_import_keeps_its_age_and_comes_in_once(store):
    store.set_retention("default", DAY)
    old = [{"text": "Likes tea.", "updated_at": "2020-01-01T00:00:00Z"}]
    assert [store.import_many(old)[0].duplicate for _ in range(2)] == [False, True]
    assert (recalled(store), store.forget_expired().count) == (set(), 1)


def test_reviving_a_pin_counts_against_the_limit(store, wait):
    store.set_retention("default", DAY)
    store.add("Old pin.", id="old", pinned=True)
    wait(DAY)
    store.add_many({"text": f"Pin {n}.", "pinned": True} for n in range(MAX_PINNED))
    with pytest.raises(AdmissionRefused, match="pinned"):
        store.update("old", source="chat")


def test_a_period_lifts_no_policy_and_no_grant(open_store, wait):
    store = open_store(mode="quarantine")
    store.set_retention("/", DAY)
    for name in ("plain", "edited", "retired"):
        store.add("No kiwis.", id="policy", namespace=name, **POLICY)
    assert (
        store.update(
            "policy",
            namespace="edited",
            text=VPN_NOTE,
            memory_type=None,
            governs=None,
            allowed_action_hint=None,
        ).outcome
        == "quarantined"
    )
    store.update("policy", namespace="retired", status="archived")
    issue(store)
    issue(store, decision="block")
    wait(9 * DAY)
    erasure = store.forget_expired()
    assert (erasure.count, erasure.grants) == (1, 0)
    assert [store.recall("fruit", namespace=name).action for name in ("plain", "edited")] == ["block"] * 2
    assert store.authorize(CALL).decision == "block"
    assert store.verify().problems == []


def test_old_versions_of_a_memory_that_keeps_changing_are_erased(store, location, wait):
    store.set_retention("default", 10 * DAY)
    store.add(VPN_NOTE, id="a", **RESTRICTED)
    for text in ("Black tea.", "Green tea."):
        wait(6 * DAY)
        store.update("a", text=text)
    assert store.forget_expired().complete
    assert [version.text for version in store.history("a")] == ["[erased]", "Black tea.", "Green tea."]
    assert PASSWORD.encode() not in bytes_at_rest(location)
    with pytest.raises(MemoryNotFound, match="retention"):
        store.rollback("a", 1)
    head = store.verify().head
    store.forget_expired()
    assert store.verify().head == head
    store.rollback("a", 2)
    store.rescan(lift=True)
    assert store.verify().problems == []


def test_requests_and_dead_grants_go_too(store, location, wait):
    ask(store, "acme", to="zqx-before")
    store.set_retention("acme", timedelta(hours=2))
    ask(store, "acme/eu", to="zqx-after")
    kept = ask(store, "globex")
    revoked = issue(store, recipient="zqx-revoked", namespace="acme")
    store.delegate(revoked.id, agent_id="clerk")
    for grant in (revoked, issue(store, namespace="globex")):
        store.revoke(grant.id)
    assert store.forget_expired().grants == 0
    wait(timedelta(hours=3))
    assert ids(store.requests(withheld=True)) == {kept}
    assert store.forget_expired(namespace="globex").requests == 0
    erasure = store.forget_expired()
    assert (erasure.requests, erasure.grants, erasure.complete) == (2, 2, True)
    assert b"zqx" not in bytes_at_rest(location)
    assert store.verify().problems == []


@pytest.mark.parametrize("period", [30, "30d", timedelta(0), -DAY, timedelta.max])
def test_a_bad_period_is_refused(store, period):
    with pytest.raises(InvalidInput, match="timedelta"):
        store.set_retention("acme", period)
