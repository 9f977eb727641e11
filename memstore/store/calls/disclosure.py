"""Values in the terms of grants, issuers and roles, such as a recipient's address: withheld, or logged."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pydantic import BaseModel

from memstore.authorize.grant import ListedGrant
from memstore.errors import DetectorUnavailable
from memstore.record import HOST, Record
from memstore.storage.backend import LOG_ONLY
from memstore.store.core.engine import Engine
from memstore.values.withholding import withhold

# Of a grant or an issuer. The rest are amounts, times, and names that the log has too.
_FREE_TEXT = {"action_type", "target_resource", "recipient", "scope", "granted_by", "satisfies"}


def withheld(engine: Engine, grant: ListedGrant) -> ListedGrant:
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
