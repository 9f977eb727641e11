"""Read the stores of memory tools: LangGraph, mem0, Chroma, Agno, CrewAI, Letta, beads and the MCP server.

Each section turns one tool's rows or objects into entries. `LAYOUTS`, at the end, lists the SQLite tables
that they are recognised by. What a tool still keeps of a deleted memory is yielded as a lingering passage.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, groupby
from typing import Any

from memstore.model import item_names
from memstore.model.times import machine_time
from memstore.sources import decoding, fields, search
from memstore.sources.database import Database, Layout, Row, Table, by_row, cell_text, json_cell, quoted
from memstore.sources.entries import Entry, Location, Note, Passage, SourceRecord, Unreadable, broken
from memstore.sources.fields import as_list, as_text, is_blank, leaves, namespace_of, unwrap_json, without
from memstore.values.leaves import mapped

# LangGraph's store, and the checkpoints that may share its database.

_LANGGRAPH_TABLES = ("store_migrations", "store_vectors")
_CHECKPOINT_BOOKKEEPING = ("v", "id", "ts", "channel_versions", "versions_seen", "updated_channels")


def langgraph_item(row: Row, location: Location) -> Iterator[Entry]:
    """One row of the store table, from any database."""
    value = json_cell(row, "value")
    record = {"id": cell_text(row["key"]), "namespace": namespace_of(cell_text(row["prefix"]).split("."))}
    record |= {key: row.get(key) for key in ("created_at", "updated_at", "expires_at")}
    record["metadata" if isinstance(value, dict) else "text"] = value
    if isinstance(ttl := row.get("ttl_minutes"), int | float):
        record["source"] = item_names.source_of(ttl)
    yield SourceRecord(location, record, "langgraph", free_form=True)


def _read_checkpoints(table: Table) -> Iterator[Entry]:
    writes = table.database.tables.get("writes")
    cells = [((at, cell_text(row["type"]), row["checkpoint"], True) for at, row in table)]
    if writes and writes.has("type", "value"):
        cells.append((at, cell_text(row["type"]), row["value"], False) for at, row in writes)
    if table.has("metadata"):  # The caller's configuration. It is JSON, whatever the checkpoint's encoding.
        cells.append((at, "metadata", row["metadata"], False) for at, row in table)
    return langgraph_checkpoints(chain(*cells))


def langgraph_checkpoints(cells: Iterable[tuple[Location, str, object, bool]]) -> Iterator[Entry]:
    """Takes (place, encoding, data, whether it is a whole checkpoint), from any database.

    Each checkpoint repeats the state before it, so a string is reported where it first appears.
    """
    seen: set[int] = set()
    for location, kind, data, is_checkpoint in cells:
        try:
            state = _deserialise(kind, data)
        except (ValueError, RecursionError):
            yield Unreadable(location, "the checkpoint is encrypted, damaged, or in an unknown encoding")
            continue
        if is_checkpoint and isinstance(state, dict):
            state = without(state, *_CHECKPOINT_BOOKKEEPING)
        fresh = [{key: leaf} for key, leaf in leaves(state) if _is_new(leaf, seen)]
        yield Passage(location, as_text(fresh), lingering=True)


def _is_new(value: object, seen: set[int]) -> bool:
    """It is added to `seen`, which keeps only hashes, since a history can be larger than the memory."""
    is_new = hash(value) not in seen
    seen.add(hash(value))
    return is_new


def _deserialise(kind: str, data: object) -> Any:
    match kind, data:
        case ("null", _) | (_, None):
            return None
        case "json", _:
            return fields.JSON.decode(cell_text(data))
        case "metadata", _:
            return unwrap_json(cell_text(data))
        case "bytes" | "bytearray", _:
            return cell_text(data)
        case "msgpack" | "pickle", bytes(packed):
            return decoding.from_msgpack(packed) if kind == "msgpack" else decoding.from_pickle(packed)
    raise ValueError("unknown encoding")


# mem0: its export, its change log, and the payloads that it keeps in a local Qdrant folder.

# Derived from the text. They would keep a trace of a value after the value itself is withheld.
MEM0_DERIVED = ("hash", "text_lemmatized", "score")
_TIMES = ("created_at", "updated_at")


def _mem0_fields(payload: dict[str, Any]) -> dict[str, Any] | None:
    """None unless mem0 wrote it. In a vector database, its keys and the user's metadata are siblings."""
    if "data" not in payload or "hash" not in payload:
        return None
    times = {key: payload[key] for key in _TIMES if key in payload}
    return {"text": payload["data"], **times, "metadata": without(payload, "data", *_TIMES, *MEM0_DERIVED)}


