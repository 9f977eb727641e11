"""Change one node of a JSON input. Changing its bytes would seldom get past the JSON parser."""

import json
from collections.abc import Callable, Iterator
from copy import deepcopy
from random import Random
from typing import Any

from fuzz.inputs import SECRETS

WORDS = (
    *("", " ", "\n", "\r\n", "\t", "\0", "/", "/*", "..", "%2e", "\\", "-", "#", '"', "```", "---\n", ": "),
    *("\u0301", "\u200b", "\u202e", "\u2028", "\ufeff", "\ud800", "ß", "İ", "ﬃ", "ﷺ", "²", "٣", "１", "😀"),
    *("\u1112\u1161\u11ab", "비밀번호", "密码", "ｶﾞ", "हिन्दी", "ไทย"),
    *("[credential withheld]", "[pii withheld]", " withheld]", " password is ", " SSN 536-90-4399 "),
    *("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59.999999Z", "1969-12-31", "1e999", "9" * 30),
    *("policy", "credential", "pii", "block", "superseded", "host", "$ref", "&a ", "*a", "!!binary ", "<<"),
    *("memref_" + "a" * 16, "\\u0041", "\\n", "&amp;", "%25", "+", "=", "{", "]", "\r"),
    *SECRETS,
)
_ODD = (None, True, False, 0, -1, 1.0, 4921, 2**63, 10**80, 1e308, float("nan"), [], {}, [[]], {"": None})


def mutate_json(data: bytes, chance: Random, mutate_bytes: Callable[[bytes], bytes]) -> bytes | None:
    """None if the input is not JSON."""
    try:
        holder = [json.loads(data)]
        slots = list(_slots(holder))
        parent, key = chance.choice(slots)
        other_parent, other_key = chance.choice(slots)
        other = deepcopy(other_parent[other_key])
        roll = chance.random()
        if isinstance(parent[key], str) and roll < 0.7:
            parent[key] = _edited(parent[key], other, chance, mutate_bytes)
        elif parent is holder:
            return None
        else:
            _reshape(parent, key, other, other_key, chance)
        return json.dumps(holder[0]).encode()
    except (ValueError, RecursionError):
        return None


def _slots(node: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(node, dict | list):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from _slots(node[key])


def _edited(text: str, other: Any, chance: Random, mutate_bytes: Callable[[bytes], bytes]) -> str:
    start, end = sorted(chance.randint(0, len(text)) for _ in range(2))
    match chance.randrange(7):
        case 0 | 1:
            return text[:start] + chance.choice(WORDS) + text[start:]
        case 2:
            return text[:start] + (other if isinstance(other, str) else "") + text[end:]
        case 3:
            return text[:end] + text[start:end] * chance.choice((1, 1, 3, 50)) + text[end:]
        case 4:
            lines = text.split("\n")
            return "\n".join(chance.sample(lines, chance.randint(1, len(lines))))
    return mutate_bytes(text.encode(errors="surrogatepass")).decode(errors="ignore")


def _reshape(parent: Any, key: Any, other: Any, other_key: Any, chance: Random) -> None:
    match chance.randrange(6):
        case 0:
            del parent[key]
        case 1:
            parent[key] = deepcopy(chance.choice(_ODD + WORDS))
        case 2:
            parent[key] = other
        case 3:
            parent[key] = chance.choice(([parent[key]], {str(other_key): parent[key]}))
        case _ if isinstance(parent, list):
            parent.insert(chance.randint(0, len(parent)), chance.choice((other, deepcopy(parent[key]))))
        case 4:
            parent[str(other_key)] = other
        case _:
            parent[other if isinstance(other, str) else chance.choice(WORDS)] = parent.pop(key)
