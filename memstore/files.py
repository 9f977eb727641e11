"""Read a text file in any Unicode encoding, replace a file in one step, and find the package's own data."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Literal, TextIO

from memstore.model.errors import InvalidInput

# Ends the name of a file that is still being written.
UNFINISHED = ".memstore-tmp"


def encoding_of(head: bytes) -> str:
    """Which of UTF-8, UTF-16 and UTF-32, with or without a byte-order mark, from the first four bytes.

    A statistical detector would take some damaged or legacy text for UTF-16, and hide its secrets.
    """
    return json.detect_encoding(head)


def decode_text(data: bytes, place: str) -> str:
    try:
        return data.decode(encoding_of(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
    raise InvalidInput(f"{place}:{line}: not UTF-8, UTF-16 or UTF-32 text; save it as UTF-8")


def read_text(path: Path, max_bytes: int) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise InvalidInput(f"{path}: {error.strerror}") from None
    except ValueError:
        raise InvalidInput("a path must not hold a NUL character") from None
    if len(data) > max_bytes:
        raise InvalidInput(f"{path}: larger than the limit of {max_bytes:,} bytes")
    return decode_text(data, str(path))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A new name beside `path`. The file that the block writes there takes `path`'s place in one step.

    So a reader meets the old file or the whole new one. If the block fails, nothing of its file is left.
    """
    unfinished = path.with_name(f".{path.name[:40]}.{os.urandom(4).hex()}{UNFINISHED}")
    try:
        yield unfinished
        unfinished.replace(path)
    finally:
        for suffix in ("", "-wal", "-shm", "-journal"):  # SQLite keeps these beside a database
            with suppress(OSError):
                Path(f"{unfinished}{suffix}").unlink()


@contextmanager
def writing(path: Path, *, private: bool = False) -> Iterator[TextIO]:
    """A command's output file, which is written whole or not at all."""
    # A device or a pipe, such as /dev/stdout, is written to and not replaced.
    in_place = path.exists() and not path.is_file()
    flags = os.O_WRONLY | (0 if in_place else os.O_CREAT | os.O_EXCL)
    try:
        with nullcontext(path) if in_place else replacing(path.resolve()) as target:
            descriptor = os.open(target, flags, 0o600 if private else 0o666)
            with os.fdopen(descriptor, "w", encoding="utf-8", newline="") as stream:
                yield stream
    except OSError as error:
        raise InvalidInput(f"{path}: not written: {error.strerror}") from None


def write_private_file(file: Path, text: str) -> None:
    """A new file that only its owner can read."""
    with os.fdopen(os.open(file, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600), "w") as stream:
        stream.write(text)
        stream.flush()
        os.fsync(stream.fileno())


def data_folder(name: Literal["schemas", "admission_rules", "packets"]) -> Path:
    """The folder inside an installed wheel, or at the top of a checkout."""
    package = Path(__file__).parent
    packaged = package / "_data" / name
    return packaged if packaged.is_dir() else package.parent / name
