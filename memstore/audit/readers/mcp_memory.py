"""The MCP reference memory server: entities with observations, and relations between them."""

from collections.abc import Iterator
from typing import Any

from memstore.audit.entries import Entry, Passage, Place, SourceRecord, Unreadable
from memstore.audit.readers.located import inside
from memstore.audit.values import as_text, is_blank, namespace_of


def is_node(fields: dict[str, Any]) -> bool:
    if "relationType" in fields:
        return True
    return "entityType" in fields or (fields.get("type") == "entity" and "observations" in fields)


def read(node: dict[str, Any], place: Place) -> Iterator[Entry]:
    observations = node.get("observations")
    rest = {key: value for key, value in node.items() if key not in ("type", "observations")}
    if not isinstance(observations, list) or all(map(is_blank, observations)):
        if "relationType" not in node and not isinstance(observations, list):
            yield Unreadable(place, "the entity has no list of `observations`")
        words = " ".join(as_text(rest.pop(key, "")) for key in ("from", "relationType", "to"))
        yield Passage(place, as_text([words, rest, observations]))
        return
    namespace = namespace_of([node.get("name")])
    for index, observation in enumerate(observations):
        if not is_blank(observation):
            # Its position would make a poor id: deleting one observation moves the others.
            fields = {"text": observation, "namespace": namespace, "metadata": dict(rest)}
            part = f"{'.' if place.part else ''}observations[{index}]"
            yield SourceRecord(inside(place, part, observations, index), fields, "mcp-memory")
