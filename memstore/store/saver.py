"""Carry out judgements: the row, the index entry and the log entry, in the caller's transaction."""

import os
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from memstore.admission import decision as ids
from memstore.admission.decision import Decision, Outcome, Violation
from memstore.admission.fix import has_suggested_terms, weakened_field
from memstore.admission.judge import Judgement
from memstore.admission.parsing import canonical
from memstore.model.limits import MAX_PINNED
from memstore.model.record import HOST, Hold, Record
from memstore.storage.memories import same_fields
from memstore.store.attribution import given_reason
from memstore.store.session import Principal, Session
from memstore.values.refs import with_earlier_tags
from memstore.values.withholding import mask

# Consonants only: a generated id is never a word, and never looks like a number that a detector wants.
_ID_LETTERS = str.maketrans("0123456789abcdef", "bcdfghjkmnpqrstv")
_NOTHING_SUPERSEDED = Violation(
    "nothing-superseded", "`supersedes` names no memory in this namespace that its writer may replace"
)


def new_id() -> str:
    """Ids sort by age."""
    return f"{time.time_ns() // 1000:013x}{os.urandom(4).hex()}".translate(_ID_LETTERS)


def hold_for(judgement: Judgement, previous: Record | None) -> Hold | None:
    """The one rule for whether a version is held, and so for what a rejection will undo."""
    if judgement.decision.outcome is not Outcome.QUARANTINED and not judgement.record.hold:
        return None
    if previous is None:
        # What a rescan held where it came from was in force there, and a policy among them still binds.
        return judgement.record.hold or "write"
    return previous.hold or "edit"


