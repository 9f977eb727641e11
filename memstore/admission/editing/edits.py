"""Judge a change to a stored memory.

An edit is made and scanned on the text that its editor can see, and the hidden values are put back
afterwards. So nothing about the outcome depends on them, and an edit cannot confirm a guess.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from memstore.admission import decision as ids
from memstore.admission.decision import Mode, Outcome, Violation, refusal
from memstore.admission.editing.markers import Markers, StrayMarker, unmask
from memstore.admission.fix import weakened_field
from memstore.admission.inspection import Value, values_at
from memstore.admission.judge import Inspection, Judge, Judgement
from memstore.admission.parsing import parse_memory, plain_fields
from memstore.admission.withholding import Hole, by_path, cut, mask
from memstore.classes import by_precedence
from memstore.errors import InvalidInput
from memstore.leaves import Path, leaves
from memstore.record import Record, Span

_WITHHELD_WHOLE = Violation(
    "withheld-whole", "the memory declares a value that no detector locates, so all of its text is withheld"
)


def judge_edit(
    judge: Judge,
    stored: Record,
    changes: Mapping[str, Any],
    *,
    writer: str,
    mode: Mode,
    by_host: bool,
    clearance: Collection[str] = (),
    approved_rules: tuple[str, ...] = (),
) -> Judgement:
    """The judgement on the next version. A change of None resets a field."""
    shown = mask(stored.fields, stored.spans if mode.protective else (), clearance)
    classes = by_precedence([*judge.rulebook.classes, *stored.classes])
    try:
        if "id" in changes:
            raise InvalidInput("`id` cannot be changed")
        edited = parse_memory({**shown, **changes, "id": stored.id}, writer=writer, classes=classes).fields
        adopted = Markers(classes).adopt(edited, shown) if mode.protective else edited
        real, _ = unmask(adopted, ())
        plain_fields(real)
    except InvalidInput as error:
        return Judgement(refusal(ids.SCHEMA, str(error)), stored)
    except StrayMarker as error:
        return Judgement(refusal(ids.MARKER, str(error)), stored)

    # Only the host's new text can leave a class behind.
    rewritten = by_host and real["text"] != stored.fields["text"]
    draft = replace(
        stored,
        fields=adopted,
        writer=writer,
        classes=() if rewritten else stored.classes,
        spans=(),
        approved_rules=approved_rules,
        hold=None,
    )
    sees_all = by_host or not mode.protective
    known = values_at(stored.fields, stored.spans) if sees_all else _visible_values(stored, clearance)
    untouched, kept = _untouched_leaves(stored, shown, real, adopted)
    inspection = Inspection(draft) if mode is Mode.OFF else judge.inspect(draft, known, untouched=untouched)
    spans = [*unmask(adopted, inspection.record.spans)[1], *kept]
    record = replace(
        inspection.record,
        fields=real,
        spans=tuple(dict.fromkeys(spans)),
        classes=by_precedence([*inspection.record.classes, *(span.sensitivity for span in spans)]),
    )
    judgement = judge.decide(replace(inspection, record=record), mode)
    if stored.classes and mode.protective and not by_host and (field := weakened_field(shown, edited)):
        return judgement.refused(ids.WEAKENS, f"an agent cannot weaken `{field}` of a sensitive memory")
    if mode.protective and record.is_withheld_whole and not stored.is_withheld_whole:
        warnings = (*judgement.decision.warnings, _WITHHELD_WHOLE)
        judgement = replace(judgement, decision=replace(judgement.decision, warnings=warnings))
    if judgement.decision.outcome is Outcome.QUARANTINED:
        return replace(judgement, record=replace(judgement.record, hold=stored.hold or "edit"))
    return judgement


def _visible_values(stored: Record, clearance: Collection[str]) -> list[Value]:
    """The values that a cleared agent has seen, less any stretch inside them that it has not."""
    hidden = by_path(span for span in stored.spans if span.sensitivity not in clearance)
    visible = by_path(span for span in stored.spans if span.sensitivity in clearance)
    values = []
    for leaf in leaves(stored.fields) if visible else ():
        starts, ends, at = [], [], 0
        for piece in cut(leaf.text, hidden.get(leaf.path, ())):
            if not isinstance(piece, Hole):
                starts.append(at)
                ends.append(at + len(piece))
            at += len(piece.hidden if isinstance(piece, Hole) else piece)
        for span in visible.get(leaf.path, ()):
            for stretch in range(bisect_right(ends, span.start), bisect_left(starts, span.end)):
                seen = leaf.text[max(starts[stretch], span.start) : min(ends[stretch], span.end)]
                values.append(Value(seen, span.sensitivity, span.kind))
    return values


def _untouched_leaves(
    stored: Record, shown: Mapping[str, Any], real: Mapping[str, Any], adopted: Mapping[str, Any]
) -> tuple[set[Path], list[Span]]:
    """The leaves that the edit left as they were, wherever it moved them, and the spans that they keep.

    They gain none from known values, or the host's next edit would mark the right one of an agent's guesses.
    """
    old_spans = by_path(stored.spans)
    # By both forms: a right guess, written over a marker, equals the stored leaf too.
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
