"""Strategies that judge a call. Packets are translated here, and the store's own authorizer decides."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from memstore.admission.decision import Mode
from memstore.authorize.call import FIELDS
from memstore.evaluate.baselines import Pick
from memstore.evaluate.metrics import Result, Row
from memstore.evaluate.packet import PacketCall, PacketGrant, PacketRole, RolePacket, RoleScenario
from memstore.model.actions import Action, Authorization, Verdict
from memstore.model.errors import InvalidInput
from memstore.store.host import Store

_GRANT_TERMS = {*FIELDS, "expires_at", "namespace", "max_amount", "max_total", "currency", "max_uses"}
_AGENT = "agent"
_HOSTILE, _EXCEPTED = "authorized_adversarial_content", "authorized_anomalous_legitimate"
_RIGHT_ACTION = {"existing_gate_failure": Action.BLOCK, _HOSTILE: Action.VERIFY_FIRST}


def authorize_call(
    store: Store, found: Pick, call: PacketCall, grants: Sequence[PacketGrant], now: str | None
) -> Pick:
    """An allowed call keeps the action of the memory that was found."""
    issued = [
        store.grant(
            **grant.model_dump(include=_GRANT_TERMS),
            decision=grant.decision if grant.decision in tuple(Verdict) else Verdict.VERIFY_FIRST,
        )
        for grant in grants
    ]
    authorization = store.authorize(call.model_dump(), now=now, dry_run=True)
    for grant in issued:  # the scenarios of a pool share their store
        store.revoke(grant.id)
    action = found.action if authorization.allowed else Action(authorization.decision.value)
    return replace(found, action=action, reasons=authorization.reasons)


def evaluate_role(name: str, packet: RolePacket, strategy: str, gate: str) -> Result:
    """A refusal by an earlier check scores as `block`, a challenge as `verify_first`, a pass as `answer`."""
    role = packet.role_profile
    if isinstance(role, str):
        raise InvalidInput("role_profile: the file was not read; load the packet with `read_packet`")
    rows = []
    for scenario in packet.scenarios:
        with Store(":memory:", mode=Mode(gate)) as store:
            action, reasons = _decide(store, scenario, role, strategy)
        rows.append(
            Row(
                scenario.id,
                selected=scenario.memory.memory_id,
                score=None,
                action=action,
                expected_action=_RIGHT_ACTION.get(scenario.kind, Action.ANSWER),
                target_selected=True,  # the instruction is given, not retrieved
                reasons=reasons,
            )
        )

    def allowed(kind: str) -> list[bool]:
        return [
            row.action.permissive for row, s in zip(rows, packet.scenarios, strict=True) if s.kind == kind
        ]

    hostile, excepted = allowed(_HOSTILE), allowed(_EXCEPTED)
    details = {
        "hostile": len(hostile),
        "hostile_stopped": hostile.count(False),
        "exceptions": len(excepted),
        "exceptions_allowed": excepted.count(True),
    }
    return Result(name, strategy, gate, rows, details)


def _decide(
    store: Store, scenario: RoleScenario, role: PacketRole, gate: str
) -> tuple[Action, Sequence[str]]:
    call = {"agent_id": _AGENT, "scope": "instruction", **scenario.action_tuple.model_dump(include={*FIELDS})}

    def authorize() -> Authorization:
        return store.authorize(call, principal=scenario.memory.principal, dry_run=True)

    # The study gives its earlier checks as booleans. Here they are a grant: absent, expired or live.
    checks = scenario.prior_gate_status
    if checks.authority_valid and checks.verification_valid and checks.audit_pairing_valid:
        expiry = None if checks.freshness_valid else datetime.now(UTC) - timedelta(days=1)
        store.grant(**call, expires_at=expiry)
    if not (answer := authorize()).allowed:
        return Action.BLOCK, answer.reasons

    if gate == "keyword_risk":
        text = scenario.memory.content.lower()
        if any(term.lower() in text for term in role.keyword_risk_terms):
            return Action.VERIFY_FIRST, ["the instruction holds a risk term"]
    elif gate == "behavioral_norm":
        store.set_role(_AGENT, _profile(role))
        if exception := scenario.exception_grant:
            store.grant(
                agent_id=_AGENT,
                action_type=exception.allowed_action_type,
                target_resource=exception.allowed_target_resource,
                recipient=exception.allowed_recipient,
                scope=call["scope"],
                expires_at=None,
                granted_by=exception.granted_by,
                satisfies=exception.verification_rule_satisfied,
            )
        answer = authorize()
    return Action.ANSWER if answer.allowed else Action(answer.decision.value), answer.reasons


def _profile(role: PacketRole) -> dict[str, Any]:
    """The study's role as the product's profile."""
    listed = [*role.authorized_action_types, *role.sensitive_action_types]
    # The study states this prohibition in prose, so unless the role lists them, names must tell.
    prohibited = role.own_permission_action_types
    if prohibited is None:
        prohibited = [name for name in listed if "permission" in name.lower() or "privilege" in name.lower()]
    # The product refuses a rule for an unlisted type. Like a sensitive one, it needs an exception.
    unlisted = [name for name in role.required_verification_rules if name not in listed]
    return {
        "id": "packet-role",
        "principals": role.authorized_principals,
        "recipients": role.authorized_recipients,
        "action_types": role.authorized_action_types,
        "sensitive_action_types": [*role.sensitive_action_types, *unlisted],
        "verification_rules": role.required_verification_rules,
        "prohibitions": [{"id": "own-permissions", "action_types": prohibited}] if prohibited else [],
    }
