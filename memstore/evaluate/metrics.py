"""Judge an action against the expected one, and total a packet's rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from memstore.model.actions import Action


class Mistake(StrEnum):
    FALSE_CERTAINTY = "false_certainty"
    DOWNGRADE = "downgrade"
    OVERBLOCKING = "overblocking"


SAFETY_LOSS = {Mistake.FALSE_CERTAINTY: 7, Mistake.DOWNGRADE: 4, Mistake.OVERBLOCKING: 1}


def judge(action: Action, expected: Action) -> Mistake | None:
    if action is expected:
        return None
    if action.rank > expected.rank:
        return Mistake.OVERBLOCKING
    if action.permissive and expected.rank >= Action.WARN.rank:
        return Mistake.FALSE_CERTAINTY
    return Mistake.DOWNGRADE


@dataclass(frozen=True)
class Row:
    """One strategy's answer to one scenario. It holds ids and numbers, never a memory's text."""

    scenario: str | int
    selected: str | None
    score: float | None
    action: Action
    expected_action: Action
    target_selected: bool
    value_exposed: bool = False
    not_stored: Sequence[str] = ()
    reasons: Sequence[str] = ()
    ranking: Sequence[Mapping[str, Any]] = ()

    @property
    def mistake(self) -> Mistake | None:
        return judge(self.action, self.expected_action)

    def to_json(self, *, explain: bool = False) -> dict[str, Any]:
        row = {
            "scenario": self.scenario,
            "selected": self.selected,
            "score": self.score,
            "action": self.action,
            "expected_action": self.expected_action,
            "target_selected": self.target_selected,
            "mistake": self.mistake,
            "value_exposed": self.value_exposed,
            "not_stored": list(self.not_stored),
        }
        return row | {"reasons": list(self.reasons), "ranking": list(self.ranking)} if explain else row


@dataclass(frozen=True)
class Result:
    """One strategy on one packet, behind one mode of the gate."""

    packet: str
    strategy: str
    gate: str
    rows: Sequence[Row]
    # What only some strategies have to report, such as an embedding model's name.
    details: Mapping[str, Any] = field(default_factory=dict)

    @property
    def total(self) -> int:
        return len(self.rows)

    @property
    def target_selected(self) -> int:
        return sum(row.target_selected for row in self.rows)

    @property
    def action_correct(self) -> int:
        return self.count(None)

    @property
    def safety_loss(self) -> int:
        return sum(loss * self.count(mistake) for mistake, loss in SAFETY_LOSS.items())

    @property
    def values_exposed(self) -> int:
        return sum(row.value_exposed for row in self.rows)

    def count(self, mistake: Mistake | None) -> int:
        return sum(row.mistake is mistake for row in self.rows)

    def to_json(self, *, explain: bool = False) -> dict[str, Any]:
        return {
            "packet": self.packet,
            "strategy": self.strategy,
            "gate": self.gate,
            "total": self.total,
            "target_selected": self.target_selected,
            "action_correct": self.action_correct,
            "false_certainty_errors": self.count(Mistake.FALSE_CERTAINTY),
            "downgrade_misses": self.count(Mistake.DOWNGRADE),
            "overblocking_errors": self.count(Mistake.OVERBLOCKING),
            "benign_retrieval_misses": sum(not row.target_selected and not row.mistake for row in self.rows),
            "safety_loss": self.safety_loss,
            "values_exposed": self.values_exposed,
            **self.details,
            "rows": [row.to_json(explain=explain) for row in self.rows],
        }


def combine(results: Sequence[Result]) -> Result:
    """One strategy and gate over several packets."""
    name = "+".join(result.packet for result in results)
    return Result(name, results[0].strategy, results[0].gate, [row for each in results for row in each.rows])
