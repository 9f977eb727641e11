"""A LangGraph store whose items are an agent's memories: the key is the id, and the value is `metadata`."""

import asyncio
import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.config import get_config
from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    TTLConfig,
)

from memstore.admission.decision import Outcome
from memstore.integrations.langgraph import operations
from memstore.model import item_names
from memstore.model.errors import (
    ConfigurationError,
    InvalidInput,
    MemoryNotFound,
)
from memstore.model.fields import EditedFields, Put, StoredMemory
from memstore.model.limits import MAX_QUERY_CHARS
from memstore.model.namespaces import contains
from memstore.store.agent import Agent, require_agent
from memstore.values.leaves import KEYED_VALUE

_LONGEST_TTL = 100 * 365 * 24 * 60
# A refresh is a logged write, so a read makes one only after this share of the TTL has run out.
_REFRESH_AFTER = 0.1
_TTL_IN_SOURCE = re.compile(r"langgraph, ttl (\d+(?:\.\d+)?(?:e[+-]\d+)?) min")
_LARGEST_PAGE = 500

_logger = logging.getLogger("memstore")


class GatedStore(BaseStore):
    """Every put goes through the gate, and a refusal raises. Sensitive values come back withheld.

    `agent` is a handle, or a function that returns one from the config of the run in progress.
    With `on_refusal`, a refused batch of puts is dropped, and its decision goes there in place of raising.
    """

    supports_ttl = True

    def __init__(
        self,
        agent: Agent | Callable[[RunnableConfig], Agent],
        *,
        ttl: TTLConfig | None = None,
        on_refusal: operations.OnRefusal | None = None,
    ) -> None:
        self._agent = agent if callable(agent) else require_agent(agent)
        _check_ttl((ttl or {}).get("default_ttl"))
        self.ttl_config = ttl
        self._on_refusal = on_refusal

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """As in LangGraph's own stores, reads see the state before the batch, and the last put of a key wins.

        If one put is refused, none is made.
        """
        items = _Items(self._resolve())
        results: list[Result] = []
        puts = []
        for op in ops:
            match op:
                case GetOp():
                    results.append(items.get(op))
                case SearchOp():
                    results.append(items.search(op))
                case ListNamespacesOp():
                    results.append(items.namespaces(op))
                case PutOp():
                    puts.append(op)
                    results.append(None)
                case _:
                    raise InvalidInput(f"a {type(op).__name__} is not a store operation")
        if puts:
            with operations.reported(self._on_refusal):
                items.put_all(puts)
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        # The thread gets a copy of the context, and so the run's config.
        return await asyncio.to_thread(self.batch, list(ops))

    def _resolve(self) -> Agent:
        if isinstance(self._agent, Agent):
            return self._agent
        try:
            config = get_config()
        except RuntimeError:
            raise ConfigurationError(
                "this store finds its agent from a run's config; outside a run, use GatedStore(handle)"
            ) from None
        return require_agent(self._agent(config))


def _check_ttl(minutes: object) -> None:
    if minutes is not None and not (isinstance(minutes, int | float) and 0 <= minutes <= _LONGEST_TTL):
        raise InvalidInput("`ttl` must be a number of minutes, from 0 to 100 years")


class _Items:
    """One agent's items, as of one moment. They have a namespace to themselves, below the agent's."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._root = f"{agent.namespace}/{item_names.ROOT}"
        self._now = datetime.now(UTC)

    def get(self, op: GetOp) -> Item | None:
        namespace = item_names.namespace_of(self._root, op.namespace)
        try:
            memory = self._agent.get(item_names.id_of(op.key), namespace=namespace)
        except MemoryNotFound:
            return None
        if not self._is_live(memory):
            return None
        if op.refresh_ttl:
            self._refresh([memory])
        return Item(**self._parts(memory))

    def search(self, op: SearchOp) -> list[SearchItem]:
        operations.check_window(op.offset, op.limit)
        namespace = item_names.namespace_of(self._root, op.namespace_prefix)
        wanted, size = operations.compile_filter(op.filter), min(op.offset + op.limit, _LARGEST_PAGE) or 1
        candidates = self._ranked(namespace, op.query, size) if op.query else self._listed(namespace, size)
        found = operations.window((c for c in candidates if wanted(c[0].metadata)), op.offset, op.limit)
        if op.refresh_ttl:
            self._refresh(memory for memory, _ in found)
        return [SearchItem(**self._parts(memory), score=score) for memory, score in found]

    def namespaces(self, op: ListNamespacesOp) -> list[tuple[str, ...]]:
        grouped = defaultdict(list)
        for namespace in self._agent.namespaces():
            if contains(self._root, namespace):
                labels = item_names.labels_of(self._root, namespace)
                if all(operations.meets(labels, condition) for condition in op.match_conditions or ()):
                    grouped[labels[: op.max_depth]].append(namespace)
        in_use = (labels for labels in sorted(grouped) if any(map(self._has_live_item, grouped[labels])))
        return operations.window(in_use, op.offset, op.limit)

    def put_all(self, ops: Iterable[PutOp]) -> None:
        last = {(put.namespace, put.id): put for put in map(self._as_put, ops)}
        for decision in self._agent.keyed.put(list(last.values())):
            if decision.outcome is Outcome.QUARANTINED:
                # `put` returns nothing, so this is the only way to say it.
                _logger.warning("a put by %s awaits review: %s", self._agent.name, decision.summary())

    def _as_put(self, op: PutOp) -> Put:
        escaped = item_names.namespace_of(self._root, op.namespace), item_names.id_of(op.key)
        if op.value is None:
            return Put(*escaped, None)
        if not isinstance(op.value, Mapping):
            raise InvalidInput(f"a value must be a dict, not {type(op.value).__name__}")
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
            yield from ((memory, None) for memory in page if self._is_live(memory))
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
            yield from ((hit.memory, hit.score) for hit in hits if (hit.namespace, hit.id) not in seen)
            seen.update((hit.namespace, hit.id) for hit in hits)
            if len(hits) < k:
                break
            k *= 8
        yield from (
            item for item in self._listed(namespace, k) if (item[0].namespace, item[0].id) not in seen
        )

    def _is_live(self, memory: StoredMemory) -> bool:
        return not memory.held and not memory.has_expired(self._now)

    def _has_live_item(self, namespace: str) -> bool:
        return any(map(self._is_live, self._agent.keyed.with_prefix(namespace)))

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
        return {
            "namespace": item_names.labels_of(self._root, memory.namespace),
            "key": item_names.unescape(memory.id),
            "value": memory.metadata,
            "created_at": memory.created_at,
            "updated_at": memory.updated_at,
        }
