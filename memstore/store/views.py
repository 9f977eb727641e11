"""From records to what a caller may see, and the log entries that seeing a value leaves."""

from collections.abc import Collection, Iterable
from datetime import datetime

from memstore.actions import recalled_action
from memstore.admission.withholding import withhold
from memstore.record import Record
from memstore.store.engine import Engine
from memstore.store.principal import Principal
from memstore.stored import StoredMemory
from memstore.times import from_epoch


def view(record: Record, *, gated: bool, clearance: Collection[str] = ()) -> StoredMemory:
    """`gated` is False in the modes that change no result."""
    hidden = [span for span in record.spans if span.sensitivity not in clearance] if gated else []
    fields = withhold(record.fields, hidden)
    if "expires_at" in fields:
        fields["expires_at"] = datetime.fromisoformat(fields["expires_at"])
    return StoredMemory(
        id=record.id,
        namespace=record.namespace,
        **fields,
        classes=record.classes,
        action=recalled_action(record.fields, sensitive=gated and bool(record.classes)),
        withheld=bool(hidden),
        held=record.hold is not None,
        writer=record.writer,
        version=record.version,
        created_at=from_epoch(record.created_at),
        updated_at=from_epoch(record.updated_at),
    )


def log_disclosures(engine: Engine, principal: Principal, records: Iterable[Record]) -> None:
    """Call this before handing views to a cleared agent: if it cannot be logged, it is not shown."""
    if not principal.clearance:
        return
    disclosed = {
        record.ref: record
        for record in records
        if any(span.sensitivity in principal.clearance for span in record.spans)
    }
    if disclosed:
        with engine.writing() as session:
            for record in disclosed.values():
                session.note("disclose", principal.name, record, detail={"version": record.version})
