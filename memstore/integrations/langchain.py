"""The memory tools, and guarded tools that pause with an interrupt, for LangChain and LangGraph.

LangGraph resumes a node from its first line, so every call in a `ToolNode` comes again after each pause.
`interrupt()` hands out answers in the order in which it is called, which threads make a matter of chance.
So a guarded call reads in the checkpoint which interrupt was shown, and takes the answer only if that was
its own. Results are saved beside the checkpoint, for the calls that come again.
"""

# ruff: noqa: SLF001

import asyncio
import functools
import inspect
import itertools
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

from memstore.authorize.tool import describe
from memstore.integrations.tools import TOOLS, Resolver, resolver, short_result
from memstore.model.errors import InvalidInput, MissingExtra
from memstore.store.host import Store
from memstore.store.pausing import (
    TOLD,
    Approvals,
    Ask,
    asking,
    call_key,
    current_ask,
    not_run,
    require_guarded,
)

try:
    from langchain_core.messages import AIMessage
    from langchain_core.runnables import RunnableConfig, ensure_config
    from langchain_core.tools import BaseTool, StructuredTool, tool
    from langgraph._internal import _constants as internal
    from langgraph.checkpoint.base import CheckpointTuple
    from langgraph.errors import GraphInterrupt
    from langgraph.types import Interrupt
except ImportError as error:
    raise MissingExtra.named("langchain") from error

__all__ = ["guarded_tool", "memory_tools"]

_RESULT = "memstore:result"

# Calls with no id from a model are told apart by their order, counted for as long as the node's task lives.
_counters: WeakKeyDictionary[object, dict[object, Iterator[int]]] = WeakKeyDictionary()
# The async calls that each parent run makes side by side, in the model's order.
_siblings: "WeakValueDictionary[object, _Tasks]" = WeakValueDictionary()


def memory_tools(agent: Resolver) -> list[BaseTool]:
    """`agent` is a handle, or a function that gives one from a run's `RunnableConfig`."""
    handle_for = resolver(agent)

    def memory_tool(name: str) -> BaseTool:
        def run(**arguments: Any) -> str:
            return short_result(name, handle_for(ensure_config()), arguments)

        kind = StructuredTool if TOOLS[name].read_only else _OnceTool
        return kind(name=name, description=TOOLS[name].description, args_schema=TOOLS[name].shown, func=run)

    return list(map(memory_tool, TOOLS))


