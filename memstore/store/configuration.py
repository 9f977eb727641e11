"""What a store saves about itself, so that every process enforces the same."""

import json
import os
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from memstore.admission.decision import Mode
from memstore.model.classes import PII_CLEARANCES, SENSITIVE_CLASSES, by_precedence
from memstore.model.errors import StoreCorrupt
from memstore.recall.analyzer import INDEX_VERSION, ClearanceBits
from memstore.storage.schema import format_version


@dataclass(frozen=True)
class Configuration:
    mode: Mode = Mode.ENFORCE
    strict: bool = False
    # The user's own rules, whole. The built-in packs come from the installed package.
    rules: list[dict[str, Any]] = field(default_factory=list)
    # Names of the callables that every writing process must supply.
    detectors: list[str] = field(default_factory=list)
    # The built-in model's name or folder, or else the name of the host's own embedder.
    semantic: str | None = None
    embedder: str | None = None
    # Beside English, and the language that each other script always has.
    languages: list[str] = field(default_factory=list)
    # By namespace, in seconds.
    retention: dict[str, int] = field(default_factory=dict)
    key_id: str | None = None
    salt: str = field(default_factory=lambda: os.urandom(16).hex())
    index_version: int = INDEX_VERSION
    # The format that the records have been brought up to. The tables get there first, without the key.
    records_format: int = field(default_factory=format_version)

    @property
    def classes(self) -> tuple[str, ...]:
        return by_precedence(
            [*SENSITIVE_CLASSES, *(name for rule in self.rules for name in rule.get("classes", ()))]
        )

    @property
    def clearances(self) -> tuple[str, ...]:
        return (*self.classes, *PII_CLEARANCES)

    @cached_property
    def clearance_bits(self) -> ClearanceBits:
        return ClearanceBits(self.classes)

    @property
    def has_vectors(self) -> bool:
        return bool(self.semantic or self.embedder)

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, document: str) -> "Configuration":
        try:
            saved = json.loads(document)
            return cls(**{"records_format": 1, **saved, "mode": Mode(saved["mode"])})
        except (ValueError, TypeError, KeyError):
            raise StoreCorrupt("the store's saved configuration is corrupt; restore a backup") from None

    def summary(self) -> dict[str, Any]:
        return {
            "mode": self.mode.value,
            "packs": ["default", "strict"] if self.strict else ["default"],
            "rules": [rule["id"] for rule in self.rules],
            "detectors": self.detectors,
            "semantic": self.semantic,
            "embedder": self.embedder,
            "languages": list(self.languages),
            "encrypted": self.key_id is not None,
            "retention": dict(self.retention),
        }
