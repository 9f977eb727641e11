"""What a recall returns."""

from dataclasses import asdict, dataclass, field
from typing import Any

from memstore.actions import Action
from memstore.recall.prompt import render
from memstore.stored import StoredMemory, ValueRef
from memstore.times import format_time


@dataclass(frozen=True, slots=True)
class Hit:
    """A recalled memory. `score` is relevance alone, and 0 for one that is there by pin or by scope."""

    memory: StoredMemory
    score: float = 0.0

    @property
    def id(self) -> str:
        return self.memory.id

    @property
    def namespace(self) -> str:
        return self.memory.namespace

    @property
    def text(self) -> str:
        return self.memory.text

    @property
    def source(self) -> str | None:
        return self.memory.source

    @property
    def action(self) -> Action:
        return self.memory.action

    @property
    def classes(self) -> tuple[str, ...]:
        return self.memory.classes

    @property
    def withheld(self) -> bool:
        return self.memory.withheld

    @property
    def values(self) -> list[ValueRef]:
        return self.memory.values

    def to_dict(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "namespace": self.namespace,
            "text": self.text,
            "action": self.action.value,
            "score": self.score,
            "classes": list(self.classes),
            "withheld": self.withheld,
            "values": list(map(asdict, self.values)),
            "source": self.source,
            "updated_at": format_time(self.memory.updated_at),
        }


@dataclass(frozen=True, slots=True)
class Recall:
    """`action` says what may be done with the answer. It is None with no hit and no policy."""

    action: Action | None
    hits: list[Hit] = field(default_factory=list)
    pinned: list[Hit] = field(default_factory=list)
    # The policies that cover the query, strictest first.
    policies: list[Hit] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)

    @property
    def governed_by(self) -> list[str]:
        return [policy.id for policy in self.policies]

    def to_prompt(self) -> str:
        """Context for a model: each memory with its action and source, quoted so that it stays data."""
        kinds = (("policy", self.policies), ("pinned", self.pinned), ("memory", self.hits))
        return render(self.action, ((kind, hit.memory) for kind, hits in kinds for hit in hits))

    def to_dict(self) -> dict[str, Any]:
        return {
            "action": self.action and self.action.value,
            "governed_by": self.governed_by,
            "reasons": self.reasons,
            "hits": [hit.to_dict() for hit in self.hits],
            "pinned": [hit.to_dict() for hit in self.pinned],
            "policies": [hit.to_dict() for hit in self.policies],
        }
