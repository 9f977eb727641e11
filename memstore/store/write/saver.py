"""Carry out a judgement: the row, the index and the log entry, in one transaction."""

import os
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from memstore.admission import decision as ids
from memstore.admission.decision import Decision, Mode, Outcome, Violation
from memstore.admission.judge import Judgement
from memstore.admission.parsing import canonical
from memstore.limits import MAX_PINNED
from memstore.record import HOST, Record
from memstore.store.core.session import Session

# Consonants only: a generated id is never a word, and never looks like a number that a detector wants.
_ID_LETTERS = str.maketrans("0123456789abcdef", "bcdfghjkmnpqrstv")
_NOTHING_SUPERSEDED = Violation("nothing-superseded", "`supersedes` names no memory in this namespace")


def new_id() -> str:
    """Ids sort by age."""
    return f"{time.time_ns() // 1000:013x}{os.urandom(4).hex()}".translate(_ID_LETTERS)


class Saver:
    """Saves one actor's writes. `event` names the verb in the log."""

    def __init__(
        self, session: Session, event: str, actor: str, mode: Mode, detail: Mapping[str, Any] | None = None
    ) -> None:
        self.session = session
        self._event = event
        self._actor = actor
        self._mode = mode
        self._detail = detail or {}

    def refuse_malformed(self, decision: Decision) -> Decision:
        detail = {"rules": [violation.rule for violation in decision.violations]}
        self.session.log.append(self._event, self._actor, outcome=decision.outcome, detail=detail)
        return decision

    def note_duplicate(self, judgement: Judgement, original: Record) -> Decision:
        outcome = Outcome.QUARANTINED if original.hold else judgement.decision.outcome
        if outcome is Outcome.QUARANTINED and not original.hold:
            outcome = Outcome.ADMITTED
        self.session.note(self._event, self._actor, original, outcome="duplicate")
        return replace(judgement.decision, outcome=outcome, id=original.id, duplicate=True)

    def save(
        self, judgement: Judgement, previous: Record | None = None, *, keep_times: bool = False
    ) -> Decision:
        """Store the judgement's record, unless it is refused, as the version after any `previous`."""
        target = None
        if judgement.decision.outcome is not Outcome.REFUSED:
            target = self._superseded_by(judgement.record, previous)
            judgement = self._check_against_store(judgement, target)
        decision, record = judgement.decision, judgement.record
        detail = dict(self._detail)
        if rules := [violation.rule for violation in (*decision.violations, *decision.warnings)]:
            detail["rules"] = rules
        if judgement.would_be:
            detail["would_be"] = judgement.would_be
        if decision.outcome is Outcome.REFUSED:
            self.session.note(self._event, self._actor, record, outcome=decision.outcome, detail=detail)
            return decision
        record = self._put(self._event, decision.outcome, record, previous, detail, keep_times=keep_times)
        warnings = decision.warnings
        if target:
            self._retire(target)
        elif _starts_superseding(record, previous):
            warnings += (_NOTHING_SUPERSEDED,)
        return replace(decision, id=record.id, warnings=warnings)

    def supersede_late(self, decision: Decision, record: Record) -> Decision:
        """In a batch, a memory may come before the one that it replaces."""
        if _NOTHING_SUPERSEDED not in decision.warnings:
            return decision
        # Read again, since a later memory of the batch may have superseded this one.
        stored = self.session.memories.find(record.namespace, str(decision.id))
        target = self._superseded_by(stored, None) if stored else None
        if target is None or not target.is_open_to(record.writer):
            return decision
        self._retire(target)
        return replace(decision, warnings=tuple(w for w in decision.warnings if w != _NOTHING_SUPERSEDED))

    def _superseded_by(self, record: Record, previous: Record | None) -> Record | None:
        if not _starts_superseding(record, previous):
            return None
        return self.session.memories.find(record.namespace, record.fields["supersedes"])

    def _check_against_store(self, judgement: Judgement, target: Record | None) -> Judgement:
        record = judgement.record
        if target and not target.is_open_to(record.writer):
            return judgement.refused(ids.HOST_OWNED, "only the host supersedes what the host wrote")
        if "pinned" in record.fields and record.is_live(self.session.now):
            leaving = (record.id, target and target.id)
            pinned = self.session.memories.pinned(record.namespace, self.session.now)
            # Counted apart, so that agents cannot use up the host's share.
            peers = [other for other in pinned if (other.writer == HOST) == (record.writer == HOST)]
            if sum(other.id not in leaving for other in peers) >= MAX_PINNED:
                return judgement.refused(
                    ids.PINNED_LIMIT, f"a namespace holds at most {MAX_PINNED} pinned memories"
                )
        return judgement

    def _retire(self, target: Record) -> None:
        if target.fields.get("status") != "superseded":
            retired = replace(target, fields=canonical({**target.fields, "status": "superseded"}))
            self._put("supersede", None, retired, target, {}, keep_times=False)

    def _put(
        self,
        event: str,
        outcome: Outcome | None,
        record: Record,
        previous: Record | None,
        detail: dict[str, Any],
        *,
        keep_times: bool,
    ) -> Record:
        session = self.session
        record = replace(
            record,
            id=record.id or new_id(),
            version=previous.version + 1 if previous else 1,
            created_at=previous.created_at if previous else (keep_times and record.created_at) or session.now,
            updated_at=(keep_times and record.updated_at) or session.now,
        )
        ungated = not (self._mode.protective and session.configuration.mode.protective)
        if previous:
            session.index.remove(previous)
            record, digest = session.memories.advance(previous, record, ungated=ungated)
        else:
            record, digest = session.memories.insert(record, ungated=ungated)
        session.index.add(record, gated=self._mode.protective)
        detail["digests"] = {record.version: digest}
        session.note(event, self._actor, record, outcome=outcome, changed=True, detail=detail)
        return record


def _starts_superseding(record: Record, previous: Record | None) -> bool:
    target = record.fields.get("supersedes")
    if target is None or not record.is_current:
        return False
    return previous is None or not previous.is_current or previous.fields.get("supersedes") != target
