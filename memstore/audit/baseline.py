"""Known findings, so that only new ones fail a build, and the false alarms that somebody dismissed."""

import hashlib
import hmac
import json
import secrets
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TextIO

from pydantic import ConfigDict, Field

from memstore.admission.inspection import Inspector
from memstore.admission.repeats import Value
from memstore.audit.findings import KEY_VARIABLE, Detection, Occurrence, key_check
from memstore.audit.job import Job
from memstore.audit.report import ReportRow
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


# A finding of this run: itself, its row as the report has it, and what knew it.
_Seen = tuple[Occurrence, ReportRow, Match | None]


class Baseline:
    """A count of each fingerprint: a second copy of a known finding is a new one."""

    def __init__(self, path: Path | None = None, *, any_key: bool = False) -> None:
        self._key_check, self._salt = key_check(), secrets.token_hex(16)
        self._rows = self._read(path, any_key) if path else []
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
        # For `renew` and `dismiss`, every finding of the run, known or not, by its `repeat`.
        self.seen: dict[bytes, list[_Seen]] = defaultdict(list)

    @classmethod
    def of(cls, job: Job) -> "Baseline":
        """`--baseline`; or else the one about to be replaced, for the sake of its dismissals."""
        if job.baseline and (job.baseline.exists() or not job.dismiss):
            return cls(job.baseline)
        with suppress(InvalidInput):
            return cls(job.write_baseline if job.write_baseline and job.write_baseline.is_file() else None)
        return cls()

    def _read(self, path: Path, any_key: bool) -> list[Known]:
        text = read_text(path, _MAX_BYTES)
        try:
            document = json.loads(text)
            listed = {1: [{"fingerprints": document.get("fingerprints")}], _VERSION: document.get("findings")}
            rows = [Known.model_validate(row) for row in listed[document["memstore_baseline"]]]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            problem = "not a baseline that this version can read; write one with --write-baseline"
            raise InvalidInput(f"{path}: {problem}") from None
        if document.get("key_check") != self._key_check and not any_key:
            raise InvalidInput(f"{path}: written with another {KEY_VARIABLE} than is set now, or with none")
        self._salt = str(document.get("salt", self._salt))
        return rows

    def write(self, out: TextIO) -> None:
        rows = [row.model_dump(exclude_none=True) for row in self._rows if row.fingerprints]
        document = {"memstore_baseline": _VERSION, "key_check": self._key_check, "findings": rows}
        if any("reason" in row for row in rows):
            document["salt"] = self._salt
        out.write(json.dumps(document, indent=2) + "\n")

    def _hashed(self, key: str, found: Occurrence) -> str:
        """The key of a dismissal. Memories that hold the same values share the slow part."""
        if not (slow := self._slow_hashes.get(found.values)):
            slow = hashlib.scrypt(found.values, salt=ascii(self._salt).encode(), n=2**14, r=8, p=1)
            self._slow_hashes[found.values] = slow
        return hmac.digest(slow, found.text, "sha256").hex()[:32] + _HASHED + key

    def _keys(self, found: Occurrence) -> Iterator[str]:
        """Those that a row may know it by, a dismissal's first."""
        for key in filter(self._tries.__contains__, found.keys):
            is_hashed = found.values in self._slow_hashes
            self._tries[key] -= not is_hashed
            if is_hashed or self._tries[key] >= 0:
                yield self._hashed(key, found)
        yield from found.keys

    def take(self, found: Occurrence, *, only_dismissed: bool = False) -> Match | None:
        """The row that knows this memory and each value in it. It is used up once for each that it counts."""
        for key in self._keys(found):
            left = self._left.get(key, {})
            for known in sorted(left, key=lambda known: (known is None, len(known or ()))):
                match = left[known][-1]
                is_whole = known is None or Counter(found.marks) <= Counter(known)
                if is_whole and (match.is_confirmed or not only_dismissed):
                    match.left -= 1
                    if not match.left:
                        left[known].pop()
                    if not left[known]:
                        del left[known]
                    return match
        return None

    def waives(self, found: Occurrence) -> bool:
        """Whether this very memory was dismissed, in whichever file."""
        keys = [key for row in self._rows if row.reason for key in row.fingerprints]
        return any(key.startswith(self._hashed("", found)) for key in keys)

    def new_in(self, found: Occurrence) -> list[Detection]:
        """Of a finding that was not taken, the values that the baseline lacks; or else all. Worst first."""
        known: Counter[str] = Counter()
        for key in found.keys:
            for marks in self._left.get(key, ()):
                known |= Counter(marks)
        new = []
        for detection in found.detections:
            known[detection.mark] -= 1
            if known[detection.mark] < 0:
                new.append(detection)
        # With a key, a changed text has a new fingerprint but the same marks.
        return sorted(new or found.detections, key=lambda one: (-one.rank, one.mark in self._values))

    def renew(self) -> None:
        """Know just the findings of this run. A dismissed one keeps its reason."""

        def kept(found: Occurrence, match: Match | None) -> tuple[str, str | None]:
            return (match.key, match.known.reason) if match and match.known.reason else (found.keys[1], None)

        self._rows = [row for repeats in self.seen.values() for row in _rows(repeats, kept)]

    def dismiss(self, names: Sequence[str], reason: str, inspector: Inspector) -> list[Known]:
        """Move the findings so named from the rows that knew them to the new rows that it returns."""
        named = dict.fromkeys(self._named(name, number) for number, name in enumerate(names, 1))
        chosen = [self.seen[repeat] for repeat in named]
        # A reason may quote the value.
        held = (one for repeats in chosen for one in repeats[0][0].detections)
        reason = inspector.withhold(reason, [Value(one.text, one.sensitivity, "value") for one in held])
        for match in filter(None, (match for repeats in chosen for _, _, match in repeats)):
            match.known.fingerprints[match.key] -= 1
            if not match.known.fingerprints[match.key]:
                del match.known.fingerprints[match.key]
        prints = ({row.fingerprint for _, row, _ in repeats} for repeats in self.seen.values())
        rows_with = Counter(chain.from_iterable(prints))

        def dismissed(found: Occurrence, _: Match | None) -> tuple[str, str]:
            # Among findings that look alike, the location spares a slow hash of each.
            pinned, fingerprint = found.keys
            return self._hashed(pinned if rows_with[fingerprint] > 1 else fingerprint, found), reason

        new = [row for repeats in chosen for row in _rows(repeats, dismissed)]
        self._rows += new
        return new

    def _named(self, name: str, number: int) -> bytes:
        name = name.strip().removeprefix("./")
        rows = {found.repeat for found, row, _ in chain(*self.seen.values()) if name in _names(row)}
        if len(rows) != 1:
            # The name is not repeated: it may be the value itself.
            problem = f"names {len(rows)} findings" if rows else "names no finding of these sources"
            which = f"--dismiss number {number}" if number > 1 else "--dismiss"
            raise InvalidInput(f"{which} {problem}; give one's place, as the table shows it")
        return rows.pop()


def _names(row: ReportRow) -> Iterator[str | None]:
    """What `--dismiss` may call it."""
    yield from (row.fingerprint, row.place)
    for line, column in [(row.line, row.column), *((spot.line, spot.column) for spot in row.also)]:
        yield from (f"{row.source}:{line}", f"{row.source}:{line}:{column}") if line else ()


def _rows(repeats: list[_Seen], key_of: Callable[..., tuple[str, str | None]]) -> Iterator[Known]:
    """One report row's memories, listed together where they can be. `key_of` gives a key and a reason."""
    alike: dict[tuple[tuple[str, ...], str | None], tuple[str, Counter[str]]] = {}
    for found, row, match in repeats:
        key, reason = key_of(found, match)
        alike.setdefault((found.marks, reason), (row.location, Counter()))[1][key] += 1
    for (marks, reason), (location, keys) in alike.items():
        counts, anchor = dict(sorted(keys.items())), repeats[0][0].anchor
        yield Known(source=anchor, location=location, reason=reason, values=list(marks), fingerprints=counts)
