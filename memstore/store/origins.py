"""The host's answers to untrusted memories: endorse one, or undo all that a run or an origin has caused."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from memstore.admission.decision import Decision, Mode, Outcome
from memstore.admission.judge import Draft, Judgement
from memstore.admission.parsing import canonical
from memstore.model.errors import InvalidInput, VersionConflict
from memstore.model.namespaces import ROOT, contains
from memstore.model.origins import ACTING_FIELDS
from memstore.model.record import HOST, Record
from memstore.storage.memories import Selection
from memstore.storage.runs import RunRow, and_after, starting, with_origin
from memstore.storage.sql import Sql
from memstore.store import runs
from memstore.store.changes import Change, Context, at_version, judge_restored
from memstore.store.engine import Engine
from memstore.store.results import Listing, OriginCount, Place, TakenBack, Undo, paged
from memstore.store.saver import Saver
from memstore.store.session import Principal, Session
from memstore.store.waivers import WaiverLookup


@dataclass
class Endorse(Change):
    """Trust a memory as it stands. If it is a proposed change, make that change."""

    id: str
    namespace: str | None
    expected_version: int | None
    event: str = "endorse"

    def read(self, session: Session, principal: Principal) -> list[Record]:
        """For a proposed edit or forgetting, the proposal and then the memory that it is for."""
        stored = at_version(session.require(principal, self.id, self.namespace), self.expected_version)
        if stored.hold:
            raise InvalidInput("that memory is held for review; approve it first")
        if stored.is_trusted and (proposals := session.memories.proposals([stored], session.now, 5)):
            names = ", ".join(proposal.name for proposal in proposals)
            raise InvalidInput(f"that memory is trusted already; to change it, endorse a proposal: {names}")
        if not (stored.proposes and stored.is_only_proposal):
            return [stored]
        if stored.is_retired:
            raise InvalidInput("that proposed change was withdrawn or undone; `rollback` brings it back")
        target = session.require(principal, stored.proposes.id, stored.namespace)
        if abs(target.updated_at - stored.proposes.as_of) > 1e-6:  # an export keeps microseconds
            raise VersionConflict("the memory has changed since this was proposed; edit it yourself")
        return [stored, target]

    def judge(self, context: Context, versions: Sequence[Record]) -> Draft:
        stored, target = versions[0], versions[-1]
        record = replace(stored, id=target.id, endorsed=True, step="", proposes=None)
        if not stored.proposes or stored.proposes.change != "edit":
            return Judgement(Decision(Outcome.ADMITTED, target.id, target.classes), record)
        acting = {name: target.fields.get(name) for name in ACTING_FIELDS} | (stored.proposes.fields or {})
        retired_by = None if "status" in (stored.proposes.fields or ()) else target.retired_by
        fields = canonical({**stored.fields, **acting})
        return replace(record, fields=fields, retired_by=retired_by, hold=target.hold)

    def save(self, saver: Saver, judgement: Judgement, versions: Sequence[Record]) -> Decision:
        session, stored, target = saver.session, versions[0], versions[-1]
        if stored.is_trusted:
            return saver.note_duplicate(self.event, judgement, stored)
        if stored.proposes and stored.proposes.change == "forget":
            session.note(self.event, HOST, stored)
            session.erase(HOST, target)
            return judgement.decision
        decision = saver.save(self.event, judgement, target, keep_times=target is stored)
        if target is not stored and decision.outcome is not Outcome.REFUSED:
            session.erase(HOST, stored)  # what it said is now the memory's latest version
        return decision


def undo(engine: Engine, run: str | None, origin: str | None, namespace: str, *, dry_run: bool) -> Undo:
    name = runs.origin_name(engine, str(origin)) if run is None else runs.run_name(engine, run)
    with engine.reading() if dry_run else engine.writing() as session:
        first = with_origin(name) if run is None else starting(_runs_named(session, name, namespace))
        plan = _Plan(engine, session, and_after(first), by_run=run is not None)
        changes = list(plan.changes(namespace))
        left = (*plan.left, *_beyond_reach(session, plan.steps, namespace))
        if not dry_run:
            saver = Saver(session, Principal())
            for stored, judgement in changes:
                saver.save("undo", judgement, stored, supersede=False, limit_pins=False)
            detail = {"origin" if run is None else "run": name, "memories": len(changes), "left": len(left)}
            session.log.append(
                "undo", HOST, namespace=None if namespace == ROOT else namespace, detail=detail
            )
    taken_back = (
        TakenBack(stored.id, stored.namespace, stored.version, _effect(judgement.record, plan.steps))
        for stored, judgement in changes
    )
    return Undo(tuple(taken_back), left)


def _effect(record: Record, steps: set[str]) -> str:
    return "archived" if record.trail.step in steps else "restored"


def _runs_named(session: Session, name: str, namespace: str) -> list[RunRow]:
    named = session.runs.named(name)
    related = [r for r in named if contains(namespace, r.namespace) or contains(r.namespace, namespace)]
    found = [run for run in related if run.namespace == namespace] or related
    # Agents that share a namespace and a run's id are in one conversation, and nothing else tells them apart.
    if len({(run.namespace, run.agent_id if namespace == ROOT else "") for run in found}) > 1:
        places = ", ".join(sorted({run.namespace for run in found})[:5])
        raise InvalidInput(f"several agents have a run with that id; name its namespace: {places}")
    return found


class _Plan:
    """Works out the next version of each memory that some steps have led to. It writes nothing."""

    def __init__(self, engine: Engine, session: Session, steps: Sql, *, by_run: bool) -> None:
        self._engine, self._session, self._selected, self._by_run = engine, session, steps, by_run
        self.steps = session.runs.ids(steps)
        self.left: list[Place] = []

    def changes(self, namespace: str) -> Iterator[tuple[Record, Judgement]]:
        memories = self._session.memories
        # Two tenants may each have an `email:42`, but all that came of one run is of interest.
        selection = Selection(ROOT if self._by_run else namespace, steps=self._selected)
        for stored in chain.from_iterable(memories.pages(selection, size=2**30)):
            outside = not contains(namespace, stored.namespace)
            result = "it is outside that namespace" if outside else self._next(memories.versions(stored))
            if isinstance(result, str):
                self.left.append(Place("memory", stored.name, stored.namespace, result))
            elif result:
                yield stored, result

    def _next(self, versions: list[Record]) -> Judgement | str | None:
        """The version that takes it back, or why there is none, or None if there is nothing to take back."""
        stored, mode = versions[-1], self._session.configuration.mode
        before = max((at for at, v in enumerate(versions) if v.trail.step not in self.steps), default=-1)
        if stored.is_past_retention(self._session.now) or stored.is_undone:
            return None
        if stored.is_out_of_use and (before < 0 or stored.step not in self.steps):
            # Or else undoing the run that retired it would bring it back.
            return _archived(stored) if stored.step and not stored.is_trusted else None
        # An edit sheds no origin, so an untrusted memory goes with its origin, whoever has edited it since.
        since = versions[before + 1 :]
        if (self._by_run or stored.is_trusted) and any(v.step not in self.steps for v in since):
            return "it was endorsed" if stored.endorsed else "somebody else has changed it since"
        if before < 0 or versions[before].is_blank:
            return _archived(stored)
        judge = self._engine.judge(self._session.configuration)
        judge = judge.consulting(WaiverLookup(self._engine, self._session))
        reviewing = Mode.QUARANTINE if mode.protective else mode
        restored = judge_restored(judge, versions[before], versions, reviewing)
        return f"its earlier version is {restored.decision.summary()}" if restored.is_refused else restored


def _archived(stored: Record) -> Judgement:
    fields = canonical({**stored.fields, "status": "archived"})
    return Judgement(Decision(Outcome.ADMITTED), replace(stored, fields=fields, retired_by=HOST))


def _beyond_reach(session: Session, steps: set[str], namespace: str) -> Iterator[Place]:
    """What was done at these steps and has no version to go back to: calls, erasures and requests."""
    for entry in session.log.select({"namespace": namespace, "has": "step"}, 2**30)[::-1] if steps else ():
        if entry.detail["step"] in steps:
            tool, place = entry.detail.get("tool", "a tool"), entry.namespace or ROOT
            if entry.event == "forget":
                yield Place("memory", entry.memory_id or "", place, "it was erased")
            else:
                yield Place("call", str(entry.seq), place, f"a call of {tool} was allowed")
    for row in session.requests.within(namespace):
        if row.step in steps and row.status != "rejected" and row.expires_at > session.now:
            why = "it waits for your answer" if row.status == "pending" else "it is approved, and yet to run"
            yield Place("request", row.id, row.namespace, why)


def listing(
    engine: Engine, namespace: str, under: str | None, after: str, limit: int
) -> Listing[OriginCount, str]:
    under = under and runs.origin_name(engine, under)
    with engine.reading() as session:

        def fetch(most: int) -> Iterator[OriginCount]:
            for origin, read_by in session.runs.tally(namespace, under, after, most):
                selection = Selection(namespace, steps=and_after(with_origin(origin)), live_at=session.now)
                yield OriginCount(origin, read_by, session.memories.count(selection))

        return paged(fetch, limit, lambda last: last.origin)
