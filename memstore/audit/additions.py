"""Find the values that a change would add to a file, by an audit of the records that differ."""

import io
import re
import tomllib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from memstore.admission.decision import CHECK_FAILED
from memstore.audit.baseline import Baseline
from memstore.audit.examiner import Examiner, Part
from memstore.audit.findings import Detection, Occurrence
from memstore.audit.job import Job
from memstore.audit.report import HIDDEN
from memstore.detect.finding import Extent
from memstore.model.errors import InvalidInput
from memstore.model.limits import MAX_MEMORY_BYTES
from memstore.sources import files, markdown
from memstore.sources.discovery import Source
from memstore.sources.entries import WHOLE_SOURCE, File, Passage, ReadOptions, SourceRecord, Unreadable
from memstore.sources.fields import as_text
from memstore.sources.paths import kind_at
from memstore.store.configuration import Configuration

_MOST_NAMED = 5
_IN_WORDS = {"credential": "a credential", HIDDEN: "characters that no editor shows"}
_SAMPLES = tomllib.loads(Path(__file__).with_name("samples.toml").read_text("utf-8"))["samples"]

# By all of their text, with what stands above it.
_Entries = dict[str, SourceRecord | Passage]


def added_values(file: Path, before: str, after: str, baseline: Path | None) -> list[str]:
    """The first few, each by its class and line, and never itself."""
    old = _entries(file, before)
    new = {text: entry for text, entry in _entries(file, after).items() if text not in old}
    if sum(map(len, new)) > MAX_MEMORY_BYTES:
        raise InvalidInput("the change is larger than the limit of 1 MiB")
    return list(dict.fromkeys(islice(_added(old, new, baseline), _MOST_NAMED)))


def _added(old: _Entries, new: _Entries, baseline: Path | None) -> Iterator[str]:
    examiner = Examiner(Job(), Configuration())
    for text, found in _findings(examiner, new):
        values = [one for one in found.detections if _is_stopped(one, text)]
        holders = {text: entry for text, entry in old.items() if any(one.text in text for one in values)}
        known = {one.text for _, earlier in _findings(examiner, holders) for one in earlier.detections}
        values = [one for one in values if one.text not in known]
        if values and not (baseline and baseline.exists() and Baseline(baseline, any_key=True).waives(found)):
            for one in values:
                line = found.located([one], new[text].location).line
                yield f"{_IN_WORDS.get(one.sensitivity, 'personal data')} ({one.detector}) on line {line}"


def _entries(file: Path, text: str) -> _Entries:
    named, options = File(file, kind=kind_at(file.as_posix())), ReadOptions(encoding="utf-8")
    stream = io.BytesIO(text.encode(errors="replace"))
    entries = list(Source("", "", "", read=lambda _: files.read(stream, named, options)).entries())
    # What no reader takes, such as a text with a NUL in it, may still be shown to a model.
    if any(isinstance(entry, Unreadable) and entry.location == WHOLE_SOURCE for entry in entries):
        entries = list(markdown.read(text, {}))
    return {
        entry.text if isinstance(entry, Passage) else entry.context + as_text(entry.fields): entry
        for entry in entries
        if isinstance(entry, SourceRecord | Passage)
    }


def _findings(examiner: Examiner, entries: _Entries) -> list[tuple[str, Occurrence]]:
    texts, [examined] = list(entries), examiner([Part(Source("", "", ""), list(entries.values()))])
    if examined.counts[CHECK_FAILED]:
        raise InvalidInput("a detector failed")
    return [(texts[found.number], found) for found in examined.found if isinstance(found, Occurrence)]


def _is_stopped(value: Detection, text: str) -> bool:
    """Hidden text is, and so is a located value that is no sample. `text` is all of its memory."""
    if value.extent is not Extent.VALUE:
        return value.sensitivity == HIDDEN
    around = text.replace(value.text, "…")
    return not any(
        re.fullmatch(sample["value"], value.text, re.VERBOSE)
        and re.search(sample.get("beside", ""), around, re.VERBOSE)
        and not re.search(sample.get("unless", "(?!)"), around, re.VERBOSE)
        for sample in _SAMPLES
    )
