"""The memory tools, and guarded tools that pause as interruptions, for the OpenAI Agents SDK."""

import asyncio
from collections.abc import Callable
from typing import Any

from memstore.errors import MissingExtra
from memstore.integrations.tools import TOLD, TOOLS, Approvals, Resolver, resolver, short_result
from memstore.store.host import Store
from memstore.store.results import Waiting

try:
    from agents import FunctionTool, RunContextWrapper, default_tool_error_function, function_tool
    from agents.function_schema import function_schema
    from agents.tool_context import ToolContext
    from pydantic import ValidationError
except ImportError as error:
    raise MissingExtra.named("openai-agents") from error

__all__ = ["guarded_tool", "memory_tools"]


def memory_tools(agent: Resolver) -> list[FunctionTool]:
    """`agent` is a handle, or a function that gives one from a run's `RunContextWrapper`."""
    handle_for = resolver(agent)

    def tool(name: str) -> FunctionTool:
        async def invoke(context: ToolContext[Any], arguments: str) -> str:
            return await asyncio.to_thread(lambda: short_result(name, handle_for(context), arguments))

        # Strict schemas have no optional argument and no free-form object.
        return FunctionTool(
            name, TOOLS[name].description, TOOLS[name].takes, invoke, strict_json_schema=False
        )

    return list(map(tool, TOOLS))


def guarded_tool(function: Callable[..., Any], store: Store) -> FunctionTool:
    """A guarded function as a tool. Approving its interruption approves its request in `store`."""
    approvals = Approvals(store)
    approvals.check(function)
    schema = function_schema(function)

    def explain(context: RunContextWrapper[Any], error: Exception) -> str:
        return (
            approvals.not_run(error)
            if isinstance(error, TOLD)
            else default_tool_error_function(context, error)
        )

    plain = function_tool(function, failure_error_function=explain)

    def waiting(context: RunContextWrapper[Any], call_id: str, parse: Callable[[], Any]) -> Waiting | None:
        try:
            args, kwargs = schema.to_call_args(parse())
        except ValidationError:
            return None  # the call itself tells the model what is wrong
        return approvals.waiting(function, call_id, *[context] * schema.takes_context, *args, **kwargs)

    async def needs_approval(
        context: RunContextWrapper[Any], arguments: dict[str, Any], call_id: str
    ) -> bool:
        model = schema.params_pydantic_model
        return bool(await asyncio.to_thread(waiting, context, call_id, lambda: model(**arguments)))

    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        call_id, model = context.tool_call_id, schema.params_pydantic_model
        if context.is_tool_approved(plain.name, call_id) and (
            request := await asyncio.to_thread(
                waiting, context, call_id, lambda: model.model_validate_json(arguments)
            )
        ):
            await asyncio.to_thread(approvals.answer, request.request_id, approved=True, call_id=call_id)
        return await plain.on_invoke_tool(context, arguments)

    async def is_enabled(context: RunContextWrapper[Any], _: object) -> bool:
        # The SDK asks this at each turn, which is the only word that a tool gets of a rejection.
        await asyncio.to_thread(
            approvals.reject_where, lambda call_id: context.is_tool_approved(plain.name, call_id) is False
        )
        return True

    return FunctionTool(
        plain.name,
        plain.description,
        plain.params_json_schema,
        invoke,
        is_enabled=is_enabled,
        needs_approval=needs_approval,
    )
