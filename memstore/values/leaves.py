"""Walk every place in a memory where a writer can put text."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from memstore.values.walk import Path as Path
from memstore.values.walk import mapped

# What a memory says, as against how it is to be treated.
CONTENT_FIELDS = ("text", "source", "metadata", "retrieval_terms")
TERM_LISTS = ("any_terms", "all_terms", "excluded_terms")
# The `memory_type` of a key-value store's item: its content is its `metadata`, and its text only a title.
KEYED_VALUE = "keyed_value"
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
