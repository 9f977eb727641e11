"""Read a packet: a JSON file of scenarios, as `schemas/packet.schema.json` describes it.

A packet holds secrets on purpose, so an error names the place and never quotes the content.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from memstore.admission.parsing import compile_schema, explain, load_schema
from memstore.documents import read_json
from memstore.model.errors import InvalidInput
from memstore.values.leaves import mapped, to_json

MAX_PACKET_BYTES = 64 * 1024 * 1024
Document = dict[str, Any]


class NotAPacket(InvalidInput):
    """The file is well-formed JSON about something else."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """An error about the input begins with this place."""
    try:
        yield
    except InvalidInput as error:
        error.args = (f"{place}: {error}",)
        raise


def read_packet(path: Path) -> Document:
    """The packet with its role read in, and without the keys that are null."""
    packet = read_json(path, MAX_PACKET_BYTES)
    if not isinstance(packet, dict) or "scenarios" not in packet:
        raise NotAPacket(f"{path}: not a packet: expected an object with `scenarios`")
    kind, scenarios = "RolePacket" if "role_profile" in packet else "Packet", packet["scenarios"]
    if kind == "Packet" and isinstance(scenarios, list) and scenarios and all(map(_lacks_answer, scenarios)):
        raise NotAPacket(f"{path}: not a packet: no scenario has an `expected_action`")
    with located(path):
        if isinstance(packet.get("role_profile"), str):
            packet["role_profile"] = _read_role(path, packet["role_profile"])
        schema = {"$defs": load_schema("packet")["$defs"], "$ref": f"#/$defs/{kind}"}
        if not compile_schema(schema)(to_json(packet)):  # `to_json` limits the nesting
            raise InvalidInput(explain(schema, packet))
    first_use: dict[str | int, int] = {}
    for number, scenario in enumerate(scenarios):
        if (first := first_use.setdefault(scenario["id"], number)) != number:
            raise InvalidInput(f"{path}: scenarios[{number}].id: repeats scenarios[{first}].id")
    return dict(mapped(packet, _without_nulls))


def _lacks_answer(scenario: object) -> bool:
    return isinstance(scenario, dict) and scenario.keys().isdisjoint({"expected_action", "memory_store"})


def _without_nulls(_: object, node: object) -> object:
    return {key: item for key, item in node.items() if item is not None} if isinstance(node, dict) else node


def _read_role(packet: Path, name: str) -> Document:
    """Only beside the packet, so that a stranger's packet cannot point at any file it likes."""
    beside = filter(Path.is_file, packet.parent.glob("*.json"))
    for path in sorted(beside, key=lambda path: path.name != name):
        if path.name in (name, f"{packet.stem}_{name}") and isinstance(role := read_json(path), dict):
            return role
    raise InvalidInput("role_profile: names no .json file beside the packet that holds a role")
