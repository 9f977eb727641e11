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
from typing import BinaryIO

_ATTEMPTS = 40
_CHUNK_BYTES = 1 << 20
_WAL_HEADER_BYTES = 32
# The length and offset of the locks that SQLite's own readers take: https://sqlite.org/walformat.html
_LOG_READ_LOCK = (1, 124)
_SHARED_LOCK = (510, 0x40000002)


class KeepsChanging(Exception):
    """No attempt gave a consistent copy."""


@contextmanager
def private_copy(path: Path) -> Iterator[Path]:
    path = path.resolve()  # The log lies beside the file, not beside a link to it.
    with tempfile.TemporaryDirectory(prefix="memstore-") as folder:
        copy = Path(folder) / "copy.db"
        _copy(path, copy)
        yield copy


def _copy(path: Path, copy: Path) -> None:
    # One handle for all reading, since closing any other would drop the lock.
    with path.open("rb", buffering=0) as database:
        for attempt in range(_ATTEMPTS):
            if _copied_consistently(database, path, copy):
                return
            time.sleep(0.005 * attempt)
            # Outside WAL mode this makes writers wait, so it is only for a file that will not keep still.
            _try_lock(database, _SHARED_LOCK)
    raise KeepsChanging


def _beside(path: Path, suffix: str) -> Path:
    return path.with_name(path.name + suffix)


def _copied_consistently(database: BinaryIO, path: Path, copy: Path) -> bool:
    with ExitStack() as stack:
        with suppress(OSError):  # This stops the log from restarting, and delays no writer.
            _try_lock(stack.enter_context(_beside(path, "-shm").open("rb")), _LOG_READ_LOCK)
        header = _log_header(path)
        database.seek(0)
        with copy.open("wb") as target:
            shutil.copyfileobj(database, target, _CHUNK_BYTES)
        for suffix in ("-wal", "-journal"):
            _beside(copy, suffix).unlink(missing_ok=True)
            with suppress(FileNotFoundError):
                shutil.copyfile(_beside(path, suffix), _beside(copy, suffix))
        # While the log has not restarted, it holds every page that changed in the file during the copy.
        return header == _log_header(path) and (bool(header) or _same_bytes(database, copy))


def _try_lock(file: BinaryIO, extent: tuple[int, int]) -> None:
    """A lock changes no byte. It only makes a consistent copy likelier, so failing to get it is fine."""
    if sys.platform != "win32":
        import fcntl

        with suppress(OSError):
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB, *extent)


def _log_header(path: Path) -> bytes:
    try:
        with _beside(path, "-wal").open("rb") as log:
            return log.read(_WAL_HEADER_BYTES)
    except FileNotFoundError:
        return b""


def _same_bytes(database: BinaryIO, copy: Path) -> bool:
    database.seek(0)
    with copy.open("rb") as copied:
        while chunk := database.read(_CHUNK_BYTES):
            if chunk != copied.read(len(chunk)):
                return False
        return not copied.read(1)