def _read_mem0_history(table: Table) -> Iterator[Entry]:
    # The last event decides. `is_deleted` is set on the DELETE row alone, and `created_at` repeats.
    last = {cell_text(row["memory_id"]): (location, row) for location, row in table}
    seen = set()
    for memory_id, (location, row) in last.items():
        if cell_text(row["event"]).upper() != "DELETE":
            text = cell_text(row["new_memory"])
            seen.add(hash((memory_id, text)))
            record = {"id": memory_id, "text": text, **{key: row.get(key) for key in _TIMES}}
            record["metadata"] = {key: row[key] for key in ("role", "actor_id") if row.get(key)}
            yield SourceRecord(location, record, "mem0")
    for location, row in table:
        memory_id = cell_text(row["memory_id"])
        for text in (cell_text(row["old_memory"]), cell_text(row["new_memory"])):
            if text and _is_new((memory_id, text), seen):
                yield Passage(location, text, memory_id, lingering=True)
    for location, row in table.database.tables.get("messages", ()):
        yield Passage(location, cell_text(row.get("content")) or as_text(row), lingering=True)
    if last:
        yield Note("mem0's history has no user ids or metadata; migrate from an export or the Qdrant folder")


def _qdrant_point(row: Row, location: Location) -> Iterator[Entry]:
    parts = None
    with suppress(ValueError):
        parts = decoding.from_pickle(row["point"]) if isinstance(row["point"], bytes) else None
    state = parts[-1] if isinstance(parts, list) and parts else parts
    point = state.get("__dict__", state) if isinstance(state, dict) else {}
    match point:
        # mem0 keeps extracted entities, and its telemetry id, in collections of their own.
        case {"payload": {"linked_memory_ids": _} | {"type": "user_identity"} as payload}:
            yield Passage(location, as_text(payload.get("data")))
        case {"payload": payload}:
            if isinstance(payload, dict) and payload:  # A bare vector holds no text.
                record = _mem0_fields(payload) or {"metadata": payload}
                yield SourceRecord(location, {"id": point.get("id"), **record}, "mem0", free_form=True)
        case _:
            yield Unreadable(location, "the point is not a pickle of plain data; it was not run")


# Chroma's SQLite file: its records, and the write log that outlives them.

_DOCUMENT = "chroma:document"
_DELETE = 3


