"""Turn other people's bytes into text and plain data, without running any of it.

A byte that the encoding does not allow is marked, so that its record can be reported. Pickle and MessagePack
are rebuilt as dicts, lists and scalars: no class is looked up, and bad data raises only `ValueError`.
"""

import codecs
import io
import pickletools
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, BinaryIO

import msgpack

from memstore.model.errors import InvalidInput
from memstore.model.limits import MAX_NESTING
from memstore.sources.archives import PastLimit
from memstore.sources.fields import BAD_BYTE, as_text, keep_repeats

# The longest line, and the longest document of a format that must be read whole.
MAX_CHARS = 256 * 1024 * 1024
_TOO_LONG = f"a line or a document is past the limit of {MAX_CHARS:,} characters; use JSON Lines"

MARK_BAD_BYTES = "memstore.mark"
codecs.register_error(MARK_BAD_BYTES, lambda error: (BAD_BYTE, getattr(error, "end", 0)))

_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")

_MAX_DEPTH = 2 * MAX_NESTING
# What these opcodes give. A class or a function is not even named.
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "GLOBAL": None, "STACK_GLOBAL": None}
_MAX_GROWTH = 20


def encoding_named(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name).read()
        codecs.decode(b"\xff", name, "replace")
    except (LookupError, ValueError):
        raise InvalidInput("--encoding must name a text encoding, such as cp1252 or cp949") from None
    # Without a mark, Python's streams refuse these two instead of assuming a byte order.
    name = codecs.lookup(name).name
    return f"{name}-le" if name in ("utf-16", "utf-32") else name


def decode(data: bytes, encoding: str = "utf-8") -> str:
    return data.decode(encoding, MARK_BAD_BYTES).removeprefix("\ufeff")


def is_binary(text: str, encoding: str = "utf-8") -> bool:
    """One byte in ten of ciphertext is a control character. Text may hold a stray one."""
    # Read two or four bytes at a time it has few of those, and bad units instead. One may be a cut character.
    if encoding.endswith(("-le", "-be")) and text.count(BAD_BYTE) > 1:
        return True
    controls = len(_CONTROL.findall(text))
    return controls > 1 and controls > len(text) / 25


def lines(stream: BinaryIO, encoding: str) -> Iterator[str]:
    """They end at LF, CRLF or CR, and not at U+2028, which JSON writers leave raw. It closes the stream."""
    with io.TextIOWrapper(stream, encoding, MARK_BAD_BYTES, newline=None) as text:
        while line := text.readline(MAX_CHARS):
            if len(line) == MAX_CHARS:
                raise PastLimit(_TOO_LONG)
            # Files that were joined with `cat` have a mark at the start of each.
            yield line.removeprefix("\ufeff")


def whole(lines: Iterable[str]) -> str:
    text = io.StringIO()
    for line in lines:
        if text.tell() + len(line) > MAX_CHARS:
            raise PastLimit(_TOO_LONG)
        text.write(line)
    return text.getvalue()


def from_pickle(data: bytes) -> Any:
    """Rebuild dicts, lists and scalars from the opcodes. An object is a list: its arguments, its state."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Old string opcodes warn about their escapes.
            return _as_tree(_follow_opcodes(data), _MAX_GROWTH * len(data))
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
        raise ValueError("not a readable pickle") from None


def from_msgpack(data: bytes) -> Any:
    return _as_tree(_unpack(data), _MAX_GROWTH * len(data))


def _unpack(data: bytes) -> Any:
    """A timestamp becomes its seconds."""
    options = {"strict_map_key": False, "unicode_errors": MARK_BAD_BYTES, "timestamp": 1}
    return msgpack.unpackb(data, object_pairs_hook=lambda pairs: _Pairs(chain(*pairs)), **options)


class _Pairs(list[Any]):
    """A dict's keys and values in turn. Hashing a key that is not yet checked could take for ever."""


def _follow_opcodes(data: bytes) -> Any:
    """As pickle's stack machine would, but it builds only plain data."""
    stack: list[Any] = []
    below_marks: list[list[Any]] = []
    memo: dict[Any, Any] = {}
    for opcode, argument, _ in pickletools.genops(data):
        match opcode.name:
            case "MARK":
                below_marks.append(stack)
                stack = []
            case "MEMOIZE" | "PUT" | "BINPUT" | "LONG_BINPUT":
                memo[len(memo) if argument is None else argument] = stack[-1]
            case "GET" | "BINGET" | "LONG_BINGET":
                stack.append(memo[argument])
            case "DUP":
                stack.append(stack[-1])
            case "STOP":
                break
            case _:
                wanted, marked = opcode.stack_before, []
                if pickletools.markobject in wanted:
                    wanted = wanted[: wanted.index(pickletools.markobject)]
                    marked, stack = stack, below_marks.pop()
                value = _built(opcode, argument, [stack.pop() for _ in wanted][::-1] + marked)
                if opcode.stack_after:
                    stack.append(value)
    return stack.pop()


def _built(opcode: pickletools.OpcodeInfo, argument: Any, operands: list[Any]) -> Any:
    if opcode.name in ("APPEND", "APPENDS", "ADDITEMS", "BUILD", "SETITEM", "SETITEMS"):
        target, *added = operands
        target.extend([_Pairs(added)] if "SET" in opcode.name and not isinstance(target, _Pairs) else added)
        return target
    if opcode.name in ("EMPTY_DICT", "DICT"):
        return _Pairs(operands)
    return _CONSTANTS.get(opcode.name, argument if opcode.arg and not opcode.stack_before else operands)


def _as_tree(root: Any, budget: int) -> Any:
    """Turn shared and circular references into a plain tree of limited size."""

    def copy(value: Any, depth: int) -> Any:
        nonlocal budget
        budget -= 1 + (len(value) if isinstance(value, str | bytes | bytearray) else 0)
        if budget < 0 or depth > _MAX_DEPTH or (isinstance(value, int) and value.bit_length() > 1000):
            raise ValueError("too large")
        if isinstance(value, msgpack.ExtType):
            with suppress(ValueError):  # LangGraph packs an object's class and fields as MessagePack again.
                return copy(_unpack(value.data), depth + 1)
            value = value.data
        if isinstance(value, bytes | bytearray):
            return None if is_binary(text := decode(bytes(value))) else text
        if not isinstance(value, list):
            return value
        items = [copy(item, depth + 1) for item in value]
        if isinstance(value, _Pairs):
            return keep_repeats(list(zip(map(as_text, items[::2]), items[1::2], strict=True)))
        return items

    return copy(root, 0)
