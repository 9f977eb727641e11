"""No answer rests on a row that has gone missing or changed."""

import sqlite3

import pytest

from memstore import Store, StoreCorrupt, sign_grant
from memstore.authorize.issuer import new_key_pair
from tests.authorize.examples import CALL, issue
from tests.authorize.test_tampering import sql
from tests.faults import damage

BLOCK = {"memory_type": "policy", "allowed_action_hint": "block", "governs": {"any_terms": ["pay"]}}


def by_policy(store):
    issue(store)
    store.add("Not today.", **BLOCK)


def by_grant(store):
    issue(store)
    issue(store, decision="block")


def by_role(store):
    issue(store)
    store.set_role("payer", {"id": "reader", "action_types": ["read"]})


def by_spending(store):
    issue(store, max_uses=2)
    assert store.authorize(CALL) and store.authorize(CALL)


def by_revoking(store):
    store.revoke(issue(store).id)


@pytest.mark.parametrize(
    ("restrict", "statement"),
    [
        (by_policy, "DELETE FROM index_policies"),
        (by_policy, "UPDATE index_policies SET term = term + 1"),
        (by_policy, "UPDATE index_policies SET space = 'defaulu/'"),
        (by_grant, "DELETE FROM grants WHERE seq = 2"),
        (by_grant, "UPDATE grants SET live_until = 0 WHERE seq = 2"),
        (by_grant, "UPDATE grants SET match_key = 0 WHERE seq = 2"),
        (by_grant, "UPDATE grants SET namespace = 'elsewhere' WHERE seq = 2"),
        (by_role, "DELETE FROM roles"),
        (by_role, "UPDATE roles SET agent_id = 'payes'"),
        (by_role, "UPDATE roles SET document = replace(document, '\"read\"', '\"pay\"')"),
        (by_spending, "DELETE FROM grant_uses WHERE uses = 2"),
        (by_spending, "DELETE FROM grant_uses"),
        (by_revoking, "UPDATE grants SET live_until = 9000000000000000000"),
    ],
)
def test_a_call_is_not_decided_without_what_restricts_it(store, restrict, statement):
    restrict(store)
    assert not store.authorize(CALL)
    sql(store, statement)
    for dry_run in (True, False):
        with pytest.raises(StoreCorrupt):
            store.authorize(CALL, dry_run=dry_run)
    assert not store.verify().ok


def test_a_damaged_count_of_calls_is_named(store):
    issue(store)
    assert store.authorize(CALL)
    sql(store, "UPDATE grant_calls SET amount = 'x'")
    with pytest.raises(StoreCorrupt):
        store.grants()
    assert not store.verify().ok


@pytest.fixture
def filled(open_store):
    with open_store(mode="quarantine") as store:
        store.add_many({"id": f"note-{n}", "text": f"Box {n} is on shelf {n}."} for n in range(130))
        store.add("Lunch is at noon.", id="lunch", pinned=True)
        store.update("lunch", source="Ines")
        store.update("lunch", source="Tom")
        store.add("The NAS password is plum7Kettle.", id="held")
        store.add("Not today.", **BLOCK)
    return open_store()


@pytest.mark.parametrize(
    ("statement", "read"),
    [
        ("DELETE FROM index_segments", lambda store: store.recall("shelf")),
        ("UPDATE index_segments SET space = 'other/'", lambda store: store.recall("shelf")),
        ("DELETE FROM index_tail", lambda store: store.recall("lunch")),
        ("DELETE FROM index_policies", lambda store: store.agent("bot").recall("pay")),
        ("UPDATE memories SET pinned = 0", lambda store: store.recall("shelf")),
        ("UPDATE memories SET expires_at = 1", lambda store: store.recall("shelf")),
        ("UPDATE memories SET id = 'lunck' WHERE id = 'lunch'", lambda store: store.get("lunch")),
        ("DELETE FROM memories WHERE id = 'note-7'", lambda store: store.list(limit=500)),
        ("DELETE FROM memories WHERE id = 'note-7'", lambda store: list(store.export())),
        ("DELETE FROM memories WHERE id = 'note-7'", len),
        ("DELETE FROM memories WHERE id = 'note-7'", Store.rescan),
        ("DELETE FROM memories WHERE id = 'held'", Store.held),
        ("UPDATE memories SET writer = 'hosu'", Store.stats),
        ("DELETE FROM past_versions WHERE version = 2", lambda store: store.history("lunch")),
    ],
)
def test_a_read_does_not_leave_a_memory_out(filled, statement, read):
    sql(filled, statement)
    with pytest.raises(StoreCorrupt):
        read(filled)


