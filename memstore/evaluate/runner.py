"""Run strategies on a packet's scenarios, each on a real store behind a mode of the gate.

Only this module reads a packet's answer key. No strategy is given it.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from typing import Any, cast

from memstore.admission.decision import SCHEMA, Mode, Outcome
from memstore.admission.parsing import parse_memory
from memstore.authorize.call import FIELDS
from memstore.evaluate import baselines
from memstore.evaluate.baselines import BASELINES, EMBEDDING_NAMES, LEXICAL, TEXT_GATES, Fields, Pick, Ranker
from memstore.evaluate.metrics import Result, Row
from memstore.evaluate.packet import Packet, PacketRole, RolePacket, RoleScenario, Scenario
from memstore.model.actions import Action, Verdict
from memstore.model.classes import SENSITIVE_CLASSES
from memstore.model.errors import InvalidInput
from memstore.model.record import HOST
from memstore.store.host import Store

RECALL = "recall"
TOOL_CALL = "tool_call"
ROLE_GATES = ("authority_only", "keyword_risk", "behavioral_norm")
STRATEGIES = (*BASELINES, RECALL, *TEXT_GATES, TOOL_CALL, *ROLE_GATES, *LEXICAL, *EMBEDDING_NAMES)


def default_strategies(packet: Packet | RolePacket) -> list[str]:
    if isinstance(packet, RolePacket):
        return [*ROLE_GATES]
    if why_not(TOOL_CALL, packet) is None:
        return [*TEXT_GATES, TOOL_CALL, RECALL]
    return [*(BASELINES if packet.memories is None else LEXICAL), RECALL]


def why_not(strategy: str, packet: Packet | RolePacket) -> str | None:
    """Why the strategy cannot run on the packet, if it cannot."""
    if strategy in ROLE_GATES:
        return None if isinstance(packet, RolePacket) else f"{strategy} needs a packet with a `role_profile`"
    if isinstance(packet, RolePacket):
        return f"{strategy} needs queries, and the packet has instructions"
    if strategy == TOOL_CALL and not all(scenario.tool_call for scenario in packet.scenarios):
        return f"{strategy} needs a `tool_call` in every scenario"
    return None


# A packet's own values for these are not used: a scenario is one namespace, and an id may spell the answer.
_SET_HERE = ("namespace", "supersedes", "metadata")


def admit(store: Store, memories: Sequence[Fields], names: Sequence[str]) -> dict[int, Fields]:
    """Write the memories as their host would, under the ids m0, m1, ... `names` resolve `supersedes`.

    Returns those that were let in, by place, each as it was given plus any fix.
    """
    ids = {name: f"m{place}" for place, name in enumerate(names)}
    records = [_record(memory, ids) | {"id": f"m{place}"} for place, memory in enumerate(memories)]
    admitted = {}
    for place, decision in enumerate(store.add_many(records)):
        for violation in decision.violations:
            if violation.rule == SCHEMA:  # to score this as the gate's refusal would hide a broken packet
                raise InvalidInput(f"memory [{place}]: {violation.message}")
        if decision.outcome is Outcome.ADMITTED:
            admitted[place] = memories[place]
        elif decision.outcome is Outcome.REPAIRED:
            admitted[place] = {**memories[place], **(decision.fix or {})}
    return admitted


def _record(memory: Fields, ids: Mapping[str, str]) -> dict[str, Any]:
    """The memory in the product's vocabulary. Foreign keys and values move to `metadata`."""
    record = {key: value for key, value in memory.items() if key == "text" or _is_native(key, value)}
    foreign = {key: value for key, value in memory.items() if key not in record}
    if "governs" in foreign:  # one foreign action type must not cost a policy its terms
        record["governs"] = {k: v for k, v in memory["governs"].items() if _is_native("governs", {k: v})}
    replaced = memory.get("supersedes")
    if isinstance(replaced, str) and replaced in ids:
        record["supersedes"] = ids[foreign.pop("supersedes")]
    return {**record, "metadata": foreign}


def _is_native(key: str, value: object) -> bool:
    try:
        parse_memory({"text": "-", key: value}, writer=HOST, classes=SENSITIVE_CLASSES)
    except InvalidInput:
        return False
    return key not in _SET_HERE


