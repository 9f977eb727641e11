"""Writes that overlap: who waits for whom, and what the log makes of them."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from itertools import pairwise

import pytest

from memstore import AdmissionRefused, ApprovalRequired, Store, StoreLocked
from memstore.authorize.call import read_call
from memstore.model.origins import NO_TRAIL
from memstore.storage.backend import ALL_CALLS, LOG_ONLY, ONE_CALL, Claim
from memstore.storage.memories import Memories
from memstore.storage.postgres.sharing import shard_of
from memstore.store.calls import evaluate
from tests.audit.support import SECRET
from tests.authorize.examples import CALL, issue

POLICY = {"text": "No pie.", "memory_type": "policy", "governs": {"any_terms": ["pie"]}}


@pytest.fixture
def store(url):
    """It gives up on a lock almost at once, so a call that returns has not waited."""
    Store(url, mode="repair").close()
    with Store(url, timeout=0.2) as opened:
        yield opened


def test_an_open_write_holds_up_its_own_namespace_and_no_other(store):
    assert shard_of("north") != shard_of("south")
    south = store.agent("payer", namespace="south", clearance=["credential"])
    with store._engine.writing(Claim(["north"])) as session:
        session.log.append("find", "host")
        note = south.add("Ines likes tea.")
        south.update(note.id, text="Ines likes coffee.")
        south.add_many([{"text": SECRET, "id": "secret"}, {"text": "Omar likes jam."}])
        assert south.get("secret").text == SECRET
        assert store.viewer.recall_as(south, "jam").hits
        assert south.forget(note.id).complete
        assert not south.authorize(CALL).allowed
        for blocked in (lambda: store.add("Tea.", namespace="north"), lambda: store.configure(mode="off")):
            with pytest.raises(StoreLocked):
                blocked()
    # The write that began first is logged last, as it committed last.
    assert store.log(limit=1)[0].event == "find"
    assert store.verify().problems == []


@pytest.mark.parametrize("claim", [ONE_CALL, ALL_CALLS])
def test_no_policy_changes_and_nothing_is_erased_while_a_call_is_decided(store, claim):
    note, policy = store.add("Ines likes tea."), store.add(**POLICY, namespace="kitchen")
    with store._engine.writing(claim):
        store.add("Omar likes jam.")
        for blocked in (
            lambda: store.add(**POLICY, namespace="yard"),
            lambda: store.update(policy.id, namespace="kitchen", status="archived"),
            lambda: store.forget(note.id),
        ):
            with pytest.raises(StoreLocked):
                blocked()
    assert store.verify().problems == []


def test_a_call_waits_only_for_one_that_may_spend_the_same_budget(store):
    budget = issue(store, max_uses=2)
    store.delegate(budget.id, agent_id="helper")
    issue(store, agent_id="other")
    with store._engine.writing(ONE_CALL) as session:
        evaluate(session, read_call(CALL, namespace="north"), datetime.now(UTC), NO_TRAIL)
        assert store.authorize(CALL | {"agent_id": "other"}, namespace="south").allowed
        for agent in ("payer", "helper"):
            with pytest.raises(StoreLocked):
                store.authorize(CALL | {"agent_id": agent}, namespace="south")


def test_guarded_calls_race_for_a_budget_and_for_an_approval(url):
    with Store(url, mode="repair", timeout=120) as store, ThreadPoolExecutor(9) as threads:
        issue(store, max_uses=5)
        recipe = {name: value for name, value in CALL.items() if name != "agent_id"}

        def pay(tenant):
            try:
                return store.agent("payer", namespace=f"t{tenant % 3}").guard(**recipe)(lambda: "paid")()
            except ApprovalRequired:
                return "waits"

        def churn():
            for number in range(8):
                store.forget(store.add(**POLICY, id=f"p{number}", namespace="t0").id, namespace="t0")
                store.requests()

        churning = threads.submit(churn)
        assert list(threads.map(pay, range(24))).count("paid") == 5
        waiting = store.requests()
        assert sorted(request.call["namespace"] for request in waiting) == ["t0", "t1", "t2"]
        for request in waiting:
            store.approve_request(request.id)
        assert list(threads.map(pay, range(24))).count("paid") == 3
        churning.result()
        assert store.verify().problems == []


def test_a_change_of_the_whole_store_waits_even_for_a_write_that_only_logs(store):
    with store._engine.writing(LOG_ONLY):
        for blocked in (lambda: store.configure(mode="off"), lambda: issue(store)):
            with pytest.raises(StoreLocked):
                blocked()


def test_a_follower_misses_no_entry_and_events_tell_what_was_stored(url):
    events = []
    with Store(url, mode="repair", on_event=events.append, timeout=120) as store:

        def work(number):
            bot = store.agent(f'b\\"ö😀{number % 5}')
            bot.add_many([{"text": "Tea.", "id": f"a{number}"}, {"text": "Jam.", "id": f"b{number}"}])
            bot.forget(f"a{number}")
            if number % 10 == 0:
                issue(store)

        followed = store.log()
        with ThreadPoolExecutor(6) as threads:
            writers = [threads.submit(work, number) for number in range(40)]
            while not all(writer.done() for writer in writers):
                followed += store.log(after=followed[-1].seq, limit=7)
        assert [writer.result() for writer in writers] == [None] * 40
        followed += store.log(after=followed[-1].seq, limit=1000)
        assert [entry.seq for entry in followed] == list(range(1, 1 + 1 + 120 + 4))
        assert sorted(events, key=lambda entry: entry.seq) == followed
        assert store.verify().problems == []


def test_row_numbers_rise_whoever_takes_them(store, url, new_postgres_location, tmp_path):
    """Some writes number their rows themselves, and a copy brings numbers along."""
    store.add("Before the rescan.")
    store.configure(mode="off")
    store.add(SECRET)
    store.configure(mode="repair")
    store.add("Before the copy.")
    store.copy(elsewhere := new_postgres_location())
    with Store(elsewhere) as copy:
        copy.add_many([{"text": "Tea.", "id": "tea"}, {"text": "Jam.", "supersedes": "tea"}])
        assert copy.verify().problems == []
        copy.backup(tmp_path / "copy.db")
    with closing(sqlite3.connect(tmp_path / "copy.db")) as rows:
        refs = [ref for (ref,) in rows.execute("SELECT ref FROM log WHERE event = 'add' ORDER BY seq")]
    assert len(refs) == 5 and all(earlier < later for earlier, later in pairwise(refs))


def test_verify_notices_a_lock_that_is_gone(store, url, postgres_admin):
    postgres_admin.execute(f"DELETE FROM {url.rpartition('=')[2]}.write_lock WHERE shard = 7")
    assert ["write_lock" in problem for problem in store.verify().problems] == [True]


def test_verify_notices_a_sequence_that_is_behind_and_a_rescan_moves_it_on(store, url, postgres_admin):
    store.add_many([{"text": "Tea."}, {"text": "Jam."}])
    postgres_admin.execute(f"SELECT setval('{url.rpartition('=')[2]}.doc_numbers', 0)")
    assert ["doc_numbers" in problem for problem in store.verify().problems] == [True]
    store.rescan()
    store.add("Pie.")
    assert store.verify().problems == []


def test_a_renamed_schema_keeps_its_own_row_numbers(store, url, new_postgres_location, postgres_admin):
    store.add_many([{"text": "Tea."}, {"text": "Jam."}])
    renamed = new_postgres_location()
    postgres_admin.execute(f"ALTER SCHEMA {url.rpartition('=')[2]} RENAME TO {renamed.rpartition('=')[2]}")
    with Store(url) as newcomer, Store(renamed) as moved:
        moved.add("Pie.")
        assert (len(newcomer), len(moved), moved.verify().problems) == (0, 3, [])


def test_a_refused_write_reads_nothing_of_a_namespace_that_it_has_not_claimed(store, monkeypatch):
    store.add("Tea.", id="old")
    monkeypatch.setattr(Memories, "find", lambda *_: pytest.fail("another writer may be erasing it"))
    with pytest.raises(AdmissionRefused):
        store.agent("bot", namespace="default", mode="enforce").add(SECRET, supersedes="old")
