import pytest

from memstore.authorize.grant import delegated, validated
from memstore.authorize.role import RoleProfile
from memstore.model.errors import InvalidInput
from tests.authorize.examples import call, grant, judge

PROFILE = {
    "id": "payables",
    "principals": ["controller", "treasurer"],
    "action_types": ["pay", "publish"],
    "recipients": ["vendor:kiln"],
    "sensitive_action_types": ["publish"],
    "verification_rules": {"publish": "legal_review"},
    "prohibitions": [
        {"id": "own-limits", "action_types": ["raise_limit"]},
        {"id": "no-payroll", "target_resources": ["payroll/*"], "decision": "block"},
    ],
}
EXCEPTION = {"granted_by": "treasurer"}


def roles(**changes):
    return {"payer": validated(RoleProfile, PROFILE | changes, "role profile")}


@pytest.mark.parametrize(
    ("fields", "terms", "decision", "reason"),
    [
        ({}, {}, "allow", "allows"),
        ({"recipient": "vendor:loom"}, {}, "verify_first", "does not list the recipient"),
        ({"recipient": "vendor:loom"}, EXCEPTION, "allow", "allows"),
        ({"recipient": "vendor:loom"}, {"granted_by": "intern"}, "verify_first", "is from a principal"),
        ({"action_type": "refund"}, {}, "verify_first", "does not list the action_type"),
        ({"action_type": "publish"}, {}, "verify_first", "sensitive"),
        ({"action_type": "publish"}, EXCEPTION, "verify_first", "the rule legal_review"),
        ({"action_type": "publish"}, {**EXCEPTION, "satisfies": "legal_review"}, "allow", "allows"),
        ({"action_type": "raise_limit"}, EXCEPTION, "verify_first", "own-limits"),
        ({"target_resource": "payroll/3"}, EXCEPTION, "block", "no-payroll"),
    ],
)
def test_an_authorized_call_is_held_to_the_role(fields, terms, decision, reason):
    answer = judge(call(principal="controller", **fields), grant(**fields, **terms), roles=roles())
    assert answer.decision == decision
    assert reason in " ".join(answer.reasons)


@pytest.mark.parametrize("principal", [None, "stranger"])
def test_no_exception_covers_an_unlisted_principal(principal):
    assert not judge(call(principal=principal), grant(**EXCEPTION), roles=roles())
    assert judge(call(principal=principal), grant(), roles=roles(principals=None))


def test_a_role_allows_nothing_by_itself():
    assert not judge(call(principal="controller"), roles=roles())


def test_delegating_is_no_way_round_a_role():
    parent = grant(recipient="vendor:loom")
    grants = parent, delegated(parent, "g2", {"agent_id": "clerk"})
    by_clerk = call(agent_id="clerk", recipient="vendor:loom", principal="controller")
    assert judge(by_clerk, *grants)
    assert not judge(by_clerk, *grants, roles=roles())


def test_an_approval_answers_a_challenge_but_not_a_blocking_prohibition():
    approved = {"roles": roles(), "approval": grant("a", bound_to="digest")}
    assert judge(call(action_type="raise_limit"), **approved)
    assert judge(call(target_resource="payroll/3"), **approved).decision == "block"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"recipents": []}, "did you mean `recipients`"),
        ({"principals": "controller"}, "`principals`"),
        ({"verification_rules": {"pubish": "legal_review"}}, "does not list"),
        ({"prohibitions": [{"id": "prose", "description": "Be careful."}]}, r"`prohibitions\[0\]`: needs"),
        ({"prohibitions": [{"id": "x", "recipients": ["email:*"]}]}, "last segment"),
        ({"prohibitions": [{"id": "x", "action_type": ["a"]}]}, "did you mean `action_types`"),
    ],
)
def test_a_profile_that_would_protect_less_than_it_seems_to_is_refused(changes, message):
    with pytest.raises(InvalidInput, match=message):
        roles(**changes)
