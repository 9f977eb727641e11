"""The small parsers: memory tool commands, LangGraph names and filters, cursors, heads, keys and URLs."""

import base64
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from typing import Any

from anthropic.tools import ToolError

from fuzz.inputs import SECRETS, decoded, encoded
from memstore import MemstoreError, Store
from memstore.integrations.anthropic import GatedMemoryTool
from memstore.integrations.langgraph import _has_all
from memstore.model import item_names
from memstore.model.namespaces import check_namespace
from memstore.storage.cipher import KEY_BYTES, read_key

_FILE = "/memories/work/notes.md"
_NOTES = f"Logins\nvpn password: {SECRETS[0]}\nAsk Ines first.\n"


def seeds() -> Iterator[bytes]:
    for command in (
        {"command": "view", "path": _FILE, "view_range": [1, -1]},
        {"command": "view", "path": "/memories"},
        {"command": "create", "path": "/memories/a/./b", "file_text": "Tea at four."},
        {"command": "str_replace", "path": _FILE, "old_str": "Ask Ines", "new_str": "Ask Bo"},
        {"command": "insert", "path": _FILE, "insert_line": 1, "insert_text": "Guests: none"},
        {"command": "rename", "old_path": "/memories/work", "new_path": "/memories/old"},
        {"command": "delete", "path": _FILE},
    ):
        yield encoded({"commands": [command]})
    yield encoded({"filter": {"a": {"$gt": 1, "$ne": "x"}, "b": [{"c": 1}]}, "value": {"a": 2, "b": [{}]}})
    for text in (
        base64.urlsafe_b64encode(b'["default", "a"]').decode(),
        "12:" + "ab" * 32,
        "0f" * KEY_BYTES,
        "postgresql://ines@db.test:5432/main?schema=notes&sslmode=require",
        "%-../%2F",
    ):
        yield encoded({"text": text})


def run(data: bytes) -> None:
    if case := decoded(data, commands=list):
        _check_commands(case["commands"][:4])
    elif case := decoded(data, filter=dict, value=dict):
        with suppress(MemstoreError):
            _has_all(case["value"], case["filter"])
    elif case := decoded(data, text=str):
        _check_text(case["text"])


@cache
def _store() -> Store:
    return Store(":memory:", mode="repair")


def _check_commands(commands: list[Any]) -> None:
    tool = GatedMemoryTool(_store().agent("bot"))
    tool.call({"command": "create", "path": _FILE, "file_text": _NOTES})
    said = ""
    try:
        for command in [*commands, {"command": "view", "path": _FILE}]:
            try:
                said += tool.call(command)
            except ToolError as error:
                said += str(error)
        assert SECRETS[0] not in said or SECRETS[0] in str(commands), "a command showed a value"
    finally:
        _store().forget_namespace("agents")


def _check_text(text: str) -> None:
    with suppress(MemstoreError):
        _store().list(cursor=text)
    with suppress(MemstoreError):
        _empty_store().verify(head=text)
    with suppress(MemstoreError):
        assert len(read_key(text)) == KEY_BYTES
    with suppress(MemstoreError):
        assert item_names.unescape(item_names.id_of(text)) == text
        assert item_names.labels_of("a", check_namespace(item_names.namespace_of("a", [text, "b"]))) == (
            text,
            "b",
        )
    if find_spec("psycopg"):
        # It only splits the text. Nothing is connected to.
        from memstore.storage.postgres.connection import parse_url

        with suppress(MemstoreError):
            parse_url(text)


@cache
def _empty_store() -> Store:
    return Store(":memory:")
