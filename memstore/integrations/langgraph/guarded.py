"""Put the gate in front of a LangGraph store that you already have."""

import copy
import functools
from collections.abc import Generator, Iterable
from typing import Any, TypeVar

from langgraph.store.base import BaseStore, GetOp, Item, ListNamespacesOp, Op, PutOp, Result, SearchOp

from memstore.admission.gate import Gate, gate_or_default
from memstore.integrations.langgraph import operations
from memstore.model.classes import MARKER
from memstore.model.errors import InvalidInput
from memstore.values.putting_back import may_hold_marker

T = TypeVar("T")
# Yields batches for the inner store and is sent their results, so that sync and async share one logic.
Steps = Generator[list[Op], list[Any], T]


class GuardedStore(BaseStore):
    """Judges each put before `store` gets it, and withholds the values in what `store` returns.

    Values are copied both ways: `InMemoryStore` shares what it holds, and a change to that meets no gate.
    """

    def __init__(
        self, store: BaseStore, gate: Gate | None = None, *, on_refusal: operations.OnRefusal | None = None
    ) -> None:
        if not isinstance(store, BaseStore):
            raise InvalidInput(f"this needs a LangGraph store, not {type(store).__name__}")
        self._store, self._on_refusal = store, on_refusal
        self._gate = gate_or_default(gate)
        self.supports_ttl = store.supports_ttl
        self.ttl_config = store.ttl_config

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        steps = self._steps(list(ops))
        request = next(steps)
        while True:
            results = self._store.batch(request)
            try:
                request = steps.send(results)
            except StopIteration as done:
                return list(done.value)

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        steps = self._steps(list(ops))
        request = next(steps)
        while True:
            results = await self._store.abatch(request)
            try:
                request = steps.send(results)
            except StopIteration as done:
                return list(done.value)

    def _steps(self, ops: list[Op]) -> Steps[list[Result]]:
        """The writes go in the last batch, so a refusal leaves the store as it was."""
        answers: dict[int, Result] = {}
        passed: dict[int, Op] = {}
        for index, op in enumerate(ops):
            if self._gate.mode.protective and any(MARKER.search(str(name)) for name in _names(op)):
                raise InvalidInput("a key or label that was withheld cannot name an item")
            if isinstance(op, SearchOp) and op.filter and self._gate.mode.protective:
                answers[index] = yield from self._filtered(op)
            elif not isinstance(op, PutOp):
                passed[index] = op
        puts = {index: op for index, op in enumerate(ops) if isinstance(op, PutOp)}
        answers |= dict.fromkeys(puts)
        with operations.reported(self._on_refusal):
            for index, op in puts.items():
                puts[index] = yield from self._admitted(op)
            passed = dict(sorted((passed | puts).items()))
        results = yield list(passed.values())
        answers.update(zip(passed, map(self._shown, results), strict=True))
        return [self._with_names_withheld(op, answers[index]) for index, op in enumerate(ops)]

    def _with_names_withheld(self, op: Op, result: Any) -> Any:
        """A key or label from before the gate may hold a value. It is withheld unless the caller gave it."""
        if not isinstance(result, list) or not self._gate.mode.protective:
            return result
        given = _names(op)
        shown = functools.cache(lambda name: name if name in given else self._gate.screen_read(name))
        if isinstance(op, ListNamespacesOp):
            return [tuple(map(shown, labels)) for labels in result]
        for item in result:
            item.key, item.namespace = shown(item.key), tuple(map(shown, item.namespace))
        return result

    def _admitted(self, op: PutOp) -> Steps[PutOp]:
        if op.value is None:
            return op
        previous = None
        # The stored item is needed only to put a withheld value back in place of its marker.
        if may_hold_marker(op.value):
            (previous,) = yield [GetOp(op.namespace, op.key, refresh_ttl=False)]
        value = self._gate.screen_write(
            op.value,
            namespace="/".join(map(str, op.namespace)),
            key=str(op.key),
            previous=previous and previous.value,
        )
        return op._replace(value=copy.deepcopy(dict(value)) if self._gate.mode.protective else value)

    def _filtered(self, op: SearchOp) -> Steps[list[Item]]:
        """The inner store would match the filter against the values, and so confirm a guess at one."""
        operations.check_window(op.offset, op.limit)
        wanted = operations.compile_filter(op.filter)
        narrowed, size = _narrowing(op.filter or {}) or None, op.offset + op.limit
        # Always from the start: a store may order items that were written together differently on each page.
        while True:
            (page,) = yield [op._replace(filter=narrowed, offset=0, limit=size, refresh_ttl=False)]
            matches = (item for item in map(self._shown, page) if wanted(item.value))
            found = operations.window(matches, 0, op.offset + op.limit)
            if len(found) == op.offset + op.limit or len(page) < size:
                break
            size *= 8
        found = operations.window(found, op.offset, op.limit)
        if found and op.refresh_ttl and self.supports_ttl:
            yield [GetOp(item.namespace, item.key) for item in found]
        return found

    def _shown(self, result: Any) -> Any:
        if isinstance(result, list):
            return list(map(self._shown, result))
        if not isinstance(result, Item) or not self._gate.mode.protective:
            return result
        item = copy.copy(result)
        item.value = copy.deepcopy(self._gate.screen_read(result.value))
        return item


def _names(op: Op) -> tuple[str, ...]:
    """The labels and the key that an operation gives."""
    if isinstance(op, ListNamespacesOp):
        return tuple(label for condition in op.match_conditions or () for label in condition.path)
    return op.namespace_prefix if isinstance(op, SearchOp) else (*op.namespace, op.key)


def _narrowing(wanted: dict[str, Any]) -> dict[str, Any]:
    """The part of a filter that the inner store can apply without dropping a match of the withheld form."""
    return {
        key: value
        for key, value in wanted.items()
        if all(map(str.isidentifier, str(key).split(".")))
        and isinstance(value, str | int)
        and not MARKER.search(str(value))
    }
