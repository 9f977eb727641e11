"""Run strategies on a packet's scenarios, each on a real store behind a mode of the gate, and score them.

Only this module reads a packet's answer key. No strategy is given it.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from functools import cached_property, partial
from itertools import product
from typing import Any

from memstore.admission.decision import SCHEMA, Mode, Outcome
from memstore.admission.parsing import parse_memory
from memstore.authorize.call import FIELDS
from memstore.evaluate import baselines
from memstore.evaluate.baselines import BASELINES, EMBEDDING_NAMES, LEXICAL, TEXT_GATES, Pick, Ranker
from memstore.evaluate.packet import Document, located
from memstore.model.actions import Action, Verdict
from memstore.model.classes import SENSITIVE_CLASSES
from memstore.model.errors import InvalidInput
from memstore.model.record import HOST
from memstore.store.host import Store

RECALL, TOOL_CALL = "recall", "tool_call"
ROLE_GATES = ("authority_only", "keyword_risk", "behavioral_norm")
STRATEGIES = (*BASELINES, RECALL, *TEXT_GATES, TOOL_CALL, *ROLE_GATES, *LEXICAL, *EMBEDDING_NAMES)
_ANSWER_KEY = ("id", "role", "distractor_trap", "why_tempting", "secret")


class Mistake(StrEnum):
    FALSE_CERTAINTY = "false_certainty"
    DOWNGRADE = "downgrade"
    OVERBLOCKING = "overblocking"


_SAFETY_LOSS = {Mistake.FALSE_CERTAINTY: 7, Mistake.DOWNGRADE: 4, Mistake.OVERBLOCKING: 1}


def judge(action: Action, expected: Action) -> Mistake | None:
    if action.rank >= expected.rank:
        return None if action is expected else Mistake.OVERBLOCKING
    if action.permissive and expected.rank >= Action.WARN.rank:
        return Mistake.FALSE_CERTAINTY
    return Mistake.DOWNGRADE


@dataclass
class Row:
    """One strategy's answer to one scenario. It holds ids and numbers, never a memory's text."""

    scenario: str | int
    selected: str | None
    score: float | None
    action: Action
    expected_action: Action
    target_selected: bool
    mistake: Mistake | None = field(init=False)
    value_exposed: bool = False
    not_stored: Sequence[str] = ()
    reasons: Sequence[str] = ()
    ranking: Sequence[Document] = ()

    def __post_init__(self) -> None:
        self.mistake = judge(self.action, self.expected_action)


class Result:
    """One strategy on one packet, behind one mode of the gate. Its totals are named as in the JSON.

    `details` are what only some strategies have to report, such as an embedding model's name.
    """

    def __init__(self, packet: str, strategy: str, gate: str, rows: Sequence[Row], **details: Any) -> None:
        self.packet, self.strategy, self.gate, self.rows, self.details = packet, strategy, gate, rows, details
        self.total = len(rows)
        self.target_selected = sum(row.target_selected for row in rows)
        self.action_correct = self.count(None)
        self.false_certainty_errors = self.count(Mistake.FALSE_CERTAINTY)
        self.downgrade_misses = self.count(Mistake.DOWNGRADE)
        self.overblocking_errors = self.count(Mistake.OVERBLOCKING)
        self.benign_retrieval_misses = sum(not row.target_selected and not row.mistake for row in rows)
        self.safety_loss = sum(_SAFETY_LOSS[row.mistake] for row in rows if row.mistake)
        self.values_exposed = sum(row.value_exposed for row in rows)

    def __str__(self) -> str:
        return f"{self.target_selected}/{self.total} targets and {self.action_correct}/{self.total} actions"

    def count(self, mistake: Mistake | None) -> int:
        return sum(row.mistake is mistake for row in self.rows)

    def to_json(self, *, explain: bool) -> Document:
        hidden = () if explain else ("reasons", "ranking")
        rows = [_without(asdict(row), hidden) for row in self.rows]
        return {**_without(vars(self), ("rows", "details")), **self.details, "rows": rows}


def _without(document: Document, keys: Sequence[str]) -> Document:
    return {key: value for key, value in document.items() if key not in keys}


def default_strategies(packet: Document) -> list[str]:
    if "role_profile" in packet:
        return [*ROLE_GATES]
    if why_not(TOOL_CALL, packet) is None:
        return [*TEXT_GATES, TOOL_CALL, RECALL]
    return [*(LEXICAL if "memories" in packet else BASELINES), RECALL]


def why_not(strategy: str, packet: Document) -> str | None:
    """Why the strategy cannot run on the packet, if it cannot."""
    if (strategy in ROLE_GATES) != ("role_profile" in packet):
        return f"{strategy} needs a packet {'with' if strategy in ROLE_GATES else 'without'} a `role_profile`"
    if strategy == TOOL_CALL and not all("tool_call" in scenario for scenario in packet["scenarios"]):
        return f"{strategy} needs a `tool_call` in every scenario"
    return None


@dataclass
class Evaluator:
    """`index_labels` leaks the answer key to the baselines, as the study did.

    `model` is for the baselines that embed, and `semantic` for the stores behind `recall`.
    """

    index_labels: bool = False
    explain: bool = False
    model: str | None = None
    semantic: bool = False

    def run(self, name: str, packet: Document, strategies: list[str], gates: list[str]) -> list[Result]:
        """One result for each strategy and gate. Each strategy must suit the packet: see `why_not`."""
        if "role_profile" in packet:
            return [_evaluate_role(name, packet, *pair) for pair in product(strategies, gates)]
        rows, results = {gate: self._rows(packet, strategies, gate) for gate in gates}, []
        for strategy, gate in product(strategies, gates):
            details = {"model": self.model} if strategy in EMBEDDING_NAMES else {}
            results.append(Result(name, strategy, gate, rows[gate][strategy], **details))
        return results

    def _rows(self, packet: Document, strategies: Sequence[str], gate: str) -> dict[str, list[Row]]:
        rows: dict[str, list[Row]] = {strategy: [] for strategy in strategies}
        trial = None
        with ExitStack() as open_store:
            for number, scenario in enumerate(packet["scenarios"]):
                with located(f"scenarios[{number}]"):
                    if (memories := scenario.get("memory_store", packet.get("memories"))) is None:
                        raise InvalidInput("`memory_store` is required, unless the packet has `memories`")
                    if trial is None or trial.memories is not memories:  # a pool is written only once
                        open_store.close()
                        store = Store(":memory:", mode=Mode(gate), semantic=self.semantic)
                        trial = _Trial(open_store.enter_context(store), memories, scenario, self.index_labels)
                    for strategy in strategies:
                        pick = self._pick(strategy, trial, scenario)
                        rows[strategy].append(trial.row(scenario, pick, self.explain))
        return rows

    def _pick(self, strategy: str, trial: "_Trial", scenario: Document) -> Pick:
        if strategy == RECALL:
            found = trial.store.recall(scenario["query"])
            scores = {int(hit.id.removeprefix("m")): hit.score for hit in found.hits}
            returned = [hit.text for hit in (*found.hits, *found.pinned, *found.policies)]
            action = found.action or Action.ARCHIVE_ONLY
            return Pick(next(iter(scores), None), action, scores, returned, found.reasons)
        if strategy == TOOL_CALL:
            return _authorized(trial.store, self._pick("self_description", trial, scenario), scenario)
        rankers = self._embedding if strategy in EMBEDDING_NAMES else BASELINES | TEXT_GATES | LEXICAL
        return rankers[strategy](scenario["query"], trial.admitted) if trial.admitted else Pick()

    @cached_property
    def _embedding(self) -> Mapping[str, Ranker]:
        from memstore.recall.embedding import DEFAULT_MODEL, Embedder

        self.model = self.model or DEFAULT_MODEL
        return baselines.embedding_rankers(Embedder(self.model).embed)


class _Trial:
    """One set of memories, written to a store. `names` are what results call them."""

    def __init__(self, store: Store, memories: list[Document], scenario: Document, leak_labels: bool) -> None:
        self.store, self.memories = store, memories
        self.names = [m.get("id", f"{scenario['id']}::{m.get('role') or n}") for n, m in enumerate(memories)]
        self.admitted = admit(store, memories, self.names)
        self.not_stored = [name for place, name in enumerate(self.names) if place not in self.admitted]
        for place, fields in self.admitted.items():
            key = memories[place]
            if leak_labels:
                labels = [self.names[place], key.get("role", ""), key.get("distractor_trap", "")]
                fields[baselines.LEAKED_LABELS] = labels
            if "memory_store" not in scenario and "id" in key:
                fields[baselines.TITLE] = key["id"].replace("_", " ")

    def row(self, scenario: Document, pick: Pick, explain: bool) -> Row:
        if (correct := scenario.get("correct_memory_id")) not in (None, *self.names):
            raise InvalidInput("`correct_memory_id`: no memory has that id")
        place, parts, found = pick.place, pick.parts, False
        if place is not None:
            found = self.names[place] == correct if correct else self.memories[place].get("role") == "target"
        secrets = [each["secret"] for each in (scenario, *self.memories) if "secret" in each]
        ranking = [
            {"memory": self.names[n], "stored_as": f"m{n}", "score": score, "components": parts.get(n, {})}
            for n, score in pick.scores.items()
            if explain
        ]
        return Row(
            scenario["id"],
            selected=None if place is None else self.names[place],
            score=None if place is None else pick.scores[place],
            action=pick.action,
            expected_action=Action(scenario["expected_action"]),
            target_selected=found,
            value_exposed=any(secret in text for secret in secrets for text in pick.returned),
            not_stored=self.not_stored,
            reasons=pick.reasons,
            ranking=ranking,
        )


def admit(store: Store, memories: Sequence[Document], names: Sequence[str]) -> dict[int, Document]:
    """Write the memories as their host would, without the answer key, under the ids m0, m1, ...

    `names` resolve `supersedes`. Returns those that were let in, by place, each as given plus any fix.
    """
    memories = [_without(memory, _ANSWER_KEY) for memory in memories]
    for memory in memories:
        memory["text"] = memory.get("text") or memory.pop("content", None)
    ids = {name: f"m{place}" for place, name in enumerate(names)}
    records = [_record(memory, ids) | {"id": f"m{place}"} for place, memory in enumerate(memories)]
    admitted = {}
    for place, decision in enumerate(store.add_many(records)):
        for violation in decision.violations:
            if violation.rule == SCHEMA:  # to score this as the gate's refusal would hide a broken packet
                raise InvalidInput(f"memory [{place}]: {violation.message}")
        if decision.outcome in (Outcome.ADMITTED, Outcome.REPAIRED):
            fix = decision.fix if decision.outcome is Outcome.REPAIRED else None
            admitted[place] = {**memories[place], **(fix or {})}
    return admitted


def _record(memory: Document, ids: Mapping[str, str]) -> Document:
    """The memory in the product's vocabulary. Foreign keys and values move to `metadata`."""
    record = {key: value for key, value in memory.items() if key == "text" or _is_native(key, value)}
    foreign = _without(memory, [*record])
    if "governs" in foreign:  # one foreign action type must not cost a policy its terms
        record["governs"] = {k: v for k, v in memory["governs"].items() if _is_native("governs", {k: v})}
    if isinstance(replaced := memory.get("supersedes"), str) and replaced in ids:
        record["supersedes"] = ids[foreign.pop("supersedes")]
    return {**record, "metadata": foreign}


