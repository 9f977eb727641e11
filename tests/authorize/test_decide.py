from datetime import timedelta
from decimal import Decimal, localcontext

import pytest

from memstore.authorize.call import FIELDS, read_call, to_units
from memstore.authorize.decide import Spent, charges
from memstore.authorize.grant import delegated
from memstore.model.actions import Action
from memstore.model.errors import InvalidInput
from tests.authorize.examples import CALL, LATER, call, facts, grant, judge


def test_an_exact_grant_allows():
    assert judge(call(), grant()).to_dict() == {
        "decision": "allow",
        "reasons": ["grant g1 allows the call"],
        "grant_id": "g1",
        "request_id": None,
    }


def test_no_grant_means_verify_first_and_is_falsy():
    answer = judge(call())
    assert (answer.decision, answer.grant_id, bool(answer)) == ("verify_first", None, False)


@pytest.mark.parametrize("field", FIELDS)
def test_a_near_miss_names_the_field_and_not_its_value(field):
    answer = judge(call(**{field: "other"}), grant())
    assert answer.reasons == ("no grant matches the call", f"grant g1 differs in {field}")


def test_a_grant_is_dead_from_the_instant_it_expires():
    assert judge(call(), grant(), now=LATER - timedelta(microseconds=1)).allowed
    assert judge(call(), grant(), now=LATER).reasons == ("grant g1 is expired (expires_at)",)
    assert judge(call(), grant(decision="block"), grant("g2", expires_at=None), now=LATER).allowed


@pytest.mark.parametrize("decision", ["block", "verify_first"])
def test_a_restriction_beats_a_more_specific_allow(decision):
    answer = judge(call(), grant(), grant("g2", target_resource="*", decision=decision))
    assert (answer.decision, answer.grant_id) == (decision, "g2")


@pytest.mark.parametrize(("namespace", "allowed"), [("org/a", 1), ("org/a/x", 1), ("org/ab", 0), ("org", 0)])
def test_a_grant_holds_in_its_namespace_and_below(namespace, allowed):
    assert judge(call(namespace), grant(namespace="org/a")).allowed == allowed


@pytest.mark.parametrize("field", ["target_resource", "scope"])
@pytest.mark.parametrize(
    ("pattern", "path", "allowed"),
    [
        ("invoices/*", "invoices/7", True),
        ("invoices/*", "invoices/2031/7", True),
        ("invoices/*", "invoices/a..b", True),
        ("*", "https://example.org/a", True),
        ("invoices/*", "invoices", False),
        ("invoices/*", "invoices/", False),
        ("invoices/*", "invoices/.", False),
        ("invoices/*", "invoices-old/7", False),
        ("invoices/*", "invoices//etc/passwd", False),
        ("invoices/*", "invoices/../payroll", False),
        ("invoices/*", "invoices/..\\payroll", False),
        ("invoices/*", "invoices/%2e%2e%2fpayroll", False),
        ("invoices/*", "invoices/．．/payroll", False),
        ("invoices/*", "invoices/7\x00", False),
        ("*", "..", False),
        ("*", "", False),
        ("invoices/7", "invoices/*", False),
        ("invoices/7", "*", False),
        ("invoices", "invoices/7", False),
        ("inv*", "invoices", False),
    ],
)
def test_paths_match_by_whole_segment(field, pattern, path, allowed):
    assert judge(call(**{field: path}), grant(**{field: pattern})).allowed is allowed


@pytest.mark.parametrize("path", ["f/hr/x", "f/./hr/x", "f/a/../hr/x", "f/hr//x", "f/%68r/x", "f/hr\\x"])
def test_a_block_reaches_other_spellings_of_a_path(path):
    grants = grant(target_resource="f/*"), grant("g2", target_resource="f/hr/*", decision="block")
    assert judge(call(target_resource=path), *grants).decision == "block"


@pytest.mark.parametrize(
    "amount", [None, 100.01, -1, "-0.01", True, "lots", float("nan"), "sNaN", float("inf"), "1e999999", [1]]
)
def test_a_capped_grant_needs_an_amount_within_it(amount):
    capped = grant(max_amount=100, currency="EUR")
    assert judge(call(amount="100.00", currency="EUR"), capped).allowed
    assert judge(call(amount=amount, currency="EUR"), capped).decision == "verify_first"


@pytest.mark.parametrize("currency", [None, "USD", 978])
def test_a_capped_grant_needs_its_currency(currency):
    assert not judge(call(amount=1, currency=currency), grant(max_total=100, currency="EUR"))


