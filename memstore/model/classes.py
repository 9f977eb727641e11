"""The built-in sensitive classes, and the markers that stand for their values."""

import re
from collections.abc import Iterable

ORDINARY = "ordinary_fact"
# The order is precedence: the first class of a memory is the one that a fix declares.
SENSITIVE_CLASSES = ("credential", "pii", "money_movement", "safety_critical", "export")
# Declaring one of these says that the memory holds a value. The others may be plain procedures.
VALUE_CLASSES = frozenset({"credential", "pii"})
PII_KINDS = ("contact", "health", "identity", "financial", "private")
PII_CLEARANCES = tuple(f"pii:{kind}" for kind in PII_KINDS)

CLASS_NAME = r"[a-z][a-z0-9_]{0,63}"
MARKER = re.compile(rf"\[({CLASS_NAME}) withheld(?: [0-9]{{1,6}})?\]")
# What a `ValueRef` looks like. Like a marker, it is no value itself.
VALUE_REF = re.compile("memref_[a-z2-7]{16}")

_RANK = {name: rank for rank, name in enumerate(SENSITIVE_CLASSES)}


def marker(sensitivity: str) -> str:
    return f"[{sensitivity} withheld]"


def by_precedence(classes: Iterable[str]) -> tuple[str, ...]:
    """Distinct classes: the built-in ones in order of precedence, then the rest by name."""
    return tuple(sorted(set(classes), key=lambda name: (_RANK.get(name, len(_RANK)), name)))
