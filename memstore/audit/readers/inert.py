"""Read the data in pickle and MessagePack without running any of it. Both raise only `ValueError`."""

import io
import pickletools
import struct
import warnings
from typing import Any

from memstore.audit.readers.decoding import decode, is_binary
from memstore.audit.values import as_text, keep_repeats
from memstore.limits import MAX_NESTING

_MAX_DEPTH = 2 * MAX_NESTING
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_MAX_GROWTH = 20


def from_pickle(data: bytes) -> Any:
    """Rebuild dicts, lists and scalars from the opcodes. An object is a list: its arguments, its state."""
    machine = _Machine()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Old string opcodes warn about their escapes.
            for opcode, argument, _ in pickletools.genops(data):
                machine.step(opcode, argument)
        return _Copier(_MAX_GROWTH * len(data)).copy(machine.result, 0)
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
        pass
    raise ValueError("not a readable pickle")


class _Pairs(list[Any]):
    """A dict's keys and values in turn. Hashing a key that is not yet checked could take for ever."""


class _Machine:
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


_NUMBERS = dict(zip(range(0xCA, 0xD4), "fdBHIQbhiq", strict=True))
_SIZED = {
    **{0xC4 + step: ("bytes", code) for step, code in enumerate("BHI")},
    **{0xC7 + step: ("extension", code) for step, code in enumerate("BHI")},
    **{0xD9 + step: ("text", code) for step, code in enumerate("BHI")},
    **{0xDC + step: ("list", code) for step, code in enumerate("HI")},
    **{0xDE + step: ("map", code) for step, code in enumerate("HI")},
}


def from_msgpack(data: bytes, depth: int = 0) -> Any:
    stream = io.BytesIO(data)
    value = _unpack(stream, depth)
    if stream.read(1):
        raise ValueError("not readable MessagePack")
    return value


def _take(stream: io.BytesIO, size: int) -> bytes:
    data = stream.read(size)
    if len(data) < size:
        raise ValueError("not readable MessagePack")
    return data


def _number(stream: io.BytesIO, code: str) -> Any:
    return struct.unpack(">" + code, _take(stream, struct.calcsize(">" + code)))[0]


def _unpack(stream: io.BytesIO, depth: int) -> Any:
    tag = _take(stream, 1)[0]
    if depth > _MAX_DEPTH or tag == 0xC1:
        raise ValueError("not readable MessagePack")
    if tag < 0x80 or tag >= 0xE0:
        return tag if tag < 0x80 else tag - 256
    if tag in (0xC0, 0xC2, 0xC3):
        return None if tag == 0xC0 else tag == 0xC3
    if tag in _NUMBERS:
        return _number(stream, _NUMBERS[tag])
    if tag in _SIZED:
        kind, size = _SIZED[tag][0], _number(stream, _SIZED[tag][1])
    elif tag >= 0xD4:
        kind, size = "extension", 1 << (tag - 0xD4)
    else:
        kind, size = ("text", tag & 0x1F) if tag >= 0xA0 else ("list" if tag >= 0x90 else "map", tag & 0x0F)

    if kind == "list":
        return [_unpack(stream, depth + 1) for _ in range(size)]
    if kind == "map":
        return _mapping([_unpack(stream, depth + 1) for _ in range(2 * size)])
    if kind == "extension":
        # LangGraph packs an object's class name and fields as MessagePack again.
        payload = _take(stream, size + 1)[1:]
        try:
            return from_msgpack(payload, depth + 1)
        except ValueError:
            return _text_or_none(payload)
    data = _take(stream, size)
    return decode(data) if kind == "text" else _text_or_none(data)
