"""Decide a tool call against the stored grants, roles and policies, log the answer, and spend what it uses.

`authorize` only answers. `decide_attempt` is for a call that is about to run: if it needs approval, it leaves
a request, which the host answers in approvals.py. The rules themselves are in `memstore.authorize.decide`.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from itertools import product
from typing import Any, NamedTuple

from memstore.admission.decision import Mode
from memstore.authorize.call import FIELDS, PATH_FIELDS, ApprovalRequest, Call, read_call
from memstore.authorize.decide import Facts, Spent, charges, decide
from memstore.authorize.grant import Grant
from memstore.authorize.paths import covering_patterns, permits, reaches
from memstore.authorize.role import RoleProfile
from memstore.authorize.tool import canonical, describe
from memstore.model.actions import Action, Authorization, Verdict, recalled_action, strictest
from memstore.model.errors import (
    ApprovalRequired,
    CallBlocked,
    CallDenied,
    InvalidInput,
    PermissionDenied,
    ValueNotFound,
)
from memstore.model.fields import StoredMemory
from memstore.model.namespaces import with_ancestors
from memstore.model.origins import NO_TRAIL, Trail
from memstore.model.record import HOST, Record, period_in
from memstore.model.times import from_epoch
from memstore.storage.grants import Documents
from memstore.storage.requests import RequestRow
from memstore.store import grants, runs
from memstore.store.attribution import unattributed
from memstore.store.engine import Engine
from memstore.store.policies import covering_policies
from memstore.store.reading import view
from memstore.store.results import Waiting
from memstore.store.session import Principal, Session
from memstore.values.refs import Resolved, look_up

PENDING_SECONDS = 24 * 3600
MAX_PENDING = 100  # for one agent in one namespace
MAX_PENDING_IN_RUN = 20  # so that one conversation cannot use up its agent's share

ALREADY_MADE = "this call was already made once"
_REJECTED = "the host rejected the call"

# By grant, what it will have spent once some calls are made.
Charges = dict[str, Spent]


class Evaluation(NamedTuple):
    """The grants and policies that bear on a call, and the answer. Nothing is spent yet."""

    call: Call
    facts: Facts
    answer: Authorization
    charges: Charges


def authorize(
    engine: Engine,
    principal: Principal,
    call: Call,
    *,
    dry_run: bool,
    now: datetime | None = None,
    also_in: Sequence[str] = (),
) -> Authorization:
    with engine.reading() if dry_run else engine.writing(principal.claim(calls="one")) as session:
        trail = session.runs.trail(principal.run.key) if principal.run else NO_TRAIL
        moment, others = now or from_epoch(session.now), [*also_in, *principal.reads]
        evaluation = evaluate(session, call, moment, trail, also_in=others)
        if not dry_run:
            # The name is logged only if a grant has it. Any other is free text, and may hold a value.
            known = any(grant.agent_id == call.agent_id for grant in evaluation.facts.grants.values())
            detail = {"agent_id": call.agent_id} if known else {}
            _record(session, principal, call, evaluation.answer, [evaluation], detail)
    return evaluation.answer


def evaluate(
    session: Session,
    call: Call,
    now: datetime,
    trail: Trail,
    *,
    about: Iterable[str] = (),
    approval: Grant | None = None,
    also_in: Sequence[str] = (),
    spent: Charges | None = None,
) -> Evaluation:
    """`about` is further texts that a policy may cover, and `also_in` further namespaces that restrict.

    `spent` is what calls that are decided together with this one will have spent.
    """
    spellings = {name: [getattr(call, name)] for name in FIELDS}
    spellings |= {name: sorted(covering_patterns(getattr(call, name))) for name in PATH_FIELDS}
    within = with_ancestors(call.namespace)
    places = [*dict.fromkeys([call.namespace, *also_in])]
    own = [*session.grants.matching(spellings, within, now), *([approval] if approval else [])]
    facts = grants.facts_about(session, own, to_spend=True)
    # What restricts the holders of a delegated grant's ancestors restricts it too.
    agents = {call.agent_id, *(grant.agent_id for grant in facts.grants.values())}
    found = []
    if len(agents) > 1 or len(places) > 1:
        everywhere = [*{name for place in places for name in with_ancestors(place)}]
        found = session.grants.matching(spellings | {"agent_id": [*agents]}, everywhere, now)
    roles = Documents(session.tx, "role")
    facts = Facts(
        {**facts.grants, **{grant.id: grant for grant in found if grant.decision is not Verdict.ALLOW}},
        {**facts.spent, **(spent or {})},
        {agent: role for agent in agents if (role := roles.get(RoleProfile, agent))},
        _policies(session, places, [call.text, *about]),
        approval,
        tuple(also_in),
        is_clean=bool(trail.step) and not trail.origins,
    )
    answer = decide(call, facts, now)
    if answer.decision is Verdict.VERIFY_FIRST and answer.grant_id is None:
        # Grants that nearly match cannot change the decision, but they explain it.
        near = grants.facts_about(session, session.grants.near_misses(spellings, within, now))
        facts = replace(facts, grants={**near.grants, **facts.grants}, spent={**near.spent, **facts.spent})
        answer = replace(answer, reasons=decide(call, facts, now).reasons)
    after = charges(facts.grants[answer.grant_id], call, facts) if answer and answer.grant_id else {}
    return Evaluation(call, facts, answer, after)


def _policies(session: Session, places: list[str], texts: list[str]) -> dict[str, Action]:
    actions: dict[str, Action] = {}
    for namespace, text in product(places, set(texts)):
        for policy in covering_policies(session, namespace, text):
            action = recalled_action(policy.fields, sensitive=bool(policy.classes))
            actions[policy.name] = strictest([action, actions.get(policy.name, action)])
    return actions


def _charges(evaluations: Sequence[Evaluation]) -> Charges:
    return {name: figures for evaluation in evaluations for name, figures in evaluation.charges.items()}


def _record(
    session: Session,
    principal: Principal,
    call: Call,
    answer: Authorization,
    evaluations: Sequence[Evaluation],
    detail: Mapping[str, Any],
) -> int:
    """Log a decision, and if it allows, what grants have spent. Returns its place among the new entries."""
    spent = {name: session.grants.spend(name, *figures) for name, figures in _charges(evaluations).items()}
    for one in evaluations if answer.allowed else ():
        session.grants.note_call(one.facts.lineage(one.facts.grants[str(one.answer.grant_id)]), one.call)
    entry = {
        "reasons": answer.reasons,
        "grant_id": answer.grant_id,
        "request_id": answer.request_id,
        "spent": spent,
        # So that an undo can list the calls that came of an origin.
        "step": answer.allowed and principal.run and session.runs.register(principal.run).step,
        # If the connection is lost in the commit, this tells our entry from another process's for that use.
        "attempt": spent and session.tx.sharing and os.urandom(8).hex(),
    }
    detail = {**detail, **{key: value for key, value in entry.items() if value}}
    return session.log.append(
        "authorize", principal.name, outcome=answer.decision, namespace=call.namespace, detail=detail
    )


@dataclass
class Ask:
    """One time that a model asked for a tool. However often its framework repeats it, it is one call.

    It has a request of its own, so an answer to another call with the same arguments does not count for it.
    """

    key: str
    # Where the framework can no longer pause: why a call that needs approval is blocked instead.
    too_late: str = ""
    # What grants will have spent on the calls that were let through beside this one, and have yet to run.
    spent: Charges = field(default_factory=dict)
    # Set by the guard: the request that the call waits for.
    waiting: Waiting | None = None


# Set by a framework's wrapper around its call of the guarded function.
current_ask: ContextVar[Ask | None] = ContextVar("current_ask", default=None)
# Likewise, also for the calls that the function makes. Its `run_of(handle)` gives their run.
current_conversation: ContextVar[Any] = ContextVar("current_conversation", default=None)


class Attempt(NamedTuple):
    """One call of a tool, with its real arguments and the values that the refs among them stand for."""

    tool: str
    call: Call
    arguments: Mapping[str, Any]
    # Texts that a policy may cover, beside the call's own fields.
    about: Sequence[str]
    uses: Sequence[Resolved] = ()
    ask: Ask | None = None
    also_in: Sequence[str] = ()
    # Set as it is decided: what the caller's run has read.
    trail: Trail = NO_TRAIL

    @property
    def key(self) -> str | None:
        return self.ask.key if self.ask else None

    def shown(self) -> tuple[bytes, str]:
        """The call as JSON, which the host reads and an approval is tied to; or nothing, and the reason."""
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
    # A proposed edit has its memory's values, and so must be as closed as that is.
    name = memory.proposes.id if memory.proposes and memory.is_only_proposal else memory.id
    return f"memory/{memory.namespace}/{name}"


def check_rename(session: Session, agent_id: str, memory: Record, new_id: str) -> None:
    """Grants know a memory by its id, so a new id must not open its values to the agent that chose it."""
    old, new = resource_of(memory), resource_of(replace(memory, id=new_id))
    for grant in session.grants.in_force(agent_id, with_ancestors(memory.namespace), from_epoch(session.now)):
        pattern = grant.target_resource
        if grant.decision is Verdict.ALLOW:
            opens = permits(pattern, new) and not permits(pattern, old)
        else:
            opens = reaches(pattern, old) and not reaches(pattern, new)
        if opens and grant.action_type in ("read", "use"):
            raise PermissionDenied(f"the new name would change what {grant.id} does for its withheld values")


def _wording(memory: StoredMemory) -> list[str]:
    """What policies are matched against when a memory is revealed or used."""
    return [memory.text, " ".join(memory.retrieval_terms)]


def attempt_to_reveal(principal: Principal, record: Record, seen: StoredMemory) -> Attempt:
    """`seen` is the memory as that agent reads it, so no policy can match on a withheld value."""
    fields = {"action_type": "read", "target_resource": resource_of(record), "scope": "reveal"}
    fields |= {"agent_id": principal.name, "recipient": principal.name}
    call = read_call(fields, namespace=principal.acting_in(record.namespace))
    # A memory that is forgotten and added again has the same id and version, but another number.
    arguments = {"id": record.id, "version": record.version, "number": record.ref}
    return Attempt("reveal", call, arguments, _wording(seen), also_in=[record.namespace])


class Decided(NamedTuple):
    """What came of an attempt. Raise its `denial` after the commit, or the request would be rolled back."""

    answer: Authorization
    # In `shadow` mode, also a call that is not allowed.
    proceeds: bool
    # For a call that proceeds: its place among the log entries that the transaction appended.
    entry: int = 0

    def denial(self) -> CallDenied:
        return (CallBlocked if self.answer.decision is Verdict.BLOCK else ApprovalRequired)(self.answer)


def decide_attempt(session: Session, principal: Principal, attempt: Attempt) -> Decided:
    """Decide the call and each use of a memory's values. All are allowed and spent, or none is."""
    requests, ask, attempt = session.requests, attempt.ask, _in_run(session, principal, attempt)
    row, answer, allowing = _decide(session, principal, attempt)
    shadow = session.mode_for(principal) is Mode.SHADOW
    if answer.decision is Verdict.VERIFY_FIRST and not shadow:
        answer = _request(session, principal, attempt, answer, row)
    elif row and (answer.allowed or ask):  # a framework does not come back for a call that was blocked
        requests.close(row)
        answer = replace(answer, request_id=row.id)
    is_new = bool(answer.request_id) and not (row and row.id == answer.request_id)
    if ask and answer.allowed:
        requests.settle(ask.key, "approved" if row and row.status == "approved" else "granted")
    elif ask and answer.request_id and answer.decision is Verdict.VERIFY_FIRST:
        ask.waiting = Waiting(answer.request_id, is_new)
        if not is_new:
            return Decided(answer, proceeds=False)  # it still waits, which the log says already
    detail: dict[str, Any] = {"tool": attempt.tool, **({"shadow": True} if shadow else {})}
    if is_new:
        detail["filed"] = True  # and not again when the call is repeated, so that it raises one alert
    entry = _record(session, principal, attempt.call, answer, allowing, detail)
    for use in attempt.uses if answer.allowed or shadow else ():
        used = {**detail, "ref": use.ref}
        session.note("use", principal.name, use.record, outcome="revealed", detail=used)
    return Decided(answer, answer.allowed or shadow, entry)


