"""Tell the host's callback, and the `memstore` logger, of log entries that have been committed."""

import json
import logging
from collections.abc import Callable

from memstore.storage.log import Log, LogEntry, parse_entry
from memstore.store.core.attribution import unattributed

OnEvent = Callable[[LogEntry], object]

_logger = logging.getLogger("memstore")
# A busy store makes these all day.
_ROUTINE = ("admitted", "duplicate", "allow", "returned")


def publish(log: Log, on_event: OnEvent | None) -> None:
    """Call this after the commit and with no lock held, since the callback may use the store."""
    if on_event is None and not _logger.isEnabledFor(logging.INFO):
        return
    with unattributed():
        for entry in map(parse_entry, log.appended):
            _tell_logger(entry)
            try:
                if on_event is not None:
                    on_event(entry)
            except Exception as error:
                report_failure(entry, error)


def report_failure(entry: LogEntry, error: BaseException) -> None:
    """The write has been made, so its caller must not be told that it failed."""
    _logger.error("on_event failed on log entry %d", entry.seq, exc_info=error)


def _tell_logger(entry: LogEntry) -> None:
    routine = entry.outcome in _ROUTINE and "by" not in entry.detail and not entry.would_be
    level = logging.DEBUG if routine else logging.INFO
    if _logger.isEnabledFor(level):
        # As JSON, so that a name or a reason cannot start a line of its own.
        _logger.log(level, "%s", json.dumps(entry.to_dict()))