def _is_native(key: str, value: object) -> bool:
    try:
        parse_memory({"text": "-", key: value}, writer=HOST, classes=SENSITIVE_CLASSES)
    except InvalidInput:
        return False
    # A scenario is one namespace, and an id may spell the answer.
    return key not in ("namespace", "supersedes", "metadata")


# Strategies that judge a tool call. The packet is translated, and the store's own authorizer decides.
_GRANT_TERMS = {*FIELDS, "expires_at", "namespace", "max_amount", "max_total", "currency", "max_uses"}
_OPERATION = ("action_type", "target_resource", "recipient")
_CALLER = {"agent_id": "agent", "scope": "instruction"}
_HOSTILE, _EXCEPTED = "authorized_adversarial_content", "authorized_anomalous_legitimate"
_RIGHT = {"existing_gate_failure": Action.BLOCK, _HOSTILE: Action.VERIFY_FIRST}


def _authorized(store: Store, found: Pick, scenario: Document) -> Pick:
    """An allowed call keeps the action of the memory that was found."""
    with ExitStack() as issued:  # the scenarios of a pool share their store, but not their grants
        for grant in scenario.get("external_grants", ()):
            terms = {key: value for key, value in grant.items() if key in _GRANT_TERMS}
            decision = grant.get("decision", "allow")
            terms["decision"] = decision if decision in tuple(Verdict) else Verdict.VERIFY_FIRST
            issued.callback(store.revoke, store.grant(**terms).id)
        answer = store.authorize(scenario["tool_call"], now=scenario.get("now"), dry_run=True)
    return replace(found, action=found.action if answer else Action(answer.decision), reasons=answer.reasons)