def ask_ahead(session: Session, principal: Principal, attempt: Attempt) -> Waiting | None:
    """File the request that a call will need, if any, for a framework that pauses before it runs a tool.

    Nothing is spent, and a call that needs no request, or has one already, leaves no trace.
    """
    row, answer, allowing = _decide(session, principal, _in_run(session, principal, attempt))
    if attempt.ask:
        attempt.ask.spent.update(_charges(allowing))
    if answer.decision is not Verdict.VERIFY_FIRST or session.mode_for(principal) is Mode.SHADOW:
        return None
    if row and row.status != "approved":
        return Waiting(row.id, is_new=False) if row.status == "pending" else None
    filed = decide_attempt(session, principal, attempt).answer
    return Waiting(filed.request_id, is_new=True) if filed.request_id else None


def _in_run(session: Session, principal: Principal, attempt: Attempt) -> Attempt:
    """To use an untrusted memory's value is to be given that memory."""
    runs.give_within(session, principal, [use.record for use in attempt.uses])
    return attempt._replace(trail=session.runs.trail(principal.run.key)) if principal.run else attempt


def _decide(
    session: Session, principal: Principal, attempt: Attempt
) -> tuple[RequestRow | None, Authorization, list[Evaluation]]:
    """The call's open request, the strictest answer to it and to its uses of values, and what allows it."""
    requests, call = session.requests, attempt.call
    erase_expired_requests(session)
    rows = [row for row in requests.of_agent(call.agent_id, call.namespace) if row.call_key == attempt.key]
    row = requests.for_call(rows, attempt.shown()[0]) if rows else None
    # The request only points at the grant. The grant, which only the host can write, names the call.
    grant = session.grants.get(row.grant_id) if row and row.grant_id else None
    approval = grant if row and grant and grant.bound_to == row.digest else None
    evaluations = list(_evaluations(session, principal, attempt, approval))
    if outcome := attempt.key and requests.outcome(attempt.key):
        return row, Authorization(Verdict.BLOCK, (_REJECTED if outcome == "rejected" else ALREADY_MADE,)), []
    answer = _strictest(evaluations)
    return row, answer, evaluations if answer.allowed else []


