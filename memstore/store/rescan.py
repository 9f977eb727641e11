"""Work that rewrites every memory: a rescan, a change of configuration, and a new encryption key.

Each is one transaction, so other processes see the store wholly before it or wholly after.
"""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from memstore.admission.decision import Mode, Outcome
from memstore.admission.fix import without_classes, without_repair
from memstore.admission.judge import Judge
from memstore.admission.repeats import missed_copies
from memstore.admission.rules import CheckFailed
from memstore.model.classes import by_precedence
from memstore.model.errors import StorageError
from memstore.model.namespaces import ROOT
from memstore.model.record import HOST, Record, distinct
from memstore.storage.cipher import Cipher
from memstore.storage.log import EVERY_MEMORY
from memstore.storage.state import read_state
from memstore.store.embeddings import build_missing
from memstore.store.engine import Callables, Engine, build_judge, embedder_for
from memstore.store.opening import save_configuration
from memstore.store.results import Lifted, Rescan
from memstore.store.saver import Saver
from memstore.store.session import Principal, Session, differing
from memstore.store.waivers import WaiverLookup


class _DryRun(Exception):
    """Rolls the transaction back."""


def reconfigure(
    engine: Engine, wanted: dict[str, Any], callables: Callables, lift: bool = False, dry_run: bool = False
) -> Rescan:
    """Save a configuration and rescan under it. No process sees the new settings with the old findings."""
    with suppress(_DryRun), engine.writing() as session:
        before, configuration = session.configuration, replace(session.configuration, **wanted)
        judge = build_judge(configuration, callables.detectors).consulting(WaiverLookup(engine, session))
        new_vectors = (before.semantic, before.embedder) != (configuration.semantic, configuration.embedder)
        new_vectors |= bool(wanted.get("embedder"))  # given again, it may have changed under its name
        if new_vectors and configuration.has_vectors:
            embedder_for(configuration, callables)  # one that cannot be had must not be saved
        if configuration != before:
            save_configuration(session, configuration, "configure")
        lifted = _lift_false_alarms(session, judge) if lift else ()
        result = replace(_rescan(session, judge), lifted=lifted)
        _release(session, judge, lifted)
        # A vector records the clearance that it needs as a bit for each class, so new classes outdate it.
        session.vectors.sweep(sensitive=before.classes != configuration.classes, everything=new_vectors)
        if dry_run:
            raise _DryRun
    if dry_run:
        return result
    engine.callables = callables
    if result.changed or (configuration.mode.protective and not before.mode.protective):
        # The old index knew words that are values now. Only a rewrite leaves no trace of their hashes.
        _compact_if_possible(engine)
    if configuration.semantic or callables.embedder:
        build_missing(engine, ROOT)
    return result


def _compact_if_possible(engine: Engine) -> None:
    """This follows a commit, so it only warns: an error would suggest that the change was not made."""
    try:
        engine.compact()
    except StorageError as error:
        logging.getLogger("memstore").warning("the change is saved, but run `memstore compact`: %s", error)


def _with_missed_copies(judge: Judge, first: Record, stored: Record, scanned: Record) -> Record:
    with suppress(CheckFailed):
        if first.spans and (more := missed_copies(stored, first, judge.inspector.located(first))):
            return replace(scanned, spans=distinct([*scanned.spans, *more]))
    return scanned