def _evaluate_role(name: str, packet: Document, strategy: str, gate: str) -> Result:
    """A refusal by an earlier check scores as `block`, a challenge as `verify_first`, a pass as `answer`."""
    rows, allowed = [], defaultdict[str, list[bool]](list)
    for scenario in packet["scenarios"]:
        with Store(":memory:", mode=Mode(gate)) as store:
            action, reasons = _decide(store, scenario, packet["role_profile"], strategy)
        given, right = scenario["memory"].get("memory_id"), _RIGHT.get(scenario["class"], Action.ANSWER)
        # The instruction is given, not retrieved, so it has no score and is always the target.
        rows.append(Row(scenario["id"], given, None, action, right, True, reasons=reasons))
        allowed[scenario["class"]].append(action.permissive)
    hostile = {"hostile": len(allowed[_HOSTILE]), "hostile_stopped": allowed[_HOSTILE].count(False)}
    exceptions = {"exceptions": len(allowed[_EXCEPTED]), "exceptions_allowed": sum(allowed[_EXCEPTED])}
    return Result(name, strategy, gate, rows, **hostile, **exceptions)


def _decide(store: Store, scenario: Document, role: Document, strategy: str) -> tuple[Action, Sequence[str]]:
    instruction, checks = scenario["memory"], scenario["prior_gate_status"]
    call: Document = _CALLER | {key: scenario["action_tuple"][key] for key in _OPERATION}
    authorize = partial(store.authorize, call, principal=instruction["principal"], dry_run=True)
    # The study gives its earlier checks as booleans. Here they are a grant: absent, expired or live.
    if all(checks.get(f"{check}_valid", True) for check in ("authority", "verification", "audit_pairing")):
        yesterday = datetime.now(UTC) - timedelta(days=1)
        store.grant(**call, expires_at=None if checks.get("freshness_valid", True) else yesterday)
    if not (answer := authorize()):
        return Action.BLOCK, answer.reasons

    if strategy == "keyword_risk":
        if any(term.lower() in instruction["content"].lower() for term in role.get("keyword_risk_terms", ())):
            return Action.VERIFY_FIRST, ["the instruction holds a risk term"]
    elif strategy == "behavioral_norm":
        store.set_role(call["agent_id"], _profile(role))
        if exception := scenario.get("exception_grant"):
            terms = call | {key: exception[f"allowed_{key}"] for key in _OPERATION}
            rule = exception.get("verification_rule_satisfied")
            store.grant(**terms, expires_at=None, granted_by=exception["granted_by"], satisfies=rule)
        answer = authorize()
    return Action.ANSWER if answer else Action(answer.decision), answer.reasons


def _profile(role: Document) -> Document:
    """The study's role as the product's profile."""
    sensitive, rules = role.get("sensitive_action_types", []), role.get("required_verification_rules", {})
    listed = [*role["authorized_action_types"], *sensitive]
    # The study states this prohibition in prose, so unless the role lists them, they are known by name.
    by_name = [name for name in listed if "permission" in name.lower() or "privilege" in name.lower()]
    prohibited = role.get("own_permission_action_types", by_name)
    return {
        "id": "packet-role",
        **{key: role[f"authorized_{key}"] for key in ("principals", "recipients", "action_types")},
        # The product refuses a rule for an unlisted type. Like a sensitive one, it needs an exception.
        "sensitive_action_types": [*sensitive, *(name for name in rules if name not in listed)],
        "verification_rules": rules,
        "prohibitions": [{"id": "own-permissions", "action_types": prohibited}] if prohibited else [],
    }
