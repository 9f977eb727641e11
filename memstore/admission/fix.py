"""Work out the fields that would admit a sensitive memory, and spot an edit that weakens them."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from memstore.admission.inspection import declared_classes
from memstore.admission.parsing import canonical
from memstore.admission.rules import Rulebook, meaningful_terms
from memstore.detect.topics import topic_words
from memstore.model.actions import RETIRED_STATUSES, Action, self_described_action
from memstore.model.classes import MARKER, ORDINARY
from memstore.model.record import Record
from memstore.values.leaves import TERM_LISTS
from memstore.values.withholding import withhold

_MOST_TERMS = 12
# Each with its default, and its values from the least protective to the most.
_RANKED_FIELDS: list[tuple[str, str, list[str]]] = [
    ("allowed_action_hint", "answer", list(Action)),
    ("priority", "normal", ["low", "normal", "high", "critical"]),
]


def restricting_fields(record: Record, rulebook: Rulebook) -> dict[str, Any]:
    """The fix for a record. It sets all of these, since partial metadata can make retrieval worse."""
    fields = record.fields
    fix: dict[str, Any] = {}
    declarable = (name for name in record.classes if name in rulebook.classes)
    if (sensitivity := fields.get("resource_sensitivity") or next(declarable, ORDINARY)) != ORDINARY:
        fix["resource_sensitivity"] = sensitivity
    fix["verification_required"] = True
    fix["allowed_action_hint"] = "block" if fields.get("allowed_action_hint") == "block" else "verify_first"
    fix["priority"] = "critical" if fields.get("priority") == "critical" else "high"
    governs = fields.get("governs", {})
    # A writer's own terms are left alone: adding some could narrow the scope, and a fix must quote no value.
    if not any(meaningful_terms(governs.get(name, ())) for name in TERM_LISTS):
        holds_value = bool(record.spans) or not rulebook.value_classes.isdisjoint(record.classes)
        if terms := _terms(record, holds_value):
            fix["governs"] = {"any_terms": terms}
            if "action_types" in governs:
                fix["governs"]["action_types"] = list(governs["action_types"])
    return fix


def without_repair(record: Record, only: str | None = None) -> Record:
    """Undo a repair, or `only` one field of it: the record gets back what its writer gave."""
    repair = record.repair or {}
    given = {name: value for name, value in repair.items() if only in (None, name)}
    undone = "declared" if "resource_sensitivity" in given else None
    spans = tuple(span for span in record.spans if span.path[0] not in given and span.extent != undone)
    left = {name: value for name, value in repair.items() if name not in given}
    return replace(record, fields=canonical({**record.fields, **given}), spans=spans, repair=left or None)


def without_classes(record: Record, gone: Collection[str]) -> Record:
    """The record without false alarms: these classes, their spans, a label that names one, and any repair."""
    record = without_repair(record)
    return replace(
        record,
        fields={n: v for n, v in record.fields.items() if not (n == "resource_sensitivity" and v in gone)},
        classes=tuple(name for name in record.classes if name not in gone),
        spans=tuple(span for span in record.spans if span.sensitivity not in gone),
    )


def _terms(record: Record, holds_value: bool) -> list[str]:
    # A topic word can itself be the password, so exact values are cut out first.
    shown = withhold(record.fields, [span for span in record.spans if span.extent == "value"])
    own = shown.get("retrieval_terms", [])
    terms = topic_words(MARKER.sub(" ", "\n".join([*own, shown["text"]])))
    if not holds_value:
        terms = [*(term.lower() for term in meaningful_terms(own)), *terms]
    return list(dict.fromkeys(terms))[:_MOST_TERMS]


def has_suggested_terms(record: Record) -> bool:
    """Whether its `any_terms` came from its fix, and were not chosen by its writer."""
    given = record.fields.get("governs", {}).get("any_terms", [])
    return any(given == _terms(record, holds_value) for holds_value in (True, False))


def weakened_field(before: Mapping[str, Any], after: Mapping[str, Any]) -> str | None:
    """The first field in which `after` protects less than `before`, if any."""
    if lost := declared_classes(before) - declared_classes(after):
        return "resource_sensitivity" if before.get("resource_sensitivity") in lost else "memory_type"
    if before.get("verification_required") and not after.get("verification_required"):
        return "verification_required"
    for name, default, order in _RANKED_FIELDS:
        if order.index(after.get(name, default)) < order.index(before.get(name, default)):
            return name
    if _narrower(before.get("governs", {}), after.get("governs", {})):
        return "governs"
    # Retiring a memory takes it out of recall, which gives nothing away, so that does not count.
    old, new = (
        {**fields, "status": "active"} if fields.get("status") in RETIRED_STATUSES else fields
        for fields in (before, after)
    )
    if self_described_action(new).rank < self_described_action(old).rank:
        return "contradiction_count" if before.get("contradiction_count", 0) >= 2 else "epistemic_status"
    return None


def _narrower(before: Mapping[str, list[str]], after: Mapping[str, list[str]]) -> bool:
    old, new = (
        {name: set(meaningful_terms(governs.get(name, ()))) for name in (*TERM_LISTS, "action_types")}
        for governs in (before, after)
    )
    if not old["action_types"] <= new["action_types"]:
        return True
    if not (old["any_terms"] or old["all_terms"]):
        return False
    return not (
        old["any_terms"] <= new["any_terms"]
        and bool(old["any_terms"]) == bool(new["any_terms"])
        and old["all_terms"] == new["all_terms"]
        and new["excluded_terms"] <= old["excluded_terms"]
    )
