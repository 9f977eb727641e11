"""Two implementations of LangGraph's `BaseStore`, so that a graph's long-term memory meets the gate.

`GatedStore` keeps the items in memstore: a key is a memory's id, and a value is its `metadata`.
`GuardedStore` stands in front of a store that you already have. Both match a filter, cut a page and report a
refused put in the same way.
"""

import asyncio
import copy
import logging
import operator
import re
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from itertools import islice
from typing import Any, TypeVar

from memstore.admission.decision import Decision, Outcome
from memstore.admission.gate import Gate, gate_or_default
from memstore.integrations.tools import is_gone
from memstore.model import errors, item_names
from memstore.model.classes import MARKER
from memstore.model.fields import EditedFields, Put, StoredMemory
from memstore.model.limits import MAX_QUERY_CHARS
from memstore.model.namespaces import contains
from memstore.store.agent import Agent, require_agent
from memstore.values.leaves import KEYED_VALUE
from memstore.values.putting_back import may_hold_marker

try:
    from langchain_core.runnables import RunnableConfig
    from langgraph.config import get_config
    from langgraph.prebuilt.tool_node import ToolInvocationError
    from langgraph.store import base
except ImportError as error:
    raise errors.MissingExtra.named("langgraph") from error

__all__ = ["GatedStore", "GuardedStore"]

T = TypeVar("T")
OnRefusal = Callable[[Decision], object]
# Yields batches for the inner store and is sent their results, so that sync and async share one logic.
Steps = Generator[list[base.Op], Any, T]

_LONGEST_TTL = 100 * 365 * 24 * 60
# A refresh is a logged write, so a read makes one only after this share of the TTL has run out.
_REFRESH_AFTER = 0.1
_TTL_IN_SOURCE = re.compile(r"langgraph, ttl (\d+(?:\.\d+)?(?:e[+-]\d+)?) min")
_LARGEST_PAGE = 500

_logger = logging.getLogger("memstore")


class GatedStore(base.BaseStore):
    """Every put goes through the gate, and a refusal raises. Sensitive values come back withheld.

    `agent` is a handle, or a function that returns one from the config of the run in progress.
    With `on_refusal`, a refused batch of puts is dropped, and its decision goes there in place of raising.
    So does the decision on a change that an untrusted run could only propose.
    """

    supports_ttl = True

    def __init__(
        self,
        agent: Agent | Callable[[RunnableConfig], Agent],
        *,
        ttl: base.TTLConfig | None = None,
        on_refusal: OnRefusal | None = None,
    ) -> None:
        self._agent = agent if callable(agent) else require_agent(agent)
        _check_ttl((ttl or {}).get("default_ttl"))
        self.ttl_config = ttl
        self._on_refusal = on_refusal

    def batch(self, ops: Iterable[base.Op]) -> list[base.Result]:
        """As in LangGraph's own stores, reads see the state before the batch, and the last put of a key wins.

        If one put is refused, none is made.
        """
        items, ops = _Items(self._resolve()), list(ops)
        results = list(map(items.read, ops))
        if puts := [op for op in ops if isinstance(op, base.PutOp)]:
            with _reported(self._on_refusal):
                items.put_all(puts, self._on_refusal)
        return results

    async def abatch(self, ops: Iterable[base.Op]) -> list[base.Result]:
        # The thread gets a copy of the context, and so the run's config.
        return await asyncio.to_thread(self.batch, list(ops))

    def _resolve(self) -> Agent:
        if isinstance(self._agent, Agent):
            return self._agent
        try:
            config = get_config()
        except RuntimeError:
            raise errors.ConfigurationError("outside a run, use GatedStore(handle)") from None
        return require_agent(self._agent(config))


def _check_ttl(minutes: object) -> None:
    if minutes is not None and not (isinstance(minutes, int | float) and 0 <= minutes <= _LONGEST_TTL):
        raise errors.InvalidInput("`ttl` must be a number of minutes, from 0 to 100 years")


