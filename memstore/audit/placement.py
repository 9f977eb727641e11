"""Which namespace an imported memory goes to."""

import hashlib
import re
from typing import Any

from memstore.audit.entries import SourceRecord
from memstore.audit.names import OWNER_KEYS
from memstore.audit.sources import Source
from memstore.audit.values import is_blank, namespace_of, segment
from memstore.audit.vocabulary import BrokenRecord, find, is_export
from memstore.errors import InvalidInput
from memstore.namespaces import DEFAULT, check_namespace

_FIELD = re.compile(r"\{([^{}|:]+)(:hash)?(?:\|([^{}]+))?\}")


class Placement:
    """A template's fields are `{name}`, `{name|fallback}` and `{name:hash}`. With none, it is a prefix."""

    def __init__(self, template: str | None) -> None:
        self._template = template
        if template is None:
            return
        literal = _FIELD.sub("x", template)
        if "{" in literal or "}" in literal:
            raise InvalidInput("--namespace has a brace that is not part of a field such as {user_id}")
        check_namespace(literal)
        if any(len(_FIELD.findall(part)) > 1 for part in template.split("/")):
            # `{a}-{b}` would be the same for (x-y, z) and (x, y-z).
            raise InvalidInput("--namespace takes one field in each segment; separate them with `/`")

    def namespace(self, memory: dict[str, Any], record: SourceRecord, source: Source) -> str:
        own = memory.get("namespace") or self._owner(memory) or _path(source.folder)
        if self._template is None:
            return own or DEFAULT
        if not _FIELD.search(self._template):
            return f"{self._template}/{own}" if own and own != DEFAULT else self._template
        paths = {
            "namespace": own or DEFAULT,
            "source": _path(source.label),
            "folder": _path(source.folder),
            "format": record.format,
            "table": _path(record.place.table or "", whole=True),
        }

        def fill(field: re.Match[str]) -> str:
            name, hashed, fallback = field.groups()
            value = paths[name] if name in paths else _field(memory, name)
            if not value and not fallback:
                raise BrokenRecord(f"the record has no `{name}` for --namespace; write {{{name}|FALLBACK}}")
            if value and hashed:
                return hashlib.sha256(str(value).encode()).hexdigest()[:24]
            return str(value or fallback)

        return _FIELD.sub(fill, self._template)

    @staticmethod
    def _owner(memory: dict[str, Any]) -> str | None:
        if "metadata" not in memory or is_export(memory):
            return None
        return namespace_of(_value(memory, key) for key in OWNER_KEYS)


def _value(memory: dict[str, Any], key: str) -> Any:
    metadata = memory.get("metadata")
    found = find(key, memory, metadata if isinstance(metadata, dict) else {})
    return found[0][found[1]] if found else None


def _field(memory: dict[str, Any], key: str) -> str | None:
    value = _value(memory, key)
    return None if is_blank(value) or isinstance(value, dict | list) else segment(value)


def _path(path: str, *, whole: bool = False) -> str | None:
    # A file's name need not be valid Unicode.
    path = path.encode(errors="backslashreplace").decode()
    return namespace_of([path] if whole else path.split("/"))
