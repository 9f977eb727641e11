"""Turn another tool's record into a memory, and choose the namespace that it goes to."""

import hashlib
import math
import re
from collections.abc import Collection
from difflib import get_close_matches
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from memstore.audit.vocabulary import AUTHORITY_TYPES, Vocabulary, mark_if_dead
from memstore.model import item_names
from memstore.model.actions import Action
from memstore.model.classes import ORDINARY, by_precedence
from memstore.model.errors import InvalidInput
from memstore.model.limits import MAX_NESTING
from memstore.model.namespaces import DEFAULT, check_namespace
from memstore.model.times import DATE_ORDERS, AmbiguousDate
from memstore.sources import fields as common
from memstore.sources.discovery import Source
from memstore.sources.entries import SourceRecord
from memstore.sources.fields import as_text, as_time, fold, is_blank, keep_repeats, namespace_of, unwrap_json
from memstore.values.leaves import KEYED_VALUE, TERM_LISTS

# A label of these that is not understood could have restricted the memory, so the memory is refused.
_RESTRICTING = ("resource_sensitivity", "allowed_action_hint", "verification_required", "governs")
_PROTECTIVE = (*_RESTRICTING, "expires_at")
# These keys often mean something else, so they count only when their value is one of ours.
_LOOSE_KEYS = frozenset({"type", "kind", "classification"})
_GOVERNS_PARTS = {f"governs_{part}": part for part in (*TERM_LISTS, "action_types")}
_VECTOR_KEYS = frozenset({"embedding", "embeddings", "vector"})
_TOOL_CALL_KEYS = frozenset({"tool_calls", "function_call", "tool_call_id"})
_CIPHERTEXT = re.compile(
    r"\s*(?:gAAAAA[\w-]{80,}=*\s*$|ENC\[AES|\$ANSIBLE_VAULT;|U2FsdGVkX1[\w+/=\s]{20,}$"
    r"|-----BEGIN (?:PGP MESSAGE|AGE ENCRYPTED FILE))"
)

_FIELD = re.compile(r"\{([^{}|:]+)(:hash)?(?:\|([^{}]+))?\}")


class BrokenRecord(Exception):
    """The record cannot be read as a memory. The message does not quote it."""


class EmptyRecord(BrokenRecord):
    """It was never meant to hold a text: a header, a line of bookkeeping, a bare vector."""


