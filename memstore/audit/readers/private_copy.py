"""Copy a SQLite database that may be in use, without touching it.

Opened read-only, SQLite creates `-shm` and `-wal` files beside a database. Opened as immutable, it ignores
the rows in the `-wal`. So only a copy is ever opened.
"""

import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_ATTEMPTS = 40
_WAL_HEADER_BYTES = 32
# The byte of the `-shm` file that stands for a reader of the log: https://sqlite.org/walformat.html
_READ_LOCK_OFFSET = 124


class KeepsChanging(Exception):
    """No attempt gave a consistent copy."""


@contextmanager
def private_copy(path: Path) -> Iterator[Path]:
    path = path.resolve()  # The log lies beside the file, not beside a link to it.
    with tempfile.TemporaryDirectory(prefix="memstore-") as folder:
        copy = Path(folder) / "copy.db"
        for attempt in range(_ATTEMPTS):
            if _copy_consistently(path, copy):
                yield copy
                return
            time.sleep(0.005 * attempt)
        raise KeepsChanging


def _beside(path: Path, suffix: str) -> Path:
    return path.with_name(path.name + suffix)


def _copy_consistently(path: Path, copy: Path) -> bool:
    with _log_held(path):
        header = _log_header(path)
        shutil.copyfile(path, copy)
        for suffix in ("-wal", "-journal"):
            _beside(copy, suffix).unlink(missing_ok=True)
            with suppress(FileNotFoundError):
                shutil.copyfile(_beside(path, suffix), _beside(copy, suffix))
        # While the log has not restarted, it holds every page that changed in the file during the copy.
        return header == _log_header(path) and (bool(header) or _same_bytes(path, copy))


@contextmanager
def _log_held(path: Path) -> Iterator[None]:
    """Where possible, stop the log from restarting, as any reader does. A lock changes no byte."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                index = stack.enter_context(_beside(path, "-shm").open("rb"))
                fcntl.lockf(index, fcntl.LOCK_SH | fcntl.LOCK_NB, 1, _READ_LOCK_OFFSET)
        yield


def _log_header(path: Path) -> bytes:
    try:
        with _beside(path, "-wal").open("rb") as log:
            return log.read(_WAL_HEADER_BYTES)
    except FileNotFoundError:
        return b""


def _same_bytes(first: Path, second: Path) -> bool:
    # Not `filecmp`: it remembers answers by modification time, which is too coarse here.
    with first.open("rb") as one, second.open("rb") as other:
        while chunk := one.read(1 << 20):
            if chunk != other.read(1 << 20):
                return False
        return not other.read(1)