class _Items:
    """One agent's items, as of one moment. They have a namespace to themselves, below the agent's."""

    def __init__(self, agent: Agent) -> None:
        # A search looks at more items than it returns, and only those returned may add to a run's origins.
        self._run, self._agent = agent, agent.keyed.without_run() if agent.run_id else agent
        self._root = f"{agent.namespace}/{item_names.ROOT}"
        self._now = datetime.now(UTC)

    def read(self, op: base.Op) -> base.Result:
        match op:
            case base.GetOp():
                return self._get(op)
            case base.SearchOp():
                return self._search(op)
            case base.ListNamespacesOp():
                return self._namespaces(op)
            case base.PutOp():
                return None
        raise errors.InvalidInput(f"a {type(op).__name__} is not a store operation")

    def _get(self, op: base.GetOp) -> base.Item | None:
        namespace = item_names.namespace_of(self._root, op.namespace)
        with suppress(errors.MemoryNotFound):
            if not is_gone(memory := self._agent.get(item_names.id_of(op.key), namespace=namespace)):
                self._refresh([memory] if op.refresh_ttl else [])
                return base.Item(**self._parts(memory))
        return None

    def _search(self, op: base.SearchOp) -> list[base.SearchItem]:
        _check_search(op)
        namespace = item_names.namespace_of(self._root, op.namespace_prefix)
        size = min(op.offset + op.limit, _LARGEST_PAGE) or 1
        candidates = self._ranked(namespace, op.query, size) if op.query else self._listed(namespace, size)
        found = _window((one for one in candidates if _has_all(one[0].metadata, op.filter or {})), op)
        self._refresh(memory for memory, _ in found if op.refresh_ttl)
        return [base.SearchItem(**self._parts(memory), score=score) for memory, score in found]

    def _namespaces(self, op: base.ListNamespacesOp) -> list[tuple[str, ...]]:
        grouped = defaultdict(list)
        for namespace in self._agent.namespaces():
            if contains(self._root, namespace):
                labels = item_names.labels_of(self._root, namespace)
                if all(_meets(labels, condition) for condition in op.match_conditions or ()):
                    grouped[labels[: op.max_depth]].append(namespace)
        in_use = (labels for labels in sorted(grouped) if any(map(self._has_live_item, grouped[labels])))
        return _window(in_use, op)

    def put_all(self, ops: Iterable[base.PutOp], on_refusal: OnRefusal | None) -> None:
        last = {(put.namespace, put.id): put for put in map(self._as_put, ops)}
        for decision in self._run.keyed.put(list(last.values())):
            # `put` returns nothing, so this is the only way to say it.
            if decision.outcome is Outcome.QUARANTINED:
                _logger.warning("a put by %s awaits review: %s", self._run.name, decision.summary())
            elif decision.outcome is Outcome.PROPOSED:
                why = decision.warnings[-1].message
                _logger.warning("a change by %s was not made: %s", self._run.name, why)
                if on_refusal:
                    on_refusal(decision)

    def _as_put(self, op: base.PutOp) -> Put:
        escaped = item_names.namespace_of(self._root, op.namespace), item_names.id_of(op.key)
        if op.value is None:
            return Put(*escaped, None)
        if not isinstance(op.value, Mapping):
            raise errors.InvalidInput(f"a value must be a dict, not {type(op.value).__name__}")
        _check_ttl(op.ttl)
        # The fields that the gate's repair adds are not among these, so an overwrite keeps them.
        fields: EditedFields = {
            "text": item_names.TEXT,
            "memory_type": KEYED_VALUE,
            "metadata": op.value,
            "status": "archived" if op.index is False else "active",
            "source": item_names.source_of(op.ttl),
            "expires_at": None if op.ttl is None else self._now + timedelta(minutes=op.ttl),
        }
        given = "/".join([self._root, *op.namespace]), op.key
        return Put(*escaped, fields, unescaped=None if given == escaped else given)

    def _listed(self, namespace: str, size: int) -> Iterator[tuple[StoredMemory, float | None]]:
        cursor = None
        while True:
            page = self._agent.list(namespace=namespace, limit=size, cursor=cursor)
            yield from ((memory, None) for memory in page if not is_gone(memory))
            if (cursor := page.cursor) is None:
                return
            size = min(4 * size, _LARGEST_PAGE)

    def _ranked(self, namespace: str, query: str, k: int) -> Iterator[tuple[StoredMemory, float | None]]:
        """Best first, and then the rest: a vector search never comes back empty, and callers rely on that."""
        # Graphs search by the user's last message, and a long one should not end the run.
        query = query[:MAX_QUERY_CHARS] if isinstance(query, str) else query
        seen: set[tuple[str, str]] = set()
        while True:
            hits = self._agent.recall(query, k, namespace=namespace).hits
            new = (hit for hit in hits if (hit.namespace, hit.id) not in seen and not hit.memory.proposes)
            yield from ((hit.memory, hit.score) for hit in new)
            seen.update((hit.namespace, hit.id) for hit in hits)
            if len(hits) < k:
                break
            k *= 8
        for memory, score in self._listed(namespace, k):
            if (memory.namespace, memory.id) not in seen:
                yield memory, score

    def _has_live_item(self, namespace: str) -> bool:
        return not all(memory.held or is_gone(memory) for memory in self._agent.keyed.with_prefix(namespace))

    def _refresh(self, memories: Iterable[StoredMemory]) -> None:
        due = []
        for memory in memories:
            if memory.expires_at and (given := _TTL_IN_SOURCE.fullmatch(memory.source or "")):
                ttl = timedelta(minutes=min(float(given[1]), _LONGEST_TTL))
                if self._now + ttl - memory.expires_at > ttl * _REFRESH_AFTER:
                    due.append((memory, self._now + ttl))
        if due:
            self._agent.keyed.postpone(due)

    def _parts(self, memory: StoredMemory) -> dict[str, Any]:
        if not memory.trusted and self._run.run_id:
            self._run.keyed.peek(memory.namespace, memory.id)  # the run takes on its origins
        return {
            "namespace": item_names.labels_of(self._root, memory.namespace),
            "key": item_names.unescape(memory.id),
            "value": memory.metadata,
            "created_at": memory.created_at,
            "updated_at": memory.updated_at,
        }


