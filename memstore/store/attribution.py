"""Who did a thing and why, as the log records it; and telling the host of each entry once it is committed.

The log cannot be erased, and a reason may quote a value with none of the words that gave the value away.
So a reason is scanned, and then loses every value of what it is about, before an entry carries it.
"""

from __future__ import annotations

import json
import logging
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from memstore.model.errors import InvalidInput
from memstore.model.namespaces import check_name
from memstore.model.record import Record
from memstore.storage.log import ATTRIBUTION, Log, LogEntry, parse_entry
from memstore.values.withholding import withhold

if TYPE_CHECKING:
    from memstore.admission.judge import Judge
    from memstore.admission.repeats import Value


_LONGEST_REASON = 500


class Reason:
    """As a string, it is the withheld form."""

    def __init__(self, text: str, judge: Judge) -> None:
        self.judge = judge
        inspection = judge.inspector.inspect(Record("", "", {"text": text}))
        self._fields = {"text": "[text withheld]" if inspection.failure else text}
        self._spans = set(inspection.record.spans)

    def conceal(self, values: Iterable[Value]) -> None:
        from memstore.admission.repeats import repeats

        self._spans.update(repeats(self._fields, values))

    def conceal_values_of(self, records: Iterable[Record]) -> None:
        from memstore.admission.repeats import values_in

        self.conceal(values_in(records))

    def __str__(self) -> str:
        return str(withhold(self._fields, tuple(self._spans))["text"])


def given_reason() -> Reason | None:
    reason = (ATTRIBUTION.get() or {}).get("reason")
    return reason if isinstance(reason, Reason) else None


def attributed(
    by: str | None, reason: str | None, judge: Callable[[], Judge]
) -> AbstractContextManager[None]:
    """What is left out stays as an outer block has it."""
    given: dict[str, object] = {} if by is None else {"by": check_name(by, "`by`")}
    if reason is not None:
        if not isinstance(reason, str) or not reason.strip() or len(reason) > _LONGEST_REASON:
            raise InvalidInput(f"a reason must be some text, of at most {_LONGEST_REASON} characters")
        given["reason"] = Reason(reason, judge())
    return Setting(ATTRIBUTION, {**(ATTRIBUTION.get() or {}), **given})


def unattributed() -> AbstractContextManager[None]:
    """For what only happens to run during somebody's action."""
    return Setting(ATTRIBUTION, {})


class Setting:
    """Sets a variable for a block. `contextmanager` would lose a user's error that is a frozen dataclass."""

    def __init__(self, variable: ContextVar[Any], value: object) -> None:
        self._variable, self._value = variable, value

    def __enter__(self) -> None:
        self._outer = self._variable.set(self._value)

    def __exit__(self, *_: object) -> None:
        self._variable.reset(self._outer)


OnEvent = Callable[[LogEntry], object]

_logger = logging.getLogger("memstore")
# A busy store makes these all day.
_ROUTINE = ("admitted", "duplicate", "allow", "returned")


def publish(log: Log, on_event: OnEvent | None) -> None:
    """Tell the callback and the logger. Hold no lock meanwhile, since the callback may use the store."""
    if on_event is None and not _logger.isEnabledFor(logging.INFO):
        return
    with unattributed():
        for entry in map(parse_entry, log.appended):
            routine = entry.outcome in _ROUTINE and "by" not in entry.detail and not entry.would_be
            if _logger.isEnabledFor(level := logging.DEBUG if routine else logging.INFO):
                # As JSON, so that a name or a reason cannot start a line of its own.
                _logger.log(level, "%s", json.dumps(entry.to_dict()))
            try:
                if on_event is not None:
                    on_event(entry)
            except Exception as error:
                report_failure(entry, error)


def report_failure(entry: LogEntry, error: BaseException) -> None:
    """The write has been made, so its caller must not be told that it failed."""
    _logger.error("on_event failed on log entry %d", entry.seq, exc_info=error)
