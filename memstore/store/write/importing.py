"""Bring memories in from another store, keeping their ids and times, and never twice."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from memstore.actions import POLICY_TYPES
from memstore.admission import decision as ids
from memstore.admission.decision import Decision, Mode, Outcome, Violation, refusal
from memstore.admission.judge import Judge, Judgement
from memstore.admission.parsing import parse_memory
from memstore.classes import CLASS_NAME, MARKER, by_precedence
from memstore.errors import InvalidInput
from memstore.leaves import leaves
from memstore.namespaces import check_name
from memstore.record import HOST, IMPORT, Record, Span, Waiver
from memstore.storage.memories import comparable, same_fields
from memstore.store.core.engine import Engine
from memstore.store.core.principal import Principal
from memstore.store.read.export import STORE_KEY
from memstore.store.write.pipeline import admit_batch, place_new
from memstore.store.write.saver import Saver
from memstore.times import parse_time

_UNTRUSTED_POLICY = Violation(
    "untrusted-policy", "imported without `trust_policies`, so it restricts only itself and covers no query"
)


def import_many(engine: Engine, records: Iterable[Any], mode: Mode | None, trusted: bool) -> list[Decision]:
    principal = Principal(mode=mode)
    histories: dict[int, set[str]] = {}

    def parse(item: object, judge: Judge, _: Mode) -> Record | Decision:
        try:
            return parse_import(item, judge, trusted)
        except InvalidInput as error:
            return refusal(ids.SCHEMA, str(error))

    return admit_batch(
        engine,
        principal,
        records,
        event="import",
        parse=parse,
        place=lambda saver, judge, judgement: _place(saver, judge, principal, judgement, histories),
    )


def parse_import(item: object, judge: Judge, trusted: bool) -> Record:
    memory = dict(item) if isinstance(item, Mapping) else item
    extra = {}
    if isinstance(memory, dict):
        extra = {name: memory.pop(name, None) for name in ("created_at", "updated_at", STORE_KEY)}
    record = parse_memory(memory, writer=IMPORT, classes=judge.rulebook.classes)
    created_at, updated_at = (
        0.0 if extra[name] is None else parse_time(extra[name], f"`{name}`").timestamp()
        for name in ("created_at", "updated_at")
    )
    if not all(0 <= moment < 2**37 for moment in (created_at, updated_at)):
        raise InvalidInput("`created_at` and `updated_at` must be between the years 1970 and 6000")
    writer = HOST if trusted and record.fields.get("memory_type") in POLICY_TYPES else IMPORT
    record = replace(
        record, writer=writer, created_at=created_at or updated_at, updated_at=updated_at or created_at
    )
    if extra[STORE_KEY] is None:
        return record
    try:
        return _with_exported_state(record, extra[STORE_KEY], trusted)
    except (ValueError, TypeError, KeyError, AttributeError):
        raise InvalidInput(
            f"`{STORE_KEY}` is not as `export` wrote it, or the memory was edited since"
        ) from None


def _with_exported_state(record: Record, known: Mapping[str, Any], trusted: bool) -> Record:
    """What adds protection is always taken over. What lifts any, or speaks as the host, needs trust."""
    lengths = {leaf.path: len(leaf.text) for leaf in leaves(record.fields)}
    spans = tuple(Span(tuple(path), *rest) for path, *rest in known.get("spans", ()))
    for span in spans:
        whole_numbers = type(span.start) is int and type(span.end) is int
        inside = whole_numbers and 0 <= span.start < span.end <= lengths[span.path]
        if not inside or span.kind not in ("value", "unsure", "declared"):
            raise ValueError("not a span")
    classes = by_precedence([*known.get("classes", ()), *(span.sensitivity for span in spans)])
    if not all(re.fullmatch(CLASS_NAME, name) for name in classes):
        raise ValueError("not a class")
    writer = check_name(known.get("writer", IMPORT), "writer")
    record = replace(record, classes=classes, spans=spans, hold="write" if known.get("held") else None)
    if not trusted:
        return replace(record, writer=IMPORT if writer == HOST else writer)
    return replace(
        record,
        writer=writer,
        waivers=tuple(
            Waiver(*(check_name(part, "waiver") for part in pair)) for pair in known.get("waivers", ())
        ),
        approved_rules=tuple(check_name(rule, "rule") for rule in known.get("approved_rules", ())),
    )


def _place(
    saver: Saver, judge: Judge, principal: Principal, judgement: Judgement, histories: dict[int, set[str]]
) -> Decision:
    """`histories` remembers the versions already read, for a source that repeats one id many times."""
    record, decision = judgement.record, judgement.decision
    if record.hold:
        # What awaited review where it came from awaits it here, whatever the mode.
        rules = {violation.rule for violation in decision.violations}
        if decision.outcome is not Outcome.REFUSED or rules <= {rule.id for rule in judge.rulebook.rules}:
            decision = replace(decision, outcome=Outcome.QUARANTINED)
    if record.fields.get("memory_type") in POLICY_TYPES and not record.is_policy:
        decision = replace(decision, warnings=(*decision.warnings, _UNTRUSTED_POLICY))
    judgement = replace(judgement, decision=decision)
    memories = saver.session.memories
    # An earlier run may have had another mode.
    given = judgement.as_given or record
    forms = [given, judge.repaired(given)] if given.classes else [given]
    if record.id:
        stored = memories.find(record.namespace, record.id)
    else:
        # Only these can have come over in another form, or with less standing.
        may_differ = judgement.as_given or record.is_policy
        twins = (twin for form in forms if may_differ for twin in memories.with_same_fields(form))
        imported = (twin for twin in twins if twin.writer in (IMPORT, record.writer))
        stored = min(imported, key=lambda twin: (bool(twin.hold), not twin.is_policy), default=None)
    if stored is None or decision.outcome is Outcome.REFUSED:
        return place_new(saver, principal, judgement, keep_times=True)

    record = replace(record, id=stored.id)
    judgement = replace(judgement, record=record)
    if stored.ref not in histories:
        histories[stored.ref] = set(map(comparable, memories.past_versions(stored)))
    histories[stored.ref].add(comparable(stored))
    seen = any(comparable(form) in histories[stored.ref] for form in forms)
    gains = (stored.hold and not record.hold) or (record.is_policy and not stored.is_policy)
    # Only its time tells a return to earlier content from a second run over that content.
    returns = record.updated_at > stored.updated_at and not any(same_fields(form, stored) for form in forms)
    if seen and not ((gains or returns) and stored.writer == IMPORT):
        return saver.note_duplicate(judgement, stored)
    if stored.writer not in (IMPORT, record.writer):
        return saver.save(
            judgement.refused(ids.ID_TAKEN, "a memory that was not imported already has this id")
        )
    if stored.spans and any(MARKER.search(leaf.text) for leaf in leaves(record.fields)):
        return saver.save(
            judgement.refused(ids.MARKER, "a withheld marker would replace a stored value; use `update`")
        )
    if record.hold:
        judgement = replace(judgement, record=replace(record, hold=stored.hold or "edit"))
    return saver.save(judgement, stored, keep_times=True)
