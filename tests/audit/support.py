"""Run the real command, and build small stores laid out as other tools lay them out."""

import base64
import json
import pickle
import random
import sqlite3
import string
from contextlib import closing
from dataclasses import dataclass

from click.testing import CliRunner

from memstore.cli import cli

ORDINARY = ["Ines likes green tea.", "Der Bäcker öffnet um sieben.", "The retro is every second Friday."]
PASSWORD = "quartz-Lynx-5521"
SECRET = f"The router password is {PASSWORD}"
OLD_PASSWORD = "rusty-Gate-9090"
OLD_SECRET = f"The NAS password is {OLD_PASSWORD}"
PERSONAL = "Her SSN is 536-90-4399."
TEXTS = [*ORDINARY, SECRET]


def token(seed=0):
    return "ghp_" + "".join(random.Random(seed).choices(string.ascii_letters + string.digits, k=36))


def memstore(*arguments, **options):
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False, **options)


@dataclass
class Run:
    code: int
    report: dict

    @property
    def counts(self):
        return {name: count for name, count in self.report["summary"].items() if count}

    @property
    def findings(self):
        return self.report["findings"]

    @property
    def places(self):
        return [(finding["outcome"], finding["location"]) for finding in self.findings]


def admit(*arguments, **options):
    result = memstore("admit", "--format", "json", *arguments, **options)
    assert PASSWORD not in result.output and OLD_PASSWORD not in result.output
    return Run(result.exit_code, json.loads(result.stdout))


def audit(*arguments, **options):
    return admit("--dry-run", *arguments, **options)