class Translation:
    """A record as a memory; or `BrokenRecord`."""

    def __init__(
        self, record: SourceRecord, vocabulary: Vocabulary, date_orders: Collection[str] = DATE_ORDERS
    ) -> None:
        self._vocabulary, self._date_orders = vocabulary, date_orders
        self.memory: dict[str, Any] = {}
        # Labels that stop the memory, and those that were only left in its metadata.
        self.problems: list[str] = []
        self.remarks: list[str] = []
        # What was said of each date that `date_orders` do not settle.
        self.ambiguous: list[str] = []
        fields = _plain(record.fields, 0)
        if is_export(fields):
            self.memory = fields
        elif vocabulary.keeps_items:
            self.memory = _as_item(fields, record.format)
        else:
            self._translate(record, fields, _take_metadata(fields))

    def _translate(self, record: SourceRecord, fields: dict[str, Any], metadata: dict[str, Any]) -> None:
        """Each key that is understood is taken out of `fields` or `metadata`. The rest become metadata."""
        vocabulary = self._vocabulary
        for name, key in vocabulary.keys.items():
            if key and name != "text" and (found := _find(key, fields, metadata)):
                holder, spelt = found
                if self._read(name, "", holder[spelt]):
                    del holder[spelt]
        text = self._take_text(fields, metadata, record.free_form)
        if text is None and _is_bookkeeping(record):
            raise EmptyRecord("a header or a record with no text was only searched for values")
        self._lift(fields, vocabulary.outer)
        self._lift(metadata, vocabulary.inner)
        for key, inner in (*fields.items(), *metadata.items()):
            if isinstance(inner, dict) and (
                fold(key) in common.METADATA_KEYS or fold(key) in common.TEXT_KEYS
            ):
                self._lift(inner, vocabulary.inner)
        if self._vocabulary.keys.get("status") != "":
            try:
                mark_if_dead(self.memory, fields, metadata, self._date_orders)
            except AmbiguousDate as error:
                self.ambiguous.append(f"the end of its validity {error}")
        if fields:
            metadata = keep_repeats([*fields.items(), *metadata.items()])
        metadata = {key: value for key, value in metadata.items() if value is not None and value != {}}
        if text is None and record.free_form and not (text := as_text(metadata)):
            raise EmptyRecord("a record with no text was passed over")
        if not text and "role" in metadata and not _TOOL_CALL_KEYS.isdisjoint(metadata):
            raise EmptyRecord("a tool call with no text was only searched for values")
        if not text:
            raise BrokenRecord("the record has no text; if another key holds it, use --map text=KEY")
        if _CIPHERTEXT.match(text):
            raise BrokenRecord("the text is encrypted")
        self.memory["text"] = text
        if metadata:
            self.memory["metadata"] = metadata

    def _take_text(self, fields: dict[str, Any], metadata: dict[str, Any], free_form: bool) -> str | None:
        if (key := self._vocabulary.keys.get("text")) and (found := _find(key, fields, metadata)):
            return as_text(found[0].pop(found[1])) or None
        if isinstance(fields.get("text"), str) and fields["text"].strip():
            return str(fields.pop("text"))
        if not free_form and not is_blank(fields.get("text")):
            raise BrokenRecord("`text` must be a string")
        text = _take_text_of(fields, common.TEXT_KEYS)
        if text is None and free_form:
            return _take_text_of(metadata, common.SURE_TEXT_KEYS) or _take_sentence(metadata)
        return text

    def _lift(self, holder: dict[str, Any], names: dict[str, str]) -> None:
        """Move the keys that name our fields from `holder` to the memory."""
        for key, value in list(holder.items()):
            folded, mapped = fold(key), self._vocabulary.keys
            name = names.get(folded)
            if name is None and folded in _GOVERNS_PARTS:  # A flat table or store cannot nest.
                name, value = "governs", {_GOVERNS_PARTS[folded]: value}
            if name is None:
                if folded in _VECTOR_KEYS and _is_vector(unwrap_json(value)):
                    del holder[key]
                elif (meant := _misspelt(folded)) and meant not in mapped and not is_blank(value):
                    self.problems.append(f"a key looks like a misspelt `{meant}`; use --map {meant}=KEY")
                continue
            if name == "governs":
                value = self._without_stray_labels(unwrap_json(value))
            if self._read(name, folded, value):
                del holder[key]

    def _without_stray_labels(self, governs: Any) -> Any:
        if isinstance(governs, dict):
            stray = {key: name for key, name in self._vocabulary.inner.items() if name != "governs"}
            labels = {key: governs[key] for key in governs if fold(key) in stray}
            governs = {key: value for key, value in governs.items() if key not in labels}
            self._lift(labels, stray)
            governs |= labels
        return governs

    def _read(self, name: str, key: str, value: Any) -> bool:
        """Whether the value says nothing that is not now in the memory."""
        if is_blank(value):
            return True
        try:
            meaning = self._vocabulary.interpret(name, key, value, self._date_orders)
        except AmbiguousDate as error:
            if name in _PROTECTIVE:
                self.problems.append(f"`{name}` {error}; use --date-order")
            else:
                self.ambiguous.append(f"`{name}` {error}")
            return False
        if meaning is None:
            if key not in _LOOSE_KEYS:
                self._note_unknown(name, self._vocabulary.nearest(name, value))
            return False
        if key in _LOOSE_KEYS and name == "memory_type" and meaning not in AUTHORITY_TYPES:
            return False
        earlier = self.memory.setdefault(name, meaning)
        if earlier == meaning:
            return True
        self.memory[name] = _more_cautious(name, earlier, meaning)
        return name == "governs"

    def _note_unknown(self, name: str, near: list[str]) -> None:
        if name in _PROTECTIVE or near:
            guess = f" (is it `{near[0]}`?)" if near else ""
            rule = f"{name}=KEY" if name in ("governs", "expires_at") else f"{name}:LABEL=MEANING"
            advice = f"correct it, or use --map {rule}"
            self.problems.append(f"the value of `{name}` is not understood{guess}; {advice}")
        else:
            self.remarks.append(f"a value of `{name}` is not understood, and stays in `metadata`; see --map")