def _rescan(session: Session, judge: Judge) -> Rescan:
    mode, changed, quarantined = session.configuration.mode, 0, 0
    for stored in chain.from_iterable(session.memories.pages_by_age()):
        verdict = judge.judge(stored, Mode.QUARANTINE if mode.protective else mode)
        fails = mode.protective and verdict.decision.outcome is not Outcome.ADMITTED
        record = replace(verdict.record, hold=stored.hold or ("rescan" if fails else None))
        versions, scanned = [stored], [record]
        if mode is not Mode.OFF:
            versions = session.memories.versions(stored)
            scanned = [*(judge.inspector.inspect(past).record for past in versions[:-1]), record]
            scanned = list(map(partial(_with_missed_copies, judge, versions[0]), versions, scanned))
        outcome = Outcome.QUARANTINED if record.hold != stored.hold else None
        rules = [violation.rule for violation in verdict.decision.violations]
        session.amend("rescan", stored, differing(scanned, versions), outcome=outcome, rules=rules)
        changed += scanned[-1] != stored
        quarantined += bool(outcome)
    total = sum(map(len, session.index.rebuild(gated=mode.protective)))
    counts = {"scanned": total, "changed": changed, "quarantined": quarantined}
    session.log.append("rescan", HOST, ref=EVERY_MEMORY, detail=counts)
    return Rescan(total, changed, quarantined)


def _lift_false_alarms(session: Session, judge: Judge) -> tuple[Lifted, ...]:
    """Take back the classes that only an older detector gave, with what they withheld and their repairs.

    The index is left for the rescan that follows to rebuild.
    """
    lifted = []
    for stored in chain.from_iterable(session.memories.pages_by_age()):
        versions = session.memories.versions(stored)
        if gone := _false_alarms(judge, versions):
            classes = by_precedence(gone)
            amended = differing([_without(judge, version, gone) for version in versions], versions)
            session.amend("lift", stored, amended, lifted=classes)
            lifted.append(Lifted(stored.id, stored.namespace, classes))
    return tuple(lifted)


def _without(judge: Judge, version: Record, classes: set[str]) -> Record:
    if classes.isdisjoint(version.classes):
        return version
    cleared = without_classes(version, classes)
    return judge.repaired(cleared) if version.repair and cleared.classes else cleared


def _false_alarms(judge: Judge, versions: Sequence[Record]) -> set[str]:
    """The classes that no version declares or shows today. An edit may have removed a true value's cue."""
    flagged = [version for version in versions if version.classes]
    fresh = [judge.inspector.inspect(replace(without_repair(v), classes=(), spans=())) for v in flagged]
    if any(inspection.failure for inspection in fresh):
        return set()
    found = {name for inspection in fresh for name in inspection.record.classes}
    return {name for version in flagged for name in version.classes} - found


def _release(session: Session, judge: Judge, lifted: Sequence[Lifted]) -> None:
    """Let out of quarantine those that now meet the rules."""
    saver = Saver(session, Principal())
    for memory in lifted:
        stored = session.memories.find(memory.namespace, memory.id)
        if stored and stored.hold:
            judgement = judge.judge(replace(stored, hold=None), Mode.QUARANTINE)
            if judgement.decision.outcome is Outcome.ADMITTED:
                saver.save("lift", judgement, stored, keep_times=True)


def rotate_key(engine: Engine, cipher: Cipher) -> int:
    """Rewrite every memory, request and grant under a new key, and return the number of memories."""
    engine.ciphers[cipher.key_id] = cipher
    with engine.writing() as old:
        configuration = replace(old.configuration, key_id=cipher.key_id)
        save_configuration(old, configuration, "rotate-key")
        # `old` reads with the old key and `new` writes with the new one, in the same transaction.
        new = engine.session_under(old.tx, read_state(old.tx), configuration)
        new.log = old.log
        new.index_tables.clear(ROOT)
        sealed = 0
        for page in old.memories.pages_by_age():
            vectors = old.vectors.load([stored.doc for stored in page])
            old.vectors.remove(list(vectors))
            for stored in page:
                record = new.amend("rotate-key", stored, old.memories.versions(stored), source=old)
                new.index.add(record, gated=configuration.mode.protective)
                if stored.doc in vectors:
                    new.vectors.add(record.doc, vectors[stored.doc])
            sealed += len(page)
            new.index.flush()
        old.requests.reseal(new.contents)
        old.grants.reseal(new.grants)
        old.waivers.reseal(new.waivers)
        # The commit asks `old` whether there are pages to purge, and it was `new` that erased them.
        old.contents.erased_any = True
    _compact_if_possible(engine)
    return sealed
