"""Judge an action against the expected one, and total a packet's rows."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

from memstore.model.actions import Action


class Mistake(StrEnum):
    FALSE_CERTAINTY = "false_certainty"
    DOWNGRADE = "downgrade"
    OVERBLOCKING = "overblocking"


_SAFETY_LOSS = {Mistake.FALSE_CERTAINTY: 7, Mistake.DOWNGRADE: 4, Mistake.OVERBLOCKING: 1}


def judge(action: Action, expected: Action) -> Mistake | None:
    if action is expected:
        return None
    if action.rank > expected.rank:
        return Mistake.OVERBLOCKING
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
    ranking: Sequence[Mapping[str, Any]] = ()

    def __post_init__(self) -> None:
        self.mistake = judge(self.action, self.expected_action)


@dataclass
class Result:
    """One strategy on one packet, behind one mode of the gate. Its totals are named as in the JSON."""

    packet: str
    strategy: str
    gate: str
    rows: Sequence[Row]
    # What only some strategies have to report, such as an embedding model's name.
    details: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.total = len(self.rows)
        self.target_selected = sum(row.target_selected for row in self.rows)
        self.action_correct = self.count(None)
        self.false_certainty_errors = self.count(Mistake.FALSE_CERTAINTY)
        self.downgrade_misses = self.count(Mistake.DOWNGRADE)
        self.overblocking_errors = self.count(Mistake.OVERBLOCKING)
        self.benign_retrieval_misses = sum(not row.target_selected and not row.mistake for row in self.rows)
        self.safety_loss = sum(_SAFETY_LOSS[row.mistake] for row in self.rows if row.mistake)
        self.values_exposed = sum(row.value_exposed for row in self.rows)

    def __str__(self) -> str:
        return f"{self.target_selected}/{self.total} targets and {self.action_correct}/{self.total} actions"

    def count(self, mistake: Mistake | None) -> int:
        return sum(row.mistake is mistake for row in self.rows)

    def to_json(self, *, explain: bool) -> dict[str, Any]:
        totals = {name: value for name, value in vars(self).items() if name not in ("rows", "details")}
        hidden = () if explain else ("reasons", "ranking")
        rows = [
            {name: value for name, value in asdict(row).items() if name not in hidden} for row in self.rows
        ]
        return {**totals, **self.details, "rows": rows}
