"""Write long results: a file whole or not at all, and JSON an item at a time."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from memstore.errors import InvalidInput


@contextmanager
def replacing(path: Path, *, private: bool = False) -> Iterator[TextIO]:
    """A stream whose content takes the file's place once the block ends without an error."""
    # A device or a pipe, such as /dev/stdout, is written to and not replaced.
    in_place = path.exists() and not path.is_file()
    target = path if in_place else path.resolve()
    partial = target if in_place else target.with_name(f".{target.name}.{os.urandom(4).hex()}.partial")
    flags = os.O_WRONLY | (0 if in_place else os.O_CREAT | os.O_EXCL)
    try:
        descriptor = os.open(partial, flags, 0o600 if private else 0o666)
        with os.fdopen(descriptor, "w", encoding="utf-8", newline="") as stream:
            yield stream
        if not in_place:
            partial.replace(target)
    except OSError as error:
        raise InvalidInput(f"{path}: not written: {error.strerror}") from None
    finally:
        if not in_place:
            partial.unlink(missing_ok=True)


def write_array(items: Iterable[object], out: TextIO, indent: str = "  ") -> None:
    separator = "["
    for item in items:
        out.write(f"{separator}\n{indent}  {json.dumps(item)}")
        separator = ","
    out.write("[]" if separator == "[" else f"\n{indent}]")
