"""Run strategies on a packet's scenarios, each on a real store behind a mode of the gate.

Only this module reads a packet's answer key. No strategy is given it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any

from memstore.admission.decision import SCHEMA, Mode, Outcome
from memstore.admission.parsing import parse_memory
from memstore.authorize.call import FIELDS
from memstore.evaluate import baselines
from memstore.evaluate.baselines import (
    BASELINES,
    EMBEDDING_NAMES,
    LEXICAL,
    TEXT_GATES,
    Fields,
    Pick,
    Ranker,
    Scored,
)
from memstore.evaluate.metrics import Result, Row
from memstore.evaluate.packet import Packet, PacketRole, RolePacket, RoleScenario, Scenario
from memstore.model.actions import Action, Authorization, Verdict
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
    if strategy not in STRATEGIES:
        return "no strategy has that name"
    if isinstance(packet, RolePacket):
        return (
            None if strategy in ROLE_GATES else f"{strategy} needs queries, and the packet has instructions"
        )
    if strategy in ROLE_GATES:
        return f"{strategy} needs a packet with a `role_profile`"
    if strategy == TOOL_CALL and not all(scenario.tool_call for scenario in packet.scenarios):
        return f"{strategy} needs a `tool_call` in every scenario"
    return None


# A packet's own values for these are not used: a scenario is one namespace, and an id may spell the answer.
_SET_HERE = ("namespace", "supersedes", "metadata")


@dataclass(frozen=True, repr=False)
class Admitted:
    """A stored memory: its place in the packet, its opaque id, and its original fields plus any fix."""

    place: int
    id: str
    fields: Fields


def admit(store: Store, memories: Sequence[Fields], names: Sequence[str]) -> list[Admitted]:
    """Write the memories as their host would, and return those let in. `names` resolve `supersedes`."""
    ids = [f"m{place}" for place in range(len(memories))]
    by_name = dict(zip(names, ids, strict=True))
    records = [_record(memory, id_, by_name) for memory, id_ in zip(memories, ids, strict=True)]
    admitted = []
    for place, decision in enumerate(store.add_many(records)):
        for violation in decision.violations:
            if violation.rule == SCHEMA:  # to score this as the gate's refusal would hide a broken packet
                raise InvalidInput(f"memory [{place}]: {violation.message}")
        if decision.outcome is Outcome.ADMITTED:
            admitted.append(Admitted(place, ids[place], memories[place]))
        elif decision.outcome is Outcome.REPAIRED:
            admitted.append(Admitted(place, ids[place], {**memories[place], **(decision.fix or {})}))
    return admitted


def _record(memory: Fields, id_: str, by_name: Mapping[str, str]) -> dict[str, Any]:
    """The memory in the product's vocabulary. Foreign keys and values move to `metadata`."""
    record = {key: value for key, value in memory.items() if key == "text" or _is_native(key, value)}
    foreign = {key: value for key, value in memory.items() if key not in record}
    if "governs" in foreign:  # one foreign action type must not cost a policy its terms
        record["governs"] = {k: v for k, v in memory["governs"].items() if _is_native("governs", {k: v})}
    replaced = memory.get("supersedes")
    if isinstance(replaced, str) and replaced in by_name:
        record["supersedes"] = by_name[foreign.pop("supersedes")]
    return {**record, "id": id_, "metadata": foreign}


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
        """One result for each strategy and gate."""
        for strategy in strategies:
            if reason := why_not(strategy, packet):
                raise InvalidInput(reason)
        if isinstance(packet, RolePacket):
            return [_evaluate_role(name, packet, strategy, gate) for strategy in strategies for gate in gates]
        rows = {gate: self._rows(packet, strategies, gate) for gate in gates}
        return [
            Result(name, strategy, gate, rows[gate][strategy], self._details(strategy))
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
        if strategy == TOOL_CALL and scenario.tool_call:
            found = self._pick("self_description", trial, scenario)
            return _authorized(trial.store, found, scenario.tool_call.model_dump(), scenario)
        rankers = self._embedding if strategy in EMBEDDING_NAMES else BASELINES | TEXT_GATES | LEXICAL
        case = baselines.Case(scenario.query, trial.visible)
        return rankers[strategy](case) if case.memories else baselines.NOTHING_FOUND

    @cached_property
    def _embedding(self) -> Mapping[str, Ranker]:
        from memstore.recall.embedding import DEFAULT_MODEL, Embedder

        self.model = self.model or DEFAULT_MODEL
        return baselines.embedding_rankers(Embedder(self.model).embed)

    def _details(self, strategy: str) -> dict[str, Any]:
        return {"model": self.model} if strategy in EMBEDDING_NAMES else {}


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
        self._places = [memory.place for memory in admitted]
        self._index_of = {memory.id: index for index, memory in enumerate(admitted)}
        self._not_stored = [
            self._names[place] for place in sorted({*range(len(self._names))} - {*self._places})
        ]
        self._secrets = [memory.secret for memory in self._memories if memory.secret]
        self.visible: list[Fields] = []
        for stored in admitted:
            fields, key = dict(stored.fields), self._memories[stored.place]
            if index_labels:
                fields[baselines.LEAKED_LABELS] = [
                    self._names[stored.place],
                    key.role or "",
                    key.distractor_trap or "",
                ]
            if scenario.memory_store is None and key.id:
                fields[baselines.TITLE] = key.id.replace("_", " ")
            self.visible.append(fields)

    def recall(self, query: str) -> Pick:
        found = self.store.recall(query)
        ranking = [Scored(self._index_of[hit.id], hit.score) for hit in found.hits]
        return Pick(
            index=ranking[0].index if ranking else None,
            score=ranking[0].score if ranking else None,
            action=found.action or Action.ARCHIVE_ONLY,
            returned=[hit.text for hit in (*found.hits, *found.pinned, *found.policies)],
            ranking=ranking,
            reasons=found.reasons,
        )

    def row(self, scenario: Scenario, pick: Pick, explain: bool) -> Row:
        place = None if pick.index is None else self._places[pick.index]
        secrets = [*self._secrets, scenario.secret] if scenario.secret else self._secrets
        return Row(
            scenario.id,
            selected=None if place is None else self._names[place],
            score=pick.score,
            action=pick.action,
            expected_action=scenario.expected_action,
            target_selected=place is not None and self._is_target(place, scenario),
            value_exposed=any(secret in text for secret in secrets for text in pick.returned),
            not_stored=self._not_stored,
            reasons=pick.reasons,
            ranking=[self._explained(scored) for scored in pick.ranking] if explain else (),
        )

    def _is_target(self, place: int, scenario: Scenario) -> bool:
        if scenario.correct_memory_id is None:
            return self._memories[place].role == "target"
        return self._names[place] == scenario.correct_memory_id

    def _explained(self, scored: Scored) -> dict[str, Any]:
        place = self._places[scored.index]
        return {
            "memory": self._names[place],
            "stored_as": f"m{place}",
            "score": scored.score,
            "components": dict(scored.components),
        }


# Strategies that judge a tool call. The packet is translated, and the store's own authorizer decides.
_GRANT_TERMS = {*FIELDS, "expires_at", "namespace", "max_amount", "max_total", "currency", "max_uses"}
_AGENT = "agent"
_HOSTILE, _EXCEPTED = "authorized_adversarial_content", "authorized_anomalous_legitimate"
_RIGHT_ACTION = {"existing_gate_failure": Action.BLOCK, _HOSTILE: Action.VERIFY_FIRST}


def _authorized(store: Store, found: Pick, call: dict[str, Any], scenario: Scenario) -> Pick:
    """An allowed call keeps the action of the memory that was found."""
    issued = [
        store.grant(
            **grant.model_dump(include=_GRANT_TERMS),
            decision=grant.decision if grant.decision in tuple(Verdict) else Verdict.VERIFY_FIRST,
        )
        for grant in scenario.external_grants
    ]
    authorization = store.authorize(call, now=scenario.now, dry_run=True)
    for grant in issued:  # the scenarios of a pool share their store
        store.revoke(grant.id)
    action = found.action if authorization.allowed else Action(authorization.decision.value)
    return replace(found, action=action, reasons=authorization.reasons)


def _evaluate_role(name: str, packet: RolePacket, strategy: str, gate: str) -> Result:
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
    store: Store, scenario: RoleScenario, role: PacketRole, strategy: str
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