class GuardedStore(base.BaseStore):
    """Judges each put before `store` gets it, and withholds the values in what `store` returns.

    Values are copied both ways: `InMemoryStore` shares what it holds, and a change to that meets no gate.
    """

    def __init__(
        self, store: base.BaseStore, gate: Gate | None = None, *, on_refusal: OnRefusal | None = None
    ) -> None:
        if not isinstance(store, base.BaseStore):
            raise errors.InvalidInput(f"this needs a LangGraph store, not {type(store).__name__}")
        self._store, self._on_refusal = store, on_refusal
        self._gate = gate_or_default(gate)
        self.supports_ttl = store.supports_ttl
        self.ttl_config = store.ttl_config

    def batch(self, ops: Iterable[base.Op]) -> list[base.Result]:
        steps, results = self._steps(list(ops)), None
        try:
            while True:
                results = self._store.batch(steps.send(results))
        except StopIteration as done:
            return list(done.value)

    async def abatch(self, ops: Iterable[base.Op]) -> list[base.Result]:
        steps, results = self._steps(list(ops)), None
        try:
            while True:
                results = await self._store.abatch(steps.send(results))
        except StopIteration as done:
            return list(done.value)

    def _steps(self, ops: list[base.Op]) -> Steps[list[base.Result]]:
        """The writes go in the last batch, so a refusal leaves the store as it was."""
        answers: dict[int, base.Result] = {}
        passed: dict[int, base.Op] = {}
        for index, op in enumerate(ops):
            if self._gate.mode.protective and any(MARKER.search(str(name)) for name in _names(op)):
                raise errors.InvalidInput("a key or label that was withheld cannot name an item")
            if isinstance(op, base.SearchOp) and op.filter and self._gate.mode.protective:
                answers[index] = yield from self._filtered(op)
            elif not isinstance(op, base.PutOp):
                passed[index] = op
        puts = {index: op for index, op in enumerate(ops) if isinstance(op, base.PutOp)}
        answers |= dict.fromkeys(puts)
        with _reported(self._on_refusal):
            for index, op in puts.items():
                puts[index] = yield from self._admitted(op)
            passed = dict(sorted((passed | puts).items()))
        results = yield list(passed.values())
        answers.update(zip(passed, map(self._shown, results), strict=True))
        return [self._with_names_withheld(op, answers[index]) for index, op in enumerate(ops)]

    def _with_names_withheld(self, op: base.Op, result: Any) -> Any:
        """A key or label from before the gate may hold a value. It is withheld unless the caller gave it."""
        if not isinstance(result, list) or not self._gate.mode.protective:
            return result
        given = _names(op)
        shown = cache(lambda name: name if name in given else self._gate.screen_read(name))
        if isinstance(op, base.ListNamespacesOp):
            return [tuple(map(shown, labels)) for labels in result]
        for item in result:
            item.key, item.namespace = shown(item.key), tuple(map(shown, item.namespace))
        return result

    def _admitted(self, op: base.PutOp) -> Steps[base.PutOp]:
        if op.value is None:
            return op
        previous = None
        # The stored item is needed only to put a withheld value back in place of its marker.
        if may_hold_marker(op.value):
            (stored,) = yield [base.GetOp(op.namespace, op.key, refresh_ttl=False)]
            previous = stored and stored.value
        namespace, key = "/".join(map(str, op.namespace)), str(op.key)
        value = self._gate.screen_write(op.value, namespace=namespace, key=key, previous=previous)
        return op._replace(value=copy.deepcopy(dict(value)) if self._gate.mode.protective else value)

    def _filtered(self, op: base.SearchOp) -> Steps[list[base.Item]]:
        """The inner store would match the filter against the values, and so confirm a guess at one."""
        _check_search(op)
        narrowed, size = _narrowing(op.filter or {}) or None, op.offset + op.limit
        # Always from the start: a store may order items that were written together differently on each page.
        while True:
            (page,) = yield [op._replace(filter=narrowed, offset=0, limit=size, refresh_ttl=False)]
            found = _window((item for item in map(self._shown, page) if _has_all(item.value, op.filter)), op)
            if len(found) == op.limit or len(page) < size:
                break
            size *= 8
        if found and op.refresh_ttl and self.supports_ttl:
            yield [base.GetOp(item.namespace, item.key) for item in found]
        return found

    def _shown(self, result: Any) -> Any:
        if isinstance(result, list):
            return list(map(self._shown, result))
        if not isinstance(result, base.Item) or not self._gate.mode.protective:
            return result
        item = copy.copy(result)
        item.value = copy.deepcopy(self._gate.screen_read(result.value))
        return item


