"""The rules in force, compiled."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from memstore.admission.decision import Violation
from memstore.admission.parsing import field_defaults
from memstore.admission.rule_files import Document, pack_documents
from memstore.admission.schema import compile_schema
from memstore.classes import SENSITIVE_CLASSES, VALUE_CLASSES, by_precedence
from memstore.detect import CustomPattern, Extent
from memstore.errors import ConfigurationError
from memstore.record import Record
from memstore.values.leaves import TERM_LISTS


class CheckFailed(Exception):
    """A rule or a detector raised. The message names it and holds nothing of the memory."""


@dataclass(frozen=True, slots=True)
class Rule:
    id: str
    effect: str
    message: str
    applies: Callable[[Any], bool]
    satisfied: Callable[[Any], bool]

    @property
    def violation(self) -> Violation:
        return Violation(self.id, self.message)


class Rulebook:
    """The default pack, the strict one if asked for, and a user's rules."""

    def __init__(self, strict: bool, own: Sequence[Document]) -> None:
        self.documents = [*pack_documents("default"), *(pack_documents("strict") if strict else ()), *own]
        ids = [document["id"] for document in self.documents]
        if repeated := next((name for name in ids if ids.count(name) > 1), None):
            raise ConfigurationError(f"two rules have the id {repeated}; rules add and never replace")
        self.rules = [
            Rule(
                document["id"],
                document.get("effect", "refuse"),
                document["message"],
                compile_schema(document.get("when", True)),
                compile_schema(document["require"]),
            )
            for document in self.documents
            if document.get("require") is not None
        ]
        self.patterns = [
            CustomPattern(
                pattern["id"],
                pattern["class"],
                pattern["regex"],
                Extent.VALUE if pattern.get("withhold", True) else Extent.NO_VALUE,
            )
            for document in own
            for pattern in document.get("patterns", ())
        ]
        settings = [item for document in own for item in document.get("classes", {}).items()]
        self.classes = by_precedence([*SENSITIVE_CLASSES, *(name for name, _ in settings)])
        for pattern in self.patterns:
            if pattern.sensitivity not in self.classes:
                raise ConfigurationError(
                    f"pattern {pattern.id} names the class {pattern.sensitivity}; define it under `classes`"
                )
        self.value_classes = VALUE_CLASSES | {name for name, spec in settings if spec.get("holds_value")}
        self.disabled = {name for name, spec in settings if not spec.get("enabled", True)}
        self.thresholds: dict[str, float] = {}
        for name, spec in settings:
            if spec.get("threshold") is not None:
                self.thresholds[name] = min(spec["threshold"], self.thresholds.get(name, 1.0))

    def broken_by(self, record: Record) -> list[Rule]:
        subject = {"memory": _as_rules_see(record), "classes": list(record.classes), "writer": record.writer}
        broken = []
        for rule in self.rules:
            try:
                if rule.applies(subject) and not rule.satisfied(subject):
                    broken.append(rule)
            except Exception as error:
                raise CheckFailed(f"the rule {rule.id} raised {type(error).__name__}") from None
        return broken


def meaningful_terms(terms: Sequence[str]) -> list[str]:
    """Terms that could match a query. White space, punctuation and invisible characters are blank."""
    return [term for term in terms if any(map(str.isalnum, term))]


@cache
def _filled_in() -> dict[str, Any]:
    return {name: default for name, default in field_defaults().items() if default is not None}


def _as_rules_see(record: Record) -> Mapping[str, Any]:
    """The memory with its defaults filled in and its blank terms dropped."""
    memory = {**_filled_in(), **record.fields, "namespace": record.namespace}
    if record.id:
        memory["id"] = record.id
    if governs := memory.get("governs"):
        memory["governs"] = {name: meaningful_terms(governs.get(name, ())) for name in TERM_LISTS}
        memory["governs"]["action_types"] = governs.get("action_types", [])
    return memory
