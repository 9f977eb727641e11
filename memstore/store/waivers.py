"""Keep, consult and withdraw what waivers have taught. admission/waivers.py says what that is."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import nullcontext
from typing import TYPE_CHECKING

from memstore.model.errors import InvalidInput
from memstore.model.namespaces import ROOT, check_name
from memstore.model.record import HOST, Record
from memstore.storage.waivers import WaivedForms
from memstore.store.attribution import given_reason
from memstore.store.engine import Engine
from memstore.store.session import Session

if TYPE_CHECKING:
    from memstore.admission.waivers import Lesson


class WaiverLookup:
    """Reads a namespace's waivers when a detector first flags something there, so other writes pay nothing.

    A caller that has a transaction open passes its `session`. One that will ask `still_holds` may pass
    `optimistic`: until this process has met a waiver, it is then spared a transaction to find none.
    """

    def __init__(self, engine: Engine, session: Session | None = None, *, optimistic: bool = False) -> None:
        self._engine, self._session = engine, session
        self._assumes_none = optimistic and not engine.has_met_waivers
        self._read: dict[str, WaivedForms | None] = {}

    def __call__(self, namespace: str) -> WaivedForms | None:
        if namespace not in self._read and not self._assumes_none:
            with nullcontext(self._session) if self._session else self._engine.reading() as session:
                self._read[namespace] = session.waivers.in_force(namespace)
        return self._read.setdefault(namespace, None)

    def still_holds(self, session: Session) -> bool:
        """False if a judgement missed a namespace's waivers, or may rest on one that has been withdrawn."""
        for namespace, read in self._read.items():
            now = session.waivers.in_force(namespace)
            if bool(read) != bool(now) or (read and now and not read.keys <= now.keys):
                self._engine.has_met_waivers = True
                return False
        return True


def learn(session: Session, namespace: str, lessons: Iterable[Lesson]) -> None:
    for lesson in lessons:
        if waiver_id := session.waivers.add(namespace, *lesson, session.now):
            detail = {"waiver_id": waiver_id, "waived": lesson.sensitivity}
            session.log.append("waiver", HOST, outcome="set", namespace=namespace, detail=detail)


def withdraw(session: Session, waiver_id: str) -> None:
    namespace = session.waivers.ids(ROOT).get(check_name(waiver_id, "a waiver's id"))
    if namespace is None:
        raise InvalidInput("no waiver has that id; it may have been withdrawn")
    if reason := given_reason():  # it may quote a value that was real after all
        fields = {"text": session.waivers.get(waiver_id).sentence}
        reason.conceal_values_of([reason.judge.inspector.inspect(Record("", "", fields)).record])
    forget_within(session, namespace, waiver_id)


def forget_within(session: Session, namespace: str, only: str | None = None) -> None:
    for waiver_id, home in session.waivers.ids(namespace).items():
        if only in (None, waiver_id):
            session.waivers.erase(waiver_id)
            detail = {"waiver_id": waiver_id}
            session.log.append("waiver", HOST, outcome="removed", namespace=home, detail=detail)