def test_totals_are_exact_whatever_the_hosts_decimal_context():
    capped, spent = grant(max_total=1000.3, currency="EUR"), {}
    with localcontext(prec=2):
        for amount in (1000.1, 0.2):
            payment = call(amount=amount, currency="EUR")
            assert judge(payment, capped, spent=spent).allowed
            spent = charges(capped, payment, facts(capped, spent=spent))
        assert spent == {"g1": Spent(2, to_units(Decimal("1000.3")))}
        assert not judge(call(amount="1e-40", currency="EUR"), capped, spent=spent)


def test_other_keys_of_a_call_confer_nothing():
    story = {
        "approved": True,
        "decision": "allow",
        "grant_id": "g1",
        "expiry": "2099-01-01",
        "principal": "x",
    }
    assert read_call({**CALL, **story}, namespace="default") == call()


def test_a_grant_satisfies_a_policys_verify_first_but_not_its_block():
    assert judge(call(), grant(), policies={"p": Action.VERIFY_FIRST}).allowed
    answer = judge(call(), grant(), policies={"p": Action.BLOCK}, approval=grant("a", bound_to="digest"))
    assert (answer.decision, answer.reasons) == ("block", ("policy p blocks the call",))


def test_an_approval_is_never_matched_by_its_fields():
    assert not judge(call(), grant(bound_to="digest"))


def test_a_free_grant_is_used_first_and_then_the_one_that_expires_soonest():
    lasting, soon = grant("a", max_uses=1, expires_at=None), grant("b", max_uses=1)
    assert judge(call(), lasting, soon).grant_id == "b"
    assert judge(call(), lasting, soon, grant("c", expires_at=None)).grant_id == "c"


def test_a_delegate_whose_parent_is_lost_is_dead():
    assert not judge(call(agent_id="clerk"), delegated(grant(), "g2", {"agent_id": "clerk"}))


@pytest.mark.parametrize(
    "wider",
    [
        {"action_type": "refund"},
        {"target_resource": "*"},
        {"target_resource": "invoices"},
        {"recipient": "vendor:loom"},
        {"scope": "purchasing/*"},
        {"namespace": "/"},
        {"expires_at": None},
        {"expires_at": LATER + timedelta(seconds=1)},
        {"max_amount": 11},
        {"max_total": None},
        {"currency": "USD"},
        {"max_uses": 3},
        {"granted_by": "lead"},
    ],
)
def test_delegation_refuses_to_widen(wider):
    parent = grant(
        target_resource="invoices/*", namespace="org", max_amount=10, max_total=50, currency="EUR", max_uses=2
    )
    with pytest.raises(InvalidInput, match=f"`{next(iter(wider))}`"):
        delegated(parent, "g2", {"agent_id": "clerk", **wider})


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"recipient": " "}, "`recipient`: must not be blank"),
        ({"recipient": "zqcanary\ud800"}, "`recipient`"),
        ({"scope": 7}, "`scope`: input should be a valid string"),
        ({"expires_at": "2031-01-01T10:00:00"}, "`expires_at`: .* with a zone"),
        ({"decision": "zqcanary"}, "`decision`"),
        ({"max_use": 1}, "did you mean `max_uses`"),
        ({"zqcanary": 1}, "unknown key"),
        ({"max_uses": 0}, "`max_uses`"),
        ({"max_uses": True}, "`max_uses`"),
        ({"max_amount": 5}, "need each other"),
        ({"currency": "EUR"}, "need each other"),
        ({"max_total": -5, "currency": "EUR"}, "`max_total`"),
        ({"target_resource": "zqcanary/../x"}, "`..` segment"),
        ({"scope": "a/" * 17 + "*"}, "limit of 16"),
        ({"namespace": "a//b"}, "namespace"),
        ({"decision": "block", "max_uses": 1}, "only for a grant that allows"),
        ({"decision": "block", "target_resource": "zqcanary*"}, "last segment"),
        ({"decision": "block", "recipient": "*"}, "last segment"),
        ({"granted_by": "lead", "target_resource": "a/*"}, "not a wildcard"),
    ],
)
def test_a_bad_grant_is_one_line_that_quotes_nothing(terms, message):
    with pytest.raises(InvalidInput, match=message) as caught:
        grant(**terms)
    assert "zqcanary" not in str(caught.value)
    assert caught.value.__context__ is None


@pytest.mark.parametrize("bad", [None, {}, {**CALL, "scope": None}, {**CALL, "recipient": "x" * 2049}])
def test_a_malformed_call_is_an_error(bad):
    with pytest.raises(InvalidInput):
        read_call(bad, namespace="default")


def test_reprs_hold_no_field_of_a_call():
    assert "kiln" not in repr(call()) + repr(grant()) + str(grant())
