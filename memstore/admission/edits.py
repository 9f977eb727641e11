"""Judge a change to a stored memory.

An edit is made and scanned on the text that its editor can see, and the hidden values are put back
afterwards. So nothing about the outcome depends on them, and an edit cannot confirm a guess.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from memstore.admission import decision as ids
from memstore.admission.decision import Mode, Violation
from memstore.admission.fix import weakened_field, without_repair
from memstore.admission.inspection import Inspection
from memstore.admission.judge import Judge, Judgement
from memstore.admission.parsing import parse_memory, plain_fields
from memstore.admission.repeats import Value, values_at
from memstore.detect.finding import Extent
from memstore.model.classes import by_precedence
from memstore.model.errors import InvalidInput
from memstore.model.record import Record, Span, distinct
from memstore.values.leaves import Path, leaves
from memstore.values.putting_back import StrayMarker, adopt, mentions_marker, unmask
from memstore.values.spans import overlapping
from memstore.values.withholding import by_path, markers_in, mask

_LABEL = "resource_sensitivity"
_WITHHELD_WHOLE = Violation(
    "withheld-whole", "the memory declares a value that no detector locates, so all of its text is withheld"
)
_RENUMBERED = Violation(
    "markers-renumbered", "the markers now have other numbers, so read it again before the next edit"
)


class Editor(NamedTuple):
    """Who makes an edit. `writer` is recorded on the next version, which in a review is not the host."""

    writer: str
    is_host: bool
    clearance: Collection[str] = ()


def judge_edit(
    judge: Judge,
    stored: Record,
    changes: Mapping[str, Any],
    editor: Editor,
    mode: Mode,
    approved_rules: tuple[str, ...] = (),
) -> Judgement:
    """The judgement on the next version. A change of None resets a field."""
    try:
        shown, edited, adopted = _apply(judge, stored, changes, editor, mode)
        real, _ = unmask(adopted, ())
        plain_fields(real)
    except InvalidInput as error:
        return Judgement.refusing(ids.SCHEMA, str(error), stored)
    except StrayMarker as error:
        return Judgement.refusing(ids.MARKER, str(error), stored)

    unchanged = {name for name in (*real, *stored.fields) if real.get(name) == stored.fields.get(name)}
    draft = replace(
        stored,
        fields=adopted,
        writer=editor.writer,
        # A memory loses a class only when the host rewrites its text.
        classes=() if editor.is_host and "text" not in unchanged else stored.classes,
        spans=(),
        approved_rules=approved_rules,
        repair={name: given for name, given in (stored.repair or {}).items() if name in unchanged} or None,
        retired_by=stored.retired_by if "status" in unchanged else None,
    )
    sees_all = editor.is_host or not mode.protective
    known = values_at(stored.fields, stored.spans) if sees_all else _visible_values(stored, editor.clearance)
    untouched, kept = _untouched_leaves(stored, shown, real, adopted)
    inspection = Inspection(draft)
    if mode is not Mode.OFF:
        inspection = judge.inspector.inspect(draft, known, untouched=untouched)
    spans = [*unmask(adopted, inspection.record.spans)[1], *kept]
    if stored.spans and "text" not in unchanged and mode is not Mode.OFF:
        spans += _continued_blocks(judge, real["text"], spans)
    record = replace(
        inspection.record,
        fields=real,
        spans=distinct(spans),
        classes=by_precedence([*inspection.record.classes, *(span.sensitivity for span in spans)]),
    )
    hides_all = record.is_withheld_whole and not stored.is_withheld_whole
    if hides_all and _LABEL in (record.repair or ()):
        # A repair labelled the memory for a value that this edit removes. A label with no located value
        # would hide all the remaining text, so drop the label, keep the restrictions, and judge again.
        rest = {name: value for name, value in changes.items() if name != _LABEL}
        return judge_edit(judge, without_repair(stored, _LABEL), rest, editor, mode, approved_rules)

    judgement = judge.decide(replace(inspection, record=record), mode)
    if stored.classes and mode.protective and not editor.is_host and (field := weakened_field(shown, edited)):
        return judgement.refused(ids.WEAKENS, f"an agent cannot weaken `{field}` of a sensitive memory")
    if mode.protective and not judgement.is_refused and _is_renumbered(adopted, record, editor.clearance):
        judgement = judgement.warned(_RENUMBERED)
    return judgement.warned(_WITHHELD_WHOLE) if hides_all and mode.protective else judgement


def _apply(
    judge: Judge, stored: Record, changes: Mapping[str, Any], editor: Editor, mode: Mode
) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
    """The fields as the editor read them, as edited, and with each marker tied to its value."""
    if "id" in changes:
        raise InvalidInput("`id` cannot be changed")
    classes = by_precedence([*judge.rulebook.classes, *stored.classes])

    def onto(shown: dict[str, Any]) -> dict[str, Any]:
        memory = {**shown, **changes, "id": stored.id}
        allowance = sum(len(marker.text) for _, marker in markers_in(shown))
        return parse_memory(memory, writer=editor.writer, classes=classes, allowance=allowance).fields

    shown = mask(stored.fields, stored.spans, editor.clearance if mode.protective else ())
    edited = onto(shown)
    # `shadow` and `off` withhold nothing, but a marker that was read in an earlier mode may still come back.
    changed = {name: edited[name] for name in changes if name in edited}
    if mode.protective or (stored.spans and mentions_marker(changed, classes)):
        if stored.spans and "metadata" in changed:
            edited["metadata"] = _in_stored_order(edited["metadata"], shown.get("metadata"))
        return shown, edited, adopt(edited, shown, classes)
    edited = onto(stored.fields)
    return stored.fields, edited, edited


def _in_stored_order(new: Any, old: Any) -> Any:
    """Keys keep their order and new ones go last, so that markers keep their numbers for the next edit."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {str(key): _in_stored_order(new[key], old.get(key)) for key in old | new if key in new}
    if isinstance(new, list) and isinstance(old, list):
        return [*map(_in_stored_order, new, old), *new[len(old) :]]
    return new


