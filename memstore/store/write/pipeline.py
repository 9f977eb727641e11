"""New memories, one or many."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from memstore.admission import decision as ids
from memstore.admission.decision import Decision, Mode, Outcome, refusal
from memstore.admission.editing.markers import Markers, StrayMarker
from memstore.admission.judge import Judge, Judgement
from memstore.admission.parsing import as_batch, parse_memory
from memstore.errors import DetectorUnavailable, InvalidInput
from memstore.namespaces import contains
from memstore.record import HOST, Record
from memstore.storage.memories import same_fields
from memstore.store.core.engine import Engine
from memstore.store.core.principal import Principal
from memstore.store.write.saver import Saver

# Gives a record, or a refusal for what cannot be one.
Parse = Callable[[Any, Judge, Mode], Record | Decision]
Place = Callable[[Saver, Judge, Judgement], Decision]


def admit_batch(
    engine: Engine,
    principal: Principal,
    items: Iterable[Any],
    *,
    event: str,
    parse: Parse,
    place: Place,
    detail: Mapping[str, Any] | None = None,
) -> list[Decision]:
    """Judge outside the write lock, then save in one transaction if the rules are still the same."""
    items = as_batch(items)
    while True:
        configuration = engine.configuration
        mode = principal.mode or configuration.mode
        try:
            judge = engine.judge(configuration)
        except DetectorUnavailable:
            with engine.reading() as session:
                if session.configuration is configuration:
                    raise
            continue
        parsed = [parse(item, judge, mode) for item in items]
        judged = iter(judge.judge_many([item for item in parsed if isinstance(item, Record)], mode))
        judgements = [next(judged) if isinstance(item, Record) else item for item in parsed]
        with engine.writing() as session:
            if session.configuration is configuration or session.configuration == configuration:
                return _place_all(
                    Saver(session, event, principal.name, mode, detail), judge, judgements, place
                )


def _place_all(
    saver: Saver, judge: Judge, judgements: Sequence[Judgement | Decision], place: Place
) -> list[Decision]:
    if len(judgements) > 1:
        saver.session.memories.look_ahead([v.record for v in judgements if isinstance(v, Judgement)])
    decisions = [
        place(saver, judge, judgement)
        if isinstance(judgement, Judgement)
        else saver.refuse_malformed(judgement)
        for judgement in judgements
    ]
    return [
        saver.supersede_late(decision, judgement.record) if isinstance(judgement, Judgement) else decision
        for decision, judgement in zip(decisions, judgements, strict=True)
    ]


def parse_new(
    principal: Principal, memory: object, judge: Judge, mode: Mode, namespace: str
) -> Record | Decision:
    classes = judge.rulebook.classes
    try:
        record = parse_memory(memory, writer=principal.name, classes=classes, namespace=namespace)
        if mode.protective:
            Markers(classes).refuse_any(record.fields)
    except InvalidInput as error:
        return refusal(ids.SCHEMA, str(error))
    except StrayMarker as error:
        return refusal(ids.MARKER, str(error))
    if not contains(principal.reach, record.namespace):
        return refusal(ids.OUTSIDE_NAMESPACE, f"this agent writes only in {principal.namespace} and below it")
    return record


def add_many(
    engine: Engine, principal: Principal, memories: Iterable[Any], namespace: str | None
) -> list[Decision]:
    home = principal.resolve(namespace)
    return admit_batch(
        engine,
        principal,
        memories,
        event="add",
        parse=lambda memory, judge, mode: parse_new(principal, memory, judge, mode, home),
        place=lambda saver, _, judgement: place_new(saver, principal, judgement),
    )


def place_new(
    saver: Saver, principal: Principal, judgement: Judgement, *, keep_times: bool = False
) -> Decision:
    record, session = judgement.record, saver.session
    if judgement.decision.outcome is Outcome.REFUSED:
        return saver.save(judgement)
    sees_all = principal.is_host or not session.mode_for(principal).protective

    def is_visible(memory: Record) -> bool:
        return sees_all or all(span.sensitivity in principal.clearance for span in memory.spans)

    taken = session.memories.find(record.namespace, record.id) if record.id else None
    # To be told "duplicate" of something withheld would confirm a guess.
    if is_visible(record):
        for original in filter(None, [taken]) if record.id else session.memories.with_same_fields(record):
            if is_visible(original) and same_fields(original, record) and _stands_for(original, record):
                return saver.note_duplicate(judgement, original)
    if taken:
        return saver.save(
            judgement.refused(ids.ID_TAKEN, "a memory already has this id; `update` changes one")
        )
    return saver.save(judgement, keep_times=keep_times)


def _stands_for(original: Record, record: Record) -> bool:
    """Whether a stored memory with the same fields gives all that storing this one would."""
    return (
        (original.hold is None or record.hold is not None)
        and (original.writer == HOST or record.writer != HOST)
        and set(original.classes) >= set(record.classes)
        and set(original.waivers) >= set(record.waivers)
    )
