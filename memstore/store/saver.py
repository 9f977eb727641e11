"""Carry out judgements: the row, the index entry and the log entry, in the caller's transaction.

Here too is what only the store knows about trust. Each version takes on the origins of the one before it
and of the run that makes it. What an untrusted run would do to a trusted memory is stored as a proposal.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any

from memstore.admission import decision as ids
from memstore.admission.decision import Decision, Outcome, Violation
from memstore.admission.fix import has_suggested_terms, weakened_field
from memstore.admission.judge import Judgement
from memstore.admission.parsing import canonical
from memstore.admission.repeats import values_in
from memstore.model.limits import MAX_PINNED
from memstore.model.namespaces import new_id
from memstore.model.origins import ACTING_FIELDS, NO_TRAIL, Proposal, Trail
from memstore.model.record import HOST, Hold, Record
from memstore.storage.memories import same_fields
from memstore.store.attribution import given_reason
from memstore.store.session import Principal, Session
from memstore.values.refs import with_earlier_tags
from memstore.values.withholding import mask, withhold

_NOTHING_SUPERSEDED = Violation(
    "nothing-superseded", "`supersedes` names no memory in this namespace that its writer may replace"
)
_PROPOSED = Violation(
    "proposed",
    "this rests on text from outside, so the stored memory stays as it is, and the change is kept beside it "
    "as a proposal until the host endorses it",
)
_READS_ALIKE = Violation("reads-alike", "it reads the same, apart from any withheld value")
_NOT_PINNED = Violation("not-pinned", "this rests on text from outside, so it is stored without its pin")


def _with_id_taken(judgement: Judgement, taken: Record) -> Judgement:
    """A retry cannot be told from a guess at a withheld value, so only the words around it are compared."""
    refused = judgement.refused(ids.ID_TAKEN, "a memory already has this id; `update` changes one")
    new, old = (withhold(record.fields, record.spans) for record in (judgement.record, taken))
    is_alike = all(new.get(name) == old.get(name) for name in ("text", "metadata"))
    is_own = taken.writer == judgement.record.writer
    return refused.warned(_READS_ALIKE) if taken.spans and is_alike and is_own else refused


def hold_for(judgement: Judgement, previous: Record | None) -> Hold | None:
    """The one rule for whether a version is held, and so for what a rejection will undo."""
    if judgement.decision.outcome is not Outcome.QUARANTINED and not judgement.record.hold:
        return None
    if previous is None:
        # What a rescan held where it came from was in force there, and a policy among them still binds.
        return judgement.record.hold or "write"
    return previous.hold or "edit"


def _without_pin(judgement: Judgement) -> Judgement:
    if "pinned" not in (fields := judgement.record.fields):
        return judgement
    record = replace(judgement.record, fields=canonical({**fields, "pinned": None}))
    return replace(judgement, record=record).warned(_NOT_PINNED)


def _may_only_propose(successor: Record, target: Record) -> bool:
    return target.is_trusted and not successor.is_trusted


def _protected(record: Record) -> set[str]:
    return {*record.classes, *(value.text for value in values_in([record]))}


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

    @cached_property
    def trail(self) -> Trail:
        """What the caller's run has read by now."""
        return self.session.runs.register(self.principal.run) if self.principal.run else NO_TRAIL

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
        if self.principal.run and not judgement.is_refused and self.trail.origins:
            judgement = _without_pin(judgement)  # already here, so that a repeat is known for one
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
                        # It would make the memory the newer of two, which is not for an untrusted run to do.
                        may_renew = not (keep_times or (original.is_trusted and self.trail.origins))
                        if original.retained_until and may_renew:
                            self.restart_period(original)
                        return self.note_duplicate(event, judgement, original)
            if taken:
                judgement = _with_id_taken(judgement, taken)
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
            # Planting a sentence first must not take the trust from a user who says it later.
            and (original.is_trusted or not record.is_trusted or bool(self.trail.origins))
            and (
                original.proposes == record.proposes
                or not (original.is_only_proposal or record.is_only_proposal)
            )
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
        if original.proposes and not original.is_only_proposal:  # it has still replaced nothing
            judgement = judgement.warned(_PROPOSED)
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
        if not judgement.is_refused and (self.principal.run or judgement.record.trail.step or previous):
            is_own = event in ("add", "update") and not keep_times
            if is_own and previous and previous.is_trusted and self.trail.origins:
                return self._propose_edit(judgement, previous)
            judgement = self._with_origins(event, judgement, previous, is_own)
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
        if may_supersede and record.proposes and not record.is_only_proposal:
            record = replace(record, proposes=None)
        if target and is_first_time and not judgement.is_refused and _may_only_propose(record, target):
            record = replace(record, proposes=record.proposes or Proposal("supersede", target.id))
            judgement, target, is_first_time = judgement.warned(_PROPOSED), None, False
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
        if record.proposes and event in ("add", "update") and not (previous and previous.proposes):
            change = {"change": record.proposes.change}
            self.session.note("propose", self.principal.name, record, outcome=Outcome.PROPOSED, detail=change)
        if replaces and target:
            self._retire(target, record)
        elif replaces:
            decision = judgement.warned(_NOTHING_SUPERSEDED).decision
        return replace(decision, id=record.id)

    def _with_origins(
        self, event: str, judgement: Judgement, previous: Record | None, is_own: bool
    ) -> Judgement:
        """`is_own` if the caller wrote this version, rather than moving or releasing one."""
        record = judgement.record
        if previous and event != "undo":  # the one way back to fewer origins
            record = self._taking_on(record, previous.trail, previous.is_trusted or event == "endorse")
        if is_own:
            run = self.principal.run
            record = self._taking_on(record, self.trail, not self.trail.origins)
            record = replace(record, run=run and run.name, step=self.trail.step)
        judgement = replace(judgement, record=record)
        may_pin = record.is_trusted or self.principal.is_host or not is_own
        return judgement if may_pin else _without_pin(judgement)

    def _taking_on(self, record: Record, trail: Trail, is_trusted: bool) -> Record:
        joined = self.session.runs.joined(record.trail, trail)
        endorsed = bool(joined.origins) and is_trusted and record.is_trusted
        return replace(record, trail=joined, endorsed=endorsed)

    def _propose_edit(self, judgement: Judgement, stored: Record) -> Decision:
        judgement = judgement if "pinned" in stored.fields else _without_pin(judgement)
        edited, was = judgement.record.fields, stored.fields
        if same_fields(judgement.record, stored):
            return self.note_duplicate("update", judgement, stored)
        acting = {name: edited.get(name) for name in ACTING_FIELDS if edited.get(name) != was.get(name)}
        # It copies the memory, and so must not outlast it.
        fields = canonical({**edited, **dict.fromkeys(ACTING_FIELDS), "expires_at": was.get("expires_at")})
        proposal = replace(judgement.record, id="", fields=fields, trail=NO_TRAIL, hold=None, retired_by=None)
        proposal = replace(proposal, proposes=Proposal("edit", stored.id, stored.updated_at, acting or None))
        return self._propose(replace(judgement, record=proposal, as_given=None))

    def _propose(self, judgement: Judgement) -> Decision:
        decision = self.add("add", judgement.warned(_PROPOSED))
        is_held = decision.outcome is Outcome.QUARANTINED
        return decision if is_held else replace(decision, outcome=Outcome.PROPOSED)

    def forget(self, stored: Record) -> Decision:
        """An untrusted run erases only the untrusted memories that are all its own work."""
        session, name, run = self.session, self.principal.name, self.principal.run
        if not (run and self.trail.origins):
            session.erase(name, stored, **({"step": self.trail.step} if run else {}))
        elif not stored.is_trusted and all(
            (version.writer, version.run) == (name, run.name) for version in session.memories.versions(stored)
        ):
            session.erase(name, stored)
        else:
            proposes = Proposal("forget", stored.id, stored.updated_at)
            proposal = Record(stored.namespace, "", {"text": "A request to forget."}, name, proposes=proposes)
            return self._propose(Judgement(Decision(Outcome.ADMITTED), proposal))
        return Decision(Outcome.ADMITTED)

    def supersede_late(self, decision: Decision, judgement: Judgement) -> Decision:
        """In a batch, a memory may come before the one that it replaces."""
        if _NOTHING_SUPERSEDED not in decision.warnings:
            return decision
        # Read again, since a later memory of the batch may have superseded this one.
        record, target = judgement.record, self._target_of(judgement.record)
        stored = self.session.memories.find(record.namespace, str(decision.id))
        if not (stored and stored.is_current and target and target.is_open_to(record.writer)):
            return decision
        if _may_only_propose(stored, target):
            return decision
        if weakening := self._weakening(target, stored):  # too late to refuse, so both stay
            return replace(decision, warnings=(*decision.warnings, weakening))
        self._retire(target, stored)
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
        return (
            None if target.fields.get("status") == "superseded" or _may_only_propose(held, target) else target
        )

    def _last_superseded(self, previous: Record | None) -> str | None:
        """What the last version in force named. A memory supersedes once: the host may have undone that."""
        if previous is None:
            return None
        versions = [previous] if previous.is_current else self.session.memories.versions(previous)
        for version, before in pairwise([*reversed(versions), None]):
            held_by_rescan = version and version.hold == "rescan" and not (before and before.hold)
            if version and (version.is_current or (held_by_rescan and not version.is_retired)):
                return None if version.proposes else version.fields.get("supersedes")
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

    def _retire(self, target: Record, successor: Record) -> None:
        by = HOST if target.retired_by == HOST else successor.writer
        fields = canonical({**target.fields, "status": "superseded"})
        # If it is superseded already, `retired_by` matters only to bind an agent or to outlast a rejection.
        if fields != target.fields or (by != target.retired_by and (by == HOST or target.hold)):
            retired = replace(target, fields=fields, retired_by=by, step=successor.step)
            if successor.step:  # so that undoing what the successor's run did finds this too
                trail = self.trail if successor.is_trusted else successor.trail
                retired = self._taking_on(retired, trail, is_trusted=True)
            self._put("supersede", None, retired, target, {})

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
        record, digest = session.memories.save(record, previous, ungated=ungated)
        # Only a version that is written here and now is erased unasked. See retention.py.
        if session.configuration.retention and event == "import":
            session.memories.erase_at(record, None)
        elif session.configuration.retention and event != "supersede" and not keep_times:
            session.memories.erase_at(record, record.retained_until)
        session.index.add(record, gated=self._gated)
        detail["digests"] = {record.version: digest}
        session.note(event, self.principal.name, record, outcome=outcome, changed=True, detail=detail)
        if previous and not keep_times and event != "undo" and _protected(previous) != _protected(record):
            # They copy an earlier version, and would go on showing what this one withholds or has dropped.
            session.erase_proposals(self.principal.name, record)
        return record
