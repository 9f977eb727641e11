"""Known findings, so that only new ones fail a build, and the false alarms that somebody dismissed.

A hash of a memory, however slow or salted, would let whoever holds the baseline try passwords against it.
So without a key, no value goes into a fingerprint or a mark. With one, the whole text and each value do.
"""

import hashlib
import hmac
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import ConfigDict, Field

from memstore.files import read_text
from memstore.model.errors import InvalidInput
from memstore.model.memory import Model

KEY_VARIABLE = "MEMSTORE_BASELINE_KEY"
_VERSION = 2
_MAX_BYTES = 256 * 1024 * 1024
_SHORTEST_KEY = 16
_PLAIN_WORD = re.compile(r"[^\W\d_]+")


class Fingerprints:
    def __init__(self, key: str | None = None) -> None:
        if key and len(key) < _SHORTEST_KEY:
            raise InvalidInput(f"{KEY_VARIABLE} must be at least {_SHORTEST_KEY} random characters")
        self._key = key.encode(errors="surrogateescape") if key else b""

    @property
    def key_check(self) -> str | None:
        return self._digest("key check") if self._key else None

    def of(self, facts: Sequence[object], text: str, withheld: str) -> str:
        """`facts` hold no value and no line number. `withheld` is the text less its values."""
        if self._key:
            return self._digest([*facts, text.split()])
        # A word with a digit or a symbol in it may be a secret that no detector knows.
        words = (word.strip(".,:;!?()[]\"'") for word in withheld.split())
        return self._digest([*facts, [word for word in words if _PLAIN_WORD.fullmatch(word)]])

    def mark(self, sensitivity: str, detector: str, value: str) -> str:
        """What a baseline knows one value of a memory by."""
        mark = f"{sensitivity}/{detector}"
        return f"{mark}:{self._digest(value.split())[:16]}" if self._key else mark

    def _digest(self, content: object) -> str:
        return hmac.new(self._key, json.dumps(content).encode(), hashlib.sha256).hexdigest()[:32]


class Identity(NamedTuple):
    """What a baseline knows one memory's finding by."""

    fingerprint: str
    marks: tuple[str, ...]
    # Where its record starts.
    location: str

    @property
    def pinned(self) -> str:
        """The key of a finding that has the same fingerprint as another, and differs only in its location."""
        return f"{self.fingerprint} at {self.location}"


class Known(Model):
    """One row of a report. Its source and location are only for whoever reviews the file."""

    model_config = ConfigDict(strict=True)

    source: str | None = None
    location: str | None = None
    # With one, it is a false alarm. Without, it is only known.
    reason: str | None = Field(default=None, pattern=r"\S")
    # The marks. A baseline of version 1 has none, and so knows a memory whatever values it holds.
    values: list[str] | None = None
    fingerprints: dict[str, int]


class Match(NamedTuple):
    known: Known
    key: str


class Baseline:
    """A count of each fingerprint: a second copy of a known finding is a new one."""

    def __init__(self, fingerprints: Fingerprints, rows: Iterable[Known] = ()) -> None:
        self._key_check = fingerprints.key_check
        self.rows = list(rows)
        self.dismisses = any(row.reason for row in self.rows)
        self._marks = {mark for row in self.rows for mark in row.values or ()} if self._key_check else set()
        # By fingerprint and then by marks, the rows that have not yet been met as often as they count.
        self._left: dict[str, dict[tuple[str, ...] | None, list[Known]]] = defaultdict(dict)
        self._taken: Counter[tuple[int, str]] = Counter()
        for row in reversed(self.rows):
            marks = None if row.values is None else tuple(sorted(row.values))
            for key in +Counter(row.fingerprints):
                self._left[key].setdefault(marks, []).append(row)

    @classmethod
    def load(cls, path: Path, fingerprints: Fingerprints) -> "Baseline":
        text = read_text(path, _MAX_BYTES)
        try:
            document = json.loads(text)
            listed = {1: [{"fingerprints": document.get("fingerprints")}], _VERSION: document.get("findings")}
            rows = [Known.model_validate(row) for row in listed[document["memstore_baseline"]]]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise InvalidInput(
                f"{path}: not a baseline that this version can read; write one with --write-baseline"
            ) from None
        if document.get("key_check") != fingerprints.key_check:
            raise InvalidInput(f"{path}: written with another {KEY_VARIABLE} than is set now, or with none")
        return cls(fingerprints, rows)

    def take(self, identity: Identity, *, only_dismissed: bool = False) -> Match | None:
        """The row that knows this memory and each value in it. It is used up once for each that it counts."""
        marks = Counter(identity.marks)
        for key in (identity.pinned, identity.fingerprint):
            left = self._left.get(key, {})
            for known in sorted(left, key=lambda known: (known is None, len(known or ()))):
                rows = left[known]
                if (known is None or marks <= Counter(known)) and (rows[-1].reason or not only_dismissed):
                    row = rows[-1]
                    self._taken[id(row), key] += 1
                    if self._taken[id(row), key] == row.fingerprints[key]:
                        rows.pop()
                    if not rows:
                        del left[known]
                    return Match(row, key)
        return None

    def new_values(self, identity: Identity) -> list[bool]:
        """For each mark of a finding that was not taken, whether the baseline lacks it."""
        known: Counter[str] = Counter()
        for key in (identity.pinned, identity.fingerprint):
            for marks in self._left.get(key, ()):
                known |= Counter(marks)
        new = []
        for mark in identity.marks:
            new.append(known[mark] <= 0)
            known[mark] -= 1
        return new if any(new) else [True] * len(new)

    def has_value(self, mark: str) -> bool:
        """Only with a key can it tell. There a changed text has a new fingerprint, but the same marks."""
        return mark in self._marks

    def dumps(self) -> str:
        rows = [row.model_dump(exclude_none=True) for row in self.rows if row.fingerprints]
        document = {"memstore_baseline": _VERSION, "key_check": self._key_check, "findings": rows}
        return json.dumps(document, indent=2) + "\n"
