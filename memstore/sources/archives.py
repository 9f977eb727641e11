"""Read gzip, Zstandard and zip in memory and within limits. Nothing is unpacked under its own name."""

import gzip
import io
import lzma
import struct
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import copy
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, cast

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

GZIP, ZSTANDARD, ZIP = b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"PK\x03\x04"
COMPRESSED = (GZIP, ZSTANDARD)
MAX_FILES = 10_000
MAX_BYTES = 1 << 30
# An archive may always unpack to the first, and beyond it to so many times its own size.
_FREE_BYTES, _MAX_RATIO = 16 << 20, 200
PAST_LIMIT = (
    f"the archive unpacks past a limit ({MAX_BYTES >> 30} GiB, {_MAX_RATIO} times its size, "
    f"or {MAX_FILES:,} files); unpack it first"
)
DAMAGED = "the archive is damaged, cut short, encrypted or packed in an unknown way"
_BAD_DATA = (zlib.error, lzma.LZMAError, zstd.ZstdError, EOFError)
FAILURES = (gzip.BadGzipFile, zipfile.BadZipFile, tarfile.TarError, *_BAD_DATA)
# zipfile also raises these, for a bad offset or name, a password, bad bzip2, or a method that Python lacks.
ZIP_FAILURES = (*FAILURES, OSError, ValueError, RuntimeError, struct.error)
# A member's own header, which ends with the lengths of its name and its extra fields.
_LOCAL_HEADER = struct.Struct("<26x2H")
_HAS_DESCRIPTOR, _LONGEST_DESCRIPTOR = 8, 24


class PastLimit(Exception):
    """The file is too large to be read. The message says which limit it passed."""


def allowance(packed_bytes: int | None) -> int:
    return MAX_BYTES if packed_bytes is None else min(max(_FREE_BYTES, _MAX_RATIO * packed_bytes), MAX_BYTES)


class Decompressed(io.BufferedReader):
    """What a compressed stream holds. `readinto` raises `PastLimit` once that passes its allowance."""

    def __init__(self, stream: Any, head: bytes, packed_bytes: int | None) -> None:
        super().__init__(cast(Any, gzip.open(stream) if head.startswith(GZIP) else zstd.open(stream)))  # noqa: SIM115
        self.limit = allowance(packed_bytes)

    def readinto(self, buffer: Any) -> int:
        size = super().readinto(buffer)
        if self.tell() > self.limit:
            raise PastLimit(PAST_LIMIT)
        return size


def decompressed(data: bytes) -> bytes:
    """The data itself, if it is not compressed, is damaged, or unpacks past the limit."""
    if data.startswith(COMPRESSED):
        with suppress(*FAILURES), Decompressed(io.BytesIO(data), data, len(data)) as stream:
            if len(whole := stream.read(stream.limit + 1)) <= stream.limit:
                return whole
    return data


def zip_members(path: Path) -> list[zipfile.ZipInfo]:
    """They must fill the archive. Bytes between them are a member that is not listed, or the rest of one."""
    with zipfile.ZipFile(path) as archive, path.open("rb") as raw:
        members = sorted(archive.infolist(), key=lambda member: member.header_offset)
        starts = [*(member.header_offset for member in members), archive.start_dir]
        for member, next_start in zip(members, starts[1:], strict=True):
            raw.seek(member.header_offset)
            lengths = _LOCAL_HEADER.unpack(raw.read(_LOCAL_HEADER.size))
            gap = next_start - raw.tell() - sum(lengths) - member.compress_size
            if not 0 <= gap <= (_LONGEST_DESCRIPTOR if member.flag_bits & _HAS_DESCRIPTOR else 0):
                raise zipfile.BadZipFile
    return members


@contextmanager
def open_member(path: Path, member: zipfile.ZipInfo) -> Iterator[BinaryIO]:
    """zipfile stops at a member's declared size. So it is asked for one more byte, which must not come."""
    longer = copy(member)
    longer.file_size += 1
    with _kept_open(path, path.stat().st_mtime_ns).open(longer) as stream:
        yield cast(BinaryIO, stream)
        if stream.tell() > member.file_size:
            raise zipfile.BadZipFile


@lru_cache(maxsize=1)
def _kept_open(path: Path, _modified: int) -> zipfile.ZipFile:
    """To open it for each member would read its whole directory each time."""
    return zipfile.ZipFile(path)
