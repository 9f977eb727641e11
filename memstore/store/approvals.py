"""The host's side of a tool call that waits for approval: list the requests, and approve or reject one.

A request holds the call's real arguments. Listing it with its values withheld takes no lock and logs nothing.
Reading it exactly is logged, as revealing a memory is. calls.py files the requests.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

from memstore.admission.judge import Judge
from memstore.admission.repeats import Value, values_in
from memstore.authorize.call import ApprovalRequest, currency_code
from memstore.authorize.grant import APPROVAL_PREFIX, Grant
from memstore.authorize.tool import untagged
from memstore.model.classes import by_precedence, marker
from memstore.model.errors import RequestNotFound, StoreCorrupt
from memstore.model.namespaces import check_name
from memstore.model.origins import origins_of
from memstore.model.record import HOST, Record
from memstore.model.times import from_epoch
from memstore.storage.backend import ALL_CALLS
from memstore.storage.requests import RequestRow
from memstore.store import grants
from memstore.store.attribution import given_reason
from memstore.store.calls import answer_now, erase_expired_requests, erase_request, log_request
from memstore.store.engine import Engine
from memstore.store.results import Listing, Queued, paged, queue_position
from memstore.store.session import Session
from memstore.values.withholding import withhold

# How long an answer waits for the agent to come back.
ANSWER_SECONDS = 3600


def listing(
    engine: Engine, namespace: str, agent_id: str | None, after: object, limit: int, withheld: bool
) -> Listing[ApprovalRequest, str]:
    position = queue_position(after.cursor if isinstance(after, ApprovalRequest) else after, "requests")
    with engine.reading() if withheld else engine.writing(ALL_CALLS) as session:
        fetch = partial(session.requests.pending, session.now, namespace, agent_id, position)
        rows = paged(fetch, limit, lambda row: row.cursor)
        found = [_answered(session, row) for row in rows] if withheld else _show(session, rows)
    if withheld:
        found = [_withheld(engine.judge(session.configuration), request) for request in found]
    return Listing(found, rows.cursor)


def described(engine: Engine, request_ids: Iterable[str]) -> list[ApprovalRequest]:
    found = []
    with engine.reading() as session:
        for request_id in request_ids:
            with suppress(RequestNotFound):
                found.append(_answered(session, _pending(session, request_id)))
    return [_withheld(engine.judge(session.configuration), request) for request in found]


def _answered(session: Session, row: RequestRow) -> ApprovalRequest:
    request = _exact(session, row)
    return replace(request, answer_now=answer_now(session, request, row.trail))


def queue(engine: Engine, namespace: str, agent_id: str | None) -> list[Queued]:
    """A call's classes take a scan, so a process keeps those of the calls that it last listed."""
    with engine.reading() as session:
        rows = session.requests.pending(session.now, namespace, agent_id, (0, 0), 2**30)
        known, revision = engine.classes_of_calls, session.state.revision
        classes = {key: known[key] for row in rows if (key := (revision, row.id)) in known}
        new = [_exact(session, row) for row in rows if (revision, row.id) not in classes]
    for request in new:
        classes[revision, request.id] = _withheld(engine.judge(session.configuration), request).classes
    if rows:
        engine.classes_of_calls = classes
    return [Queued(row.id, True, row.namespace, classes[revision, row.id]) for row in rows]


def get(engine: Engine, request_id: str) -> ApprovalRequest:
    with engine.writing(ALL_CALLS) as session:
        return _show(session, [_pending(session, request_id)])[0]


def _show(session: Session, rows: list[RequestRow]) -> list[ApprovalRequest]:
    erase_expired_requests(session)
    conceal(session, rows)
    if rows:
        session.log.append("request", HOST, outcome="shown", detail={"request_ids": [row.id for row in rows]})
    return [_answered(session, row) for row in rows]


def _exact(session: Session, row: RequestRow) -> ApprovalRequest:
    return ApprovalRequest(
        row.id,
        **json.loads(session.requests.call(row)),
        created_at=from_epoch(row.created_at),
        expires_at=from_epoch(row.expires_at),
        reasons=json.loads(row.reasons),
        run=row.run,
        origins=origins_of(row.trail, session.origins_behind),
        cursor=row.cursor,
    )