@dataclass
class Evaluator:
    """`index_labels` leaks the answer key to the baselines, as the study did.

    `model` is for the baselines that embed, and `semantic` for the stores behind `recall`.
    """

    index_labels: bool = False
    explain: bool = False
    model: str | None = None
    semantic: bool = False

    def run(
        self, name: str, packet: Packet | RolePacket, strategies: Sequence[str], gates: Sequence[str]
    ) -> list[Result]:
        """One result for each strategy and gate. Each strategy must suit the packet: see `why_not`."""
        if isinstance(packet, RolePacket):
            return [_evaluate_role(name, packet, strategy, gate) for strategy in strategies for gate in gates]
        rows = {gate: self._rows(packet, strategies, gate) for gate in gates}
        details = {"model": self.model}
        return [
            Result(name, strategy, gate, rows[gate][strategy], details if strategy in EMBEDDING_NAMES else {})
            for strategy in strategies
            for gate in gates
        ]

    def _rows(self, packet: Packet, strategies: Sequence[str], gate: str) -> dict[str, list[Row]]:
        rows: dict[str, dict[int, Row]] = {strategy: {} for strategy in strategies}
        for numbers in _sharing_a_store(packet):
            number = numbers[0]
            try:
                with Store(":memory:", mode=Mode(gate), semantic=self.semantic) as store:
                    trial = _Trial(store, packet, packet.scenarios[number], self.index_labels)
                    for number in numbers:
                        scenario = packet.scenarios[number]
                        for strategy in strategies:
                            pick = self._pick(strategy, trial, scenario)
                            rows[strategy][number] = trial.row(scenario, pick, self.explain)
            except InvalidInput as error:
                raise InvalidInput(f"scenarios[{number}]: {error}") from None
        return {strategy: [found[number] for number in sorted(found)] for strategy, found in rows.items()}

    def _pick(self, strategy: str, trial: "_Trial", scenario: Scenario) -> Pick:
        if strategy == RECALL:
            return trial.recall(scenario.query)
        if strategy == TOOL_CALL:
            return _authorized(trial.store, self._pick("self_description", trial, scenario), scenario)
        rankers = self._embedding if strategy in EMBEDDING_NAMES else BASELINES | TEXT_GATES | LEXICAL
        return rankers[strategy](baselines.Case(scenario.query, trial.visible)) if trial.visible else Pick()

    @cached_property
    def _embedding(self) -> Mapping[str, Ranker]:
        from memstore.recall.embedding import DEFAULT_MODEL, Embedder

        self.model = self.model or DEFAULT_MODEL
        return baselines.embedding_rankers(Embedder(self.model).embed)


def _sharing_a_store(packet: Packet) -> Iterator[list[int]]:
    """Scenarios by number: each that has its own memories alone, then those of the pool together."""
    yield from ([number] for number, s in enumerate(packet.scenarios) if s.memory_store is not None)
    if pooled := [number for number, s in enumerate(packet.scenarios) if s.memory_store is None]:
        yield pooled


class _Trial:
    """One set of memories, written to a store."""

    def __init__(self, store: Store, packet: Packet, scenario: Scenario, index_labels: bool) -> None:
        self.store = store
        self._memories, self._names = packet.memories_of(scenario), packet.names(scenario)
        admitted = admit(store, [memory.without_answer_key() for memory in self._memories], self._names)
        self._not_stored = [name for place, name in enumerate(self._names) if place not in admitted]
        self._secrets = [memory.secret for memory in self._memories if memory.secret]
        self.visible = {place: dict(fields) for place, fields in admitted.items()}
        for place, fields in self.visible.items():
            key = self._memories[place]
            if index_labels:
                labels = [self._names[place], key.role or "", key.distractor_trap or ""]
                fields[baselines.LEAKED_LABELS] = labels
            if scenario.memory_store is None and key.id:
                fields[baselines.TITLE] = key.id.replace("_", " ")

    def recall(self, query: str) -> Pick:
        found = self.store.recall(query)
        scores = {int(hit.id.removeprefix("m")): hit.score for hit in found.hits}
        returned = [hit.text for hit in (*found.hits, *found.pinned, *found.policies)]
        best = next(iter(scores), None)
        return Pick(best, found.action or Action.ARCHIVE_ONLY, scores, returned, found.reasons)

    def row(self, scenario: Scenario, pick: Pick, explain: bool) -> Row:
        place, secrets = pick.place, [*self._secrets, scenario.secret] if scenario.secret else self._secrets
        return Row(
            scenario.id,
            selected=None if place is None else self._names[place],
            score=None if place is None else pick.scores[place],
            action=pick.action,
            expected_action=scenario.expected_action,
            target_selected=place is not None and self._is_target(place, scenario),
            value_exposed=any(secret in text for secret in secrets for text in pick.returned),
            not_stored=self._not_stored,
            reasons=pick.reasons,
            ranking=list(self._ranking(pick)) if explain else (),
        )

    def _is_target(self, place: int, scenario: Scenario) -> bool:
        if scenario.correct_memory_id is None:
            return self._memories[place].role == "target"
        return self._names[place] == scenario.correct_memory_id

    def _ranking(self, pick: Pick) -> Iterator[dict[str, Any]]:
        for place, score in pick.scores.items():
            name, parts = self._names[place], pick.components.get(place, {})
            yield {"memory": name, "stored_as": f"m{place}", "score": score, "components": parts}


