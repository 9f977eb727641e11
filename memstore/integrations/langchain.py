"""The memory tools, and guarded tools that pause with an interrupt, for LangChain and LangGraph.

LangGraph resumes a node from its first line, so every call in a `ToolNode` comes again after each pause.
`interrupt()` hands out answers in the order in which it is called, which threads make a matter of chance.
So a guarded call reads in the checkpoint which interrupt was shown, and takes the answer only if that was
its own. Results are saved beside the checkpoint, for the calls that come again.

A thread is a conversation. Its tool results are in the state, or else in the earlier checkpoints.
"""

# ruff: noqa: SLF001

import asyncio
import functools
import inspect
import itertools
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

from memstore.authorize.tool import describe
from memstore.integrations.conversations import MARK, Conversation, Resolver, Toolset, tool_names
from memstore.integrations.tools import TOOLS
from memstore.model.errors import InvalidInput, MissingExtra
from memstore.store import pausing
from memstore.store.host import Store

try:
    from langchain_core.messages import AIMessage, ToolMessage
    from langchain_core.runnables import RunnableConfig, ensure_config
    from langchain_core.tools import BaseTool, StructuredTool, tool
    from langgraph._internal import _constants as internal
    from langgraph.checkpoint.base import CheckpointTuple
    from langgraph.errors import GraphInterrupt
    from langgraph.prebuilt import ToolRuntime
    from langgraph.types import Interrupt
except ImportError as error:
    raise MissingExtra.named("langchain") from error

__all__ = ["guarded_tool", "memory_tools"]

_RESULT = "memstore:result"
# Saved beside a checkpoint: the results in all that came before it, so that none of those is read again.
_READ, _READ_TASK = "memstore:read", str(uuid.UUID(pausing.call_key("memstore:read")))
_WAIT_SECONDS, _MOST_WAITS = 0.01, 500
# The argument in which a `ToolNode` passes its state and its tools.
_RUNTIME = "memstore_runtime"

# Calls with no id from a model are told apart by their order, counted for as long as the node's task lives.
_counters: WeakKeyDictionary[object, dict[object, Iterator[int]]] = WeakKeyDictionary()
# The async calls that each parent run makes side by side, in the model's order.
_siblings: "WeakValueDictionary[object, _Tasks]" = WeakValueDictionary()


def memory_tools(agent: Resolver, *, trusted_tools: Iterable[str] = ()) -> list[BaseTool]:
    """`agent` is a handle, or a function that gives one from a `RunnableConfig`.

    A thread is a run. The result of any tool that is not in `trusted_tools` is an origin.
    """
    toolset = Toolset(agent, trusted_tools)

    def memory_tool(name: str) -> BaseTool:
        def run(**arguments: Any) -> str:
            conversation = pausing.current_conversation.get() or Conversation()
            return toolset.call(name, ensure_config(), conversation, arguments)

        return _OnceTool(
            name=name,
            description=TOOLS[name].description,
            args_schema=TOOLS[name].shown,
            func=_with_runtime(run),
            metadata={MARK: toolset.trusted},
        )

    return list(map(memory_tool, TOOLS))


