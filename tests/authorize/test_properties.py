from dataclasses import replace
from itertools import product

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from memstore.authorize import paths
from memstore.authorize.call import FIELDS
from memstore.authorize.decide import charges, decide
from memstore.authorize.grant import delegated
from memstore.authorize.tool import canonical, describe
from memstore.model.actions import Action
from memstore.model.errors import InvalidInput
from tests.authorize.examples import (
    NOW,
    call,
    call_fields,
    facts,
    grant,
    grant_terms,
    judge,
    limits,
    patterns,
)

words = st.text("abAB/ .%_é", min_size=1, max_size=6).filter(lambda s: s.strip() and not paths.escapes(s))
rough_paths = st.lists(st.sampled_from(["a", "b", "ab", "*", ".", "..", "", "%61", "a\\b"]), max_size=4).map(
    "/".join
)


def play(grants, calls):
    """The decision on each call in turn, spending as a store would."""
    spent, decisions = {}, []
    for each in calls:
        known = facts(*grants, spent=spent)
        answer = decide(each, known, NOW)
        if answer.allowed:
            spent = spent | charges(known.grants[answer.grant_id], each, known)
        decisions.append(answer.decision)
    return decisions


@given(st.fixed_dictionaries(dict.fromkeys(FIELDS, words)), st.sampled_from(FIELDS), st.data())
def test_changing_one_field_of_an_exactly_granted_call_never_allows(fields, name, data):
    own = fields[name]
    other = data.draw(words | st.sampled_from(["*", f"{own}/*", f"{own}/x", f"{own} ", own.swapcase()]))
    assume(other != own)
    assert judge(call(**fields), grant(**fields)).allowed
    assert judge(call(**{**fields, name: other}), grant(**fields)).decision == "verify_first"


@given(st.lists(grant_terms(), max_size=8), st.lists(call_fields, max_size=12), st.data())
def test_the_order_of_grants_never_matters(terms, fields, data):
    calls = [call(**each) for each in fields]
    one, other = (
        [grant(f"g{number}", **each) for number, each in enumerate(order)]
        for order in (terms, data.draw(st.permutations(terms)))
    )
    assert play(one, calls) == play(other, calls)


@given(st.lists(limits, min_size=2, max_size=4), st.lists(st.integers(1, 6), min_size=6, max_size=12))
def test_the_order_of_rival_budgets_never_matters(budgets, amounts):
    calls = [call(amount=amount, currency="EUR") for amount in amounts]
    one, other = (
        [grant(f"g{number}", **each) for number, each in enumerate(order)]
        for order in (budgets, budgets[::-1])
    )
    assert play(one, calls) == play(other, calls)


@settings(max_examples=300)
@given(grant_terms(["allow"]), patterns, limits, st.lists(grant_terms(["block"]), max_size=2), st.data())
def test_a_delegate_never_has_more_than_its_parent(terms, resource, caps, blocks, data):
    parent = grant("parent", **terms)
    children = [delegated(parent, "whole", {"agent_id": "helper"})]
    try:
        children.append(delegated(parent, "part", {"agent_id": "aide", "target_resource": resource, **caps}))
    except InvalidInput as error:
        assert "only narrow" in str(error)
    others = [grant(f"b{number}", **each) for number, each in enumerate(blocks)]
    # Half the calls are aimed at the parent, so that budgets really run out.
    aimed = {"target_resource": parent.target_resource.replace("*", "b"), "recipient": parent.recipient}
    aimed |= {"namespace": "org/a", "currency": "EUR"}
    calls = [
        call(**{**fields, **aim, "agent_id": agent})
        for fields in data.draw(st.lists(call_fields, min_size=2, max_size=6))
        for aim, agent in product([{}, aimed], ["aide", "helper"])
    ]
    decisions = play([parent, *children, *others], calls)
    # The parent, alone and with its whole budget, could have made every call that its delegates made.
    made = [
        replace(c, agent_id=parent.agent_id) for c, d in zip(calls, decisions, strict=True) if d == "allow"
    ]
    assert play([parent, *others], made) == ["allow"] * len(made)
    revoked = parent.model_copy(update={"revoked_at": NOW})
    assert "allow" not in play([revoked, *children], calls)


@given(st.lists(grant_terms(), max_size=5), call_fields, st.lists(st.sampled_from(Action), max_size=3))
def test_a_policy_changes_a_decision_only_to_block(terms, fields, actions):
    grants = [grant(f"g{number}", **each) for number, each in enumerate(terms)]
    policies = {f"p{number}": action for number, action in enumerate(actions)}
    expected = "block" if Action.BLOCK in actions else judge(call(**fields), *grants).decision
    assert judge(call(**fields), *grants, policies=policies).decision == expected


@settings(max_examples=500)
@given(patterns, patterns | rough_paths, rough_paths)
def test_what_narrows_permits_no_more_and_what_permits_is_found(parent, child, path):
    if paths.narrows(child, parent) and paths.permits(child, path):
        assert paths.permits(parent, path)
    if paths.permits(parent, path):
        assert parent in paths.covering_patterns(path)


values = st.recursive(
    st.sampled_from([None, 0, 1, "1", "", "31", b"1", 1.5, "1.5", "bytes"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["$type", "value", "1", 1]), inner, max_size=2)
    ),
    max_leaves=3,
)


@given(st.lists(values, min_size=10, max_size=20))
def test_arguments_are_described_alike_only_if_they_are_equal(some):
    some = [*some, b"1", {"$type": "bytes", "value": "31"}, {1: 0}, {"1": 0}]
    seen = {}
    for value in some:
        assert seen.setdefault(canonical(describe({"x": value})), value) == value