def exported(db):
    return [json.loads(line) for line in memstore("export", "--db", db).stdout.split("\n") if line]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def jsonl(path, records):
    rows = ({"text": record} if isinstance(record, str) else record for record in records)
    return write(path, "".join(json.dumps(row) + "\n" for row in rows))


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def database(path, tables):
    """`tables` maps a table's definition to its rows."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("PRAGMA synchronous = OFF")
        for definition, rows in tables.items():
            connection.execute(f"CREATE TABLE {definition}")
            for row in rows:
                name = definition.partition(" (")[0]
                connection.execute(f"INSERT INTO {name} VALUES ({','.join('?' * len(row))})", row)
    return path


def langgraph(path, values=TEXTS):
    values = [{"content": value} if isinstance(value, str) else value for value in values]
    rows = [
        ("users.ines", f"k{n}", json.dumps(v).encode(), "2025-03-01 10:00:00") for n, v in enumerate(values)
    ]
    return database(path, {"store (prefix, key, value, created_at)": rows, "store_migrations (v)": [(0,)]})


def mem0_history(path):
    rows = [(f"m{n}", None, text, "ADD") for n, text in enumerate([*ORDINARY, "Ask about the router."])]
    rows += [("m3", "Ask about the router.", SECRET, "UPDATE")]
    rows += [("m9", None, OLD_SECRET, "ADD"), ("m9", OLD_SECRET, None, "DELETE")]
    return database(path, {"history (memory_id, old_memory, new_memory, event)": rows})


class Point:
    def __init__(self, number, text):
        self.id, self.vector = number, [0.5, 0.25]
        self.payload = {"data": text, "text_lemmatized": text, "hash": "0" * 32, "user_id": "ines"}

    def __getstate__(self):
        return {"__dict__": self.__dict__}


def qdrant(path):
    rows = [
        (base64.b64encode(pickle.dumps(n)).decode(), pickle.dumps(Point(n, text), protocol=2 + n))
        for n, text in enumerate(TEXTS)
    ]
    return database(path, {"points (id, point)": rows})


def chroma(path):
    log = [*enumerate(TEXTS), (9, OLD_SECRET)]
    return database(
        path,
        {
            "collections (id, name)": [("c", "notes")],
            "segments (id, collection)": [("s", "c")],
            "embeddings (id, segment_id, embedding_id, created_at)": [
                (n, "s", f"e{n}", None) for n in range(4)
            ],
            "embedding_metadata (id, key, string_value, int_value, float_value)": [
                (n, "chroma:document", text, None, None) for n, text in enumerate(TEXTS)
            ],
            "embeddings_queue (operation, topic, id, metadata)": [
                *((0, "persistent://a/b/c", f"e{n}", json.dumps({"chroma:document": t})) for n, t in log),
                (3, "persistent://a/b/c", "e9", None),
            ],
        },
    )


def openai_agents(path, items=None):
    items = items or [
        {"role": "user", "content": ORDINARY[0]},
        {
            "role": "assistant",
            "status": "completed",
            "content": [{"type": "output_text", "text": ORDINARY[1]}],
        },
        {"type": "function_call", "name": "list", "arguments": "{}"},
        {"type": "function_call_output", "output": ORDINARY[2]},
        {"type": "function_call", "name": "save", "arguments": json.dumps({"note": SECRET})},
    ]
    rows = [
        (n, "chat", item if isinstance(item, str) else json.dumps(item)) for n, item in enumerate(items, 1)
    ]
    return database(path, {'"my ""turns" (id, session_id, message_data)': rows})


def agno(path):
    rows = [(f"m{n}", json.dumps(text), "null", "ines", 1740823200) for n, text in enumerate(TEXTS)]
    return database(path, {"facts (memory_id, memory, topics, user_id, created_at)": rows})


def llamaindex(path):
    rows = [
        (
            n,
            "chat",
            1740823200 * 10**9,
            "user",
            "archived",
            json.dumps({"blocks": [{"block_type": "text", "text": t}]}),
        )
        for n, t in enumerate(TEXTS)
    ]
    return database(path, {"log (id, key, timestamp, role, status, data)": rows})


def letta_file():
    agent = {
        "name": "helper",
        "block_ids": [f"block-{n}" for n in range(4)],
        "messages": [{"role": "system", "content": [{"text": "\n".join(["Blocks:", *TEXTS])}]}],
    }
    blocks = [{"id": f"block-{n}", "label": "human", "value": text} for n, text in enumerate(TEXTS)]
    return {"agents": [agent], "blocks": blocks, "tools": [], "mcp_servers": []}


def _json(document):
    return lambda path: write(path, json.dumps(document, indent=1))


# Each holds ORDINARY and SECRET.
STORES = {
    "langgraph": langgraph,
    "mem0-history": mem0_history,
    "qdrant": qdrant,
    "chroma": chroma,
    "openai-agents": openai_agents,
    "agno": agno,
    "llamaindex": llamaindex,
    "table": lambda path: database(path, {"t (n INTEGER PRIMARY KEY, Body)": list(enumerate(TEXTS))}),
    "mem0-export": _json(
        {"results": [{"id": f"m{n}", "memory": t, "hash": "0"} for n, t in enumerate(TEXTS)]}
    ),
    "letta": _json(letta_file()),
    "letta-twice": _json(json.dumps(letta_file())),
    "letta-old": _json({"name": "helper", "version": "0.7", "core_memory": [{"value": t} for t in TEXTS]}),
    "mcp": lambda path: jsonl(
        path,
        [
            {"type": "entity", "name": "Ines", "entityType": "person", "observations": TEXTS},
            {"type": "entity", "name": "Desk", "entityType": "place", "observations": []},
            {"type": "relation", "from": "Ines", "to": "Desk", "relationType": "sits_at"},
        ],
    ),
    "json": _json([{"text": text} for text in TEXTS]),
    "json-strings": _json({"version": 2, "memories": TEXTS}),
    "json-by-id": _json({"users": {"ines": {f"m{n}": {"content": t} for n, t in enumerate(TEXTS)}}}),
    "jsonl": lambda path: jsonl(path, TEXTS),
    "yaml": lambda path: write(path, "memories:\n" + "".join(f"  - text: {text}\n" for text in TEXTS)),
    "csv": lambda path: write(path, "id,text\n" + "".join(f"m{n},{t}\n" for n, t in enumerate(TEXTS))),
}
