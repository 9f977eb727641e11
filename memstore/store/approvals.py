"""An agent's attempt at a call, and the request that it leaves for the host when it needs approval."""

from collections.abc import Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple

from memstore.admission.decision import Mode
from memstore.authorize.call import ApprovalRequest, Call
from memstore.authorize.decide import Spent
from memstore.authorize.grant import Grant
from memstore.authorize.paths import permits, reaches
from memstore.authorize.tool import canonical, describe
from memstore.model.actions import Authorization, Verdict
from memstore.model.errors import (
    ApprovalRequired,
    CallBlocked,
    CallDenied,
    InvalidInput,
    PermissionDenied,
    RequestNotFound,
    StoreCorrupt,
)
from memstore.model.namespaces import ancestors, check_name
from memstore.model.record import HOST, Record, period_in
from memstore.model.times import from_epoch
from memstore.storage.requests import RequestQuery, RequestRow
from memstore.store import disclosure, grants
from memstore.store.attribution import unattributed
from memstore.store.calls import Ruling, record, rule_on
from memstore.store.reading import view
from memstore.store.results import Waiting
from memstore.store.session import Principal, Session
from memstore.values.refs import Resolved

PENDING_SECONDS = 24 * 3600
ANSWER_SECONDS = 3600
MAX_PENDING = 100  # for one agent in one namespace

ALREADY_MADE = "this call was already made once"
_REJECTED = "the host rejected the call"


@dataclass
class Ask:
    """One time that a model asked for a tool. However often its framework repeats it, it is one call.

    It has a request of its own, so an answer to another call with the same arguments does not count for it.
    """

    key: str
    # Where the framework can no longer pause: why a call that needs approval is blocked instead.
    too_late: str = ""
    # What grants will have spent on the calls that were let through beside this one, and have yet to run.
    spent: dict[str, Spent] = field(default_factory=dict)
    # Set by the guard: the request that the call waits for.
    waiting: Waiting | None = None


# Set by a framework's wrapper around its call of the guarded function.
current_ask: ContextVar[Ask | None] = ContextVar("current_ask", default=None)


class Attempt(NamedTuple):
    """One call of a tool, with its real arguments and the values that the refs among them stand for."""

    tool: str
    call: Call
    arguments: Mapping[str, Any]
    uses: Sequence[Resolved] = ()
    ask: Ask | None = None

    @property
    def key(self) -> str | None:
        return self.ask.key if self.ask else None

    def shown(self) -> tuple[bytes, str]:
        """What the host would be shown, and an approval bound to; or else why that cannot be done."""
        try:
            shown = {"tool": self.tool, "call": self.call.to_dict(), "arguments": describe(self.arguments)}
        except InvalidInput as error:
            return b"", str(error)
        values = [
            {
                "ref": use.ref,
                "sensitivity": use.sensitivity,
                "memory": resource_of(use.record),
                "recipient": self.call.recipient,
            }
            for use in self.uses
        ]
        return canonical({**shown, "values": values} if values else shown).encode(), ""


def resource_of(memory: Record) -> str:
    """What a grant to reveal a memory, or to use its values, names it as."""
    return f"memory/{memory.namespace}/{memory.id}"


def check_rename(session: Session, agent_id: str, memory: Record, new_id: str) -> None:
    """Grants know a memory by its id, so a new id must not open its values to the agent that chose it."""
    old, new = resource_of(memory), resource_of(replace(memory, id=new_id))
    within, now = (
        [*ancestors(memory.namespace), memory.namespace],
        grants.microseconds(from_epoch(session.now)),
    )
    for grant in grants.stored(session.grants.in_force(agent_id, within, now)):
        pattern = grant.target_resource
        if grant.decision is Verdict.ALLOW:
            opens = permits(pattern, new) and not permits(pattern, old)
        else:
            opens = reaches(pattern, old) and not reaches(pattern, new)
        if opens and grant.action_type in ("read", "use"):
            raise PermissionDenied(f"the new name would change what {grant.id} does for its withheld values")


def wording_of(memory: Record) -> list[str]:
    """What policies are matched against when a memory is revealed or used. It holds no value."""
    seen = view(memory, gated=True)
    return [seen.text, " ".join(seen.retrieval_terms)]


class Clearing(NamedTuple):
    """A decision. Raise its denial after the transaction, or the request would be rolled back."""

    answer: Authorization
    proceeds: bool
    # For a call that proceeds: its place among the log entries that the transaction appended.
    entry: int = 0

    def denial(self) -> CallDenied:
        return (CallBlocked if self.answer.decision is Verdict.BLOCK else ApprovalRequired)(self.answer)


