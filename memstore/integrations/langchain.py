"""The memory tools, and guarded tools that pause with `interrupt()`, for LangChain and LangGraph."""

import asyncio
import functools
import inspect
from collections.abc import Callable
from typing import Any

from memstore.errors import MissingExtra
from memstore.integrations.tools import TOLD, TOOLS, Approvals, Resolver, resolver, short_result
from memstore.store.host import Store

try:
    from langchain_core.runnables import ensure_config
    from langchain_core.tools import BaseTool, StructuredTool, tool
    from langgraph.types import interrupt
except ImportError as error:
    raise MissingExtra.named("langchain") from error

__all__ = ["guarded_tool", "memory_tools"]

_STALE = "Not run again. The answer that resumed the run was for an earlier attempt at this call."


def memory_tools(agent: Resolver) -> list[BaseTool]:
    """`agent` is a handle, or a function that gives one from a run's `RunnableConfig`."""
    handle_for = resolver(agent)

    def memory_tool(name: str) -> BaseTool:
        def run(**arguments: Any) -> str:
            return short_result(name, handle_for(ensure_config()), arguments)

        return StructuredTool(
            name=name, description=TOOLS[name].description, args_schema=TOOLS[name].takes, func=run
        )

    return list(map(memory_tool, TOOLS))


def guarded_tool(function: Callable[..., Any], store: Store) -> BaseTool:
    """A guarded function as a tool. Resuming its interrupt with True approves its request in `store`."""
    approvals = Approvals(store)
    approvals.check(function)

    def is_stale(*args: Any, **kwargs: Any) -> bool:
        """Pause until the call's request is answered. A node that is resumed starts again from here."""
        if not (request := approvals.waiting(function, None, *args, **kwargs)):
            return False
        answer = None
        while not isinstance(answer, bool):
            answer = interrupt({"tool": function.__name__, "request_id": request.request_id})
        # LangGraph replays old answers when it runs a node again, and one of those must not approve anew.
        approvals.answer(request.request_id, approved=answer and not request.is_new)
        return request.is_new

    def run(*args: Any, **kwargs: Any) -> Any:
        try:
            return _STALE if is_stale(*args, **kwargs) else function(*args, **kwargs)
        except TOLD as error:
            return approvals.not_run(error)

    async def run_async(*args: Any, **kwargs: Any) -> Any:
        try:
            return (
                _STALE
                if await asyncio.to_thread(is_stale, *args, **kwargs)
                else await function(*args, **kwargs)
            )
        except TOLD as error:
            return approvals.not_run(error)

    return tool(functools.wraps(function)(run_async if inspect.iscoroutinefunction(function) else run))
