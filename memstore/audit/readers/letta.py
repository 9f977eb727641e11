"""Letta agent files. The blocks are the memories; messages, files, tools and secrets are searched too."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from memstore.audit.entries import Entry, Passage, Place, SourceRecord, Unreadable
from memstore.audit.readers import search
from memstore.audit.readers.located import place_of
from memstore.audit.values import as_text, is_blank, leaves, namespace_of, unwrap_json

_SETTINGS = ("id", "value", "limit", "created_at", "updated_at")
_SECRET_STORES = ("secrets", "tool_exec_environment_variables")


def is_agent_file(document: dict[str, Any]) -> bool:
    if isinstance(document.get("core_memory"), list):
        return True
    return isinstance(document.get("agents"), list) and isinstance(document.get("blocks"), list)


def read(document: dict[str, Any], place: Place) -> Iterator[Entry]:
    rest = dict(document)
    # The older layout is one agent, which holds its blocks.
    agents = [] if isinstance(rest.get("core_memory"), list) else rest.pop("agents")
    owners: dict[str, list[str]] = defaultdict(list)
    holders = [("", rest)]
    for index, agent in enumerate(agents):
        if isinstance(agent, dict):
            holders.append((f"agents[{index}].", dict(agent)))
            for _, block_id in leaves(agent.get("block_ids")):
                owners[str(block_id)].append(as_text(agent.get("name")))
        else:
            yield Unreadable(place, "an agent must be an object")

    block_lines: set[str] = set()
    for prefix, holder in holders:
        for key in ("blocks", "core_memory", "memory_blocks"):
            for index, block in enumerate(holder.pop(key) if isinstance(holder.get(key), list) else ()):
                where = place_of(block, Place(place.line, part=f"{prefix}{key}[{index}]"))
                if not isinstance(block, dict) or not isinstance(block.get("value"), str):
                    yield Unreadable(where, "a block must be an object with a text `value`")
                    yield Passage(where, as_text(block))
                elif is_blank(block["value"]):
                    yield Passage(where, as_text(block))
                else:
                    block_lines.update(line.strip() for line in block["value"].split("\n"))
                    names = owners.get(str(block.get("id"))) or [as_text(holder.get("name"))]
                    yield _record(block, names, document.get("created_at"), where)
    for prefix, holder in holders:
        yield from _passages(holder, prefix, place, block_lines)


def _record(block: dict[str, Any], agents: list[str], file_time: Any, place: Place) -> SourceRecord:
    details = {key: value for key, value in block.items() if key not in _SETTINGS and value}
    fields = {
        "id": block.get("id"),
        "text": block["value"],
        "namespace": namespace_of(["+".join(sorted(agents))]),
        "created_at": block.get("created_at") or file_time,
        "updated_at": block.get("updated_at"),
        "metadata": details,
    }
    return SourceRecord(place, fields, "letta")


def _passages(holder: dict[str, Any], prefix: str, place: Place, block_lines: set[str]) -> Iterator[Entry]:
    for key, value in holder.items():
        name = key if key.isidentifier() and key.islower() else "*"
        for index, item in enumerate(value if isinstance(value, list) else [value]):
            part = prefix + name + (f"[{index}]" if isinstance(value, list) else "")
            where = place_of(item, Place(place.line, part=part))
            if key in _SECRET_STORES:
                yield from _secrets(item, where)
                continue
            if key == "tools":  # source code, and the schemas that are made from it
                yield from search.in_value(item, where, in_chat=True)
                continue
            # The system message repeats the blocks, sometimes with numbered lines.
            strings = [{label: unwrap_json(leaf)} if label else leaf for label, leaf in leaves({key: item})]
            lines = as_text(strings).split("\n")
            yield Passage(where, "\n".join(line for line in lines if not _repeats(line, block_lines)))


def _repeats(line: str, block_lines: set[str]) -> bool:
    return any(text.strip() in block_lines for text in (line, line.partition("→")[2] or line))


def _secrets(item: Any, place: Place) -> Iterator[Entry]:
    is_pair = isinstance(item, dict) and "key" in item and "value" in item
    for name, value in leaves({as_text(item["key"]): item["value"]} if is_pair else item):
        if name:
            yield Passage(place, f"{name}: {value}\nsecret: {value}")