def answer_now(session: Session, request: ApprovalRequest, trail: Trail) -> Authorization:
    """Grants, roles, policies and memories may all have changed since the request was filed."""
    call = read_call(
        request.call, namespace=request.call["namespace"], principal=request.call.get("principal")
    )
    numbered, about = session.memories.numbered, [f"{request.tool} {call.text}"]
    if (request.tool, call.scope) == ("reveal", "reveal") and type(request.arguments.get("number")) is int:
        record = numbered(request.arguments["number"])
        if record is None or record.version != request.arguments.get("version"):
            return Authorization(Verdict.BLOCK, ("the memory has been changed or erased since",))
        about = _wording(view(record, gated=True))
    try:
        uses = [
            look_up(value["ref"], numbered, Principal().can_read, session.now) for value in request.values
        ]
    except ValueNotFound as error:
        return Authorization(Verdict.BLOCK, (str(error),))
    attempt = Attempt(request.tool, call, {}, about, uses, trail=trail)
    return _strictest(list(_evaluations(session, Principal(call.agent_id, call.namespace), attempt, None)))


def _strictest(evaluations: Sequence[Evaluation]) -> Authorization:
    answers = [evaluation.answer for evaluation in evaluations]
    worst = max(answers, key=lambda answer: list(Verdict).index(answer.decision))
    reasons = (
        reason if answer is answers[0] else f"to use a value: {reason}"
        for answer in answers
        if answer.decision is worst.decision
        for reason in answer.reasons
    )
    return replace(worst, reasons=tuple(dict.fromkeys(reasons)))


