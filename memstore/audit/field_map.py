"""The `--map` option: which key holds a field, and what a label means."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from memstore.audit.names import GOVERNING_KEYS, IDENTITY_KEYS, LABELS, fold
from memstore.errors import InvalidInput

FIELDS = ("text", *IDENTITY_KEYS, *GOVERNING_KEYS)
_LABELLED = (*LABELS, "verification_required", "memory_type", "epistemic_status")


@dataclass
class FieldMap:
    # An empty key says that no key holds the field.
    keys: dict[str, str] = field(default_factory=dict)
    labels: dict[tuple[str, str], str] = field(default_factory=dict)

    @classmethod
    def parse(cls, rules: Iterable[str]) -> "FieldMap":
        """Each rule is `FIELD=KEY` (or `KEY=FIELD`), or `FIELD:LABEL=MEANING`."""
        mapping = cls()
        for rule in rules:
            left, equals, right = (part.strip() for part in rule.partition("="))
            name, colon, label = left.partition(":")
            if equals and colon and fold(name) in _LABELLED and right:
                mapping.labels[fold(name), fold(label)] = right
            elif equals and not colon and fold(left) in FIELDS:
                mapping.keys[fold(left)] = right
            elif equals and left and fold(right) in FIELDS:
                mapping.keys[fold(right)] = left
            else:
                raise InvalidInput(
                    f"--map takes FIELD=KEY or FIELD:LABEL=MEANING; the fields are {', '.join(FIELDS)}"
                )
        if mapping.keys.get("text") == "":
            raise InvalidInput("--map text= needs the key that holds the text")
        return mapping
