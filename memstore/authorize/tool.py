"""Derive a call from a tool's real arguments, by a recipe that the host wrote."""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from enum import Enum
from string import Formatter
from typing import Any

from memstore.authorize.amounts import read_amount
from memstore.authorize.arguments import SCALARS
from memstore.errors import InvalidInput

Arguments = Mapping[str, Any]
Reader = Callable[[Arguments], Any]

_OPTIONAL = frozenset({"amount", "currency", "principal"})
_FORMATTER = Formatter()


class Tool:
    """A function, and how each field of its calls follows from its arguments. A bad recipe fails here."""

    def __init__(
        self,
        function: Callable[..., Any],
        recipe: Mapping[str, Any],
        ignore: Iterable[str],
        values: Iterable[str] = (),
    ) -> None:
        self.name: str = getattr(function, "__name__", type(function).__name__)
        self._signature = inspect.signature(function)
        self._ignored = {ignore} if isinstance(ignore, str) else set(ignore)
        self._require(self._ignored, "ignore")
        self._ignored |= {"self", "cls"} & set(list(self._signature.parameters)[:1])
        # The arguments in which a ref becomes its value.
        self.values = [values] if isinstance(values, str) else list(values)
        self._require(self.values, "values")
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

    def as_call(self, arguments: Arguments) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The reverse of `bind`."""
        bound = self._signature.bind_partial()
        bound.arguments.update(arguments)
        return bound.args, bound.kwargs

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
        try:
            return _FORMATTER.get_field(name, (), arguments)[0]
        except (AttributeError, LookupError, TypeError):
            pass
        raise self._error(field, f"reads `{name}`, which the arguments do not have")

    def _text(self, value: object, field: str) -> str:
        if isinstance(value, Enum):
            value = value.value
        # The text of a list of paths would match a wildcard by its first item alone.
        if not isinstance(value, SCALARS):
            raise self._error(field, f"needs one string or number, not {type(value).__name__}")
        return str(value)

    def _require(self, names: Iterable[str], what: str) -> None:
        for name in names:
            if name not in self._signature.parameters:
                raise self._error(what, f"names `{name}`, which is not a parameter of the tool")

    def _error(self, field: str, problem: str) -> InvalidInput:
        return InvalidInput(f"guard of {self.name}: `{field}` {problem}")
