"""Known findings, so that only new ones fail a build, and the false alarms that somebody dismissed."""

import hashlib
import hmac
import json
import secrets
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TextIO

from pydantic import ConfigDict, Field

from memstore.admission.inspection import Inspector
from memstore.admission.repeats import Value
from memstore.audit.findings import KEY_VARIABLE, Detection, Fingerprints, Identity, Occurrence
from memstore.audit.job import Job
from memstore.audit.report import SEVERITIES, ReportRow
from memstore.files import read_text
from memstore.model.errors import InvalidInput
from memstore.model.validation import Model

_VERSION = 2
_MAX_BYTES = 256 * 1024 * 1024
# A dismissal's key is 32 digits of a hash of what was dismissed, this sign, and the key of a known finding.
_HASHED = "$"
# The slow hashes that one dismissal may cost, on findings that look like it. Any more are new findings.
_MOST_TRIES = 20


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


@dataclass
class Match:
    """One key of a row, and how many more findings it may stand for."""

    known: Known
    key: str
    left: int

    @property
    def is_confirmed(self) -> bool:
        """Whether it dismisses this very value. Earlier releases dismissed whatever stood in its place."""
        return bool(self.known.reason) and self.key[32:33] == _HASHED


class _Seen(NamedTuple):
    """A finding of this run."""

    identity: Identity
    match: Match | None
    location: str
    # What `--dismiss` may call it.
    names: list[str]


