"""The memory tools, and guarded tools that pause as interruptions, for the OpenAI Agents SDK."""

# ruff: noqa: SLF001

import asyncio
import inspect
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast
from weakref import WeakKeyDictionary

from memstore.authorize.decide import Spent
from memstore.integrations.tools import TOOLS, Resolver, resolver, short_result
from memstore.model.errors import MissingExtra
from memstore.store.host import Store
from memstore.store.pausing import TOLD, Approvals, Ask, asking, call_key, not_run, require_guarded

try:
    from agents import FunctionTool, RunContextWrapper, default_tool_error_function, function_tool
    from agents.function_schema import function_schema
    from agents.run_context import _ApprovalRecord
    from agents.tool_context import ToolContext
    from pydantic import ValidationError
except ImportError as error:
    raise MissingExtra.named("openai-agents") from error

__all__ = ["guarded_tool", "memory_tools"]

_PAUSED = "memstore:paused"  # the request that each waiting call showed, by the call's id
_EXPIRED = "the request expired before the call was made; call the tool again to ask afresh"
_NO_LONGER_GRANTED = "the call needs approval after all; call the tool again to ask for it"

# The SDK asks about all of a turn's calls before it runs any, and one use of a grant must not pass for two.
_spent_this_turn: WeakKeyDictionary[RunContextWrapper[Any], dict[str, Spent]] = WeakKeyDictionary()


def memory_tools(agent: Resolver) -> list[FunctionTool]:
    """`agent` is a handle, or a function that gives one from a run's `RunContextWrapper`."""
    handle_for = resolver(agent)

    def tool(name: str) -> FunctionTool:
        async def invoke(context: ToolContext[Any], arguments: str) -> str:
            return await asyncio.to_thread(lambda: short_result(name, handle_for(context), arguments))

        # Strict schemas have no optional argument and no free-form object.
        return FunctionTool(
            name, TOOLS[name].description, TOOLS[name].shown, invoke, strict_json_schema=False
        )

    return list(map(tool, TOOLS))


def guarded_tool(function: Callable[..., Any], store: Store) -> FunctionTool:
    """A guarded function as a tool. Approving its interruption approves its request in `store`."""
    require_guarded(function)
    approvals = Approvals(store)
    schema = function_schema(function)

    def explain(context: RunContextWrapper[Any], error: Exception) -> str:
        return not_run(error) if isinstance(error, TOLD) else default_tool_error_function(context, error)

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
        ask, waiting = Ask(_key(context, call_id), spent=_spent_this_turn.setdefault(context, {})), None
        with asking(ask), suppress(*TOLD):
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
        with asking(Ask(_key(context, call_id), too_late=_EXPIRED if shown else _NO_LONGER_GRANTED)):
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

    return FunctionTool(
        plain.name,
        plain.description,
        plain.params_json_schema,
        invoke,
        is_enabled=is_enabled,
        needs_approval=needs_approval,
    )


def _saved(context: RunContextWrapper[Any], name: str) -> dict[str, str]:
    """Strings that `RunState` saves and restores. Its approval records are the only place that a tool has."""
    return context._approvals.setdefault(name, _ApprovalRecord()).rejection_messages


def _conversation(context: RunContextWrapper[Any]) -> str:
    """The SDK gives a run no id that outlasts a pause, so the first to ask makes one."""
    return _saved(context, "memstore:run").setdefault("id", uuid.uuid4().hex)


def _key(context: RunContextWrapper[Any], call_id: str) -> str:
    return call_key(_conversation(context), call_id)