def _is_renumbered(adopted: Mapping[str, Any], record: Record, clearance: Collection[str]) -> bool:
    handed_back = {marker.spans[0].tag: marker.text for _, marker in markers_in(adopted)}
    now = markers_in(mask(record.fields, record.spans, clearance)) if handed_back else ()
    return any(handed_back.get(marker.spans[0].tag, marker.text) != marker.text for _, marker in now)


def _continued_blocks(judge: Judge, text: str, spans: Collection[Span]) -> list[Span]:
    """Spans for lines that an edit adds to a withheld block, such as a private key.

    The scan of the edit misses them, since it sees only a marker, so the real text is scanned here. Only a
    value of several lines that starts where a withheld one does is kept: any other finding could depend on a
    guess at what is hidden.
    """
    path = ("text",)
    starts = {(span.start, span.sensitivity) for span in spans if span.path == path}
    if not starts or "\n" not in text:
        return []
    return [
        Span(path, *finding.span, finding.sensitivity, "value")
        for finding in judge.inspector.inspect(Record("", "", {"text": text})).findings
        if finding.extent == Extent.VALUE
        and (finding.span[0], finding.sensitivity) in starts
        and "\n" in text[slice(*finding.span)]
    ]


def _visible_values(stored: Record, clearance: Collection[str]) -> list[Value]:
    """The values that a cleared agent has seen, without any part that another span hides from it."""
    hidden = by_path(span for span in stored.spans if not span.is_shown_to(clearance))
    visible = by_path(span for span in stored.spans if span.is_shown_to(clearance))
    values = []
    for leaf in leaves(stored.fields) if visible else ():
        gaps = overlapping(hidden.get(leaf.path, ()), lambda span: (span.start, span.end))
        # Of the stretches between the gaps, which are what the agent could read.
        starts, ends = [0, *(end for _, end, _ in gaps)], [*(start for start, _, _ in gaps), len(leaf.text)]
        for span in visible.get(leaf.path, ()):
            for stretch in range(bisect_right(ends, span.start), bisect_left(starts, span.end)):
                seen = leaf.text[max(starts[stretch], span.start) : min(ends[stretch], span.end)]
                values.append(Value(seen, span.sensitivity, span.extent, span.kind))
    return values


def _untouched_leaves(
    stored: Record, shown: Mapping[str, Any], real: Mapping[str, Any], adopted: Mapping[str, Any]
) -> tuple[set[Path], list[Span]]:
    """The paths of the leaves that the edit did not change, even if it moved them, and the spans they keep.

    Known values are not sought in them. Otherwise an agent could store guesses, and the host's next edit
    would withhold the right one.
    """
    old_spans = by_path(stored.spans)
    # Keyed by real and shown text. By the real alone, a right guess written over a marker would match.
    before: dict[tuple[str, str], dict[Span, None]] = defaultdict(dict)
    for leaf, seen in zip(leaves(stored.fields), leaves(shown), strict=True):
        before[leaf.text, seen.text].update(
            (span._replace(path=()), None) for span in old_spans.get(leaf.path, ())
        )
    untouched: set[Path] = {("id",), ("namespace",)}
    if real.get("supersedes") == stored.fields.get("supersedes"):
        untouched.add(("supersedes",))
    kept = []
    for leaf, seen in zip(leaves(real), leaves(adopted), strict=True):
        if (leaf.text, seen.text) in before:
            untouched.add(seen.path)
            kept += [span._replace(path=leaf.path) for span in before[leaf.text, seen.text]]
    return untouched, kept