class Baseline:
    """A count of each fingerprint: a second copy of a known finding is a new one."""

    def __init__(self, path: Path | None = None) -> None:
        self._key_check = Fingerprints().key_check
        self._salt = secrets.token_hex(16)
        self._rows = self._read(path) if path else []
        self.dismisses = any(row.reason for row in self._rows)
        self._slow_hashes: dict[bytes, bytes] = {}
        # By the key of a known finding, for those that a dismissal may be about.
        self._tries: Counter[str] = Counter()
        # Only with a key does a mark tell one value from another.
        self._values = {mark for row in self._rows for mark in row.values or () if self._key_check}
        # By key and then by marks, what is not used up.
        self._left: dict[str, dict[tuple[str, ...] | None, list[Match]]] = defaultdict(dict)
        for row in reversed(self._rows):
            marks = None if row.values is None else tuple(sorted(row.values))
            for key, count in (+Counter(row.fingerprints)).items():
                self._left[key].setdefault(marks, []).append(match := Match(row, key, count))
                if match.is_confirmed:
                    self._tries[key.partition(_HASHED)[2]] += _MOST_TRIES
        # By the `repeat` of each row of the report: its memories, and the values that they share.
        self._seen: dict[bytes, list[_Seen]] = defaultdict(list)
        self._held: dict[bytes, list[Value]] = {}

    @classmethod
    def of(cls, job: Job) -> "Baseline":
        """`--baseline`; or else the one about to be replaced, for the sake of its dismissals."""
        path = job.baseline if job.baseline and (job.baseline.exists() or not job.dismiss) else None
        old = job.write_baseline
        try:
            baseline = cls(path or (old if old and old.is_file() else None))
            if baseline._key_check != Fingerprints().key_check:
                raise InvalidInput(
                    f"{path}: written with another {KEY_VARIABLE} than is set now, or with none"
                )
        except InvalidInput:
            if path:
                raise
            return cls()
        return baseline

    def _read(self, path: Path) -> list[Known]:
        text = read_text(path, _MAX_BYTES)
        try:
            document = json.loads(text)
            listed = {1: [{"fingerprints": document.get("fingerprints")}], _VERSION: document.get("findings")}
            rows = [Known.model_validate(row) for row in listed[document["memstore_baseline"]]]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise InvalidInput(
                f"{path}: not a baseline that this version can read; write one with --write-baseline"
            ) from None
        self._key_check = document.get("key_check")
        self._salt = str(document.get("salt", self._salt))
        return rows

    def write(self, out: TextIO) -> None:
        rows = [row.model_dump(exclude_none=True) for row in self._rows if row.fingerprints]
        document = {"memstore_baseline": _VERSION, "key_check": self._key_check, "findings": rows}
        if any("reason" in row for row in rows):
            document["salt"] = self._salt
        out.write(json.dumps(document, indent=2) + "\n")

    def _hashed(self, key: str, identity: Identity) -> str:
        """The key of a dismissal. Memories that hold the same values share the slow part."""
        if not (slow := self._slow_hashes.get(identity.values)):
            slow = hashlib.scrypt(identity.values, salt=ascii(self._salt).encode(), n=2**14, r=8, p=1)
            self._slow_hashes[identity.values] = slow
        return hmac.digest(slow, identity.text, "sha256").hex()[:32] + _HASHED + key

    def _keys(self, identity: Identity) -> Iterator[str]:
        """Those that a row may know it by, a dismissal's first."""
        keys = identity.pinned, identity.fingerprint
        for key in filter(self._tries.__contains__, keys):
            is_hashed = identity.values in self._slow_hashes
            self._tries[key] -= not is_hashed
            if is_hashed or self._tries[key] >= 0:
                yield self._hashed(key, identity)
        yield from keys

    def take(self, identity: Identity, *, only_dismissed: bool = False) -> Match | None:
        """The row that knows this memory and each value in it. It is used up once for each that it counts."""
        marks = Counter(identity.marks)
        for key in self._keys(identity):
            left = self._left.get(key, {})
            for known in sorted(left, key=lambda known: (known is None, len(known or ()))):
                match = left[known][-1]
                if (known is None or marks <= Counter(known)) and (match.is_confirmed or not only_dismissed):
                    match.left -= 1
                    if not match.left:
                        left[known].pop()
                    if not left[known]:
                        del left[known]
                    return match
        return None

    def waives(self, identity: Identity) -> bool:
        """Whether this very memory was dismissed, in whichever file."""
        keys = [key for row in self._rows if row.reason for key in row.fingerprints]
        return any(key.startswith(self._hashed("", identity)) for key in keys)

    def new_in(self, found: Occurrence) -> list[Detection]:
        """Of a finding that was not taken, the values that the baseline lacks; or else all. Worst first."""
        known: Counter[str] = Counter()
        for key in (found.identity.pinned, found.identity.fingerprint):
            for marks in self._left.get(key, ()):
                known |= Counter(marks)
        new = []
        for detection in found.detections:
            known[detection.mark] -= 1
            if known[detection.mark] < 0:
                new.append(detection)
        # With a key, a changed text has a new fingerprint but the same marks.
        return sorted(
            new or found.detections,
            key=lambda one: (-SEVERITIES.index(one.severity), one.mark in self._values),
        )

    def note(self, found: Occurrence, row: ReportRow, match: Match | None) -> None:
        """`renew` and `dismiss` need every finding of the run, known or not."""
        names = [found.identity.fingerprint, row.place]
        for line, column in [(row.line, row.column), *((spot.line, spot.column) for spot in row.also)]:
            names += [f"{row.source}:{line}", f"{row.source}:{line}:{column}"] if line else []
        self._seen[found.repeat].append(_Seen(found.identity, match, row.location, names))
        self._held[found.repeat] = [Value(one.text, one.sensitivity, "value") for one in found.detections]

    def renew(self) -> None:
        """Know just the findings of this run. A dismissed one keeps its reason."""
        self._rows = []
        for repeats in self._seen.values():
            self._rows += _rows(
                (seen, seen.match.key, seen.match.known.reason)
                if seen.match and seen.match.known.reason
                else (seen, seen.identity.fingerprint, None)
                for seen in repeats
            )

    def dismiss(self, names: Sequence[str], reason: str, inspector: Inspector) -> list[Known]:
        """Move the findings so named from the rows that knew them to the new rows that it returns."""
        chosen = list(dict.fromkeys(self._named(name, number) for number, name in enumerate(names, 1)))
        # A reason may quote the value.
        reason = inspector.withhold(reason, [value for repeat in chosen for value in self._held[repeat]])
        # Among findings that look alike, the location spares a slow hash of each.
        prints = {repeat: {seen.identity.fingerprint for seen in row} for repeat, row in self._seen.items()}
        rows_with = Counter(fingerprint for row in prints.values() for fingerprint in row)
        twins = {one for repeat in chosen for one in prints[repeat] if rows_with[one] > 1}
        for match in filter(None, (seen.match for repeat in chosen for seen in self._seen[repeat])):
            match.known.fingerprints[match.key] -= 1
            if not match.known.fingerprints[match.key]:
                del match.known.fingerprints[match.key]

        def key_of(identity: Identity) -> str:
            key = identity.pinned if identity.fingerprint in twins else identity.fingerprint
            return self._hashed(key, identity)

        new: list[Known] = []
        for repeat in chosen:
            new += _rows((seen, key_of(seen.identity), reason) for seen in self._seen[repeat])
        self._rows += new
        return new

    def _named(self, name: str, number: int) -> bytes:
        name = name.strip().removeprefix("./")
        rows = [repeat for repeat, all_seen in self._seen.items() if any(name in s.names for s in all_seen)]
        if len(rows) != 1:
            # The name is not repeated: it may be the value itself.
            problem = f"names {len(rows)} findings" if rows else "names no finding of these sources"
            which = f"--dismiss number {number}" if number > 1 else "--dismiss"
            raise InvalidInput(f"{which} {problem}; give one's place, as the table shows it")
        return rows[0]


def _rows(repeats: Iterable[tuple[_Seen, str, str | None]]) -> Iterator[Known]:
    """Of one report row's memories, each with its key and reason, those that a baseline can list together."""
    alike: dict[tuple[tuple[str, ...], str | None], list[tuple[_Seen, str]]] = defaultdict(list)
    for seen, key, reason in repeats:
        alike[seen.identity.marks, reason].append((seen, key))
    for (marks, reason), group in alike.items():
        first, keys = group[0][0], Counter(key for _, key in group)
        yield Known(
            source=first.identity.anchor,
            location=first.location,
            reason=reason,
            values=list(marks),
            fingerprints=dict(sorted(keys.items())),
        )
