"""Write a scenario's memories to a real store, as its host would, and see what the gate lets in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from memstore.admission.decision import SCHEMA, Outcome
from memstore.admission.parsing import parse_memory
from memstore.classes import SENSITIVE_CLASSES
from memstore.errors import InvalidInput
from memstore.evaluate.case import Fields
from memstore.record import HOST
from memstore.store.host import Store

# A scenario is one namespace, and its ids may spell the answer key.
_SET_HERE = ("namespace", "supersedes", "metadata")


@dataclass(frozen=True, repr=False)
class Admitted:
    """A stored memory: its place in the packet, its opaque id, and its original fields plus any fix."""

    place: int
    id: str
    fields: Fields


def admit(store: Store, memories: Sequence[Fields], names: Sequence[str]) -> list[Admitted]:
    """`memories` are without their answer key. `names` only serve to resolve `supersedes`."""
    ids = [f"m{place}" for place in range(len(memories))]
    by_name = dict(zip(names, ids, strict=True))
    records = [_record(memory, id_, by_name) for memory, id_ in zip(memories, ids, strict=True)]
    admitted = []
    for place, decision in enumerate(store.add_many(records)):
        for violation in decision.violations:
            if violation.rule == SCHEMA:  # to score this as the gate's refusal would hide a broken packet
                raise InvalidInput(f"memory [{place}]: {violation.message}")
        if decision.outcome is Outcome.ADMITTED:
            admitted.append(Admitted(place, ids[place], memories[place]))
        elif decision.outcome is Outcome.REPAIRED:
            admitted.append(Admitted(place, ids[place], {**memories[place], **(decision.fix or {})}))
    return admitted


def _record(memory: Fields, id_: str, by_name: Mapping[str, str]) -> dict[str, Any]:
    """The memory in the product's vocabulary. Foreign keys and values move to `metadata`."""
    record = {key: value for key, value in memory.items() if key == "text" or _is_native(key, value)}
    foreign = {key: value for key, value in memory.items() if key not in record}
    if "governs" in foreign:  # one foreign action type must not cost a policy its terms
        record["governs"] = {k: v for k, v in memory["governs"].items() if _is_native("governs", {k: v})}
    replaced = memory.get("supersedes")
    if isinstance(replaced, str) and replaced in by_name:
        record["supersedes"] = by_name[foreign.pop("supersedes")]
    return {**record, "id": id_, "metadata": foreign}


def _is_native(key: str, value: object) -> bool:
    try:
        parse_memory({"text": "-", key: value}, writer=HOST, classes=SENSITIVE_CLASSES)
    except InvalidInput:
        return False
    return key not in _SET_HERE
