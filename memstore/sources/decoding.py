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
from itertools import chain
from typing import Any, BinaryIO, NamedTuple

import msgpack

from memstore.model.errors import InvalidInput
from memstore.model.limits import MAX_NESTING
from memstore.sources.fields import BAD_BYTE, as_text, keep_repeats

# The longest line, and the longest document of a format that must be read whole.
MAX_CHARS = 256 * 1024 * 1024

MARK_BAD_BYTES = "memstore.mark"
codecs.register_error(MARK_BAD_BYTES, lambda error: (BAD_BYTE, getattr(error, "end", 0)))

_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")

_MAX_DEPTH = 2 * MAX_NESTING
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_MAX_GROWTH = 20


class TooLarge(Exception):
    """A line or a document is longer than `MAX_CHARS`."""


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
    """They end at LF, CRLF or CR, and not at U+2028, which JSON writers leave raw."""
    text = io.TextIOWrapper(stream, encoding, MARK_BAD_BYTES, newline=None)
    while line := text.readline(MAX_CHARS):
        if len(line) == MAX_CHARS:
            raise TooLarge
        # Files that were joined with `cat` have a mark at the start of each.
        yield line.removeprefix("\ufeff")


def whole(lines: Iterable[str]) -> str:
    text = io.StringIO()
    for line in lines:
        if text.tell() + len(line) > MAX_CHARS:
            raise TooLarge
        text.write(line)
    return text.getvalue()


def from_pickle(data: bytes) -> Any:
    """Rebuild dicts, lists and scalars from the opcodes. An object is a list: its arguments, its state."""
    reader = _PickleReader()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Old string opcodes warn about their escapes.
            for opcode, argument, _ in pickletools.genops(data):
                reader.step(opcode, argument)
        return _Copier(_MAX_GROWTH * len(data)).copy(reader.result, 0)
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
        pass
    raise ValueError("not a readable pickle")


def from_msgpack(data: bytes) -> Any:
    return _Copier(_MAX_GROWTH * len(data)).copy(_unpack(data), 0)


def _unpack(data: bytes) -> Any:
    return msgpack.unpackb(
        data,
        object_pairs_hook=lambda pairs: _Pairs(chain.from_iterable(pairs)),
        ext_hook=_Extension,
        strict_map_key=False,
        unicode_errors=MARK_BAD_BYTES,
        timestamp=1,  # as seconds
    )


class _Extension(NamedTuple):
    code: int
    payload: bytes


class _Pairs(list[Any]):
    """A dict's keys and values in turn. Hashing a key that is not yet checked could take for ever."""


class _PickleReader:
    """Follows pickle's opcodes as its stack machine would, but builds only plain data."""

    def __init__(self) -> None:
        self.result: Any = None
        self._stack: list[Any] = []
        self._below_marks: list[list[Any]] = []
        self._memo: dict[int, Any] = {}

    def step(self, opcode: pickletools.OpcodeInfo, argument: Any) -> None:
        name, stack = opcode.name, self._stack
        if name == "MARK":
            self._below_marks.append(stack)
            self._stack = []
        elif name in ("MEMOIZE", "PUT", "BINPUT", "LONG_BINPUT"):
            self._memo[len(self._memo) if argument is None else argument] = stack[-1]
        elif name in ("GET", "BINGET", "LONG_BINGET"):
            stack.append(self._memo[argument])
        elif name == "DUP":
            stack.append(stack[-1])
        elif name == "STOP":
            self.result = stack.pop()
        else:
            self._build(opcode, argument, self._operands(opcode))

    def _operands(self, opcode: pickletools.OpcodeInfo) -> list[Any]:
        wanted, marked = opcode.stack_before, []
        if pickletools.markobject in wanted:
            wanted = wanted[: wanted.index(pickletools.markobject)]
            marked, self._stack = self._stack, self._below_marks.pop()
        return [self._stack.pop() for _ in wanted][::-1] + marked

    def _build(self, opcode: pickletools.OpcodeInfo, argument: Any, operands: list[Any]) -> None:
        name = opcode.name
        value: Any
        if name in ("APPEND", "APPENDS", "ADDITEMS", "BUILD"):
            value = operands[0]
            value.extend(operands[1:])
        elif name in ("SETITEM", "SETITEMS"):
            value = operands[0]
            value.extend(operands[1:] if isinstance(value, _Pairs) else [_Pairs(operands[1:])])
        elif name in ("EMPTY_DICT", "DICT"):
            value = _Pairs(operands)
        elif name in ("GLOBAL", "STACK_GLOBAL"):
            value = None  # A class or a function is not even named.
        elif name in _CONSTANTS:
            value = _CONSTANTS[name]
        else:
            value = argument if opcode.arg and not opcode.stack_before else operands
        if opcode.stack_after:
            self._stack.append(value)


class _Copier:
    """Turns shared and circular references into a plain tree of limited size."""

    def __init__(self, budget: int) -> None:
        self._budget = budget

    def copy(self, value: Any, depth: int) -> Any:
        self._budget -= 1 + (len(value) if isinstance(value, str | bytes | bytearray) else 0)
        if self._budget < 0 or depth > _MAX_DEPTH:
            raise ValueError("too large")
        if isinstance(value, _Extension):
            try:  # LangGraph packs an object's class name and fields as MessagePack again.
                return self.copy(_unpack(value.payload), depth + 1)
            except ValueError:
                return _text_or_none(value.payload)
        if isinstance(value, list):
            items = [self.copy(item, depth + 1) for item in value]
            return _mapping(items) if isinstance(value, _Pairs) else items
        if isinstance(value, int) and value.bit_length() > 1000:
            raise ValueError("too large")
        return _text_or_none(bytes(value)) if isinstance(value, bytes | bytearray) else value


def _mapping(items: list[Any]) -> dict[str, Any]:
    return keep_repeats([(as_text(key), item) for key, item in zip(items[::2], items[1::2], strict=True)])


def _text_or_none(data: bytes) -> str | None:
    text = decode(data)
    return None if is_binary(text) else text
