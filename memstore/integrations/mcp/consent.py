"""Ask the user, through the client, whether a memory may be revealed."""

import json
from typing import Any

from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from memstore.stored import StoredMemory
from memstore.terminal import printable

_KEY = "allow"
_FORM: dict[str, Any] = {
    "type": "object",
    "properties": {_KEY: {"type": "boolean", "title": "Reveal it once", "default": False}},
    "required": [_KEY],
}
_EXCERPT_CHARS = 200


def can_ask(context: ServerRequestContext[Any]) -> bool:
    capabilities = context.session.client_capabilities
    offer = capabilities.elicitation if capabilities else None
    # An offer that names no mode is from before there were two, and means forms.
    return offer is not None and (offer.form is not None or offer.url is None)


def question(agent: str, memory: StoredMemory) -> str:
    """An agent wrote the id and the text, so they come last, in quotes and on one line."""
    name, excerpt = (
        printable(json.dumps(part[:_EXCERPT_CHARS], ensure_ascii=False)) for part in (memory.id, memory.text)
    )
    return (
        f"{agent} asks to see the withheld values ({', '.join(memory.classes)}) of a memory. "
        f"They would be sent to the model. The memory is {name}: {excerpt}"
    )


async def ask(
    context: ServerRequestContext[Any], call: types.CallToolRequestParams, request_id: str, message: str
) -> bool | types.InputRequiredResult | None:
    """Yes, no, None for no answer, or the result that makes the client ask and then call again."""
    answer: object
    if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
        # An answer counts only for the request that it was asked about: that memory, at that version.
        answer = (call.input_responses or {}).get(_KEY) if call.request_state == request_id else None
        if answer is None:
            form = types.ElicitRequestFormParams(message=message, requested_schema=_FORM)
            return types.InputRequiredResult(
                input_requests={_KEY: types.ElicitRequest(params=form)}, request_state=request_id
            )
    else:
        try:
            answer = await context.session.elicit_form(message, _FORM, context.request_id)
        except (MCPError, ValueError):
            return None
    if not isinstance(answer, types.ElicitResult) or answer.action == "cancel":
        return None
    return answer.action == "accept" and (answer.content or {}).get(_KEY) is True
