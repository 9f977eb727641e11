"""Derive a call from a guarded tool's real arguments, and describe those arguments to the host.

The host's recipe says how each field of the call follows from the arguments, so a model cannot claim one
thing and do another. An approval is tied to the description, so different arguments must never look alike.
"""

import inspect
import json
import math
import re
from collections.abc import Callable, Iterable, Mapping, Set
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import partial
from pathlib import PurePath
from string import Formatter
from typing import Any
from uuid import UUID

from pydantic import AnyUrl, Secret, SecretBytes, SecretStr

from memstore.authorize.call import read_amount
from memstore.model.errors import InvalidInput
from memstore.model.limits import MAX_MEMORY_BYTES, MAX_NESTING
from memstore.values.leaves import members

# Types whose `str` is the whole of their value.
SCALARS = (str, int, float, Decimal, UUID, PurePath, date, time, timedelta, AnyUrl)
_TYPE = "$type"
# Python refuses to print an integer that is much longer.
_LONGEST_INT_BITS = 8192
_OPTIONAL = frozenset({"amount", "currency", "principal"})
_FORMATTER = Formatter()

Arguments = Mapping[str, Any]
Reader = Callable[[Arguments], Any]


def describe(arguments: Arguments) -> dict[str, Any]:
    """The arguments as JSON, in which a value of any other type is tagged with that type's name."""
    described = {}
    for name, value in arguments.items():
        try:
            described[name] = _describe(value, MAX_NESTING)
        except TypeError:
            raise InvalidInput(
                f"the call needs approval, but its argument `{name}` is not plain data that the host can be "
                "shown; if a framework supplies it, name it in the guard's `ignore`"
            ) from None
    if len(canonical(described)) > MAX_MEMORY_BYTES:
        raise InvalidInput(f"the arguments are past the limit of {MAX_MEMORY_BYTES} bytes for an approval")
    return described


def canonical(data: Any) -> str:
    return json.dumps(data, sort_keys=True, separators=(",", ":"))


def untagged(described: Any, hide: Callable[[Any], str]) -> Any:
    """One argument with the names of its types left out, and `hide` in place of each of pydantic's secrets.

    Arguments may now look alike, but each value stands under its own name, where a detector expects it.
    """
    if isinstance(described, list):
        return [untagged(item, hide) for item in described]
    if not isinstance(described, dict):
        return described
    if _TYPE not in described:
        return {key: untagged(item, hide) for key, item in described.items()}
    kind, value = described[_TYPE], untagged(described["value"], hide)
    if kind in ("bytes", "bytearray"):
        return bytes.fromhex(value).decode(errors="replace")
    return hide(value) if kind in ("Secret", "SecretStr", "SecretBytes") else value


def _describe(value: Any, room: int) -> Any:
    """Raises `TypeError` if the value has no faithful description."""
    if room < 0 or (isinstance(value, int) and value.bit_length() > _LONGEST_INT_BITS):
        raise TypeError
    if isinstance(value, Enum):
        return _tagged(value, _describe(value.value, room - 1))
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, SCALARS):
        return _tagged(value, str(value))
    if isinstance(value, bytes | bytearray):
        return _tagged(value, value.hex())
    if isinstance(value, list | tuple):
        return [_describe(item, room - 1) for item in value]
    if isinstance(value, Set):
        return _tagged(value, sorted((_describe(item, room - 1) for item in value), key=canonical))
    if isinstance(value, Mapping):
        if _TYPE not in value and all(isinstance(key, str) for key in value):
            return {key: _describe(item, room - 1) for key, item in value.items()}
        return _tagged(value, sorted((_describe(pair, room - 1) for pair in value.items()), key=canonical))
    if isinstance(value, Secret | SecretStr | SecretBytes):
        return _tagged(value, _describe(value.get_secret_value(), room - 1))
    # Not `model_dump`: it leaves out excluded fields, and prints every secret as the same stars.
    if (named := members(value)) is None:
        raise TypeError
    return _tagged(value, _describe(named, room - 1))


def _tagged(value: object, description: Any) -> dict[str, Any]:
    return {_TYPE: type(value).__qualname__, "value": description}