def _read_chroma(table: Table) -> Iterator[Entry]:
    database = table.database
    paths = _chroma_collections(database)
    segments = {row["id"]: row["collection"] for row in database.query("SELECT id, collection FROM segments")}
    lists: dict[Any, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for _, row in database.tables.get("embedding_metadata_array", ()):
        lists[row.get("id")][cell_text(row.get("key"))].append(_chroma_value(row))
    live: set[int] = set()
    joined = database.query(
        "SELECT m.*, e.id AS number, e.segment_id, e.embedding_id, e.created_at"
        f" FROM {quoted(table.name)} e LEFT JOIN embedding_metadata m ON m.id = e.id ORDER BY e.id"
    )
    for number, group in groupby(joined, lambda row: row["number"]):
        rows = list(group)
        metadata = {cell_text(row["key"]): _chroma_value(row) for row in rows if row["key"] is not None}
        metadata |= lists.get(number, {})
        collection = cell_text(segments.get(rows[0]["segment_id"]))
        record_id = cell_text(rows[0]["embedding_id"])
        live.update(hash((collection, record_id, key, as_text(value))) for key, value in metadata.items())
        mem0s = _mem0_fields(metadata)
        content = {"text": metadata.get(_DOCUMENT), "metadata": without(metadata, _DOCUMENT)}
        record = {"id": record_id, "created_at": rows[0]["created_at"]}
        record |= mem0s if mem0s and _DOCUMENT not in metadata else content
        # mem0 keeps the memories of every user in one collection.
        owners = [metadata.get(key) for key in fields.OWNER_KEYS] if mem0s else []
        record["namespace"] = namespace_of([*paths.get(collection, ()), *owners])
        location = Location(table=table.name, row=number if isinstance(number, int) else None)
        yield SourceRecord(location, record, "chroma", free_form=True)
    yield from by_row(partial(_chroma_write, live))(database.tables.get("embeddings_queue", ()))


def _chroma_collections(database: Database) -> dict[str, list[str]]:
    """Each collection's path. Its name is unique only within a tenant's database."""
    above: dict[Any, list[str]] = {}
    for _, row in database.tables.get("databases", ()):
        path = [cell_text(row.get("tenant_id")), cell_text(row.get("name"))]
        above[row.get("id")] = [] if path == ["default_tenant", "default_database"] else path
    return {
        cell_text(row.get("id")): [*above.get(row.get("database_id"), ()), cell_text(row.get("name"))]
        for row in database.query("SELECT * FROM collections")
    }


def _chroma_value(row: Row) -> Any:
    if row.get("bool_value") is not None:
        return bool(row["bool_value"])
    cells = (row.get(column) for column in ("string_value", "int_value", "float_value"))
    value = next((cell for cell in cells if cell is not None), None)
    return cell_text(value) if isinstance(value, bytes) else value


def _chroma_write(seen: set[int], row: Row, location: Location) -> Iterator[Entry]:
    """What a row of the write log holds that no record, and no earlier row, does."""
    if row.get("metadata") is not None and row.get("operation") != _DELETE:
        collection, record_id = cell_text(row.get("topic")).rpartition("/")[2], cell_text(row.get("id"))
        gone = {
            key: value
            for key, value in without(json_cell(row, "metadata", dict), "hash", "text_lemmatized").items()
            if _is_new((collection, record_id, key, as_text(value)), seen) and not machine_time(value)
        }
        yield Passage(location, as_text([gone.pop(_DOCUMENT, None), gone]), record_id, lingering=True)


_CHROMA_TABLES = (
    "embedding_metadata", "embedding_metadata_array", "embedding_fulltext_search", "embeddings_queue",
    "embeddings_queue_config", "segments", "segment_metadata", "collections", "databases", "tenants",
    "migrations", "max_seq_id", "maintenance_log", "acquire_write",
)  # fmt: skip


# Agno's user memories; CrewAI's last outputs, and the long-term memory that it kept before LanceDB.

_AGNO_TABLES = ("agno_schema_versions",)


def _agno_memory(row: Row, location: Location) -> Iterator[Entry]:
    cells = {key: cell_text(cell) if isinstance(cell, bytes) else cell for key, cell in row.items()}
    # Both are JSON: the memory with its quotes, and missing topics as the word null.
    record = {"text": unwrap_json(cells.pop("memory"), '"{')}
    cells["topics"] = unwrap_json(cells["topics"], "[n")
    record |= {key: cells.pop(key, None) for key in ("memory_id", *_TIMES)}
    record["namespace"] = namespace_of(cells.get(key) for key in ("user_id", "agent_id", "team_id"))
    record["metadata"] = {key: cell for key, cell in cells.items() if not is_blank(cell)}
    yield SourceRecord(location, record, "agno")


def _crewai_memory(row: Row, location: Location) -> Iterator[Entry]:
    record = {"id": row.get("id"), "text": cell_text(row["task_description"]), "created_at": row["datetime"]}
    record["metadata"] = {"evaluation": unwrap_json(cell_text(row["metadata"])), "score": row["score"]}
    yield SourceRecord(location, record, "crewai")


def _crewai_output(row: Row, location: Location) -> Iterator[Entry]:
    output, inputs = (unwrap_json(cell_text(row[column])) for column in ("output", "inputs"))
    rest = output if isinstance(output, dict) else {"raw": output}
    text = as_text(rest.pop("raw", None))
    record = {"id": row["task_id"], "text": text, "created_at": row.get("timestamp")}
    record["metadata"] = {"expected_output": row["expected_output"], "inputs": inputs, "output": rest}
    yield SourceRecord(location, record, "crewai")


# Letta agent files. The blocks are the memories; messages, files, tools and secrets are searched too.

_BLOCK_SETTINGS = ("id", "value", "limit", "created_at", "updated_at")
_SECRET_STORES = ("secrets", "tool_exec_environment_variables")


def is_letta(document: Row) -> bool:
    lists = {key for key in ("core_memory", "agents", "blocks") if isinstance(document.get(key), list)}
    return "core_memory" in lists or lists == {"agents", "blocks"}


def read_letta(document: dict[str, Any], location: Location) -> Iterator[Entry]:
    rest = dict(document)
    # The older layout is one agent, which holds its blocks.
    agents = [] if isinstance(rest.get("core_memory"), list) else rest.pop("agents")
    owners: dict[str, list[str]] = defaultdict(list)
    holders, listed = [("", rest, location)], location.at("agents")
    for index, agent in enumerate(agents):
        if isinstance(agent, dict):
            holders.append((f"agents[{index}].", dict(agent), listed.at(index)))
            for _, block_id in leaves(agent.get("block_ids")):
                owners[str(block_id)].append(as_text(agent.get("name")))
        else:
            yield Unreadable(location, "an agent must be an object")

    block_lines: set[str] = set()
    for prefix, holder, inside in holders:
        for key in ("blocks", "core_memory", "memory_blocks"):
            blocks = inside.at(key).sharing(location)
            for index, block in enumerate(holder.pop(key) if isinstance(holder.get(key), list) else ()):
                where = blocks.at(index, part=f"{prefix}{key}[{index}]")
                if not isinstance(block, dict) or not isinstance(block.get("value"), str):
                    yield from broken(where, "a block must be an object with a text `value`", as_text(block))
                elif is_blank(block["value"]):
                    yield Passage(where, as_text(block))
                else:
                    block_lines.update(line.strip() for line in block["value"].split("\n"))
                    names = owners.get(str(block.get("id"))) or [as_text(holder.get("name"))]
                    record = {
                        "id": block.get("id"),
                        "text": block["value"],
                        "namespace": namespace_of(["+".join(sorted(names))]),
                        "created_at": block.get("created_at") or document.get("created_at"),
                        "updated_at": block.get("updated_at"),
                        "metadata": {k: v for k, v in block.items() if k not in _BLOCK_SETTINGS and v},
                    }
                    yield SourceRecord(where, record, "letta")
    for prefix, holder, inside in holders:
        yield from _letta_passages(holder, prefix, inside, block_lines)


def _letta_passages(holder: Row, prefix: str, location: Location, block_lines: set[str]) -> Iterator[Entry]:
    for key, value in holder.items():
        name = key if key.isidentifier() and key.islower() else "*"
        member = location.at(key)
        for index, item in enumerate(as_list(value)):
            where = member.at(index, part=prefix + name + (f"[{index}]" if isinstance(value, list) else ""))
            if key in _SECRET_STORES:
                is_pair = isinstance(item, dict) and "key" in item and "value" in item
                secrets = leaves({as_text(item["key"]): item["value"]} if is_pair else item)
                yield from (Passage(where, f"{label}: {s}\nsecret: {s}") for label, s in secrets if label)
            elif key == "tools":  # source code, and the schemas that are made from it
                yield from search.in_value(item, where, in_chat=True)
            else:
                strings = [{label: unwrap_json(s)} if label else s for label, s in leaves({key: item})]
                # The system message repeats the blocks, sometimes with numbered lines.
                lines = ((line, line.partition("→")[2] or line) for line in as_text(strings).split("\n"))
                fresh = (line for line, bare in lines if block_lines.isdisjoint((line.strip(), bare.strip())))
                yield Passage(where, "\n".join(fresh))


# The MCP reference memory server: entities with observations, and relations between them.


def is_mcp_node(record: dict[str, Any]) -> bool:
    is_entity = record.get("type") == "entity" and "observations" in record
    return is_entity or "entityType" in record or "relationType" in record


def read_mcp_node(node: dict[str, Any], location: Location) -> Iterator[Entry]:
    observations, rest = node.get("observations"), without(node, "type", "observations")
    if not isinstance(observations, list) or all(map(is_blank, observations)):
        if "relationType" not in node and not isinstance(observations, list):
            yield Unreadable(location, "the entity has no list of `observations`")
        words = " ".join(as_text(rest.pop(key, "")) for key in ("from", "relationType", "to"))
        yield Passage(location, as_text([words, rest, observations]))
        return
    namespace, listed = namespace_of([node.get("name")]), location.at("observations").sharing(location)
    for index, observation in enumerate(observations):
        if not is_blank(observation):
            # Its position would make a poor id: deleting one observation moves the others.
            record = {"text": observation, "namespace": namespace, "metadata": dict(rest)}
            part = f"{location.part}.observations[{index}]".lstrip(".")
            yield SourceRecord(listed.at(index, part=part), record, "mcp-memory")


# beads, an issue tracker in which agents keep their work. An issue is one memory.

_BEAD_TEXTS = ("title", "description", "design", "acceptance_criteria", "notes", "close_reason")
_AUTHOR_KEYS = ("owner", "assignee", "created_by", "author", "actor", "sender", "deleted_by")
_ADDRESS = re.compile(r"[\w.+-]+@[\w.-]+")


def is_bead(record: dict[str, Any]) -> bool:
    """Other trackers give a priority a name."""
    is_issue = record.keys() >= {"id", "title", "issue_type"} and "text" not in record
    return is_issue and not as_text(record.get("priority")).isalpha()


def is_author(key: object, value: object) -> bool:
    """beads signs every issue with an address from git's settings, which each commit shows anyway."""
    return key in _AUTHOR_KEYS and isinstance(value, str) and bool(_ADDRESS.fullmatch(value))


def read_bead(issue: Row, location: Location) -> Iterator[Entry]:
    rest = mapped(issue, lambda path, node: None if path and is_author(path[-1], node) else node)
    texts = [rest.pop(key, None) for key in _BEAD_TEXTS]
    texts += [one.pop("text", None) for one in as_list(rest.get("comments")) if isinstance(one, dict)]
    record = {key: rest.pop(key, None) for key in ("id", *_TIMES)}
    text = "\n\n".join(filter(None, map(as_text, texts)))
    yield SourceRecord(location, {**record, "text": text, "metadata": rest}, "beads", free_form=True)


LAYOUTS = (
    Layout("beads", ("id", "title", "issue_type", "acceptance_criteria"), by_row(read_bead)),
    Layout("langgraph", ("prefix", "key", "value"), by_row(langgraph_item), _LANGGRAPH_TABLES),
    Layout("langgraph", ("thread_id", "checkpoint_id", "type", "checkpoint"), _read_checkpoints, ("writes",)),
    Layout("mem0", ("memory_id", "old_memory", "new_memory", "event"), _read_mem0_history, ("messages",)),
    Layout("mem0", ("id", "point"), by_row(_qdrant_point)),
    Layout("chroma", ("id", "segment_id", "embedding_id", "created_at"), _read_chroma, _CHROMA_TABLES),
    Layout("agno", ("memory_id", "memory", "topics", "user_id"), by_row(_agno_memory), _AGNO_TABLES),
    Layout("crewai", ("task_description", "metadata", "datetime", "score"), by_row(_crewai_memory)),
    Layout("crewai", ("task_id", "expected_output", "output", "inputs"), by_row(_crewai_output)),
)