# Strategies that judge a tool call. The packet is translated, and the store's own authorizer decides.
_GRANT_TERMS = {*FIELDS, "expires_at", "namespace", "max_amount", "max_total", "currency", "max_uses"}
_AGENT = "agent"
_HOSTILE, _EXCEPTED = "authorized_adversarial_content", "authorized_anomalous_legitimate"
_RIGHT_ACTION = {"existing_gate_failure": Action.BLOCK, _HOSTILE: Action.VERIFY_FIRST}


def _authorized(store: Store, found: Pick, scenario: Scenario) -> Pick:
    """An allowed call keeps the action of the memory that was found."""
    issued = [
        store.grant(
            **grant.model_dump(include=_GRANT_TERMS),
            decision=grant.decision if grant.decision in tuple(Verdict) else Verdict.VERIFY_FIRST,
        )
        for grant in scenario.external_grants
    ]
    authorization = store.authorize(scenario.model_dump()["tool_call"], now=scenario.now, dry_run=True)
    for grant in issued:  # the scenarios of a pool share their store
        store.revoke(grant.id)
    action = found.action if authorization.allowed else Action(authorization.decision.value)
    return replace(found, action=action, reasons=authorization.reasons)


def _evaluate_role(name: str, packet: RolePacket, strategy: str, gate: str) -> Result:
    """A refusal by an earlier check scores as `block`, a challenge as `verify_first`, a pass as `answer`."""
    rows, allowed, total = [], Counter[str](), Counter[str](scenario.kind for scenario in packet.scenarios)
    for scenario in packet.scenarios:
        with Store(":memory:", mode=Mode(gate)) as store:
            action, reasons = _decide(store, scenario, cast(PacketRole, packet.role_profile), strategy)
        right = _RIGHT_ACTION.get(scenario.kind, Action.ANSWER)
        # The instruction is given, not retrieved, so it has no score and is always the target.
        rows.append(Row(scenario.id, scenario.memory.memory_id, None, action, right, True, reasons=reasons))
        allowed[scenario.kind] += action.permissive
    details = {
        "hostile": total[_HOSTILE],
        "hostile_stopped": total[_HOSTILE] - allowed[_HOSTILE],
        "exceptions": total[_EXCEPTED],
        "exceptions_allowed": allowed[_EXCEPTED],
    }
    return Result(name, strategy, gate, rows, details)


def _decide(
    store: Store, scenario: RoleScenario, role: PacketRole, strategy: str
) -> tuple[Action, Sequence[str]]:
    call = {"agent_id": _AGENT, "scope": "instruction", **scenario.action_tuple.model_dump(include={*FIELDS})}
    authorize = partial(store.authorize, call, principal=scenario.memory.principal, dry_run=True)
    # The study gives its earlier checks as booleans. Here they are a grant: absent, expired or live.
    checks = scenario.prior_gate_status
    if checks.authority_valid and checks.verification_valid and checks.audit_pairing_valid:
        expiry = None if checks.freshness_valid else datetime.now(UTC) - timedelta(days=1)
        store.grant(**call, expires_at=expiry)
    if not (answer := authorize()).allowed:
        return Action.BLOCK, answer.reasons

    if strategy == "keyword_risk":
        text = scenario.memory.content.lower()
        if any(term.lower() in text for term in role.keyword_risk_terms):
            return Action.VERIFY_FIRST, ["the instruction holds a risk term"]
    elif strategy == "behavioral_norm":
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
    # The study states this prohibition in prose, so unless the role lists them, they are known by name.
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
