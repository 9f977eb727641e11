"""The memory tools, and guarded tools that pause as interruptions, for the OpenAI Agents SDK.

The SDK tells a tool neither the session nor what the model has read. So this module wraps its default runner,
to learn a conversation's id from the arguments of `Runner.run`, and its results from hooks.
"""

# ruff: noqa: SLF001

import asyncio
import inspect
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any, cast
from weakref import WeakKeyDictionary

from memstore.authorize.decide import Spent
from memstore.integrations.conversations import Conversation, Resolver, Toolset, tool_names
from memstore.integrations.tools import TOOLS
from memstore.model.errors import MissingExtra
from memstore.store import pausing
from memstore.store.host import Store

try:
    from agents import FunctionTool, RunContextWrapper, RunHooks, RunState, function_tool
    from agents.function_schema import function_schema
    from agents.run import AgentRunner, get_default_agent_runner, set_default_agent_runner
    from agents.run_context import _ApprovalRecord
    from agents.run_internal.run_grouping import resolve_run_grouping
    from agents.run_internal.turn_preparation import validate_run_hooks
    from agents.tool import default_tool_error_function
    from agents.tool_context import ToolContext
    from pydantic import ValidationError
except ImportError as error:
    raise MissingExtra.named("openai-agents") from error

__all__ = ["guarded_tool", "memory_tools"]

_PAUSED = "memstore:paused"  # the request that each waiting call showed, by the call's id
_IDS = "memstore:run"
_EXPIRED = "the request expired before the call was made; call the tool again to ask afresh"
_NO_LONGER_GRANTED = "the call needs approval after all; call the tool again to ask for it"

# The SDK asks about all of a turn's calls before it runs any, and one use of a grant must not pass for two.
_spent_this_turn: WeakKeyDictionary[RunContextWrapper[Any], dict[str, Spent]] = WeakKeyDictionary()


def memory_tools(agent: Resolver, *, trusted_tools: Iterable[str] = ()) -> list[FunctionTool]:
    """`agent` is a handle, or a function that gives one from a `RunContextWrapper`.

    A conversation is a run. The result of any tool that is not in `trusted_tools` is an origin.
    """
    toolset = Toolset(agent, trusted_tools)
    _Runner.install()

    def tool(name: str) -> FunctionTool:
        async def invoke(context: ToolContext[Any], arguments: str) -> str:
            return await asyncio.to_thread(toolset.call, name, context, _conversation(context), arguments)

        # Strict schemas have no optional argument and no free-form object.
        made = _MemoryTool(name, TOOLS[name].description, TOOLS[name].shown, invoke, strict_json_schema=False)
        made.toolset = toolset
        return made

    return list(map(tool, TOOLS))


def guarded_tool(
    function: Callable[..., Any], store: Store, *, trusted_tools: Iterable[str] | None = None
) -> FunctionTool:
    """A guarded function as a tool. Approving its interruption approves its request in `store`.

    `trusted_tools` is by default that of the agent's memory tools.
    """
    pausing.require_guarded(function)
    approvals, trusted = pausing.Approvals(store), tool_names(trusted_tools)
    _Runner.install()
    schema = function_schema(function)

    def explain(context: RunContextWrapper[Any], error: Exception) -> str:
        if isinstance(error, pausing.TOLD):
            return pausing.not_run(error)
        return default_tool_error_function(context, error)

    plain = function_tool(function, failure_error_function=explain)

    async def needs_approval(
        context: RunContextWrapper[Any], arguments: dict[str, Any], call_id: str
    ) -> bool:
        try:
            args, kwargs = schema.to_call_args(schema.params_pydantic_model(**arguments))
        except ValidationError:
            return False  # the call itself tells the model what is wrong
        bound = [function.__self__] if inspect.ismethod(function) else []
        args = [*bound, *[context] * schema.takes_context, *args]
        ask = pausing.Ask(_key(context, call_id), spent=_spent_this_turn.setdefault(context, {}))
        waiting = None
        with pausing.asking(ask), _conversation(context).guarding(trusted), suppress(*pausing.TOLD):
            waiting = await asyncio.to_thread(cast(Any, function).request_approval, *args, **kwargs)
        if waiting:
            _saved(context, _PAUSED)[call_id] = waiting.request_id
        else:
            _saved(context, _PAUSED).pop(call_id, None)
        return bool(waiting)

    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        call_id = context.tool_call_id
        # The SDK comes back to a call that paused only with a yes, or after asking `needs_approval` again.
        if shown := _saved(context, _PAUSED).pop(call_id, None):
            await asyncio.to_thread(approvals.approve, shown)
            for record in context._approvals.values():
                if call_id in record.approved and record.default_decision:
                    record.default_decision = None  # `always_approve`: later calls must still be shown
        ask = pausing.Ask(_key(context, call_id), too_late=_EXPIRED if shown else _NO_LONGER_GRANTED)
        with pausing.asking(ask), _conversation(context).guarding(trusted):
            return await plain.on_invoke_tool(context, arguments)

    async def is_enabled(context: RunContextWrapper[Any], _: object) -> bool:
        # The SDK does not tell a tool of a rejection. This runs at each turn, so it looks for one here.
        _spent_this_turn.pop(context, None)
        paused = _saved(context, _PAUSED)
        rejected = {call_id for record in context._approvals.values() for call_id in record.rejected}
        for call_id in rejected & paused.keys():
            await asyncio.to_thread(approvals.reject, _key(context, call_id))
            paused.pop(call_id, None)
        return True

    described = plain.name, plain.description, plain.params_json_schema
    return FunctionTool(*described, invoke, is_enabled=is_enabled, needs_approval=needs_approval)


