"""Both stores match a filter, cut a page and report a refused put in the same way, which is here."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from langgraph.prebuilt.tool_node import ToolInvocationError
from langgraph.store.base import MatchCondition

from memstore.admission.decision import Decision
from memstore.model.errors import AdmissionRefused, InvalidInput, InvalidMemory

T = TypeVar("T")
Test = Callable[[Any], bool]
OnRefusal = Callable[[Decision], object]


def _ordered(compare: Callable[[Any, Any], bool], value: Any, bound: Any) -> bool:
    """Numbers, or else strings such as ISO dates. What cannot be compared does not match."""
    with suppress(TypeError, ValueError, OverflowError):
        return compare(float(value), float(bound))
    return isinstance(value, str) and isinstance(bound, str) and compare(value, bound)


_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "$eq": operator.eq,
    "$ne": operator.ne,
    "$gt": partial(_ordered, operator.gt),
    "$gte": partial(_ordered, operator.ge),
    "$lt": partial(_ordered, operator.lt),
    "$lte": partial(_ordered, operator.le),
}


def compile_filter(wanted: Mapping[str, Any] | None) -> Test:
    """A test of a whole value. An unknown operator is an error even if there is nothing to test."""
    if not isinstance(wanted, Mapping | None):
        raise InvalidInput(f"a filter must be a dict, not {type(wanted).__name__}")
    return _has_all(wanted or {})


def _has_all(wanted: Mapping[str, Any]) -> Test:
    tests = {key: _compile(inner) for key, inner in wanted.items()}
    return lambda value: isinstance(value, Mapping) and all(test(_at(value, k)) for k, test in tests.items())


def _at(value: Any, key: str) -> Any:
    """A key that is not there as written is a path with dots, as LangGraph's SQLite store reads it."""
    if key in value or not isinstance(key, str):
        return value.get(key)
    outer, _, inner = key.partition(".")
    return _at(value[outer], inner) if isinstance(value.get(outer), Mapping) else None


def _compile(wanted: Any) -> Test:
    if isinstance(wanted, list | tuple):
        tests = list(map(_compile, wanted))
        return lambda value: (
            isinstance(value, list | tuple)
            and len(value) == len(tests)
            and all(map(operator.call, tests, value))
        )
    if not isinstance(wanted, Mapping):
        return lambda value: bool(value == wanted)
    if not any(str(key).startswith("$") for key in wanted):
        return _has_all(wanted)
    if not wanted.keys() <= _OPERATORS.keys():
        raise InvalidInput(f"a filter's operators must be among {', '.join(_OPERATORS)}")
    return lambda value: all(_OPERATORS[name](value, bound) for name, bound in wanted.items())


def meets(labels: tuple[str, ...], condition: MatchCondition) -> bool:
    if condition.match_type not in ("prefix", "suffix"):
        raise InvalidInput("a namespace is matched by `prefix` or `suffix`")
    step = 1 if condition.match_type == "prefix" else -1
    pairs = zip(labels[::step], condition.path[::step], strict=False)
    return len(labels) >= len(condition.path) and all(wanted in ("*", label) for label, wanted in pairs)


def check_window(offset: int, limit: int) -> None:
    if not all(isinstance(number, int) and number >= 0 for number in (offset, limit)):
        raise InvalidInput("`offset` and `limit` must be whole numbers, at least 0")


def window(found: Iterable[T], offset: int, limit: int) -> list[T]:
    check_window(offset, limit)
    return list(islice(islice(found, offset, None), limit))


class _RefusedPut(AdmissionRefused, ToolInvocationError):
    """By default a `ToolNode` shows the model this one kind of error, and lets any other end the run."""

    def __init__(self, decision: Decision) -> None:
        advice = " Leave out what is sensitive, or note only where it is kept." if decision.fix else ""
        self.decision, self.message = decision, f"{decision.summary()}. Nothing was stored.{advice}"
        Exception.__init__(self, decision.summary())


class _InvalidPut(_RefusedPut, InvalidMemory):
    pass


@contextmanager
def reported(on_refusal: OnRefusal | None) -> Iterator[None]:
    try:
        yield
    except AdmissionRefused as refusal:
        if on_refusal is None:
            kind = _InvalidPut if isinstance(refusal, InvalidMemory) else _RefusedPut
            raise kind(refusal.decision) from None
        on_refusal(refusal.decision)