def _is_bookkeeping(record: SourceRecord) -> bool:
    """Whether a record in which no text was found has none, and not one under a key that we do not know."""
    if record.free_form and record.format not in common.GENERIC_FORMATS:
        return False
    keys = set(map(fold, record.fields))
    said = {
        fold(key): value
        for key, value in common.leaves(record.fields)
        if fold(key) not in common.BOOKKEEPING_KEYS and (record.free_form or isinstance(value, str))
    }
    if not said:
        return True
    is_header = not (record.free_form or common.HEADER_KEYS.isdisjoint(keys))
    is_emptied = any(
        fold(key) in common.TEXT_KEYS and is_blank(value) for key, value in record.fields.items()
    )
    sentences = {key for key, value in said.items() if len(str(value).split()) > 2}
    if record.free_form:
        return is_emptied and not sentences
    return is_emptied or (is_header and sentences <= {"description", "title", "comment"})


def _as_item(fields: dict[str, Any], format: str) -> dict[str, Any]:
    """As `GatedStore` would have put it. The value is the application's, so none of it is read as a label."""
    if format != "langgraph" or not isinstance(fields.get("metadata"), dict):
        raise BrokenRecord("--langgraph-items takes only the items of a LangGraph database")
    labels = map(unquote, fields["namespace"].split("/")) if fields["namespace"] else ()
    return {
        "id": item_names.id_of(fields["id"]),
        "namespace": item_names.namespace_of(item_names.ROOT, labels),
        "text": item_names.TEXT,
        "memory_type": KEYED_VALUE,
        "source": fields.get("source", item_names.source_of(None)),
        "metadata": fields["metadata"],
        **{key: as_time(fields[key]) for key in ("created_at", "updated_at", "expires_at")},
    }


def is_export(fields: dict[str, Any]) -> bool:
    """Whether memstore wrote the record. Its metadata is then only metadata."""
    return isinstance(fields.get("memstore"), dict) and isinstance(fields.get("text"), str)


def _find(key: str, *holders: dict[str, Any]) -> tuple[dict[str, Any], str] | None:
    """The object that has a key, and the key as it is spelt there. Dots lead into nested objects."""
    for holder in holders:
        if spelt := next((name for name in holder if fold(name) == fold(key)), None):
            return holder, spelt
    outer, dot, rest = key.partition(".")
    if not dot:
        return None
    if (found := _find(outer, *holders)) and isinstance(inner := unwrap_json(found[0][found[1]]), dict):
        found[0][found[1]] = inner
        return _find(rest, inner)
    return _find(rest, holders[-1]) if fold(outer) in (*common.METADATA_KEYS, "value") else None


def _more_cautious(name: str, earlier: Any, later: Any) -> Any:
    """A record may say a thing twice. Labels only add."""
    match name:
        case "resource_sensitivity":
            return by_precedence({earlier, later} - {ORDINARY})[0]
        case "allowed_action_hint":
            return max(earlier, later, key=lambda hint: Action(hint).rank)
        case "verification_required":
            return True
        case "memory_type" if later == "credential":
            return later
        case "governs":
            return {k: list(dict.fromkeys(earlier.get(k, []) + later.get(k, []))) for k in earlier | later}
    return earlier


@lru_cache(maxsize=4096)
def _misspelt(key: str) -> str | None:
    near = get_close_matches(key, _RESTRICTING, n=1, cutoff=0.9) if 5 < len(key) < 30 else []
    return near[0] if near and near[0] != key else None


def _plain(value: Any, depth: int) -> Any:
    """A copy that the gate can take. Half an emoji or an infinity is no reason to leave a record unread."""
    if isinstance(value, str):
        if value.isascii():
            return value
        if common.BAD_BYTE in value:
            raise BrokenRecord("not valid in the file's encoding; name the right one with --encoding")
        return common.SURROGATE.sub("\N{REPLACEMENT CHARACTER}", value)
    if isinstance(value, dict | list):
        if depth > MAX_NESTING:
            raise BrokenRecord(f"the record is nested deeper than the limit of {MAX_NESTING} levels")
        if isinstance(value, list):
            return [_plain(item, depth + 1) for item in value]
        return {_plain(key, depth): _plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, bytes):
        return _plain(value.decode(errors="replace"), depth)
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    return str(value) if isinstance(value, int) and value.bit_length() > 256 else value


