"""A waiting call as the host reads it: exactly, or with its values withheld."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from memstore.admission.judge import Judge
from memstore.admission.repeats import Value, values_in
from memstore.authorize.call import ApprovalRequest
from memstore.authorize.grant import ListedGrant
from memstore.authorize.tool import untagged
from memstore.model.classes import by_precedence, marker
from memstore.model.errors import DetectorUnavailable, StoreCorrupt
from memstore.model.record import HOST, Record
from memstore.model.times import from_epoch
from memstore.storage.backend import LOG_ONLY
from memstore.storage.requests import RequestRow, Requests
from memstore.store.attribution import given_reason
from memstore.store.engine import Engine
from memstore.values.withholding import withhold


def exact_request(requests: Requests, row: RequestRow) -> ApprovalRequest:
    return ApprovalRequest(
        row.id,
        **json.loads(requests.call(row)),
        created_at=from_epoch(row.created_at),
        expires_at=from_epoch(row.expires_at),
        reasons=json.loads(row.reasons),
        cursor=row.cursor,
    )


def withheld_request(judge: Judge, request: ApprovalRequest) -> ApprovalRequest:
    record, secrets = _inspect(judge, request)
    call, arguments, values = withhold(record.fields, record.spans)["metadata"]["_"]
    found = [value.sensitivity for value in secrets] + [span.sensitivity for span in record.spans]
    classes = by_precedence([*found, *(value["sensitivity"] for value in request.values)])
    # The store's own names are in the log too, and a page must be able to go by them.
    call = dict(zip(request.call, call, strict=True)) | {
        n: request.call[n] for n in ("agent_id", "namespace")
    }
    uses = [{**use, "recipient": seen} for use, seen in zip(request.values, values, strict=True)]
    return replace(request, call=call, arguments=arguments, values=uses, classes=classes)


def conceal_requests(requests: Requests, rows: Iterable[RequestRow]) -> None:
    """Keep the values of these calls out of the caller's reason, if it gave one."""
    if reason := given_reason():
        for row in (row for row in rows if row.call_doc):
            with suppress(StoreCorrupt):  # it can still be rejected or erased
                record, secrets = _inspect(reason.judge, exact_request(requests, row))
                reason.conceal([*secrets, *values_in([record])])


def _inspect(judge: Judge, request: ApprovalRequest) -> tuple[Record, list[Value]]:
    """The call is scanned as one memory, so that a value is withheld wherever it is repeated."""
    secrets: list[Value] = []

    def hide(secret: Any) -> str:
        secrets.append(Value(str(secret), "credential", "value"))
        return marker("credential")

    arguments = {name: untagged(value, hide) for name, value in request.arguments.items()}
    parts = [list(request.call.values()), arguments, [use["recipient"] for use in request.values]]
    # A key this short is never withheld, and tells no detector what lies under it.
    inspection = judge.inspector.inspect(Record("", "", {"text": "-", "metadata": {"_": parts}}), secrets)
    if inspection.failure:
        raise DetectorUnavailable(f"{inspection.failure}, so the values in {request.id} cannot be withheld")
    return inspection.record, secrets


# Values in the terms of grants, issuers and roles, such as a recipient's address: withheld, or logged.
# Of a grant or an issuer. The rest are amounts, times, and names that the log has too.
_FREE_TEXT = {"action_type", "target_resource", "recipient", "scope", "granted_by", "satisfies"}


def withheld_grant(engine: Engine, grant: ListedGrant) -> ListedGrant:
    record = _inspected(engine, grant.model_dump(include=_FREE_TEXT))
    return grant.model_copy(update=withhold(record.fields, record.spans)["metadata"])


def log_shown(engine: Engine, kind: str, shown: Mapping[str, BaseModel]) -> None:
    """Call this before handing them over, by name. One entry names those that hold a value, if any does."""

    def may_hold_value(terms: BaseModel) -> bool:
        with suppress(DetectorUnavailable):
            fields = terms.model_dump(mode="json", include=None if kind == "roles" else _FREE_TEXT)
            return bool(_inspected(engine, fields).spans)
        return True

    if names := [name for name, terms in shown.items() if may_hold_value(terms)]:
        with engine.writing(LOG_ONLY) as session:
            session.log.append("disclose", HOST, detail={kind: names})


def _inspected(engine: Engine, terms: dict[str, Any]) -> Record:
    inspection = engine.judge(engine.configuration).inspector.inspect(
        Record("", "", {"text": "-", "metadata": terms})
    )
    if inspection.failure:
        raise DetectorUnavailable(f"{inspection.failure}, so the values in a grant cannot be withheld")
    return inspection.record