def _evaluations(
    session: Session, principal: Principal, attempt: Attempt, approval: Grant | None
) -> Iterator[Evaluation]:
    """Of the call itself, and then of one further call for each memory whose values it uses."""
    call, now = attempt.call, from_epoch(session.now)
    spent = dict(attempt.ask.spent) if attempt.ask else {}
    judge = partial(evaluate, session, now=now, trail=attempt.trail)
    calls = [(call, attempt.about, [*attempt.also_in, *principal.reads])]
    use = replace(call, action_type="use", scope="use", amount=None, currency=None)
    for memory in {value.record.ref: value.record for value in attempt.uses}.values():
        home, others = principal.acting_in(memory.namespace), [memory.namespace, *principal.reads]
        its_use = replace(use, target_resource=resource_of(memory), namespace=home)
        calls.append((its_use, _wording(view(memory, gated=True)), others))
    for one, texts, others in calls:
        evaluation = judge(
            one, about=texts, also_in=others, spent=spent, approval=None if attempt.uses else approval
        )
        spent |= evaluation.charges
        # The approval stands in only for what no grant allows, so a grant's budget still counts this call.
        if attempt.uses and approval and evaluation.answer.decision is Verdict.VERIFY_FIRST:
            evaluation = judge(one, about=texts, also_in=others, approval=approval)
        yield evaluation