def _take_metadata(fields: dict[str, Any]) -> dict[str, Any]:
    pairs: list[tuple[str, Any]] = []
    for key in [key for key in fields if fold(key) in common.METADATA_KEYS]:
        inner = _plain(unwrap_json(fields[key]), 1) if isinstance(fields[key], str) else fields[key]
        if isinstance(inner, dict) or is_blank(inner):
            pairs += inner.items() if inner and isinstance(inner, dict) else ()
            del fields[key]
    return keep_repeats(pairs)


def _take_text_of(holder: dict[str, Any], keys: tuple[str, ...]) -> str | None:
    spelt = {fold(key): key for key, value in reversed(holder.items()) if not is_blank(value)}
    name = next((key for key in keys if key in spelt), None)
    if name is None:
        return None
    value = holder[spelt[name]]
    if isinstance(value, dict):
        return _take_text_of(value, common.SURE_TEXT_KEYS) or _take_sentence(value) or as_text(value)
    if isinstance(value, list):  # The parts of a chat message.
        parts = (
            (isinstance(p, dict) and _take_text_of(p, common.SURE_TEXT_KEYS)) or as_text(p) for p in value
        )
        text = "\n".join(parts)
        if not any(isinstance(part, dict) for part in value):
            del holder[spelt[name]]
        return text
    del holder[spelt[name]]
    # In a key-value store, only the key says what the value is.
    label = next((holder[spelt[key]] for key in ("key", "name", "label") if key in spelt), None)
    is_bare = name == "value" and isinstance(label, str) and len(str(value).split()) == 1
    return f"{label}: {value}" if is_bare else str(value)


def _take_sentence(holder: dict[str, Any]) -> str | None:
    for key, value in holder.items():
        if fold(key) in common.TEXT_KEYS and isinstance(value, str) and len(value.split()) > 2:
            return str(holder.pop(key))
    return None


def _is_vector(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(number, int | float) for number in value)


def check_template(template: str) -> None:
    """Of `--namespace`. Its fields are `{name}`, `{name|fallback}` and `{name:hash}`."""
    literal = _FIELD.sub("x", template)
    if "{" in literal or "}" in literal:
        raise InvalidInput("--namespace has a brace that is not part of a field such as {user_id}")
    check_namespace(literal)
    if any(len(_FIELD.findall(part)) > 1 for part in template.split("/")):
        # `{a}-{b}` would be the same for (x-y, z) and (x, y-z).
        raise InvalidInput("--namespace takes one field in each segment; separate them with `/`")


def namespace_for(memory: dict[str, Any], record: SourceRecord, source: Source, template: str | None) -> str:
    """A template with no field is a prefix."""
    own = named_namespace(memory) or folder_namespace(source)
    if template is None:
        return own
    if not _FIELD.search(template):
        return f"{template}/{own}" if own != DEFAULT else template
    metadata = memory["metadata"] if isinstance(memory.get("metadata"), dict) else {}
    paths = {
        "namespace": own,
        "source": _path(source.label),
        "folder": _path(source.folder),
        "format": record.format,
        "table": _path(record.location.table or "", whole=True),
    }

    def fill(field: re.Match[str]) -> str:
        name, hashed, fallback = field.groups()
        value = paths.get(name)
        if name not in paths and (found := _find(name, memory, metadata)):
            given = found[0][found[1]]
            value = None if is_blank(given) or isinstance(given, dict | list) else common.segment(given)
        if not value and not fallback:
            raise BrokenRecord(f"the record has no `{name}` for --namespace; write {{{name}|FALLBACK}}")
        if value and hashed:
            return hashlib.sha256(str(value).encode()).hexdigest()[:24]
        return str(value or fallback)

    return _FIELD.sub(fill, template)


def named_namespace(memory: dict[str, Any]) -> str | None:
    own: str | None = memory.get("namespace")
    if own or "metadata" not in memory or is_export(memory):
        return own
    metadata = {fold(key): value for key, value in reversed(memory["metadata"].items())}
    return namespace_of(map(metadata.get, common.OWNER_KEYS))


def folder_namespace(source: Source) -> str:
    return _path(source.folder) or DEFAULT


def _path(path: str, *, whole: bool = False) -> str | None:
    # A file's name need not be valid Unicode.
    path = path.encode(errors="backslashreplace").decode()
    return namespace_of([path] if whole else path.split("/"))
