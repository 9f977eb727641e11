"""A namespace's retention period."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from memstore import (
    AdmissionRefused,
    InvalidInput,
    MemoryNotFound,
    Put,
    Store,
    ValueNotFound,
    VersionConflict,
)
from memstore.model.limits import MAX_PINNED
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
    logged = [(entry.namespace, entry.outcome) for entry in host.log(event="retention", namespace="org/a")]
    assert logged == [("org/a", "removed"), ("org/a/x", "set"), ("org/a", "set")]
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


@pytest.mark.parametrize("options", [{}, {"embedder": embedder}], ids=["words", "vectors"])
def test_ordinary_writes_erase_what_was_written_under_a_period(open_store, location, wait, options):
    store = open_store(**options)
    store.set_retention("acme", DAY)
    store.add(VPN_NOTE, id="vpn", namespace="acme/eu", **RESTRICTED)
    store.add("No kiwis.", id="policy", namespace="acme", **POLICY)
    wait(DAY)
    assert [memory["id"] for memory in store.export()] == ["policy"]
    assert ids(store.find(PASSWORD)) == {"vpn"}
    other = open_store(**options)
    with other.attributed(by="ana"):
        other.agent("bot").add("Likes tea.")
    assert not store.find(PASSWORD)
    assert PASSWORD.encode() not in bytes_at_rest(location)
    assert [(e.actor, e.memory_id, e.detail.get("by")) for e in store.log(event="forget")] == [
        ("host", "vpn", None)
    ]
    assert (len(store), store.verify().problems) == (2, [])


def test_one_write_erases_a_bounded_number(store, wait):
    store.set_retention("acme", DAY)
    store.add_many({"text": f"Shelf {n}.", "namespace": f"acme/{n % 3}"} for n in range(250))
    wait(DAY)
    left = []
    for n in range(3):
        store.add(f"Note {n}.")
        left.append(store.stats(namespace="acme")["stored"]["total"])
    assert left == [149, 48, 0]


def test_what_another_process_wrote_is_erased_too(open_store, wait):
    one, other = open_store(), open_store()
    one.set_retention("acme", DAY)
    one.add("A note.")
    other.add("Likes tea.", namespace="acme")
    wait(DAY)
    one.add("Another note.")
    assert len(one) == 2


def test_ordinary_writes_erase_past_versions(store, location, wait):
    store.add("Zqx came before.", id="a")
    store.set_retention("default", 10 * DAY)
    store.update("a", text=VPN_NOTE, **RESTRICTED)
    for text in ("Black tea.", "Green tea."):
        wait(6 * DAY)
        store.update("a", text=text)
    texts = [version.text for version in store.history("a")]
    assert texts == ["Zqx came before.", "[erased]", "Black tea.", "Green tea."]
    assert PASSWORD.encode() not in bytes_at_rest(location)
    assert store.verify().problems == []


def test_setting_a_period_importing_and_restoring_destroy_nothing(store, new_location, tmp_path, wait):
    store.add("Green tea.", id="before")
    store.set_retention("default", DAY)
    store.add("White tea.", id="under")
    old = {"text": "Black tea.", "id": "old", "updated_at": "2020-01-01T00:00:00Z"}
    store.import_many([old, {"text": "Mint tea.", "id": "undated"}])
    store.backup(tmp_path / "backup.db")
    wait(2 * DAY)
    with Store.restore(tmp_path / "backup.db", new_location()) as restored:
        for handle, waiting in ((store, 3), (restored, 4)):
            handle.add("A note.", id="note")
            assert (recalled(handle), [memory["id"] for memory in handle.export()]) == (set(), ["note"])
            assert len(handle.find("tea")) == handle.set_retention("default", DAY) == waiting
            assert handle.forget_expired().count == waiting


@pytest.mark.parametrize(
    ("periods", "erased_on_day"), [([1], 10), ([1, 10], 10), ([20], 20), ([20, 1], 20), ([None, 1], None)]
)
def test_a_change_of_period_erases_nothing_sooner(store, wait, periods, erased_on_day):
    store.set_retention("acme", 10 * DAY)
    store.add("Likes tea.", namespace="acme")
    for days in periods:
        store.set_retention("acme", days and days * DAY)
    for day in range(5, 30, 5):
        wait(5 * DAY)
        store.add(f"Day {day}.")
        assert bool(store.find("tea")) == (erased_on_day is None or day < erased_on_day)


@pytest.mark.parametrize("named", [{}, {"id": "a"}])
@pytest.mark.parametrize("options", [{}, {"embedder": embedder}], ids=["words", "vectors"])
def test_saying_it_again_starts_its_period_again(open_store, wait, named, options):
    store = open_store(**options)
    store.set_retention("agents", 10 * DAY)
    bot = store.agent("bot")
    first = bot.add("Likes tea.", **named)
    wait(9 * DAY)
    again = bot.add("Likes tea.", **named)
    assert (again.duplicate, again.id, bot.get(first.id).version) == (True, first.id, 1)
    wait(9 * DAY)
    bot.add("A note.")
    assert (recalled(store), store.verify().problems) == ({first.id}, [])
    wait(DAY)
    bot.add("Another note.")
    assert not store.find("tea")


def test_no_write_of_an_agent_brings_back_what_is_past_it(store, wait):
    bot = store.agent("bot", mode="repair", clearance=["credential"])
    for name in ("superseded", "put", "renamed", "postponed"):
        bot.add(VPN_NOTE, id=name, metadata={"drink": "tea"})
    read = bot.get("postponed")
    store.set_retention("agents", DAY)
    wait(DAY)
    decision = bot.add("A note.", id="note", supersedes="superseded")
    assert [warning.rule for warning in decision.warnings] == ["nothing-superseded"]
    bot.keyed.put([Put(bot.namespace, "put", {"text": "Another note."}, expected_version=1)])
    bot.keyed.postpone([(read, datetime(2999, 1, 1, tzinfo=UTC))])
    with pytest.raises(VersionConflict):
        bot.keyed.rename(bot.namespace, {"renamed": "new"})
    assert ids(bot.list()) == {"note", "put"}
    assert all(not (m.metadata or m.classes) for m in bot.keyed.with_prefix(bot.namespace))
    assert ids(store.find(PASSWORD)) == {"superseded", "renamed", "postponed"}


def test_a_supersession_neither_strands_a_memory_nor_dooms_an_older_one(store, wait):
    store.add("Green tea.", id="before")
    store.set_retention("default", 10 * DAY)
    store.add("Black tea.", id="under")
    wait(5 * DAY)
    for name in ("before", "under"):
        store.add(f"Replaces {name}.", supersedes=name)
    for left in ({"before", "under"}, {"before"}):
        wait(6 * DAY)
        store.add(f"{len(left)} are left.")
        assert ids(store.find("tea")) == left


def test_an_import_keeps_its_age_and_comes_in_once(store):
    store.set_retention("default", DAY)
    old = [{"text": "Likes tea.", "updated_at": "2020-01-01T00:00:00Z"}]
    assert [store.import_many(old)[0].duplicate for _ in range(2)] == [False, True]
    assert (recalled(store), store.forget_expired().count) == (set(), 1)


def test_reviving_a_pin_counts_against_the_limit(store, wait):
    store.add("Old pin.", id="old", pinned=True)
    store.set_retention("default", DAY)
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