def _saved(context: RunContextWrapper[Any], name: str) -> dict[str, str]:
    """Strings that `RunState` saves and restores. Its approval records are the only place that a tool has."""
    return context._approvals.setdefault(name, _ApprovalRecord()).rejection_messages


def _key(context: RunContextWrapper[Any], call_id: str) -> str:
    """The SDK gives one `Runner.run` no id that outlasts a pause, so the first to ask makes one."""
    return pausing.call_key(_saved(context, _IDS).setdefault("id", uuid.uuid4().hex), call_id)


def _conversation(context: RunContextWrapper[Any]) -> Conversation:
    """Under another runner, no conversation has an id, and no call of this one has a name."""
    if (conversation := pausing.current_conversation.get()) is None:
        made = (call_id for call_id, call in context._tool_invocations.items() if call.completed)
        conversation = Conversation(results={("unknown", call_id): None for call_id in made})
        _Watcher(conversation).read(context.turn_input)
    return cast(Conversation, conversation)


class _MemoryTool(FunctionTool):
    toolset: Toolset


class _Watcher(RunHooks[Any]):
    """Adds to a conversation what the model reads in one `Runner.run`."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._toolsets: set[Toolset] = set()
        # The name of each tool that the model has called, by the call's id.
        self._called: dict[str, str] = {}

    def _add_tool(self, tool: Any) -> None:
        tools, is_ours = self._conversation.tools, isinstance(tool, _MemoryTool)
        if is_ours:
            self._toolsets.add(tool.toolset)
        # If two agents have different tools of one name, its results count.
        tools[tool.name] = tools.get(tool.name, tool.toolset.trusted) if is_ours else None

    def _add_result(self, call_id: str, output: object = None) -> None:
        name, conversation = self._called.get(call_id, "unknown"), self._conversation
        is_handoff = name.startswith("transfer_to_") and name not in conversation.tools
        if not is_handoff and not conversation.results.get((name, call_id)):
            conversation.results[name, call_id] = output

    def read(self, items: Iterable[Any]) -> None:
        for item in items:
            kind, call_id = item.get("type") or "", item.get("call_id")
            if call_id and kind.endswith("_output"):
                self._add_result(call_id, item.get("output"))
            elif call_id:
                self._called[call_id] = item.get("name") or kind.removesuffix("_call")
            elif kind.endswith("_call"):  # the provider has run it, and the model has read its result
                self._conversation.results[kind.removesuffix("_call"), item.get("id")] = None

    async def _record(self, context: RunContextWrapper[Any]) -> None:
        for toolset in self._toolsets:
            await asyncio.to_thread(toolset.record, context, self._conversation)

    async def on_llm_start(self, context: Any, agent: Any, system_prompt: Any, input_items: Any) -> None:
        _saved(context, _IDS)["conversation"] = str(self._conversation.id)
        for tool in agent.tools:
            self._add_tool(tool)
        self.read(input_items)
        for call_id in self._called:  # a filter may have put a summary in the place of its result
            self._add_result(call_id)
        await self._record(context)

    async def on_llm_end(self, context: Any, agent: Any, response: Any) -> None:
        self.read(response.to_input_items())
        await self._record(context)

    async def on_tool_start(self, context: Any, agent: Any, tool: Any) -> None:
        self._add_tool(tool)  # those of an MCP server are not in `agent.tools`


def _started(given: object, options: dict[str, Any]) -> Conversation:
    config = options.get("run_config")
    kind, name = resolve_run_grouping(
        conversation_id=options.get("conversation_id"),
        session=options.get("session"),
        group_id=config.get("group_id") if isinstance(config, dict) else getattr(config, "group_id", None),
    )
    if isinstance(given, RunState) and given._context:
        return Conversation(_saved(given._context, _IDS).get("conversation", name))
    if kind == "run" and (previous := options.get("previous_response_id")):
        # Only the provider has the earlier messages, so there is no telling what they held.
        return Conversation(name, {("previous_response", previous): None})
    return Conversation(name)


def _watching(given: object, options: dict[str, Any]) -> pausing.Setting:
    """Put a watcher before the caller's hooks in `options`. A sub-agent joins its caller's conversation."""
    conversation: Conversation = pausing.current_conversation.get() or _started(given, options)
    in_turn, joined = (_Watcher(conversation), validate_run_hooks(options.get("hooks"))), RunHooks[Any]()

    async def call(name: str, *args: Any, **kwargs: Any) -> None:
        for hooks in in_turn:
            await getattr(hooks, name)(*args, **kwargs)

    vars(joined).update({name: partial(call, name) for name in dir(joined) if name.startswith("on_")})
    options["hooks"] = joined
    return conversation.guarding(None)


class _Runner(AgentRunner):
    def __init__(self, inner: AgentRunner) -> None:
        self._inner = inner

    @classmethod
    def install(cls) -> None:
        if not isinstance(runner := get_default_agent_runner(), cls):
            set_default_agent_runner(cls(runner))

    async def run(self, starting_agent: Any, input: Any, **options: Any) -> Any:
        with _watching(input, options):
            return await self._inner.run(starting_agent, input, **options)

    def run_sync(self, starting_agent: Any, input: Any, **options: Any) -> Any:
        with _watching(input, options):
            return self._inner.run_sync(starting_agent, input, **options)

    def run_streamed(self, starting_agent: Any, input: Any, **options: Any) -> Any:
        with _watching(input, options):  # the task that it starts keeps the context
            return self._inner.run_streamed(starting_agent, input, **options)
