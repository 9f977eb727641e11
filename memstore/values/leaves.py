"""Walk every place in a memory where a writer can put text."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from memstore.values.walk import Path as Path
from memstore.values.walk import mapped

# What a memory says, as against how it is to be treated.
CONTENT_FIELDS = ("text", "source", "metadata", "retrieval_terms")
TERM_LISTS = ("any_terms", "all_terms", "excluded_terms")
# The `memory_type` of a key-value store's item: its content is its `metadata`, and its text only a title.
KEYED_VALUE = "keyed_value"
# The keys of a record that holds a name beside its value, as `{"key": "DB_PASSWORD", "value": ...}` does.
_NAME_KEY = re.compile(
    r"(?i)(?:parameter|option|field|env|attribute|setting)?_?(?:name|key|label|field|variable|id|type)"
)
_VALUE_KEY = re.compile(
    r"(?i)(?:parameter|option|field|env|attribute|setting|string|default|current)?_?(?:value|val|default)"
)
# In a group, as in `{"tokens": {"billing": ...}}`, only such a value is surely one of them.
_LONG_TOKEN = re.compile(r"(?=(?:.{0,16}?[A-Za-z]\d){2})[\w+/=.-]{16,400}")
_PLAIN_FIELDS = frozenset({"text", "memory_type", "epistemic_status", "source"})


class Leaf(NamedTuple):
    """A string, or a number in `metadata`: a PIN is often saved as one."""

    path: Path
    value: str | int | float

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else repr(self.value)

    @property
    def is_key(self) -> bool:
        return self.path[-1] is None

    @property
    def is_term(self) -> bool:
        return self.path[0] in ("retrieval_terms", "governs")

    @property
    def key(self) -> str | None:
        """The nearest metadata key above this value."""
        if self.is_key:
            return None
        if self.path[0] == "metadata":
            return next(step for step in reversed(self.path) if isinstance(step, str))
        return None


def names_beside(fields: Mapping[str, Any], leaf: Leaf) -> list[str]:
    """What names a value in metadata whose own key does not: a name in its record or pair, or its group."""
    *above, last = leaf.path
    if above[:1] != ["metadata"] or leaf.is_key:
        return []
    if not (last == 1 or _VALUE_KEY.fullmatch(str(last))):
        in_group = str(above[-1]).endswith("s") and not str(last).lower().endswith(("id", "name", "type"))
        return [str(above[-1])] if in_group and _LONG_TOKEN.fullmatch(leaf.text) else []
    record: Any = fields
    for step in above:
        record = record[step]
    if isinstance(record, list):  # a plain word is more often the first of two names
        is_pair = (
            len(record) == 2 and isinstance(above[-1], int) and not re.fullmatch("[a-z]+", str(record[0]))
        )
        names = record[:1] if is_pair else []
    else:
        names = [above[-1], *(name for key, name in record.items() if _NAME_KEY.fullmatch(key))]
    return [name for name in names if isinstance(name, str)]


def map_leaves(fields: Mapping[str, Any], change: Callable[[Leaf], Any]) -> dict[str, Any]:
    """A copy of the fields with each leaf replaced by `change(leaf)`."""

    def visit(node: Any, path: Path) -> Any:
        return mapped(node, lambda at, value: change(Leaf(at, value)), path)

    changed = dict(fields)
    for name, value in fields.items():
        if name in _PLAIN_FIELDS or name in ("retrieval_terms", "metadata"):
            changed[name] = visit(value, (name,))
        elif name == "governs":
            changed[name] = {
                key: visit(items, (name, key)) if key in TERM_LISTS else list(items)
                for key, items in value.items()
            }
    return changed


def leaves(fields: Mapping[str, Any]) -> list[Leaf]:
    if len(fields) == 1 and "text" in fields:  # most memories, and at a tenth of the cost
        return [Leaf(("text",), fields["text"])]
    found: list[Leaf] = []

    def note(leaf: Leaf) -> Any:
        found.append(leaf)
        return leaf.value

    map_leaves(fields, note)
    return found