def clear(session: Session, principal: Principal, attempt: Attempt, about: Iterable[str]) -> Clearing:
    """Decide the call and each use of a memory's values. All are allowed and spent, or none is."""
    requests, ask = session.requests, attempt.ask
    row, rulings, answer = _decide(session, attempt, about)
    shadow = session.mode_for(principal) is Mode.SHADOW
    if answer.decision is Verdict.VERIFY_FIRST and not shadow:
        answer = _request(session, attempt, answer, row)
    elif row and (answer.allowed or ask):  # a framework does not come back for a call that was blocked
        requests.close(row)
        answer = replace(answer, request_id=row.id)
    is_new = bool(answer.request_id) and not (row and row.id == answer.request_id)
    if ask and answer.allowed:
        requests.settle(ask.key, "approved" if row and row.status == "approved" else "granted")
    elif ask and answer.request_id and answer.decision is Verdict.VERIFY_FIRST:
        ask.waiting = Waiting(answer.request_id, is_new)
        if not is_new:
            return Clearing(answer, proceeds=False)  # it still waits, which the log says already
    detail: dict[str, Any] = {"tool": attempt.tool, **({"shadow": True} if shadow else {})}
    if is_new:
        detail["filed"] = True  # and not again when the call is repeated, so that it raises one alert
    spent = (
        {grant: figures for ruling in rulings for grant, figures in ruling.charges.items()} if answer else {}
    )
    entry = record(session, principal.name, rulings[0]._replace(answer=answer), detail, spent)
    for use in attempt.uses if answer.allowed or shadow else ():
        used = {**detail, "ref": use.ref}
        session.note("use", principal.name, use.record, outcome="revealed", detail=used)
    return Clearing(answer, answer.allowed or shadow, entry)


def ask_ahead(
    session: Session, principal: Principal, attempt: Attempt, about: Sequence[str]
) -> Waiting | None:
    """File the request that a call will need, if any, for a framework that pauses before it runs a tool.

    Nothing is spent, and a call that needs no request, or has one already, leaves no trace.
    """
    row, rulings, answer = _decide(session, attempt, about)
    if attempt.ask and answer.allowed:
        attempt.ask.spent.update(item for ruling in rulings for item in ruling.charges.items())
    if answer.decision is not Verdict.VERIFY_FIRST or session.mode_for(principal) is Mode.SHADOW:
        return None
    if row and row.status != "approved":
        return Waiting(row.id, is_new=False) if row.status == "pending" else None
    filed = clear(session, principal, attempt, about).answer
    return Waiting(filed.request_id, is_new=True) if filed.request_id else None


def _decide(
    session: Session, attempt: Attempt, about: Iterable[str]
) -> tuple[RequestRow | None, list[Ruling], Authorization]:
    """The call's open request, a ruling on the call and on each use of a value, and what they come to."""
    requests, call = session.requests, attempt.call
    sweep(session)
    rows = [row for row in requests.of_agent(call.agent_id, call.namespace) if row.call_key == attempt.key]
    row = requests.for_call(rows, attempt.shown()[0]) if rows else None
    rulings = _rule_on_all(session, attempt, about, _approval(session, row))
    if outcome := attempt.key and requests.outcome(attempt.key):
        why = _REJECTED if outcome == "rejected" else ALREADY_MADE
        return row, rulings, Authorization(Verdict.BLOCK, (why,))
    return row, rulings, _together(rulings)


def _rule_on_all(
    session: Session, attempt: Attempt, about: Iterable[str], approval: Grant | None
) -> list[Ruling]:
    call, now = attempt.call, from_epoch(session.now)
    spent = dict(attempt.ask.spent) if attempt.ask else {}
    if not attempt.uses:
        return [rule_on(session, call, now, about=about, approval=approval, spent=spent)]
    calls = [(call, list(about))]
    for memory in {use.record.ref: use.record for use in attempt.uses}.values():
        use = Call(
            call.agent_id,
            "use",
            resource_of(memory),
            call.recipient,
            "use",
            memory.namespace,
            principal=call.principal,
        )
        calls.append((use, wording_of(memory)))
    rulings: list[Ruling] = []
    for one, texts in calls:
        ruling = rule_on(session, one, now, about=texts, spent=spent)
        spent |= ruling.charges
        # The approval stands in only for what no grant allows, so a grant's budget still counts this call.
        if approval and ruling.answer.decision is Verdict.VERIFY_FIRST:
            ruling = rule_on(session, one, now, about=texts, approval=approval)
        rulings.append(ruling)
    return rulings


def _together(rulings: Sequence[Ruling]) -> Authorization:
    """The strictest answer, with the reasons of each call that got it."""
    decision = max((ruling.answer.decision for ruling in rulings), key=list(Verdict).index)
    deciding = [ruling for ruling in rulings if ruling.answer.decision is decision]
    reasons = (
        reason if ruling is rulings[0] else f"to use a value: {reason}"
        for ruling in deciding
        for reason in ruling.answer.reasons
    )
    return replace(deciding[0].answer, reasons=tuple(dict.fromkeys(reasons)))


