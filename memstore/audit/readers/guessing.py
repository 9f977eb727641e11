"""Whether the records of a file that nobody named are memories. Much else has a key called `text`."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from memstore.audit.entries import Entry, Note, Passage, ReadOptions, SourceRecord, Unreadable
from memstore.audit.names import GENERIC_FORMATS, OWNER_KEYS, SURE_TEXT_KEYS, first_named
from memstore.audit.values import as_text, is_blank

# A file that shows no memory within this many entries holds something else.
_PATIENCE = 1000
_SIGNS_OF_MEMORY = (
    *OWNER_KEYS,
    *("memory", "memory_id", "memory_text", "memory_type", "page_content", "fact", "observation"),
    *("session_id", "embedding", "importance", "resource_sensitivity", "governs", "memstore"),
)
_MEMORY_TABLE = re.compile(r"(?i)memor|note|fact|observation|chat|conversation|message")
_TIMES = ("created_at", "timestamp")


def if_memories(
    entries: Iterator[Entry], options: ReadOptions, *, any_text: bool, report_broken: bool
) -> Iterator[Entry]:
    """All of the entries or none. Without `any_text`, a record needs more than a text to be a memory."""
    held: list[Entry] = []
    for entry in entries:
        held.append(entry)
        found = False
        if isinstance(entry, SourceRecord):
            found = _has_text(entry, options) and (any_text or _is_memory(entry))
        elif isinstance(entry, Unreadable) and entry.cause.startswith(("not valid", "the JSON", "the YAML")):
            if not report_broken:
                return
            found = True
        if found:
            yield from chain(held, entries)
        if found or len(held) >= _PATIENCE:
            return


def without_misfits(entries: Iterator[Entry], options: ReadOptions) -> Iterator[Entry]:
    """A record of another shape, beside the memories, is searched for values and is not called broken."""
    for entry in entries:
        if isinstance(entry, SourceRecord) and not _fits(entry, options):
            yield Note("a record with no text was only searched for values; --map text=KEY names its text")
            yield Passage(entry.place, as_text(entry.fields))
        else:
            yield entry


def _fits(record: SourceRecord, options: ReadOptions) -> bool:
    if "text" in record.fields:
        return _has_text(record, options) or is_blank(record.fields["text"])
    return _has_text(record, options) or first_named(record.fields, options.text_keys) is not None


def _has_text(record: SourceRecord, options: ReadOptions) -> bool:
    if record.free_form or record.format not in GENERIC_FORMATS:
        return True
    key = first_named(record.fields, options.text_keys)
    return key is not None and isinstance(record.fields[key], str if key == "text" else str | list)


def _is_memory(record: SourceRecord) -> bool:
    if record.format not in GENERIC_FORMATS or first_named(record.fields, _SIGNS_OF_MEMORY):
        return True
    if record.place.part.startswith(("memories", "facts")):
        return True
    is_log = record.format == "jsonl" or first_named(record.fields, _TIMES) is not None
    return is_log and first_named(record.fields, SURE_TEXT_KEYS) is not None


def is_memory_table(name: str, columns: Iterable[str]) -> bool:
    signs = [sign for sign in (*_SIGNS_OF_MEMORY, "role") if sign != "user_id"]
    return bool(_MEMORY_TABLE.search(name) or first_named(columns, signs))
