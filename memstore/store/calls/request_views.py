"""A waiting call as the host reads it: exactly, or with its values withheld."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from memstore.admission.judge import Judge
from memstore.admission.repeats import Value, values_in
from memstore.authorize.arguments import untagged
from memstore.authorize.request import ApprovalRequest
from memstore.classes import by_precedence, marker
from memstore.errors import DetectorUnavailable, StoreCorrupt
from memstore.record import Record
from memstore.storage.requests import RequestRow, Requests
from memstore.store.core.attribution import given_reason
from memstore.times import from_epoch
from memstore.values.withholding import withhold


def exact(requests: Requests, row: RequestRow) -> ApprovalRequest:
    return ApprovalRequest(
        row.id,
        **json.loads(requests.call(row)),
        created_at=from_epoch(row.created_at),
        expires_at=from_epoch(row.expires_at),
        reasons=json.loads(row.reasons),
        cursor=row.cursor,
    )


def withheld(judge: Judge, request: ApprovalRequest) -> ApprovalRequest:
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


def conceal(requests: Requests, rows: Iterable[RequestRow]) -> None:
    """Keep the values of these calls out of the caller's reason, if it gave one."""
    if reason := given_reason():
        for row in (row for row in rows if row.call_doc):
            with suppress(StoreCorrupt):  # it can still be rejected or erased
                record, secrets = _inspect(reason.judge, exact(requests, row))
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
