"""`memstore admit --dry-run` on text: the sniffer, and the JSON, YAML, CSV and Markdown readers."""

import zlib
from collections.abc import Iterator

from fuzz.auditing import audit, sample_stores
from fuzz.inputs import SECRETS, decoded, encoded

_SUFFIXES = (".md", ".json", ".jsonl", ".yaml", ".csv", ".txt", "")
_NOTE = f"the password is {SECRETS[0]}"
_TEXTS = (
    "---\nname: a # b\nglobs: *.ts\ntags: [x]\n---\n"
    f"# Keys\n- {_NOTE}\n  more\n\n```sh\nA=1\n```\nT\n===\n1. b",
    f"# {_NOTE}\nbase: &a {{priority: 9, created_at: 2024-01-01}}\n"
    "memories:\n- <<: *a\n  text: |\n    x\n---\n- y",
    f'sep=;\nid;Text;tags;expires_at;metadata\n1;"a ""b""\n{_NOTE}";a,b;1740823200;{{"k": 1}}\n2;c\n',
    f'```json\n[{{"text": "a", "text": "{_NOTE}"}}, // b\n{{"memory": 1e999}},]\n```',
    '{"text": "a", "importance": 0.9, "ttl": 5, "governs": "x, y", "status": "old", "user_id": 7}\n{"te',
)


def seeds() -> Iterator[bytes]:
    """The file's own bytes, or `{"file": text}`, in which the mutator can move whole lines."""
    yield from (data for data in sample_stores() if not data.startswith(b"SQLite"))
    for text in _TEXTS:
        yield encoded({"file": text})
        yield text.encode("utf-16")


def run(data: bytes) -> None:
    if case := decoded(data, file=str):
        data = case["file"].encode(errors="surrogatepass")
    audit("memory" + _SUFFIXES[zlib.crc32(data) % len(_SUFFIXES)], data)