class Saver:
    """Saves one caller's changes. `batch` is those to come, so that they are looked up at once."""

    def __init__(self, session: Session, principal: Principal, batch: Sequence[Judgement] = ()) -> None:
        self.session = session
        self.principal = principal
        self._gated = session.mode_for(principal).protective
        self._sees_all = principal.is_host or not self._gated
        if len(batch) > 1:
            if reason := given_reason():
                reason.conceal_values_of(judged.record for judged in batch)
            session.memories.look_ahead([judged.record for judged in batch if not judged.is_refused])

    def add(
        self,
        event: str,
        judgement: Judgement,
        *,
        other_forms: Sequence[Record] = (),
        keep_times: bool = False,
        supersede: bool = True,
    ) -> Decision:
        """Save a new memory, unless it is there already, in any of its forms, or its id is taken."""
        record, memories, now = judgement.record, self.session.memories, self.session.now
        if not judgement.is_refused:
            taken = memories.find(record.namespace, record.id) if record.id else None
            if taken and not keep_times and taken.is_past_retention(now) and taken.is_open_to(record.writer):
                self.session.erase(self.principal.name, taken)  # it was due, and its id is free
                taken = None
            # The host may have waived, and so undone, the repair that the stored one came in with.
            for form in filter(None, (record, judgement.as_given, *other_forms)):
                for original in filter(None, [taken]) if record.id else memories.with_same_fields(form):
                    # An import would bring it back with its old time, and so as a further dead copy.
                    is_there = keep_times or not original.is_past_retention(now)
                    if is_there and same_fields(original, form) and self._stands_for(original, judgement):
                        if original.retained_until and not keep_times:
                            self.restart_period(original)
                        return self.note_duplicate(event, judgement, original)
            if taken:
                judgement = judgement.refused(
                    ids.ID_TAKEN, "a memory already has this id; `update` changes one"
                )
        return self.save(event, judgement, keep_times=keep_times, supersede=supersede)

    def _stands_for(self, original: Record, judgement: Judgement) -> bool:
        """Whether a stored memory with the same fields gives all that storing this one would."""
        record, principal = judgement.record, self.principal
        waived = {waiver.sensitivity for waiver in original.waivers}
        spans = [*original.spans, *(span for span in record.spans if span.sensitivity not in waived)]
        return (
            # To be told "duplicate" of something withheld would confirm a guess.
            (self._sees_all or all(span.is_shown_to(principal.clearance) for span in spans))
            and (original.hold is None or hold_for(judgement, None) is not None)
            and (original.writer == HOST or record.writer != HOST)
            and waived.union(original.classes) >= set(record.classes)
            and set(original.waivers) >= set(record.waivers)
        )

    def restart_period(self, stored: Record) -> None:
        """For a fact that is written again. It keeps its version, so nobody's edit of it goes stale."""
        session, restarted = self.session, replace(stored, updated_at=self.session.now)
        session.index.remove(stored)
        record = session.amend("retention", stored, [restarted], self.principal.name, outcome="restarted")
        session.index.add(record, gated=session.configuration.mode.protective)
        session.memories.erase_at(record, record.retained_until)

    def note_duplicate(self, event: str, judgement: Judgement, original: Record) -> Decision:
        outcome = judgement.decision.outcome
        if original.hold or outcome is Outcome.QUARANTINED:
            outcome = Outcome.QUARANTINED if original.hold else Outcome.ADMITTED
        self.session.note(event, self.principal.name, original, outcome="duplicate")
        return replace(judgement.decision, outcome=outcome, id=original.id, duplicate=True)

    def save(
        self,
        event: str,
        judgement: Judgement,
        previous: Record | None = None,
        *,
        keep_times: bool = False,
        supersede: bool = True,
        limit_pins: bool = True,
    ) -> Decision:
        """Store the judgement's record as the version after any `previous`, or else log its refusal."""
        record = judgement.record
        if hold := hold_for(judgement, previous):
            record = replace(record, hold=hold)
        may_supersede = supersede and not (record.is_retired or judgement.is_refused)
        named = record.fields.get("supersedes") if may_supersede else None
        target = self._target_of(record) if named else None
        if target and not target.is_open_to(record.writer):
            # If it became the host's only later, it is left alone, so that a review can still go through.
            if not (previous and previous.fields.get("supersedes") == named):
                judgement = judgement.refused(ids.HOST_OWNED, "only the host supersedes what the host wrote")
            target = None
        is_first_time = bool(named) and named != self._last_superseded(previous)
        if target and is_first_time and (weakening := self._weakening(target, record)):
            judgement = judgement.refused(weakening.rule, weakening.message)
        is_pinned = "pinned" in record.fields
        if is_pinned and limit_pins and not judgement.is_refused and self._has_too_many_pins(record, target):
            message = f"a namespace holds at most {MAX_PINNED} pinned memories"
            judgement = judgement.refused(ids.PINNED_LIMIT, message)

        decision, detail = judgement.decision, dict(judgement.detail or ())
        if rules := [violation.rule for violation in (*decision.violations, *decision.warnings)]:
            detail["rules"] = rules
        if judgement.would_be:
            detail["would_be"] = judgement.would_be
        if judgement.is_refused:
            self.session.note(event, self.principal.name, record, outcome=decision.outcome, detail=detail)
            return decision
        replaces = is_first_time and not record.hold
        record = self._put(event, decision.outcome, record, previous, detail, keep_times=keep_times)
        if replaces and target:
            self._retire(target, record.writer)
        elif replaces:
            decision = judgement.warned(_NOTHING_SUPERSEDED).decision
        return replace(decision, id=record.id)

    def supersede_late(self, decision: Decision, judgement: Judgement) -> Decision:
        """In a batch, a memory may come before the one that it replaces."""
        if _NOTHING_SUPERSEDED not in decision.warnings:
            return decision
        # Read again, since a later memory of the batch may have superseded this one.
        record, target = judgement.record, self._target_of(judgement.record)
        stored = self.session.memories.find(record.namespace, str(decision.id))
        if not (stored and stored.is_current and target and target.is_open_to(record.writer)):
            return decision
        if weakening := self._weakening(target, stored):  # too late to refuse, so both stay
            return replace(decision, warnings=(*decision.warnings, weakening))
        self._retire(target, record.writer)
        return replace(decision, warnings=tuple(w for w in decision.warnings if w != _NOTHING_SUPERSEDED))

    def _target_of(self, record: Record) -> Record | None:
        """The memory that it supersedes. Retiring one that is past retention would bring that back."""
        target = self.session.memories.find(record.namespace, record.fields["supersedes"])
        return None if target and target.is_past_retention(self.session.now) else target

    def _weakening(self, target: Record, successor: Record) -> Violation | None:
        """An agent may replace a sensitive memory only by what it could have edited that memory into."""
        if self._sees_all or target.is_retired:
            return None
        *_, target = self.session.memories.versions_in_review(target)  # a held edit is not yet in force
        if not target.classes:
            return None
        shown = mask(target.fields, target.spans, self.principal.clearance)
        if "governs" in shown and has_suggested_terms(successor):
            # A fix takes its terms from the new text, so they would never cover the old one's.
            shown = {**shown, "governs": {**shown["governs"], "any_terms": []}}
        lost_class = not set(target.classes) <= set(successor.classes)
        field = weakened_field(shown, successor.fields) or (lost_class and "resource_sensitivity")
        message = f"an agent cannot weaken `{field}` of a sensitive memory by superseding it; use `update`"
        return Violation(ids.WEAKENS, message) if field else None

    def retired_on_release(self, held: Record) -> Record | None:
        """The memory that `save` would retire if this one were approved as it is."""
        named = None if held.is_retired else held.fields.get("supersedes")
        target = self._target_of(held) if named else None
        if not target or not target.is_open_to(held.writer) or named == self._last_superseded(held):
            return None
        return None if target.fields.get("status") == "superseded" else target

    def _last_superseded(self, previous: Record | None) -> str | None:
        """What the last version in force named. A memory supersedes once: the host may have undone that."""
        if previous is None:
            return None
        versions = [previous] if previous.is_current else self.session.memories.versions(previous)
        for version, before in pairwise([*reversed(versions), None]):
            held_by_rescan = version and version.hold == "rescan" and not (before and before.hold)
            if version and (version.is_current or (held_by_rescan and not version.is_retired)):
                return version.fields.get("supersedes")
        return None

    def _has_too_many_pins(self, record: Record, target: Record | None) -> bool:
        now = self.session.now
        if not replace(record, retained_until=None).is_live(now):
            return False
        leaving = (record.id, target and target.id)
        pinned = self.session.memories.pinned(record.namespace, now)
        # Counted apart, so that agents cannot use up the host's share.
        peers = [other for other in pinned if (other.writer == HOST) == (record.writer == HOST)]
        return sum(other.id not in leaving for other in peers) >= MAX_PINNED

    def _retire(self, target: Record, writer: str) -> None:
        by = HOST if target.retired_by == HOST else writer
        fields = canonical({**target.fields, "status": "superseded"})
        # If it is superseded already, `retired_by` matters only to bind an agent or to outlast a rejection.
        if fields != target.fields or (by != target.retired_by and (by == HOST or target.hold)):
            self._put("supersede", None, replace(target, fields=fields, retired_by=by), target, {})

    def _put(
        self,
        event: str,
        outcome: Outcome | None,
        record: Record,
        previous: Record | None,
        detail: dict[str, Any],
        keep_times: bool = False,
    ) -> Record:
        session = self.session
        record = replace(
            record,
            id=record.id or new_id(),
            version=previous.version + 1 if previous else 1,
            created_at=previous.created_at if previous else (keep_times and record.created_at) or session.now,
            updated_at=(keep_times and record.updated_at) or session.now,
        )
        if previous and previous.spans and record.spans:
            seen = [s for s in previous.spans if self._sees_all or s.is_shown_to(self.principal.clearance)]
            record = replace(record, spans=with_earlier_tags(record, previous, seen))
        ungated = not (self._gated and session.configuration.mode.protective)
        if previous:
            session.index.remove(previous)
            record, digest = session.memories.advance(previous, record, ungated=ungated)
        else:
            record, digest = session.memories.insert(record, ungated=ungated)
        # Only a version that is written here and now is erased unasked. See retention.py.
        if session.configuration.retention and event == "import":
            session.memories.erase_at(record, None)
        elif session.configuration.retention and event != "supersede" and not keep_times:
            session.memories.erase_at(record, record.retained_until)
        session.index.add(record, gated=self._gated)
        detail["digests"] = {record.version: digest}
        session.note(event, self.principal.name, record, outcome=outcome, changed=True, detail=detail)
        return record
