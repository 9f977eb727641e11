"""Judge a change to a stored memory.

An edit is made and scanned on the text that its editor can see, and the hidden values are put back
afterwards. So nothing about the outcome depends on them, and an edit cannot confirm a guess.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from memstore.admission import decision as ids
from memstore.admission.decision import Mode, Outcome, refusal
from memstore.admission.fix import weakened_field
from memstore.admission.inspection import Value, values_at
from memstore.admission.judge import Inspection, Judge, Verdict
from memstore.admission.markers import Markers, StrayMarker, unmask
from memstore.admission.parsing import parse_memory, plain_fields
from memstore.admission.withholding import Hole, by_path, cut, mask
from memstore.classes import by_precedence
from memstore.errors import InvalidInput
from memstore.leaves import leaves
from memstore.record import Record, Span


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
) -> Verdict:
    """The verdict on the next version. A change of None resets a field."""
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
        return Verdict(refusal(ids.SCHEMA, str(error)), stored)
    except StrayMarker as error:
        return Verdict(refusal(ids.MARKER, str(error)), stored)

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
    inspection = Inspection(draft) if mode is Mode.OFF else judge.inspect(draft, known)
    _, spans = unmask(adopted, inspection.record.spans)
    spans += _spans_of_untouched_leaves(stored, adopted, shown, real)
    record = replace(
        inspection.record,
        fields=real,
        spans=tuple(dict.fromkeys(spans)),
        classes=by_precedence([*inspection.record.classes, *(span.sensitivity for span in spans)]),
    )
    verdict = judge.decide(replace(inspection, record=record), mode)
    if stored.classes and mode.protective and not by_host and (field := weakened_field(shown, edited)):
        return verdict.refused(ids.WEAKENS, f"an agent cannot weaken `{field}` of a sensitive memory")
    if verdict.decision.outcome is Outcome.QUARANTINED:
        return replace(verdict, record=replace(verdict.record, hold=stored.hold or "edit"))
    return verdict


def _visible_values(stored: Record, clearance: Collection[str]) -> list[Value]:
    """The values that a cleared agent has seen, less any stretch inside them that it has not."""
    visible = [span for span in stored.spans if span.sensitivity in clearance]
    hidden = by_path(span for span in stored.spans if span.sensitivity not in clearance)
    values = []
    for span, value in zip(visible, values_at(stored.fields, visible), strict=True):
        inside = [
            other._replace(start=max(other.start - span.start, 0), end=other.end - span.start)
            for other in hidden.get(span.path, ())
            if other.start < span.end and span.start < other.end
        ]
        values += [value._replace(text=p) for p in cut(value.text, inside) if not isinstance(p, Hole)]
    return values


def _spans_of_untouched_leaves(
    stored: Record, adopted: Mapping[str, Any], shown: Mapping[str, Any], real: Mapping[str, Any]
) -> list[Span]:
    def by_real_path(fields: Mapping[str, Any], seen: Mapping[str, Any]) -> dict[Any, tuple[str, str]]:
        pairs = zip(leaves(fields), leaves(seen), strict=True)
        return {leaf.path: (leaf.text, view.text) for leaf, view in pairs}

    # Both forms must be equal: a right guess, written over a marker, equals the stored leaf too.
    before, after = by_real_path(stored.fields, shown), by_real_path(real, adopted)
    return [span for span in stored.spans if before[span.path] == after.get(span.path)]
