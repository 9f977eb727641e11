"""Read the data in pickle and MessagePack without running any of it. Both raise only `ValueError`."""

import pickletools
import warnings
from itertools import chain
from typing import Any, NamedTuple

import msgpack

from memstore.audit.readers.decoding import MARK_BAD_BYTES, decode, is_binary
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
