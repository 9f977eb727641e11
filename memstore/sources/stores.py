"""Read the stores of memory tools: LangGraph, mem0, Chroma, Agno, CrewAI, Letta and the MCP memory server.

Each section turns one tool's rows or objects into entries. `LAYOUTS`, at the end, lists the SQLite tables
that they are recognised by. What a tool still keeps of a deleted memory is yielded as a lingering passage.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from typing import Any

from memstore.model import item_names
from memstore.model.times import machine_time
from memstore.sources import decoding, search
from memstore.sources.database import Database, Layout, Row, Table, cell_text, json_cell, quoted
from memstore.sources.entries import Entry, Location, Note, Passage, SourceRecord, Unreadable
from memstore.sources.fields import JSON, OWNER_KEYS, as_text, is_blank, leaves, namespace_of, unwrap_json

# LangGraph's store, and the checkpoints that may share its database.

_CHECKPOINT_BOOKKEEPING = ("v", "id", "ts", "channel_versions", "versions_seen", "updated_channels")


def langgraph_item(row: Row, location: Location) -> Iterator[Entry]:
    """One row of the store table, from any database."""
    value = json_cell(row["value"], location, "value")
    if isinstance(value, Unreadable):
        yield value
        yield Passage(location, cell_text(row["value"]))
        return
    fields = {
        "id": cell_text(row["key"]),
        "namespace": namespace_of(cell_text(row["prefix"]).split(".")),
        **{key: row.get(key) for key in ("created_at", "updated_at", "expires_at")},
        "metadata" if isinstance(value, dict) else "text": value,
    }
    if isinstance(ttl := row.get("ttl_minutes"), int | float):
        fields["source"] = item_names.source_of(ttl)
    yield SourceRecord(location, fields, "langgraph", free_form=True)


def _read_langgraph_store(database: Database, table: Table, _: dict[str, Table]) -> Iterator[Entry]:
    for location, row in database.rows(table):
        yield from langgraph_item(row, location)


def _read_checkpoints(database: Database, table: Table, tables: dict[str, Table]) -> Iterator[Entry]:
    writes = [other for other in tables.values() if other.name == "writes" and other.has("type", "value")]
    states = (
        (location, cell_text(row["type"]), row[column], column == "checkpoint")
        for history, column in [(table, "checkpoint"), *((other, "value") for other in writes)]
        for location, row in database.rows(history)
    )
    # What the caller put in its configuration is saved here, as JSON whatever the checkpoint's encoding.
    metadata = (
        (location, "metadata", row["metadata"], False)
        for location, row in (database.rows(table) if table.has("metadata") else ())
    )
    yield from langgraph_checkpoints(chain(states, metadata))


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
            state = {key: value for key, value in state.items() if key not in _CHECKPOINT_BOOKKEEPING}
        fresh = []
        for key, leaf in leaves(state):
            if hash(leaf) not in seen:
                seen.add(hash(leaf))
                fresh.append({key: leaf})
        yield Passage(location, as_text(fresh), lingering=True)


def _deserialise(kind: str, data: object) -> Any:
    if kind == "null" or data is None:
        return None
    if kind == "json":
        return JSON.decode(cell_text(data))
    if kind == "metadata":
        return unwrap_json(cell_text(data))
    if kind in ("bytes", "bytearray"):
        return cell_text(data)
    if kind in ("msgpack", "pickle") and isinstance(data, bytes):
        return decoding.from_msgpack(data) if kind == "msgpack" else decoding.from_pickle(data)
    raise ValueError("unknown encoding")


# mem0: its export, its change log, and the payloads that it keeps in a local Qdrant folder.

# Derived from the text. They would keep a trace of a value after the value itself is withheld.
_DERIVED = ("hash", "text_lemmatized", "score")
_TIMES = ("created_at", "updated_at")


def is_mem0_export(fields: dict[str, Any]) -> bool:
    return "memory" in fields and "hash" in fields


def _is_mem0_payload(payload: dict[str, Any]) -> bool:
    return "data" in payload and "hash" in payload


def mem0_record(fields: dict[str, Any], location: Location) -> SourceRecord:
    return SourceRecord(
        location, {key: value for key, value in fields.items() if key not in _DERIVED}, "mem0"
    )


def _mem0_fields(payload: dict[str, Any]) -> dict[str, Any]:
    """In a vector database, mem0's own keys and the user's metadata are siblings."""
    metadata = {key: value for key, value in payload.items() if key not in _DERIVED}
    times = {key: metadata.pop(key) for key in _TIMES if key in metadata}
    return {"text": metadata.pop("data"), **times, "metadata": metadata}


def _read_mem0_history(database: Database, table: Table, tables: dict[str, Table]) -> Iterator[Entry]:
    # The last event decides. `is_deleted` is set on the DELETE row alone, and `created_at` repeats.
    last: dict[str, tuple[Location, Row]] = {}
    for location, row in database.rows(table):
        last[cell_text(row["memory_id"])] = (location, row)
    seen = set()
    for memory_id, (location, row) in last.items():
        if cell_text(row["event"]).upper() != "DELETE":
            text = cell_text(row["new_memory"])
            seen.add(hash((memory_id, text)))
            metadata = {key: row[key] for key in ("role", "actor_id") if row.get(key)}
            times = {key: row.get(key) for key in _TIMES}
            yield SourceRecord(
                location, {"id": memory_id, "text": text, **times, "metadata": metadata}, "mem0"
            )
    for location, row in database.rows(table):
        memory_id = cell_text(row["memory_id"])
        for text in (cell_text(row["old_memory"]), cell_text(row["new_memory"])):
            if text and hash((memory_id, text)) not in seen:
                seen.add(hash((memory_id, text)))
                yield Passage(location, text, memory_id, lingering=True)
    if "messages" in tables:
        for location, row in database.rows(tables["messages"]):
            yield Passage(location, cell_text(row.get("content")) or as_text(row), lingering=True)
    if last:
        yield Note(
            "mem0's history has no user ids and no metadata; migrate from an export or the Qdrant folder"
        )


def _read_qdrant_points(database: Database, table: Table, _: dict[str, Table]) -> Iterator[Entry]:
    for location, row in database.rows(table):
        point = _qdrant_point(row["point"])
        if point is None:
            yield Unreadable(location, "the point is not a pickle of plain data; it was not run")
            continue
        payload = point.get("payload")
        if not isinstance(payload, dict) or is_blank(payload):
            continue  # A bare vector holds no text.
        if "linked_memory_ids" in payload or payload.get("type") == "user_identity":
            # mem0 keeps extracted entities, and its telemetry id, in collections of their own.
            yield Passage(location, as_text(payload.get("data")))
        else:
            fields = _mem0_fields(payload) if _is_mem0_payload(payload) else {"metadata": payload}
            yield SourceRecord(location, {"id": point.get("id"), **fields}, "mem0", free_form=True)


def _qdrant_point(cell: object) -> dict[str, Any] | None:
    try:
        parts = decoding.from_pickle(cell) if isinstance(cell, bytes) else None
    except ValueError:
        return None
    state = parts[-1] if isinstance(parts, list) and parts else parts
    fields = state.get("__dict__", state) if isinstance(state, dict) else None
    return fields if isinstance(fields, dict) and "payload" in fields else None


# Chroma's SQLite file: its records, and the write log that outlives them.

_DOCUMENT = "chroma:document"
_DELETE = 3


def _read_chroma(database: Database, table: Table, tables: dict[str, Table]) -> Iterator[Entry]:
    collections = _chroma_collections(database, tables)
    segments = {row["id"]: row["collection"] for row in database.query("SELECT id, collection FROM segments")}
    lists = _chroma_lists(database) if "embedding_metadata_array" in tables else {}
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
        fields = {"id": record_id, "created_at": rows[0]["created_at"], **_chroma_content(metadata)}
        fields["namespace"] = namespace_of([*collections.get(collection, ()), *_chroma_owners(metadata)])
        location = Location(table=table.name, row=number if isinstance(number, int) else None)
        yield SourceRecord(location, fields, "chroma", free_form=True)
    if "embeddings_queue" in tables:
        yield from _chroma_queue(database, tables["embeddings_queue"], live)


def _chroma_collections(database: Database, tables: dict[str, Table]) -> dict[str, list[str]]:
    """Each collection's path. Its name is unique only within a tenant's database."""
    above: dict[Any, list[str]] = {}
    for row in database.query("SELECT * FROM databases") if "databases" in tables else ():
        path = [cell_text(row.get("tenant_id")), cell_text(row.get("name"))]
        above[row.get("id")] = [] if path == ["default_tenant", "default_database"] else path
    return {
        cell_text(row.get("id")): [*above.get(row.get("database_id"), ()), cell_text(row.get("name"))]
        for row in database.query("SELECT * FROM collections")
    }


def _chroma_lists(database: Database) -> dict[Any, dict[str, list[Any]]]:
    lists: dict[Any, dict[str, list[Any]]] = {}
    for row in database.query("SELECT * FROM embedding_metadata_array"):
        lists.setdefault(row.get("id"), {}).setdefault(cell_text(row.get("key")), []).append(
            _chroma_value(row)
        )
    return lists


def _chroma_value(row: Row) -> Any:
    if row.get("bool_value") is not None:
        return bool(row["bool_value"])
    cells = (row.get(column) for column in ("string_value", "int_value", "float_value"))
    value = next((cell for cell in cells if cell is not None), None)
    return cell_text(value) if isinstance(value, bytes) else value


def _chroma_content(metadata: dict[str, Any]) -> dict[str, Any]:
    if _DOCUMENT not in metadata and _is_mem0_payload(metadata):
        return _mem0_fields(metadata)
    rest = {key: value for key, value in metadata.items() if key != _DOCUMENT}
    return {"text": metadata.get(_DOCUMENT), "metadata": rest}


def _chroma_owners(metadata: dict[str, Any]) -> list[Any]:
    # mem0 keeps the memories of every user in one collection.
    return [metadata.get(key) for key in OWNER_KEYS] if _is_mem0_payload(metadata) else []


def _chroma_queue(database: Database, queue: Table, live: set[int]) -> Iterator[Entry]:
    for location, row in database.rows(queue):
        if row.get("metadata") is None or row.get("operation") == _DELETE:
            continue
        written = json_cell(row["metadata"], location, "metadata")
        if not isinstance(written, dict):
            yield Unreadable(location, "`metadata` is not a JSON object")
            continue
        collection, record_id = cell_text(row.get("topic")).rpartition("/")[2], cell_text(row.get("id"))
        gone = {}
        for key, value in written.items():
            version = hash((collection, record_id, key, as_text(value)))
            if version not in live and key not in ("hash", "text_lemmatized") and not machine_time(value):
                live.add(version)
                gone[key] = value
        yield Passage(location, as_text([gone.pop(_DOCUMENT, None), gone]), record_id, lingering=True)


_CHROMA_TABLES = (
    "embedding_metadata", "embedding_metadata_array", "embedding_fulltext_search", "embeddings_queue",
    "embeddings_queue_config", "segments", "segment_metadata", "collections", "databases", "tenants",
    "migrations", "max_seq_id", "maintenance_log", "acquire_write",
)  # fmt: skip


# Agno's user memories.


def _read_agno(database: Database, table: Table, _: dict[str, Table]) -> Iterator[Entry]:
    for location, row in database.rows(table):
        cells = {key: cell_text(cell) if isinstance(cell, bytes) else cell for key, cell in row.items()}
        # Both are JSON: the memory with its quotes, and missing topics as the word null.
        text = unwrap_json(cells.pop("memory"), '"{')
        cells["topics"] = unwrap_json(cells["topics"], "[n")
        fields = {key: cells.pop(key, None) for key in ("memory_id", "created_at", "updated_at")}
        fields["namespace"] = namespace_of(cells.get(key) for key in ("user_id", "agent_id", "team_id"))
        metadata = {key: cell for key, cell in cells.items() if not is_blank(cell)}
        yield SourceRecord(location, {"text": text, **fields, "metadata": metadata}, "agno")


# CrewAI's SQLite files: the last run's outputs, and the long-term memory that it kept before LanceDB.


def _read_crewai_memory(database: Database, table: Table, _: dict[str, Table]) -> Iterator[Entry]:
    for location, row in database.rows(table):
        fields = {
            "id": row.get("id"),
            "text": cell_text(row["task_description"]),
            "created_at": row["datetime"],
            "metadata": {"evaluation": unwrap_json(cell_text(row["metadata"])), "score": row["score"]},
        }
        yield SourceRecord(location, fields, "crewai")


def _read_crewai_outputs(database: Database, table: Table, _: dict[str, Table]) -> Iterator[Entry]:
    for location, row in database.rows(table):
        output, inputs = (unwrap_json(cell_text(row[column])) for column in ("output", "inputs"))
        details = output if isinstance(output, dict) else {"raw": output}
        fields = {
            "id": row["task_id"],
            "text": as_text(details.pop("raw", None)),
            "created_at": row.get("timestamp"),
            "metadata": {"expected_output": row["expected_output"], "inputs": inputs, "output": details},
        }
        yield SourceRecord(location, fields, "crewai")


# Letta agent files. The blocks are the memories; messages, files, tools and secrets are searched too.

_BLOCK_SETTINGS = ("id", "value", "limit", "created_at", "updated_at")
_SECRET_STORES = ("secrets", "tool_exec_environment_variables")


def is_letta_file(document: dict[str, Any]) -> bool:
    if isinstance(document.get("core_memory"), list):
        return True
    return isinstance(document.get("agents"), list) and isinstance(document.get("blocks"), list)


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
                    yield Unreadable(where, "a block must be an object with a text `value`")
                    yield Passage(where, as_text(block))
                elif is_blank(block["value"]):
                    yield Passage(where, as_text(block))
                else:
                    block_lines.update(line.strip() for line in block["value"].split("\n"))
                    names = owners.get(str(block.get("id"))) or [as_text(holder.get("name"))]
                    yield _letta_block(block, names, document.get("created_at"), where)
    for prefix, holder, inside in holders:
        yield from _letta_passages(holder, prefix, inside, block_lines)


def _letta_block(
    block: dict[str, Any], agents: list[str], file_time: Any, location: Location
) -> SourceRecord:
    details = {key: value for key, value in block.items() if key not in _BLOCK_SETTINGS and value}
    fields = {
        "id": block.get("id"),
        "text": block["value"],
        "namespace": namespace_of(["+".join(sorted(agents))]),
        "created_at": block.get("created_at") or file_time,
        "updated_at": block.get("updated_at"),
        "metadata": details,
    }
    return SourceRecord(location, fields, "letta")


def _letta_passages(
    holder: dict[str, Any], prefix: str, location: Location, block_lines: set[str]
) -> Iterator[Entry]:
    for key, value in holder.items():
        name = key if key.isidentifier() and key.islower() else "*"
        member = location.at(key)
        for index, item in enumerate(value if isinstance(value, list) else [value]):
            part = prefix + name + (f"[{index}]" if isinstance(value, list) else "")
            where = member.at(index, part=part)
            if key in _SECRET_STORES:
                yield from _letta_secrets(item, where)
                continue
            if key == "tools":  # source code, and the schemas that are made from it
                yield from search.in_value(item, where, in_chat=True)
                continue
            # The system message repeats the blocks, sometimes with numbered lines.
            strings = [{label: unwrap_json(leaf)} if label else leaf for label, leaf in leaves({key: item})]
            lines = as_text(strings).split("\n")
            yield Passage(where, "\n".join(line for line in lines if not _repeats_block(line, block_lines)))


def _repeats_block(line: str, block_lines: set[str]) -> bool:
    return any(text.strip() in block_lines for text in (line, line.partition("→")[2] or line))


def _letta_secrets(item: Any, location: Location) -> Iterator[Entry]:
    is_pair = isinstance(item, dict) and "key" in item and "value" in item
    for name, value in leaves({as_text(item["key"]): item["value"]} if is_pair else item):
        if name:
            yield Passage(location, f"{name}: {value}\nsecret: {value}")


# The MCP reference memory server: entities with observations, and relations between them.


def is_mcp_node(fields: dict[str, Any]) -> bool:
    if "relationType" in fields:
        return True
    return "entityType" in fields or (fields.get("type") == "entity" and "observations" in fields)


def read_mcp_node(node: dict[str, Any], location: Location) -> Iterator[Entry]:
    observations = node.get("observations")
    rest = {key: value for key, value in node.items() if key not in ("type", "observations")}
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
            fields = {"text": observation, "namespace": namespace, "metadata": dict(rest)}
            part = f"{location.part}.observations[{index}]".lstrip(".")
            yield SourceRecord(listed.at(index, part=part), fields, "mcp-memory")


LAYOUTS = (
    Layout(
        "langgraph", ("prefix", "key", "value"), _read_langgraph_store, ("store_migrations", "store_vectors")
    ),
    Layout("langgraph", ("thread_id", "checkpoint_id", "type", "checkpoint"), _read_checkpoints, ("writes",)),
    Layout("mem0", ("memory_id", "old_memory", "new_memory", "event"), _read_mem0_history, ("messages",)),
    Layout("mem0", ("id", "point"), _read_qdrant_points),
    Layout("chroma", ("id", "segment_id", "embedding_id", "created_at"), _read_chroma, _CHROMA_TABLES),
    Layout("agno", ("memory_id", "memory", "topics", "user_id"), _read_agno, ("agno_schema_versions",)),
    Layout("crewai", ("task_description", "metadata", "datetime", "score"), _read_crewai_memory),
    Layout("crewai", ("task_id", "expected_output", "output", "inputs"), _read_crewai_outputs),
)