class Tool:
    """A function, and how each field of its calls follows from its arguments. A bad recipe fails here."""

    def __init__(
        self, function: Callable[..., Any], recipe: Arguments, ignore: Iterable[str], values: Iterable[str]
    ) -> None:
        self.name: str = getattr(function, "__name__", type(function).__name__)
        self._function, self._signature = function, inspect.signature(function)
        self._ignored = set(self._require(ignore, "ignore"))
        self._ignored |= {"self", "cls"} & set(list(self._signature.parameters)[:1])
        # The arguments in which a ref becomes its value.
        self.values = self._require(values, "values")
        if hidden := self._ignored.intersection(self.values):
            raise self._error(
                "values", f"names `{min(hidden)}`, which is ignored, so no approval would show it"
            )
        if self.values and (inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)):
            raise self._error("values", "needs a tool that returns its result whole, and not a generator")
        self._readers = {
            field: self._reader(source, field)
            for field, source in recipe.items()
            if source is not None or field not in _OPTIONAL
        }

    def bind(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Arguments:
        """The arguments by name and with their defaults, so that one call has one form."""
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return bound.arguments

    def applied(self, arguments: Arguments) -> partial[Any]:
        """The function, ready to be called with these arguments."""
        bound = self._signature.bind_partial()
        bound.arguments.update(arguments)
        return partial(self._function, *bound.args, **bound.kwargs)

    def fields(self, arguments: Arguments) -> dict[str, Any]:
        fields = {field: read(arguments) for field, read in self._readers.items()}
        return {field: self._text(value, field) for field, value in fields.items() if value is not None}

    def shown(self, arguments: Arguments) -> Arguments:
        """The arguments that an approval shows and is bound to."""
        return {name: value for name, value in arguments.items() if name not in self._ignored}

    def by_name(self, function: Callable[..., Any], what: str) -> Reader:
        """Call `function` with those of the tool's arguments that it names, or all if it takes `**`."""
        parameters = inspect.signature(function).parameters.values()
        if any(p.kind is p.VAR_KEYWORD for p in parameters):
            return lambda arguments: function(**arguments)
        wanted = [p for p in parameters if p.default is p.empty or p.name in self._signature.parameters]
        self._require((p.name for p in wanted), what)
        positional = [p.name for p in wanted if p.kind is p.POSITIONAL_ONLY]
        named = [p.name for p in wanted if p.kind is not p.POSITIONAL_ONLY]
        return lambda arguments: function(
            *(arguments[name] for name in positional), **{name: arguments[name] for name in named}
        )

    def _reader(self, source: object, field: str) -> Reader:
        if callable(source):
            return self.by_name(source, field)
        if isinstance(source, str) and ("{" in source or "}" in source):
            return self._template(source, field)
        if field == "amount" and read_amount(source) is None:
            raise self._error(field, 'must be a number, a template such as "{amount}", or a function')
        if field != "amount" and not isinstance(source, str):
            raise self._error(field, "must be a string or a function")
        return lambda arguments: source

    def _template(self, template: str, field: str) -> Reader:
        try:
            parts = list(_FORMATTER.parse(template))
        except ValueError:
            raise self._error(field, "has an unmatched brace") from None
        # "{amount:.0f}" would have one amount authorized and another paid.
        if any(spec or conversion for _, _, spec, conversion in parts):
            raise self._error(field, "must not format or convert an argument")
        self._require((re.split(r"[.\[]", name)[0] for _, name, _, _ in parts if name is not None), field)

        def read(arguments: Arguments) -> str | None:
            text = ""
            for literal, name, _, _ in parts:
                value = "" if name is None else self._look_up(name, arguments, field)
                if value is None and field in _OPTIONAL:
                    return None
                text += literal + self._text(value, field)
            return text

        return read

    def _look_up(self, name: str, arguments: Arguments, field: str) -> Any:
        with suppress(AttributeError, LookupError, TypeError):
            return _FORMATTER.get_field(name, (), arguments)[0]
        raise self._error(field, f"reads `{name}`, which the arguments do not have")

    def _text(self, value: object, field: str) -> str:
        if isinstance(value, Enum):
            value = value.value
        # The text of a list of paths would match a wildcard by its first item alone.
        if not isinstance(value, SCALARS):
            raise self._error(field, f"needs one string or number, not {type(value).__name__}")
        return str(value)

    def _require(self, names: Iterable[str], what: str) -> list[str]:
        names = [names] if isinstance(names, str) else list(names)
        for name in names:
            if name not in self._signature.parameters:
                raise self._error(what, f"names `{name}`, which is not a parameter of the tool")
        return names

    def _error(self, field: str, problem: str) -> InvalidInput:
        return InvalidInput(f"guard of {self.name}: `{field}` {problem}")
