"""Read gzip, tar and zip in memory and within limits. Nothing is unpacked under its own name."""

import gzip
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, cast

GZIP, ZIP = b"\x1f\x8b", b"PK\x03\x04"
MAX_FILES = 10_000
MAX_BYTES = 1 << 30
# An archive may always unpack to the first, and beyond it to so many times its own size.
_FREE_BYTES, _MAX_RATIO = 16 << 20, 200
PAST_LIMIT = (
    f"the archive unpacks past a limit ({MAX_BYTES >> 30} GiB, {_MAX_RATIO} times its size, "
    f"or {MAX_FILES:,} files); unpack it first"
)
DAMAGED = "the archive is damaged, encrypted or packed in an unknown way"
FAILURES = (gzip.BadGzipFile, zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError)
# zipfile also raises these, for a bad offset, a bad name, a password, or a method that Python lacks.
ZIP_FAILURES = (*FAILURES, OSError, ValueError, RuntimeError)


class PastLimit(Exception):
    """The file is too large to be read. The message says which limit it passed."""


def allowance(packed_bytes: int | None) -> int:
    return MAX_BYTES if packed_bytes is None else min(max(_FREE_BYTES, _MAX_RATIO * packed_bytes), MAX_BYTES)


class Gunzipped(gzip.GzipFile):
    """`readinto` raises `PastLimit` once the stream has given more than its allowance."""

    def __init__(self, stream: Any, packed_bytes: int | None) -> None:
        super().__init__(fileobj=stream, mode="rb")
        self._limit = allowance(packed_bytes)

    def readinto(self, buffer: Any) -> int:
        size = super().readinto(buffer)
        if self.tell() > self._limit:
            raise PastLimit(PAST_LIMIT)
        return size


def is_tar(head: bytes) -> bool:
    return head[257:262] == b"ustar"


def tar_members(stream: BinaryIO) -> Iterator[tuple[str, BinaryIO]]:
    with tarfile.open(fileobj=stream, mode="r|") as archive:
        for member in archive:
            # A sparse member could stand for any number of zeros.
            if member.isfile() and not member.issparse():
                yield member.name, cast(BinaryIO, archive.extractfile(member))


@contextmanager
def open_member(path: Path, member: zipfile.ZipInfo, *, is_last: bool) -> Iterator[BinaryIO]:
    """It gives no more bytes than the member declares, so the declared sizes can be trusted."""
    try:
        try:
            stream = _kept_open(path, path.stat().st_mtime_ns).open(member)
        except ZIP_FAILURES:
            raise zipfile.BadZipFile from None
        with stream:
            yield cast(BinaryIO, stream)
    except OSError as error:
        if error.errno is None:  # not the system's: it is how bz2 says that its data is bad
            raise zipfile.BadZipFile from None
        raise
    finally:
        if is_last:
            _kept_open.cache_clear()


@lru_cache(maxsize=1)
def _kept_open(path: Path, _modified: int) -> zipfile.ZipFile:
    """To open it for each member would read its whole directory each time."""
    return zipfile.ZipFile(path)
