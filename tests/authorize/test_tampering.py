"""What `verify` and the authorizer make of rows that were changed around the API."""

import pytest

from memstore import ApprovalRequired, StoreCorrupt
from tests.authorize.examples import CALL, issue

ZERO = "0" * 40


def sql(store, statement, *params):
    with store._engine.backend.write() as tx:
        tx.run(statement, params)


@pytest.mark.parametrize(
    ("statement", "problem"),
    [
        ("UPDATE grants SET digest = replace(digest, 'a', 'b') || 'a'", "was changed"),
        ("UPDATE grants SET digest = ''", "was changed"),
        ("DELETE FROM contents", "was changed"),
        ("UPDATE grants SET match_key = 0", "was changed"),
        ("UPDATE grants SET live_until = 0", "was changed"),
        ("DELETE FROM grants", "was removed"),
        (
            "INSERT INTO grants (seq, salt, document, id, agent_id, namespace, live_until, match_key) "
            "SELECT 99, salt, document, 'forged', agent_id, namespace, live_until, match_key FROM grants",
            "was inserted",
        ),
        ("DELETE FROM grant_uses", "has spent was changed"),
        (f"UPDATE grant_uses SET total = '{ZERO}'", "has spent was changed"),
        (
            "UPDATE roles SET document = replace(document, 'pay', 'refund')",
            "role profile of 'payer' was changed",
        ),
        ("INSERT INTO roles SELECT 'clerk', salt, document FROM roles", "role profile of 'clerk'"),
        ("DELETE FROM roles", "role profile of 'payer' was removed"),
    ],
)
def test_verify_notices(store, statement, problem):
    issue(store, max_total=10, currency="EUR")
    store.set_role("payer", {"id": "r", "action_types": ["pay"]})
    assert store.authorize({**CALL, "amount": 4, "currency": "EUR"})
    assert store.verify().ok
    sql(store, statement)
    (found,) = store.verify().problems
    assert problem in found


def test_no_inserted_row_refills_a_budget(store):
    grant = issue(store, max_total=10, currency="EUR")
    payment = {**CALL, "amount": 10, "currency": "EUR"}
    assert store.authorize(payment)

    def insert(uses, total):
        for table in ("grant_uses", "grant_uses_copy"):
            sql(store, f"INSERT INTO {table} (grant_id, uses, total) VALUES (?, ?, ?)", grant.id, uses, total)

    insert(2, ZERO)
    assert not store.authorize(payment)
    insert(3, "0_0")
    with pytest.raises(StoreCorrupt):
        store.authorize(payment)


def test_an_unreadable_block_stops_the_call(store):
    issue(store)
    sql(store, "UPDATE grants SET doc = 0 WHERE id = ?", issue(store, decision="block").id)
    with pytest.raises(StoreCorrupt):
        store.authorize(CALL)


@pytest.fixture
def attempt(store):
    @store.agent("payer").guard(action_type="pay", target_resource="{invoice}", recipient="kiln", scope="all")
    def pay(invoice):
        raise AssertionError("the tool ran")

    def attempt(invoice):
        with pytest.raises(ApprovalRequired) as caught:
            pay(invoice)
        return caught.value.request_id

    return attempt


def test_a_request_cannot_borrow_another_calls_approval(store, attempt):
    approval, other = store.approve_request(attempt("small")), attempt("large")
    sql(store, "UPDATE requests SET status = 'approved', grant_id = ? WHERE id = ?", approval.id, other)
    assert attempt("large") != other


def test_a_request_cannot_show_one_call_and_be_for_another(store, attempt):
    small, large = attempt("small"), attempt("large")
    sql(store, "UPDATE requests SET call_doc = (SELECT call_doc FROM requests WHERE id = ?)", small)
    with pytest.raises(StoreCorrupt, match="was altered"):
        store.approve_request(large)
