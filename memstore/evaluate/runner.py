"""Run strategies on a packet, behind each mode of the gate. Only this module reads the answer key."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from memstore.actions import Action
from memstore.admission.decision import Mode
from memstore.errors import InvalidInput
from memstore.evaluate import pool
from memstore.evaluate.acting import authorize_call, evaluate_role
from memstore.evaluate.admitting import admit
from memstore.evaluate.baselines import BASELINES, LEAKED_LABELS, TEXT_GATES
from memstore.evaluate.case import NOTHING_FOUND, Case, Fields, Pick, Ranker, Scored
from memstore.evaluate.metrics import Result, Row
from memstore.evaluate.packet import Packet, RolePacket, Scenario
from memstore.evaluate.strategies import RECALL, TOOL_CALL, why_not
from memstore.store.host import Store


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
            return [evaluate_role(name, packet, strategy, gate) for strategy in strategies for gate in gates]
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
            return authorize_call(
                trial.store, found, scenario.tool_call, scenario.external_grants, scenario.now
            )
        rankers = (
            self._embedding if strategy in pool.EMBEDDING_NAMES else BASELINES | TEXT_GATES | pool.LEXICAL
        )
        return rankers[strategy](Case(scenario.query, trial.visible)) if trial.visible else NOTHING_FOUND

    @cached_property
    def _embedding(self) -> Mapping[str, Ranker]:
        from memstore.embedding import DEFAULT_MODEL, Embedder

        self.model = self.model or DEFAULT_MODEL
        return pool.embedding_rankers(Embedder(self.model).embed)

    def _details(self, strategy: str) -> dict[str, Any]:
        return {"model": self.model} if strategy in pool.EMBEDDING_NAMES else {}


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
                fields[LEAKED_LABELS] = [self._names[stored.place], key.role or "", key.distractor_trap or ""]
            if scenario.memory_store is None and key.id:
                fields[pool.TITLE] = key.id.replace("_", " ")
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
