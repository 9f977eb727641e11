"""Rules, packets, role profiles and grants, signed or not. Each is read, or gets a `MemstoreError`."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any

import jwt
import yaml
from jwt.utils import base64url_encode

from fuzz.inputs import MEMORIES, decoded, encoded, scratch_file
from memstore import Gate, MemstoreError, Store
from memstore.admission.rules import read_rules
from memstore.authorize.grant import Grant, validated
from memstore.authorize.issuer import new_key_pair
from memstore.authorize.role import RoleProfile
from memstore.evaluate.packet import read_packet
from memstore.files import data_folder
from memstore.store.grants import read_role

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
_LIMITS = {"action_type": "a", "target_resource": "invoices/*", "max_total": 100, "currency": "EUR"}


def seeds() -> Iterator[bytes]:
    """A JSON object with one key, which says what it holds. Anything else is a file as it stands."""
    for file in sorted(data_folder("admission_rules").rglob("*.yaml")):
        yield file.read_bytes().replace(b"id: ", b"id: own-", 1)
    yield yaml.safe_dump(_OWN_RULE).encode("utf-16")
    yield yaml.safe_dump(_ROLE).encode()
    yield from map(encoded, ({"rule": _OWN_RULE}, {"role": _ROLE}, {"grant": _GRANT}))
    terms = {name: value for name, value in _GRANT.items() if name not in ("id", "expires_at")}
    # Whole-number times count from now.
    claims = {"iss": "bank", "aud": "shop", "jti": "1", "iat": 0, "nbf": 0, "exp": 3600, "grant": terms}
    yield encoded({"claims": claims, "header": {"alg": "EdDSA", "typ": "JWT"}, "splice": [40, "A"]})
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
    elif isinstance(case.get("claims"), dict):
        _attempt(_accept, case.get("header"), case["claims"], case.get("splice"))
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


@cache
def _keys(_owner: str) -> tuple[str, str]:
    return new_key_pair()


def _signed(header: Any, claims: dict[str, Any], owner: str) -> str:
    """Part by part, since the library would not sign what is malformed."""
    body = b".".join(base64url_encode(encoded(part)) for part in (header, claims))
    algorithm = jwt.get_algorithm_by_name("EdDSA")
    return (
        body + b"." + base64url_encode(algorithm.sign(body, algorithm.prepare_key(_keys(owner)[0])))
    ).decode()


def _accept(header: Any, claims: dict[str, Any], splice: Any) -> None:
    """A grant comes only from the issuer's key, as it was signed, and within the issuer's limits."""
    now = int(time.time())
    claims |= {name: now + claims[name] for name in ("iat", "nbf", "exp") if type(claims.get(name)) is int}
    token, others = _signed(header, claims, "bank"), [_signed(header, claims, "stranger")]
    match splice:
        case [int(at), str(text)] if len(token.rpartition(".")[0]) > at > 0 and text != token[at]:
            others.append(token[:at] + text + token[at + 1 :])
    with Store(":memory:") as store:
        store.trust_issuer("bank", _keys("bank")[1], audience="shop", **_LIMITS)
        for other in others:
            with suppress(MemstoreError):
                store.accept_grant(other)
                raise AssertionError("a token that the issuer did not sign was accepted")
        grant = store.accept_grant(token)
        assert claims["exp"] > now and "shop" in claims["aud"] and header["alg"] == "EdDSA"
        assert grant.action_type == "a" and grant.target_resource.startswith("invoices/")
        assert grant.decision != "allow" or (grant.currency == "EUR" and grant.max_total <= 100)
        assert (grant.issuer, grant.granted_by, grant.parent_id) == ("bank", None, None)
        with suppress(MemstoreError):  # it may have expired just now
            assert store.accept_grant(token) == grant, "one token made two grants"
        assert store.verify().problems == []
