"""Bytes to text, for every reader, and small text files."""

import json
from pathlib import Path

from memstore.errors import InvalidInput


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