def test_a_write_does_not_hide_a_loss_and_a_rescan_mends_the_index(filled):
    sql(filled, "DELETE FROM index_tail")
    with pytest.raises(StoreCorrupt, match="rescan"):
        filled.add_many({"text": f"Crate {n} is full."} for n in range(130))
    filled.rescan()
    assert filled.recall("lunch").hits[0].id == "lunch" and filled.verify().ok


def test_a_lost_log_entry_does_not_leave_a_process_with_its_old_index(store):
    store.add("Tea is at four.")
    assert store.recall("lunch").hits == []
    store.add("Lunch is at noon.", id="lunch")
    store.add("Elsewhere.", namespace="other")
    sql(store, "DELETE FROM log WHERE memory_id = 'lunch'")
    assert store.recall("lunch").hits[0].id == "lunch"
    with pytest.raises(StoreCorrupt):
        store.log()


def test_a_memory_is_not_ranked_by_anothers_vector(open_store):
    store = open_store(embedder=lambda texts: [[1.0, len(text)] for text in texts])
    store.add_many([{"text": "Tea is at four."}, {"text": "Lunch is at noon."}])
    sql(store, "UPDATE index_vectors SET vectors_doc = (SELECT max(vectors_doc) FROM index_vectors)")
    with pytest.raises(StoreCorrupt, match="rescan"):
        store.recall("tea")
    store.rescan()
    assert store.recall("tea").hits and store.verify().ok


def test_an_issuers_limits_cannot_widen(store):
    private, public = new_key_pair()
    store.trust_issuer("desk", public, audience="shop", action_type="pax")
    sql(store, "UPDATE issuers SET document = replace(document, '\"pax\"', '\"pay\"')")
    with pytest.raises(StoreCorrupt):
        store.accept_grant(sign_grant(CALL, private, issuer="desk", audience="shop"))


@pytest.mark.parametrize("table", ["memories", "past_versions", "index_tail", "index_policies"])
def test_verify_finds_a_damaged_copy(filled, table):
    sql(filled, f"DELETE FROM {table}_copy")
    assert [f"the table {table} " in problem for problem in filled.verify().problems] == [True]


def test_one_flipped_bit_in_any_pages_count_of_rows_lifts_nothing_and_hides_no_memory(tmp_path):
    bench = damage.Bench(tmp_path)
    for at, data in damage.counts_lowered(bench.data):
        assert bench.trial(data)[1] == [], at


def test_the_checks_do_not_read_more_as_the_store_grows(tmp_path, monkeypatch):
    steps = []

    def counting(*arguments, connect=sqlite3.connect, **options):
        connection = connect(*arguments, **options)
        connection.set_progress_handler(lambda: steps.append(1), 10)
        return connection

    def work(size):
        with Store(path := tmp_path / f"{size}.db") as store:
            store.add_many({"id": f"note-{n}", "text": f"Box {n}."} for n in range(size))
            by_policy(store)
        steps.clear()
        with Store(path) as store:
            store.recall("box 7"), store.get("note-7"), store.list(limit=5), store.held()
            store.authorize(CALL), store.update("note-7", text="Empty."), store.forget("note-8")
        return len(steps)

    monkeypatch.setattr(sqlite3, "connect", counting)
    assert work(1000) < 1.2 * work(200)
