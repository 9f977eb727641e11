"""The memory tools, and guarded tools that pause as deferred calls, for Pydantic AI."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from memstore.errors import MissingExtra
from memstore.integrations.tools import TOLD, TOOLS, Approvals, Resolver, resolver, short_result
from memstore.store.host import Store

try:
    from pydantic_ai import ApprovalRequired, FunctionToolset, RunContext, Tool, ToolReturnPart
    from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset
except ImportError as error:
    raise MissingExtra.named("pydantic-ai") from error

__all__ = ["guarded_toolset", "memory_tools"]


def memory_tools(agent: Resolver) -> list[Tool[Any]]:
    """`agent` is a handle, or a function that gives one from a run's `RunContext`."""
    handle_for = resolver(agent)

    def tool(name: str) -> Tool[Any]:
        def run(context: RunContext[Any], /, **arguments: Any) -> str:
            return short_result(name, handle_for(context), arguments)

        return Tool.from_schema(run, name, TOOLS[name].description, TOOLS[name].takes, takes_ctx=True)

    return list(map(tool, TOOLS))


def guarded_toolset(functions: Sequence[Callable[..., Any]], store: Store) -> AbstractToolset[Any]:
    """Guarded functions as tools. Approving a deferred call approves its request in `store`."""
    approvals = Approvals(store)
    for function in functions:
        approvals.check(function)
    plain = FunctionToolset[Any](functions)
    return _Pausing(plain, plain.tools, approvals)


@dataclass
class _Pausing(WrapperToolset[Any]):
    tools: dict[str, Tool[Any]]
    approvals: Approvals

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        # This runs at each step, which is the only word that a toolset gets of a denial.
        parts = (part for message in ctx.messages[-2:] for part in message.parts)
        if denied := {
            p.tool_call_id for p in parts if isinstance(p, ToolReturnPart) and p.outcome == "denied"
        }:
            await asyncio.to_thread(self.approvals.reject_where, denied.__contains__)
        return await super().get_tools(ctx)

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        function, context = self.tools[name].function, [ctx] * self.tools[name].takes_ctx
        if request := await asyncio.to_thread(
            self.approvals.waiting, function, ctx.tool_call_id, *context, **tool_args
        ):
            if not ctx.tool_call_approved:
                raise ApprovalRequired(metadata={"request_id": request.request_id})
            await asyncio.to_thread(
                self.approvals.answer, request.request_id, approved=True, call_id=ctx.tool_call_id
            )
        try:
            return await super().call_tool(name, tool_args, ctx, tool)
        except TOLD as error:
            return self.approvals.not_run(error)