def guarded_tool(
    function: Callable[..., Any], store: Store | None, *, trusted_tools: Iterable[str] | None = None
) -> BaseTool:
    """A guarded function as a tool. Resuming its interrupt with True approves its request in `store`.

    With None for `store`, resuming answers nothing, and the call pauses until the host has answered it.
    `trusted_tools` is by default that of the memory tools in the same `ToolNode`.
    """
    pausing.require_guarded(function)

    def pause_or_explain(error: Exception) -> str:
        if (ask := pausing.current_ask.get()) and ask.waiting:
            shown = {"tool": function.__name__, "request_id": ask.waiting.request_id}
            raise GraphInterrupt([Interrupt(shown, pausing.call_key(ask.key, shown["request_id"]))]) from None
        return pausing.not_run(error)

    def run(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except pausing.TOLD as error:
            return pause_or_explain(error)

    async def run_async(*args: Any, **kwargs: Any) -> Any:
        try:
            return await function(*args, **kwargs)
        except pausing.TOLD as error:
            return pause_or_explain(error)

    wrapper = functools.wraps(function)(run_async if inspect.iscoroutinefunction(function) else run)
    guarded = _OnceTool(**dict(tool(wrapper)))
    guarded._approvals = None if store is None else pausing.Approvals(store)
    guarded._trusted = tool_names(trusted_tools)
    _with_runtime(wrapper)
    return guarded


def _with_runtime(function: Callable[..., Any]) -> Callable[..., Any]:
    """A `ToolNode` fills only the last such argument, so one that the function has itself still gets it."""
    function.__annotations__ = {_RUNTIME: ToolRuntime, **function.__annotations__}
    return function


def _results_in(state: Any, names: dict[Any, str]) -> Iterator[tuple[tuple[str, str], object]]:
    """From the messages anywhere in a state. `names` gathers each call's tool, which its result may omit."""
    match state:
        case ToolMessage(tool_call_id=call_id):
            yield (state.name or names.get(call_id, "unknown"), call_id), state.content
        case {"role": "tool", "tool_call_id": call_id}:
            yield (state.get("name") or names.get(call_id, "unknown"), call_id), state.get("content")
        case AIMessage():
            names.update((call["id"], call["name"]) for call in state.tool_calls)
            for block in state.content_blocks:
                if block["type"] == "server_tool_call":
                    yield (block["name"], block["id"]), None
        case dict() | list() | tuple():
            for inner in state.values() if isinstance(state, dict) else state:
                yield from _results_in(inner, names)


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

    def __init__(
        self, tool: "_OnceTool", given: Any, call_id: str | None, scope: Any, conversation: Conversation
    ) -> None:
        self._scope, self._results = scope, conversation.results
        with suppress(KeyError):  # the graph has no `messages`
            self._results.update(_results_in(scope[internal.CONFIG_KEY_READ]("messages"), {}))
        self._approvals, self._call_id = tool._approvals, call_id
        self._take_answer = scope[internal.CONFIG_KEY_SCRATCHPAD].get_null_resume
        arguments = None
        with suppress(InvalidInput):  # they are not plain data, so the id or the order must do
            arguments = describe(
                tool._filter_injected_args(given) if isinstance(given, dict) else {"": given}
            )
        self.saver: Any = scope.get(internal.CONFIG_KEY_CHECKPOINTER)
        # A model may use an id again in a later step, for another call.
        step = _asked_in(scope, call_id) if self.saver else scope["checkpoint_ns"]
        key = pausing.call_key(conversation.id, step, tool.name, call_id, arguments)
        if not call_id:
            attempt = scope[internal.CONFIG_KEY_RUNTIME].execution_info.node_attempt
            counters = _counters.setdefault(self._take_answer, {})
            key = pausing.call_key(key, next(counters.setdefault((key, attempt), itertools.count())))
        self.ask, self._id = pausing.Ask(key), str(uuid.UUID(key))
        # That of the outermost graph, which has the interrupt that the host saw.
        top = {"checkpoint_ns": "", "checkpoint_id": scope["checkpoint_map"].get("")}
        self.checkpoint = {"configurable": scope | top}
        # What to add to the checkpoints, as the arguments of `put_writes`.
        self.to_save: list[tuple[Any, list[tuple[str, Any]], str]] = []
        self._had_question = False
        # Checkpoints to look for results in: at first the latest of this graph, and of each that it is in.
        # A `@task` has no checkpoints of its own, and repeats the id of its caller's.
        graphs = {id: name for name, id in reversed(scope["checkpoint_map"].items())}
        latest = ({"checkpoint_ns": name, "checkpoint_id": None} for name in reversed(graphs.values()))
        self.unread: list[Any] = [{"configurable": scope | one} for one in latest] if self.saver else []
        self._latest: dict[str, RunnableConfig] = {}
        self._waits_left = 0 if scope.get(internal.CONFIG_KEY_DURABILITY) == "exit" else _MOST_WAITS

    def read(self, saved: CheckpointTuple | None) -> float:
        """Take the results from the last of `unread`. Returns how long to wait before reading the next."""
        *_, current = self._scope["checkpoint_map"].values()
        if self._waits_left and (not saved or saved.checkpoint["id"] < current):
            self._waits_left -= 1  # checkpoints are saved in the background, and in order
            return _WAIT_SECONDS
        self._waits_left = 0
        self.unread.pop()
        if saved:
            self._latest.setdefault(saved.config["configurable"]["checkpoint_ns"], saved.config)
            writes = saved.pending_writes or []
            # The model has not read what the nodes of this step have written, unlike what a `@task` returned.
            is_now = saved.checkpoint["id"] in self._scope["checkpoint_map"].values()
            written = [value for _, channel, value in writes if channel == internal.RETURN or not is_now]
            state = saved.checkpoint["channel_values"], written
            self._results.update(_results_in(state, {}))
            if summary := [value for _, channel, value in writes if channel == _READ]:
                for name, call_id in summary[0]:
                    self._results.setdefault((name, call_id))
            elif saved.parent_config:
                self.unread.append({"configurable": self._scope | saved.parent_config["configurable"]})
        if not self.unread:
            read = [(_READ, list(map(list, self._results)))]
            self.to_save += [(config, read, _READ_TASK) for config in self._latest.values()]
        return 0

    def resume(self, saved: CheckpointTuple | None) -> Any:
        """The call's result if it has one. Otherwise None, once any answer to its pause is in the store."""
        writes = (saved and saved.pending_writes) or ()
        shown = [pause for _, channel, pauses in writes if channel == internal.INTERRUPT for pause in pauses]
        self._had_question = bool(shown)
        for pause in shown:
            request_id = pause.value.get("request_id", "") if isinstance(pause.value, dict) else ""
            if pause.id == pausing.call_key(self.ask.key, request_id):
                by_id = self._scope.get(internal.CONFIG_KEY_RESUME_MAP) or {}
                answer = by_id[pause.id] if pause.id in by_id else self._take_answer(True)
                if self._approvals and answer is True:
                    self._approvals.approve(request_id)
                elif self._approvals and answer is False:
                    self._approvals.reject(self.ask.key)
        return next((value for task_id, _, value in writes if task_id == self._id), None)

    def returned(self, result: Any) -> Any:
        if self._call_id:  # then it is a message or a command, which a checkpoint can hold
            self.to_save.append((self.checkpoint, [(_RESULT, result)], self._id))
        return result

    def paused(self) -> None:
        if self.ask.waiting:
            # LangGraph keeps the last answer, and would give it again to a run that is resumed with none.
            self.to_save.append((self.checkpoint, [(internal.RESUME, None)], internal.NULL_TASK_ID))
            if not self._had_question:  # as after `update_state`; an answer left over may be saved at exit
                self._take_answer(True)
        elif self._approvals:
            self._approvals.reopen(self.ask.key)

    def make(self, run: Callable[[], Any]) -> Any:
        try:
            while self.unread:
                time.sleep(self.read(self.saver.get_tuple(self.unread[-1])))
            with pausing.asking(self.ask):
                saved = self.saver and self.saver.get_tuple(self.checkpoint)
                return self.resume(saved) or self.returned(run())
        except GraphInterrupt:
            self.paused()
            raise
        finally:
            for writes in self.to_save if self.saver else ():
                self.saver.put_writes(*writes)

    async def make_async(self, run: Callable[[], Any]) -> Any:
        try:
            while self.unread:
                await asyncio.sleep(self.read(await self.saver.aget_tuple(self.unread[-1])))
            with pausing.asking(self.ask):
                saved = self.saver and await self.saver.aget_tuple(self.checkpoint)
                return await asyncio.to_thread(self.resume, saved) or self.returned(await run())
        except GraphInterrupt:
            await asyncio.to_thread(self.paused)
            raise
        finally:
            for writes in self.to_save if self.saver else ():
                await self.saver.aput_writes(*writes)


class _Tasks(list[asyncio.Task[Any]]):
    """A list that can be weakly referenced."""


class _OnceTool(StructuredTool):
    """In a graph, a call of this tool is made once, however often its node is run."""

    _approvals: pausing.Approvals | None = None
    _trusted: list[str] | None = None

    def _call(self, given: Any, options: dict[str, Any]) -> tuple[Any, Conversation, _Call | None]:
        """The arguments less our own, the conversation, and the call if it is in a graph."""
        scope = ensure_config(options.get("config"))["configurable"]
        conversation = Conversation(None if scope.get("thread_id") is None else str(scope["thread_id"]))
        if isinstance(given, dict):
            for runtime in (value for value in given.values() if isinstance(value, ToolRuntime)):
                conversation.tools = {tool.name: (tool.metadata or {}).get(MARK) for tool in runtime.tools}
                state = getattr(runtime.state, "__dict__", runtime.state)
                conversation.results.update(_results_in(state, {}))
            given = {name: value for name, value in given.items() if name != _RUNTIME}
        if internal.CONFIG_KEY_SCRATCHPAD not in scope:
            return given, conversation, None
        return given, conversation, _Call(self, given, options.get("tool_call_id"), scope, conversation)

    def run(self, tool_input: Any, *args: Any, **options: Any) -> Any:
        given, conversation, call = self._call(tool_input, options)
        run = functools.partial(super().run, given, *args, **options)
        with conversation.guarding(self._trusted):
            return call.make(run) if call else run()

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        return await BaseTool.ainvoke(self, input, config, **options)  # by `arun`, also for a sync function

    async def arun(self, tool_input: Any, *args: Any, **options: Any) -> Any:
        given, conversation, call = self._call(tool_input, options)
        run = functools.partial(super().arun, given, *args, **options)
        with conversation.guarding(self._trusted):
            if not call:
                return await run()
            task = asyncio.create_task(call.make_async(run))
        parent = getattr(options.get("callbacks"), "parent_run_id", None)
        siblings = _siblings.setdefault(parent or object(), _Tasks())
        siblings.append(task)
        try:
            return await task
        except GraphInterrupt:
            # An async `ToolNode` ends at the first interrupt, and would abandon calls that are under way.
            await asyncio.wait(siblings)
            errors = (other.exception() for other in siblings if other.done() and not other.cancelled())
            raise next(error for error in errors if isinstance(error, GraphInterrupt)) from None
