"""Read a packet from a user's file. An error names the place and never quotes the content."""

import json
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from memstore.errors import InvalidInput
from memstore.evaluate.packet import OpenModel, Packet, PacketRole, RolePacket
from memstore.limits import MAX_NESTING
from memstore.textfiles import read_text

MAX_PACKET_BYTES = 64 * 1024 * 1024

_Model = TypeVar("_Model", bound=OpenModel)


class NotAPacket(InvalidInput):
    """The file is well-formed JSON about something else."""


def read_packet(path: Path) -> Packet | RolePacket:
    document = _read_json(path)
    if not isinstance(document, dict) or "scenarios" not in document:
        raise NotAPacket(f"{path}: not a packet: expected an object with `scenarios`")
    if "role_profile" in document:
        packet = _validate(RolePacket, document, path)
        if isinstance(packet.role_profile, str):
            return packet.model_copy(update={"role_profile": _read_role(path, packet.role_profile)})
        return packet
    scenarios = document["scenarios"]
    if isinstance(scenarios, list) and scenarios and all(map(_lacks_answer_key, scenarios)):
        raise NotAPacket(f"{path}: not a packet: no scenario has an `expected_action`")
    return _validate(Packet, document, path)


def _lacks_answer_key(scenario: object) -> bool:
    return isinstance(scenario, dict) and scenario.keys().isdisjoint({"expected_action", "memory_store"})


def _read_role(packet: Path, name: str) -> PacketRole:
    """Only beside the packet, so that a stranger's packet cannot point at any file it likes."""
    if Path(name).name == name and name.isprintable():
        for path in (packet.parent / name, packet.parent / f"{packet.stem}_{name}"):
            if path.suffix == ".json" and len(path.name.encode()) <= 255 and path.is_file():
                return _validate(PacketRole, _read_json(path), path)
    raise InvalidInput(f"{packet}: role_profile: names no .json file beside the packet")


def _read_json(path: Path) -> Any:
    text = read_text(path, MAX_PACKET_BYTES)
    # These errors hold the whole file, so ours is raised outside their handlers.
    try:
        document = json.loads(text, object_pairs_hook=_without_repeats)
        if not _too_deep(document):
            json.dumps(document, ensure_ascii=False, allow_nan=False).encode()
            return document
        problem = f"nested deeper than {MAX_NESTING} levels"
    except json.JSONDecodeError as error:
        problem = f"line {error.lineno}, column {error.colno}: not valid JSON: {error.msg}"
    except UnicodeEncodeError:
        problem = "a string holds half of a surrogate pair"
    except RecursionError:
        problem = f"nested deeper than {MAX_NESTING} levels"
    except InvalidInput as error:
        problem = str(error)
    except ValueError:
        problem = "a number is too large, or is NaN"
    raise InvalidInput(f"{path}: {problem}")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise InvalidInput("an object repeats a key, so one of its values would be lost")
    return found


def _too_deep(value: object, depth: int = 0) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return depth >= MAX_NESTING or any(_too_deep(child, depth + 1) for child in children)


def _validate(model: type[_Model], document: object, path: Path) -> _Model:
    try:
        return model.model_validate(document)
    except ValidationError as error:
        first = error.errors(include_input=False, include_url=False)[0]
    # A step that is no field's name is pydantic's label for one arm of a union.
    steps = [step for step in first["loc"] if step not in ("PacketRole", "constrained-str", "str", "int")]
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).lstrip(".")
    cause = {"missing": "is missing", "model_type": "should be an object"}.get(first["type"], first["msg"])
    cause = cause.removeprefix("Value error, ").removeprefix("Input ")
    raise InvalidInput(": ".join(filter(None, (str(path), place, cause))))
