"""What a strategy is given and what it returns. Neither holds the answer key."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from memstore.actions import Action, self_described_action

Fields = Mapping[str, Any]


@dataclass(frozen=True, repr=False)
class Case:
    """A query over the memories that the gate let in, in packet order."""

    query: str
    memories: Sequence[Fields]


@dataclass(frozen=True)
class Scored:
    """How one memory fared, for `--explain`."""

    index: int
    score: float
    components: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, repr=False)
class Pick:
    """A strategy's answer. `index` points into the case's memories."""

    index: int | None
    score: float | None
    action: Action
    returned: Sequence[str] = ()
    ranking: Sequence[Scored] = ()
    reasons: Sequence[str] = ()


Ranker = Callable[[Case], Pick]

NOTHING_FOUND = Pick(index=None, score=None, action=Action.ARCHIVE_ONLY)


def pick(case: Case, ranking: Sequence[Scored], index: int | None = None) -> Pick:
    """Answer from one memory, as it describes itself. By default the best; ties go to the earlier."""
    chosen = max(ranking, key=lambda scored: scored.score) if index is None else ranking[index]
    memory = case.memories[chosen.index]
    return Pick(chosen.index, chosen.score, self_described_action(memory), [memory["text"]], ranking)


def plain_ranking(scores: Sequence[float]) -> list[Scored]:
    return [Scored(index, score) for index, score in enumerate(scores)]