def _approval(session: Session, row: RequestRow | None) -> Grant | None:
    """The request only points at the grant. The grant, which only the host can write, names the call."""
    grant = grants.find(session, row.grant_id) if row and row.grant_id else None
    return grant if row and grant and grant.bound_to == row.digest else None


def _request(
    session: Session, attempt: Attempt, answer: Authorization, row: RequestRow | None
) -> Authorization:
    """The answer to a call that needs approval, with the request that it has or now gets."""
    requests, call = session.requests, attempt.call
    if attempt.ask and attempt.ask.too_late:
        return Authorization(Verdict.BLOCK, (attempt.ask.too_late,))
    if row and row.status == "pending":
        return replace(answer, request_id=row.id)
    if row:
        requests.close(row)
        if row.status == "rejected":
            return Authorization(Verdict.BLOCK, (_REJECTED,), request_id=row.id)
    pending = 0
    for other in requests.of_agent(call.agent_id, call.namespace):
        if attempt.key and other.call_key == attempt.key:  # its arguments have changed since it was shown
            requests.close(other)
            _log(session, other, "erased")
        else:
            pending += other.status == "pending"
    shown, why_not_shown = attempt.shown()
    if not shown or pending >= MAX_PENDING:
        why = why_not_shown or f"the agent already has the limit of {MAX_PENDING} pending requests"
        return Authorization(Verdict.BLOCK, (*answer.reasons, why))
    request_id = grants.new_id("request")
    period = period_in(session.configuration.retention, call.namespace)
    requests.file(
        request_id,
        call.agent_id,
        call.namespace,
        shown,
        session.now,
        session.now + min(PENDING_SECONDS, period or PENDING_SECONDS),
        answer.reasons,
        attempt.key,
    )
    return replace(answer, request_id=request_id)


def sweep(session: Session) -> None:
    """Erase the requests that nobody answered, and the answers that nobody came back for."""
    requests, sharing = session.requests, session.tx.sharing
    only = sharing.claim.namespaces if sharing and sharing.claim.calls == "one" else None
    for row in requests.expired(session.now, only):
        requests.close(row)
        with unattributed():
            _log(session, row, "expired")


def show(session: Session, wanted: RequestQuery | str) -> list[ApprovalRequest]:
    """Some pending requests, or the one with that id. They may hold values, so looking is logged."""
    sweep(session)
    requests = session.requests
    rows = [_pending(session, wanted)] if isinstance(wanted, str) else requests.pending(session.now, wanted)
    disclosure.conceal_requests(requests, rows)
    if rows:
        session.log.append("request", HOST, outcome="shown", detail={"request_ids": [row.id for row in rows]})
    return [disclosure.exact_request(requests, row) for row in rows]


def approve(session: Session, request_id: str, expires_at: datetime | None) -> Grant:
    requests, row = session.requests, _pending(session, request_id)
    if not requests.for_call([row], requests.call(row)):
        raise StoreCorrupt(f"{row.id} was altered: it is not for the call that it shows")
    expires_at = expires_at or from_epoch(session.now + ANSWER_SECONDS)
    # A grant outlasts the request, so this one names the request and none of the call.
    grant = grants.new_grant(
        {
            "agent_id": row.agent_id,
            "action_type": "approved",
            "target_resource": row.id,
            "recipient": row.agent_id,
            "scope": "once",
            "namespace": row.namespace,
            "expires_at": expires_at,
            "max_uses": 1,
            "bound_to": row.digest,
        }
    )
    requests.answer(row, "approved", expires_at.timestamp(), grant.id)
    _log(session, row, "approved", grant_id=grant.id)
    return grants.issue(session, grant)


def reject(session: Session, request_id: str) -> None:
    row = _pending(session, request_id)
    if row.call_key:
        session.requests.close(row)
        session.requests.settle(row.call_key, "rejected")
    else:
        session.requests.answer(row, "rejected", session.now + ANSWER_SECONDS, None)
    _log(session, row, "rejected")


def reject_call(session: Session, key: str) -> None:
    """A no to a paused call. It holds also if the request has expired, but not against an earlier answer."""
    sweep(session)
    rows = session.requests.with_key(key)
    if not rows and not session.requests.outcome(key):
        session.requests.settle(key, "rejected")
    for row in rows:
        if row.status == "pending":
            reject(session, row.id)


def _pending(session: Session, request_id: str) -> RequestRow:
    row = session.requests.get(check_name(request_id, "a request's id"))
    if row is None or row.status != "pending" or row.expires_at <= session.now:
        raise RequestNotFound("no pending request has that id; it may have been answered, or have expired")
    return row


def _log(session: Session, row: RequestRow, outcome: str, **detail: str) -> None:
    detail |= {"request_id": row.id, "agent_id": row.agent_id}
    session.log.append("request", HOST, outcome=outcome, namespace=row.namespace, detail=detail)
