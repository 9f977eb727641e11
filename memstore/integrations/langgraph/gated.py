"""A LangGraph store on an agent's handle."""

import asyncio
from collections.abc import Callable, Iterable

from langchain_core.runnables import RunnableConfig
from langgraph.config import get_config
from langgraph.store.base import BaseStore, GetOp, ListNamespacesOp, Op, PutOp, Result, SearchOp, TTLConfig

from memstore.integrations.langgraph.items import Items, OnRefusal, check_ttl, reported
from memstore.model.errors import ConfigurationError, InvalidInput
from memstore.store.agent import Agent, require_agent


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
        on_refusal: OnRefusal | None = None,
    ) -> None:
        self._agent = agent if callable(agent) else require_agent(agent)
        check_ttl((ttl or {}).get("default_ttl"))
        self.ttl_config = ttl
        self._on_refusal = on_refusal

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """As in LangGraph's own stores, reads see the state before the batch, and the last put of a key wins.

        If one put is refused, none is made.
        """
        items = Items(self._resolve())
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
            with reported(self._on_refusal):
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