def _request(
    session: Session, principal: Principal, attempt: Attempt, answer: Authorization, row: RequestRow | None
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
    run, pending = principal.run, []
    for other in requests.of_agent(call.agent_id, call.namespace):
        if attempt.key and other.call_key == attempt.key:  # its arguments have changed since it was shown
            erase_request(session, other, "erased")
        elif other.status == "pending":
            pending.append(other.run)
    shown, why_not = attempt.shown()
    if shown and len(pending) >= MAX_PENDING:
        why_not = f"the agent already has the limit of {MAX_PENDING} pending requests"
    elif shown and run and pending.count(run.name) >= MAX_PENDING_IN_RUN:
        why_not = f"the run already has the limit of {MAX_PENDING_IN_RUN} pending requests"
    if why_not:
        return Authorization(Verdict.BLOCK, (*answer.reasons, why_not))
    period = period_in(session.configuration.retention, call.namespace)
    times = session.now, session.now + min(PENDING_SECONDS, period or PENDING_SECONDS)
    trail = session.runs.register(run) if run else NO_TRAIL
    request_id = requests.file(call, shown, attempt.key, answer.reasons, times, run and run.name, trail)
    return replace(answer, request_id=request_id)


def erase_expired_requests(session: Session) -> None:
    """Erase the requests that nobody answered, and the answers that nobody came back for."""
    requests, sharing = session.requests, session.tx.sharing
    only = sharing.claim.namespaces if sharing and sharing.claim.calls == "one" else None
    with unattributed():
        for row in requests.expired(session.now, only):
            erase_request(session, row, "expired")


def erase_request(session: Session, row: RequestRow, outcome: str) -> None:
    session.requests.close(row)
    log_request(session, row, outcome)


def log_request(session: Session, row: RequestRow, outcome: str, **detail: str) -> None:
    detail |= {"request_id": row.id, "agent_id": row.agent_id}
    session.log.append("request", HOST, outcome=outcome, namespace=row.namespace, detail=detail)