def _withheld(judge: Judge, request: ApprovalRequest) -> ApprovalRequest:
    record, secrets = _scanned(judge, request)
    call, arguments, values = withhold(record.fields, record.spans)["metadata"]["_"]
    found = [value.sensitivity for value in secrets] + [span.sensitivity for span in record.spans]
    classes = by_precedence([*found, *(value["sensitivity"] for value in request.values)])
    # The agent and the namespace stay readable: the log has them too, and the review page filters by them.
    readable = {name: request.call[name] for name in ("agent_id", "namespace")}
    call = dict(zip(request.call, call, strict=True)) | readable
    uses = [{**use, "recipient": seen} for use, seen in zip(request.values, values, strict=True)]
    return replace(request, call=call, arguments=arguments, values=uses, classes=classes)


def conceal(session: Session, rows: Iterable[RequestRow]) -> None:
    """Keep the values of these calls out of the caller's reason, if it gave one."""
    if reason := given_reason():
        for row in (row for row in rows if row.call_doc):
            with suppress(StoreCorrupt):  # it can still be rejected or erased
                record, secrets = _scanned(reason.judge, _exact(session, row))
                reason.conceal([*secrets, *values_in([record])])


def conceal_by_id(engine: Engine, request_id: str) -> None:
    """As `conceal`, before the write begins, so that no lock is held while the call is scanned."""
    if given_reason():
        with engine.reading() as session:
            conceal(session, filter(None, [session.requests.get(check_name(request_id, "a request's id"))]))


def _scanned(judge: Judge, request: ApprovalRequest) -> tuple[Record, list[Value]]:
    """The call is scanned as one memory, so that a value is withheld wherever it is repeated."""
    secrets: list[Value] = []

    def hide(secret: Any) -> str:
        secrets.append(Value(str(secret), "credential", "value"))
        return marker("credential")

    arguments = {name: untagged(value, hide) for name, value in request.arguments.items()}
    parts = [list(request.call.values()), arguments, [use["recipient"] for use in request.values]]
    # A key this short is never withheld, and tells no detector what lies under it.
    return grants.scanned(judge, {"_": parts}, request.id, secrets), secrets


def approve(engine: Engine, request_id: str, expires_at: datetime | None = None) -> Grant:
    """An approval is a grant for one use, which is tied to the digest of the call that was shown."""
    conceal_by_id(engine, request_id)
    with engine.writing() as session:
        requests, row = session.requests, _pending(session, request_id)
        if not requests.for_call([row], shown := requests.call(row)):
            raise StoreCorrupt(f"{row.id} was altered: it is not for the call that it shows")
        expires_at = expires_at or from_epoch(session.now + ANSWER_SECONDS)
        # A grant outlasts the request, so of the call it has only the tool and the amount.
        grant = grants.new_grant(
            agent_id=row.agent_id,
            action_type="approved",
            target_resource=row.id,
            recipient=row.agent_id,
            scope="once",
            namespace=row.namespace,
            expires_at=expires_at,
            max_uses=1,
        )
        own = {"bound_to": row.digest, "approved_call": _tool_and_amount(json.loads(shown))}
        grant = grant.model_copy(update={**own, "id": grant.id.replace("grant-", APPROVAL_PREFIX)})
        requests.answer(row, "approved", expires_at.timestamp(), grant.id)
        log_request(session, row, "approved", grant_id=grant.id)
        return grants.issue(session, grant)


def _tool_and_amount(shown: dict[str, Any]) -> str:
    amount = shown["call"].get("amount")
    spent = "" if amount is None else f"{amount} {currency_code(shown['call'].get('currency'))}"
    return f"{shown['tool']} {spent}".strip()


def reject(engine: Engine, request_id: str) -> None:
    conceal_by_id(engine, request_id)
    with engine.writing() as session:
        row = _pending(session, request_id)
        if row.call_key:
            erase_request(session, row, "rejected")
            session.requests.settle(row.call_key, "rejected")
        else:
            session.requests.answer(row, "rejected", session.now + ANSWER_SECONDS, None)
            log_request(session, row, "rejected")


def _pending(session: Session, request_id: str) -> RequestRow:
    row = session.requests.get(check_name(request_id, "a request's id"))
    if row is None or row.status != "pending" or row.expires_at <= session.now:
        raise RequestNotFound("no pending request has that id; it may have been answered, or have expired")
    return row
