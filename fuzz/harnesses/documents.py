"""Rules, packets, role profiles and grants. Each is read, or refused with a `MemstoreError`."""

import json
from collections.abc import Callable, Iterator
from typing import Any

import yaml

from fuzz.inputs import MEMORIES, decoded, encoded, scratch_file
from memstore import Gate, MemstoreError
from memstore.admission.rule_files import read_rules
from memstore.authorize.grant import Grant
from memstore.authorize.role import RoleProfile
from memstore.authorize.validation import validated
from memstore.evaluate.reading import read_packet
from memstore.resources import data_folder
from memstore.store.calls.grants import read_role

_OWN_RULE = {
    "id": "badges",
    "effect": "quarantine",
    "message": "a badge needs a source",
    "classes": {"badge": {"holds_value": True, "threshold": 0.5}, "export": {"enabled": False}},
    "patterns": [{"id": "badge", "class": "badge", "regex": r"(?i)\bat (?P<value>\d{2}):", "withhold": True}],
    "when": {"$defs": {"some": {"minItems": 1}}, "properties": {"classes": {"$ref": "#/$defs/some"}}},
    "require": {"properties": {"memory": {"required": ["source"], "propertyNames": {"pattern": "^[a-z]"}}}},
    "examples": {"pass": [{"text": "a"}], "fail": [{"text": "at 10:"}]},
}
_ROLE = {
    "id": "clerk",
    "principals": ["finance"],
    "action_types": ["pay"],
    "recipients": ["bank"],
    "sensitive_action_types": ["export"],
    "verification_rules": {"export": "call-back"},
    "prohibitions": [{"id": "keys", "target_resources": ["keys/*"], "scopes": ["*"], "decision": "block"}],
}
_GRANT = {
    **dict.fromkeys(("id", "agent_id", "action_type", "recipient", "namespace"), "a"),
    "target_resource": "invoices/*",
    "scope": "q1",
    "expires_at": "2030-01-31T17:00:00Z",
    "max_amount": "10.50",
    "max_total": 100,
    "currency": "EUR",
    "max_uses": 3,
}


def seeds() -> Iterator[bytes]:
    """A JSON object with one key, which says what it holds. Anything else is a file as it stands."""
    for file in sorted(data_folder("admission_rules").rglob("*.yaml")):
        yield file.read_bytes().replace(b"id: ", b"id: own-", 1)
    yield yaml.safe_dump(_OWN_RULE).encode("utf-16")
    yield yaml.safe_dump(_ROLE).encode()
    yield from map(encoded, ({"rule": _OWN_RULE}, {"role": _ROLE}, {"grant": _GRANT}))
    for name in ("claim17", "claim23", "claim28"):
        packet = json.loads((data_folder("packets") / f"{name}.json").read_bytes())
        yield encoded({"packet": {**packet, "scenarios": packet["scenarios"][:1]}})


def run(data: bytes) -> None:
    case = decoded(data) or {}
    if "packet" in case:
        _attempt(read_packet, scratch_file("packet.json", encoded(case["packet"])))
    elif "role" in case:
        _attempt(_round_trip, RoleProfile, case["role"])
    elif "grant" in case:
        _attempt(_round_trip, Grant, case["grant"])
    elif "rule" in case:
        _attempt(_use_rule, scratch_file("rule.json", encoded(case["rule"])))
    else:
        _attempt(_use_rule, scratch_file("rule.yaml", data))
        _attempt(read_role, scratch_file("role.yaml", data))
        _attempt(read_packet, scratch_file("packet.json", data))


def _attempt(read: Callable[..., object], *arguments: Any) -> None:
    try:
        read(*arguments)
    except MemstoreError as error:
        assert str(error), "an error with no message"


def _use_rule(path: Any) -> None:
    _, documents = read_rules(path)
    gate = Gate(documents)
    for memory in MEMORIES[:2]:
        json.dumps(gate.check(memory).to_dict(), ensure_ascii=False).encode()


def _round_trip(model: Any, document: Any) -> None:
    """The store saves a model as JSON, and must be able to read it back."""
    read = validated(model, document, "it")
    assert model.model_validate_json(read.model_dump_json()) == read
