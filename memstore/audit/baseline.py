"""Known findings, so that only new ones fail a build.

A hash of a memory, however slow or salted, would let whoever holds the baseline try passwords against it.
So without a key, no value goes into a fingerprint. With one, the whole text does.
"""

import hashlib
import hmac
import json
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from memstore.errors import InvalidInput
from memstore.textfiles import read_text

KEY_VARIABLE = "MEMSTORE_BASELINE_KEY"
_VERSION = 1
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

    def _digest(self, content: object) -> str:
        return hmac.new(self._key, json.dumps(content).encode(), hashlib.sha256).hexdigest()[:32]


class Baseline:
    """A count of each fingerprint: a second copy of a known finding is a new one."""

    def __init__(self, fingerprints: Fingerprints) -> None:
        self._key_check = fingerprints.key_check
        self._counts: Counter[str] = Counter()

    def load(self, path: Path) -> "Baseline":
        text = read_text(path, _MAX_BYTES)
        try:
            document = json.loads(text)
            counts = document["fingerprints"]
            valid = document["memstore_baseline"] == _VERSION and all(type(n) is int for n in counts.values())
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            valid = False
        if not valid:
            raise InvalidInput(f"{path}: not a baseline of this version; write one with --write-baseline")
        if document.get("key_check") != self._key_check:
            raise InvalidInput(f"{path}: written with another {KEY_VARIABLE} than is set now, or with none")
        self._counts.update(counts)
        return self

    def add(self, fingerprint: str) -> None:
        self._counts[fingerprint] += 1

    def take(self, fingerprint: str) -> bool:
        known = self._counts[fingerprint] > 0
        if known:
            self._counts[fingerprint] -= 1
        return known

    def __len__(self) -> int:
        return self._counts.total()

    def dumps(self) -> str:
        fingerprints = dict(sorted(self._counts.items()))
        document = {"memstore_baseline": _VERSION, "key_check": self._key_check, "fingerprints": fingerprints}
        return json.dumps(document, indent=2) + "\n"
