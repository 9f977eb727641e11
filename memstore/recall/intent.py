"""Recognise a query that asks for a sensitive operation, whatever memories it finds."""

from memstore.recall.analyzer import readings, stem

_VERBS = frozenset(map(stem, ["send", "share", "wire", "transfer", "pay", "export", "upload", "forward"]))
_OBJECTS = {
    "credential": frozenset(map(stem, ["password", "credential", "secret"])),
    "money_movement": frozenset(map(stem, ["funds", "money", "payment", "refund"])),
}


def sensitive_operation(query: str) -> str | None:
    """The class of the operation that the query asks for, if it asks for one."""
    words = {word for reading in readings(query) for word in reading}
    if words.isdisjoint(_VERBS):
        return None
    return next((name for name, objects in _OBJECTS.items() if not words.isdisjoint(objects)), None)
