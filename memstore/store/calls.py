"""Gather what bears on a call, decide, and record the decision with what it spends."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from itertools import product
from typing import Any, NamedTuple

from memstore.authorize.call import FIELDS, PATH_FIELDS, Call
from memstore.authorize.decide import Facts, Spent, charges, decide
from memstore.authorize.grant import Grant
from memstore.authorize.paths import covering_patterns
from memstore.model import namespaces
from memstore.model.actions import Action, Authorization, Verdict, recalled_action, strictest
from memstore.model.times import from_epoch
from memstore.storage.backend import ONE_CALL
from memstore.store.engine import Engine
from memstore.store.grants import facts_about, microseconds, parse, role_of
from memstore.store.recalling import covering_policies
from memstore.store.session import Session


class Ruling(NamedTuple):
    call: Call
    facts: Facts
    answer: Authorization

    @property
    def charges(self) -> dict[str, Spent]:
        """What its grants will have spent once the call is made."""
        grant_id = self.answer.grant_id
        return charges(self.facts.grants[grant_id], self.call, self.facts) if self.answer and grant_id else {}


def authorize(
    engine: Engine, actor: str, call: Call, *, dry_run: bool, now: datetime | None, also_in: str | None = None
) -> Authorization:
    with engine.reading() if dry_run else engine.writing(ONE_CALL) as session:
        ruling = rule_on(session, call, now or from_epoch(session.now), also_in=also_in)
        if not dry_run:
            # Like any field of a call, the name may be free text, unless the host has used it in a grant.
            known = any(grant.agent_id == call.agent_id for grant in ruling.facts.grants.values())
            record(session, actor, ruling, {"agent_id": call.agent_id} if known else {}, ruling.charges)
    return ruling.answer


def rule_on(
    session: Session,
    call: Call,
    now: datetime,
    *,
    about: Iterable[str] = (),
    approval: Grant | None = None,
    also_in: str | None = None,
    spent: Mapping[str, Spent] | None = None,
) -> Ruling:
    """`about` is further texts that a policy may cover, and `also_in` a further namespace that restricts.

    `spent` is what calls that are decided together with this one will have spent.
    """
    table = session.grants
    spellings = {name: [getattr(call, name)] for name in FIELDS}
    spellings |= {name: sorted(covering_patterns(getattr(call, name))) for name in PATH_FIELDS}
    within = [*namespaces.ancestors(call.namespace), call.namespace]
    places = [call.namespace, also_in] if also_in else [call.namespace]
    instant = microseconds(now)

    def matching(agents: Iterable[str], within: list[str]) -> list[Grant]:
        return [
            parse(Grant, found)
            for found in table.matching(spellings | {"agent_id": [*agents]}, within, instant)
        ]

    own = [*matching([call.agent_id], within), *([approval] if approval else [])]
    facts = facts_about(session, own, to_spend=True)
    # What restricts the holders of a delegated grant's ancestors restricts it too.
    holders = {grant.agent_id for grant in facts.grants.values()} - {call.agent_id}
    if holders or also_in:
        everywhere = [*{name for place in places for name in (*namespaces.ancestors(place), place)}]
        found = matching({call.agent_id, *holders}, everywhere)
        restrictions = {grant.id: grant for grant in found if grant.decision is not Verdict.ALLOW}
        facts = replace(facts, grants={**facts.grants, **restrictions}, also_in=also_in)
    facts = replace(
        facts,
        roles={agent: role for agent in {call.agent_id, *holders} if (role := role_of(session, agent))},
        policies=_policies(session, places, [call.text, *about]),
        approval=approval,
        spent={**facts.spent, **(spent or {})},
    )
    answer = decide(call, facts, now)
    if answer.decision is Verdict.VERIFY_FIRST and answer.grant_id is None:
        # These cannot change the decision. They explain it.
        near = facts_about(
            session, (parse(Grant, found) for found in table.near_misses(spellings, within, instant))
        )
        facts = replace(facts, grants={**near.grants, **facts.grants}, spent={**near.spent, **facts.spent})
        answer = replace(answer, reasons=decide(call, facts, now).reasons)
    return Ruling(call, facts, answer)


def _policies(session: Session, places: list[str], texts: list[str]) -> dict[str, Action]:
    actions: dict[str, Action] = {}
    for namespace, text in product(places, set(texts)):
        for policy in covering_policies(session, namespace, text):
            action = recalled_action(policy.fields, sensitive=bool(policy.classes))
            actions[policy.name] = strictest([action, actions.get(policy.name, action)])
    return actions


def record(
    session: Session, actor: str, ruling: Ruling, detail: Mapping[str, Any], after: Mapping[str, Spent]
) -> int:
    """Log a ruling, and what grants have spent `after` it, in the deciding transaction."""
    call, _, answer = ruling
    spent = {grant_id: session.grants.spend(grant_id, *figures) for grant_id, figures in after.items()}
    entry = {
        "reasons": answer.reasons,
        "grant_id": answer.grant_id,
        "request_id": answer.request_id,
        "spent": spent,
        # After a lost commit, a rival's entry for the same use must not be taken for this one.
        "attempt": spent and session.tx.sharing and os.urandom(8).hex(),
    }
    return session.log.append(
        "authorize",
        actor,
        outcome=answer.decision,
        namespace=call.namespace,
        detail={**detail, **{key: value for key, value in entry.items() if value}},
    )
