"""The memory tools, and guarded tools that pause as deferred calls, for Pydantic AI."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from memstore.integrations.conversations import MARK, Conversation, Resolver, Toolset, tool_names
from memstore.integrations.tools import TOOLS
from memstore.model.errors import MissingExtra
from memstore.store.host import Store
from memstore.store.pausing import TOLD, Approvals, Ask, asking, call_key, not_run, require_guarded

try:
    from pydantic_ai import ApprovalRequired, FunctionToolset, RunContext, Tool, ToolDefinition
    from pydantic_ai.messages import ModelRequestPart, ModelResponse, ToolReturnPart
    from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset
except ImportError as error:
    raise MissingExtra.named("pydantic-ai") from error

__all__ = ["guarded_toolset", "memory_tools"]


# The kinds of part that bring the model a tool's text. A provider's own tool may report only its call.
_RESULTS = ("tool-return", "retry-prompt", "builtin-tool-call", "builtin-tool-return")


def memory_tools(agent: Resolver, *, trusted_tools: Iterable[str] = ()) -> list[Tool[Any]]:
    """`agent` is a handle, or a function that gives one from a `RunContext`.

    A conversation is a run. The result of any tool that is not in `trusted_tools` is an origin.
    """
    toolset, recorded = Toolset(agent, trusted_tools), None

    async def prepare(context: RunContext[Any], definition: ToolDefinition) -> ToolDefinition:
        """This runs for each tool at each step, before a history processor can trim what the step added."""
        nonlocal recorded
        if recorded != (step := (context.run_id, context.run_step)):
            recorded = step
            await asyncio.to_thread(toolset.record, context, _conversation(context))
        return definition

    def tool(name: str) -> Tool[Any]:
        def run(context: RunContext[Any], /, **arguments: Any) -> str:
            return toolset.call(name, context, _conversation(context), arguments)

        made = Tool[Any].from_schema(run, name, TOOLS[name].description, TOOLS[name].shown, takes_ctx=True)
        made.prepare, made.metadata = prepare, {MARK: toolset.trusted}
        return made

    return list(map(tool, TOOLS))


def guarded_toolset(
    functions: Sequence[Callable[..., Any]], store: Store, *, trusted_tools: Iterable[str] | None = None
) -> AbstractToolset[Any]:
    """Guarded functions as tools. Approving a deferred call approves its request in `store`.

    `trusted_tools` is by default that of the agent's memory tools.
    """
    require_guarded(*functions)
    return _Pausing(FunctionToolset[Any](functions), Approvals(store), tool_names(trusted_tools))


def _conversation(context: RunContext[Any]) -> Conversation:
    tools = {name: (tool.metadata or {}).get(MARK) for name, tool in context.tools.items()}
    conversation, outputs = Conversation(context.conversation_id, tools=tools), context.output_tools
    part: Any
    for part in (part for message in context.messages for part in message.parts):
        name = part.tool_name if part.part_kind in _RESULTS else None
        # The first step does not know its tools yet, and a memory tool may have a prefix.
        if name and name not in outputs and (tools or not name.endswith(tuple(TOOLS))):
            conversation.results[name, part.tool_call_id] = getattr(part, "content", None)
    return conversation


def _last_step(context: RunContext[Any]) -> tuple[ModelResponse | None, list[ModelRequestPart]]:
    """The model's last response, and what has been said to it since."""
    since: list[ModelRequestPart] = []
    for message in reversed(context.messages):
        if isinstance(message, ModelResponse):
            return message, since
        since += message.parts
    return None, since


@dataclass
class _Pausing(WrapperToolset[Any]):
    approvals: Approvals
    trusted: list[str] | None

    def _key(self, context: RunContext[Any], call_id: str | None) -> str:
        """The response is part of it, since a model may use a call's id again in a later one."""
        start, (response, _) = call_key(context.conversation_id, call_id), _last_step(context)
        if response and response.run_id:
            return start + call_key(response.run_id, response.timestamp.timestamp())
        # A history that a web client sent back has no run ids.
        return self.approvals.known_key(start) or start

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        # Pydantic AI does not tell a toolset of a denial. This runs at each step, so it looks for one here.
        for part in _last_step(ctx)[1]:
            if isinstance(part, ToolReturnPart) and part.outcome == "denied":
                key = await asyncio.to_thread(self._key, ctx, part.tool_call_id)
                await asyncio.to_thread(self.approvals.reject, key)
        return await super().get_tools(ctx)

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        key = await asyncio.to_thread(self._key, ctx, ctx.tool_call_id)
        has_yes = ctx.tool_call_approved
        # With `override_args`, the yes is for the arguments that came with it, which need a new request.
        overridden = (
            has_yes
            and _is_overridden(ctx, tool, tool_args)
            and await asyncio.to_thread(self.approvals.is_waiting, key)
        )
        while True:
            try:
                with asking(ask := Ask(key)), _conversation(ctx).guarding(self.trusted):
                    return await super().call_tool(name, tool_args, ctx, tool)
            except ApprovalRequired:
                await asyncio.to_thread(self.approvals.reopen, key)
                raise
            except TOLD as error:
                if not ask.waiting:
                    return not_run(error)
            if not has_yes or (ask.waiting.is_new and not overridden):
                raise ApprovalRequired(metadata={"request_id": ask.waiting.request_id})
            await asyncio.to_thread(self.approvals.approve, ask.waiting.request_id)
            has_yes = False


def _is_overridden(context: RunContext[Any], tool: ToolsetTool[Any], arguments: dict[str, Any]) -> bool:
    response, _ = _last_step(context)
    for call in response.tool_calls if response else ():
        if call.tool_call_id == context.tool_call_id:
            asked = tool.args_validator.validate_json(
                call.args_as_json_str(), context=context.validation_context
            )
            return bool(asked != arguments)
    return False