def _names(op: base.Op) -> tuple[str, ...]:
    """The labels and the key that an operation gives."""
    if isinstance(op, base.ListNamespacesOp):
        return tuple(label for condition in op.match_conditions or () for label in condition.path)
    return op.namespace_prefix if isinstance(op, base.SearchOp) else (*op.namespace, op.key)


def _narrowing(wanted: dict[str, Any]) -> dict[str, Any]:
    """The part of a filter that the inner store can apply without dropping a match of the withheld form."""
    return {
        key: value
        for key, value in wanted.items()
        if all(map(str.isidentifier, str(key).split(".")))
        and isinstance(value, str | int)
        and not MARKER.search(str(value))
    }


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


def _check_search(op: base.SearchOp) -> None:
    """A bad search is an error even if there is no item to try it on."""
    _window([], op)
    if not isinstance(op.filter, Mapping | None):
        raise errors.InvalidInput(f"a filter must be a dict, not {type(op.filter).__name__}")
    for wanted in (op.filter or {}).values():
        _matches(None, wanted)


def _has_all(value: Any, wanted: Any) -> bool:
    return isinstance(value, Mapping) and all(_matches(_at(value, key), wanted[key]) for key in wanted)


def _at(value: Any, key: str) -> Any:
    """A key that is not there as written is a path with dots, as LangGraph's SQLite store reads it."""
    if key in value or not isinstance(key, str):
        return value.get(key)
    outer, _, inner = key.partition(".")
    return _at(value[outer], inner) if isinstance(value.get(outer), Mapping) else None


def _matches(value: Any, wanted: Any) -> bool:
    if isinstance(wanted, list | tuple) and isinstance(value, list | tuple):
        return len(value) == len(wanted) and all(map(_matches, value, wanted))
    if not isinstance(wanted, Mapping):
        return bool(value == wanted)
    if not any(str(key).startswith("$") for key in wanted):
        return _has_all(value, wanted)
    if not wanted.keys() <= _OPERATORS.keys():
        raise errors.InvalidInput(f"a filter's operators must be among {', '.join(_OPERATORS)}")
    return all(_OPERATORS[name](value, bound) for name, bound in wanted.items())


def _meets(labels: tuple[str, ...], condition: base.MatchCondition) -> bool:
    if condition.match_type not in ("prefix", "suffix"):
        raise errors.InvalidInput("a namespace is matched by `prefix` or `suffix`")
    step = 1 if condition.match_type == "prefix" else -1
    pairs = zip(labels[::step], condition.path[::step], strict=False)
    return len(labels) >= len(condition.path) and all(wanted in ("*", label) for label, wanted in pairs)


def _window(found: Iterable[T], op: base.SearchOp | base.ListNamespacesOp) -> list[T]:
    if not all(isinstance(number, int) and number >= 0 for number in (op.offset, op.limit)):
        raise errors.InvalidInput("`offset` and `limit` must be whole numbers, at least 0")
    return list(islice(islice(found, op.offset, None), op.limit))


class _RefusedPut(errors.AdmissionRefused, ToolInvocationError):
    """By default a `ToolNode` shows the model this one kind of error, and lets any other end the run."""

    def __init__(self, decision: Decision) -> None:
        advice = " Leave out what is sensitive, or note only where it is kept." if decision.fix else ""
        self.decision, self.message = decision, f"{decision.summary()}. Nothing was stored.{advice}"
        Exception.__init__(self, decision.summary())


class _InvalidPut(_RefusedPut, errors.InvalidMemory):
    pass


@contextmanager
def _reported(on_refusal: OnRefusal | None) -> Iterator[None]:
    try:
        yield
    except errors.AdmissionRefused as refusal:
        if on_refusal is None:
            kind = _InvalidPut if isinstance(refusal, errors.InvalidMemory) else _RefusedPut
            raise kind(refusal.decision) from None
        on_refusal(refusal.decision)
