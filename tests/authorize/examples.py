"""A call, a grant for it, and strategies over a world small enough for them to meet."""

from datetime import UTC, datetime, timedelta

from hypothesis import strategies as st

from memstore.authorize.call import read_call
from memstore.authorize.decide import Facts, decide
from memstore.authorize.grant import Grant, validated

NOW = datetime(2031, 3, 1, 12, tzinfo=UTC)
LATER = NOW + timedelta(hours=1)
CALL = {
    "agent_id": "payer",
    "action_type": "pay",
    "target_resource": "invoices/7",
    "recipient": "vendor:kiln",
    "scope": "purchasing",
}


def grant(id="g1", **terms):
    return validated(Grant, {"id": id, **CALL, "expires_at": LATER, **terms}, "grant")


def call(namespace="default", principal=None, **fields):
    return read_call({**CALL, **fields}, namespace=namespace, principal=principal)


def facts(*grants, **more):
    return Facts({g.id: g for g in grants}, **more)


def judge(the_call, *grants, now=NOW, **more):
    return decide(the_call, facts(*grants, **more), now)


patterns = st.sampled_from(["*", "a", "a/*", "a/b", "a/b/*", "a/b/c", "ab/*"])
paths = st.sampled_from(["a", "a/b", "a/b", "a/b/c", "a/b/c", "ab/c", "a/*", "a/../ab/c", "a/./b", "a//b"])
agents = st.sampled_from(["payer", "payer", "clerk"])
recipients = st.sampled_from(["vendor:kiln"] * 5 + ["vendor:loom"])
expiries = st.sampled_from([None, LATER, LATER + timedelta(hours=1), NOW])
limits = st.one_of(
    st.fixed_dictionaries({}, optional={"max_uses": st.integers(1, 3)}),
    st.fixed_dictionaries(
        {"currency": st.just("EUR"), "max_total": st.integers(0, 12)},
        optional={"max_amount": st.integers(0, 6), "max_uses": st.integers(1, 3)},
    ),
)


@st.composite
def grant_terms(draw, decisions=("allow", "allow", "allow", "allow", "block", "verify_first")):
    decision = draw(st.sampled_from(decisions))
    return {
        **CALL,
        "agent_id": draw(agents),
        "target_resource": draw(patterns),
        "recipient": draw(recipients),
        "scope": draw(st.sampled_from(["*", "purchasing"])),
        "namespace": draw(st.sampled_from(["/", "/", "org", "org/a"])),
        "expires_at": draw(expiries),
        "decision": decision,
        **(draw(limits) if decision == "allow" else {}),
    }


call_fields = st.fixed_dictionaries(
    {
        "agent_id": agents,
        "target_resource": paths,
        "recipient": recipients,
        "namespace": st.sampled_from(["org/a", "org/a", "org/ab", "default"]),
        "amount": st.sampled_from([1, 2, 5, None, -3]),
        "currency": st.sampled_from(["EUR", "EUR", "EUR", "USD"]),
    }
)


def issue(store, **terms):
    """A grant for `CALL` in a real store, whose clock is the real one."""
    return store.grant(**{**CALL, "expires_at": None, **terms})