def guarded_tool(function: Callable[..., Any], store: Store | None) -> BaseTool:
    """A guarded function as a tool. Resuming its interrupt with True approves its request in `store`.

    With None for `store`, resuming answers nothing, and the call pauses until the host has answered it.
    """
    require_guarded(function)

    def pause_or_explain(error: Exception) -> str:
        if (ask := current_ask.get()) and ask.waiting:
            shown = {"tool": function.__name__, "request_id": ask.waiting.request_id}
            raise GraphInterrupt([Interrupt(shown, call_key(ask.key, shown["request_id"]))]) from None
        return not_run(error)

    def run(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except TOLD as error:
            return pause_or_explain(error)

    async def run_async(*args: Any, **kwargs: Any) -> Any:
        try:
            return await function(*args, **kwargs)
        except TOLD as error:
            return pause_or_explain(error)

    plain = tool(functools.wraps(function)(run_async if inspect.iscoroutinefunction(function) else run))
    guarded = _OnceTool(**dict(plain))
    guarded._approvals = None if store is None else Approvals(store)
    return guarded


def _conversation(config: RunnableConfig) -> str | None:
    thread_id = config["configurable"].get("thread_id")
    return None if thread_id is None else str(thread_id)


def _asked_in(scope: dict[str, Any], call_id: str | None) -> str:
    """The model's message with this call, which outlasts `update_state`; or failing that, the node's task."""
    with suppress(KeyError, TypeError):  # the graph has no list of `messages`
        for message in reversed(scope[internal.CONFIG_KEY_READ]("messages")):
            if isinstance(message, AIMessage):
                if message.id and call_id and call_id in (call["id"] for call in message.tool_calls):
                    return message.id
                break
    return str(scope["checkpoint_ns"])


class _Call:
    """One call of a tool, in one pass through its node."""

    def __init__(self, tool: "_OnceTool", given: Any, call_id: str | None, config: RunnableConfig) -> None:
        self._scope = scope = config["configurable"]
        self._approvals, self._call_id = tool._approvals, call_id
        self._take_answer = scope[internal.CONFIG_KEY_SCRATCHPAD].get_null_resume
        arguments = None
        with suppress(InvalidInput):  # they are not plain data, so the id or the order must do
            arguments = describe(
                tool._filter_injected_args(given) if isinstance(given, dict) else {"": given}
            )
        self.saver = scope.get(internal.CONFIG_KEY_CHECKPOINTER)
        # A model may use an id again in a later step, for another call.
        step = _asked_in(scope, call_id) if self.saver else scope["checkpoint_ns"]
        key = call_key(_conversation(config), step, tool.name, call_id, arguments)
        if not call_id:
            attempt = scope[internal.CONFIG_KEY_RUNTIME].execution_info.node_attempt
            counters = _counters.setdefault(self._take_answer, {})
            key = call_key(key, next(counters.setdefault((key, attempt), itertools.count())))
        self.ask, self._id = Ask(key), str(uuid.UUID(key))
        # That of the outermost graph, which has the interrupt that the host saw.
        top = {"checkpoint_ns": "", "checkpoint_id": scope["checkpoint_map"].get("")}
        self.checkpoint = {"configurable": scope | top}
        # What to add to it, as the arguments of `put_writes`.
        self.to_save: tuple[list[tuple[str, Any]], str] | None = None
        self._had_question = False

    def resume(self, saved: CheckpointTuple | None) -> Any:
        """The call's result if it has one. Otherwise None, once any answer to its pause is in the store."""
        writes = (saved and saved.pending_writes) or ()
        shown = [pause for _, channel, pauses in writes if channel == internal.INTERRUPT for pause in pauses]
        self._had_question = bool(shown)
        for pause in shown:
            request_id = pause.value.get("request_id", "") if isinstance(pause.value, dict) else ""
            if pause.id == call_key(self.ask.key, request_id):
                by_id = self._scope.get(internal.CONFIG_KEY_RESUME_MAP) or {}
                answer = by_id[pause.id] if pause.id in by_id else self._take_answer(True)
                if self._approvals and answer is True:
                    self._approvals.approve(request_id)
                elif self._approvals and answer is False:
                    self._approvals.reject(self.ask.key)
        return next((value for task_id, _, value in writes if task_id == self._id), None)

    def returned(self, result: Any) -> Any:
        if self._call_id:  # then it is a message or a command, which a checkpoint can hold
            self.to_save = [(_RESULT, result)], self._id
        return result

    def paused(self) -> None:
        if self.ask.waiting:
            # LangGraph keeps the last answer, and would give it again to a run that is resumed with none.
            self.to_save = [(internal.RESUME, None)], internal.NULL_TASK_ID
            if not self._had_question:  # as after `update_state`; an answer left over may be saved at exit
                self._take_answer(True)
        elif self._approvals:
            self._approvals.reopen(self.ask.key)


class _Tasks(list[asyncio.Task[Any]]):
    """A list that can be weakly referenced."""


class _OnceTool(StructuredTool):
    """In a graph, a call of this tool is made once, however often its node is run."""

    _approvals: Approvals | None = None

    def _call(self, given: Any, options: dict[str, Any]) -> _Call | None:
        config = ensure_config(options.get("config"))
        in_graph = internal.CONFIG_KEY_SCRATCHPAD in config["configurable"]
        return _Call(self, given, options.get("tool_call_id"), config) if in_graph else None

    def run(self, tool_input: Any, *args: Any, **options: Any) -> Any:
        run = functools.partial(super().run, tool_input, *args, **options)
        if not (call := self._call(tool_input, options)):
            return run()
        try:
            with asking(call.ask):
                saved = call.saver and call.saver.get_tuple(call.checkpoint)
                return call.resume(saved) or call.returned(run())
        except GraphInterrupt:
            call.paused()
            raise
        finally:
            if call.saver and call.to_save:
                call.saver.put_writes(call.checkpoint, *call.to_save)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        return await BaseTool.ainvoke(self, input, config, **options)  # by `arun`, also for a sync function

    async def arun(self, tool_input: Any, *args: Any, **options: Any) -> Any:
        run = functools.partial(super().arun, tool_input, *args, **options)
        if not (call := self._call(tool_input, options)):
            return await run()

        async def once() -> Any:
            try:
                with asking(call.ask):
                    saved = call.saver and await call.saver.aget_tuple(call.checkpoint)
                    return await asyncio.to_thread(call.resume, saved) or call.returned(await run())
            except GraphInterrupt:
                await asyncio.to_thread(call.paused)
                raise
            finally:
                if call.saver and call.to_save:
                    await call.saver.aput_writes(call.checkpoint, *call.to_save)

        parent = getattr(options.get("callbacks"), "parent_run_id", None)
        siblings = _siblings.setdefault(parent or object(), _Tasks())
        siblings.append(task := asyncio.create_task(once()))
        try:
            return await task
        except GraphInterrupt:
            # An async `ToolNode` ends at the first interrupt, and would abandon calls that are under way.
            await asyncio.wait(siblings)
            errors = (other.exception() for other in siblings if other.done() and not other.cancelled())
            raise next(error for error in errors if isinstance(error, GraphInterrupt)) from None
