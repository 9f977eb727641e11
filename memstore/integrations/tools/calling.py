"""From a model's arguments to a result that it can read. Nothing that a model sends ends its run."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from memstore.admission.parsing import explain
from memstore.integrations.tools.schemas import Schema
from memstore.integrations.tools.verbs import TOOLS, Document
from memstore.model.errors import ConfigurationError, InvalidInput, MemstoreError, StorageError
from memstore.store.agent import Agent, require_agent

# A handle, or a function that gives one for each run, from the framework's context.
Resolver = Agent | Callable[[Any], Agent]

# Of a decision or a memory, what a model has no use for. MCP keeps them, for programs.
_DETAIL = frozenset({"findings", "violations", "score", "withheld", "governed_by", "writer", "created_at"})
_DEFAULTS = {
    "memory_type": "context",
    "status": "active",
    "priority": "normal",
    "allowed_action_hint": "answer",
    "resource_sensitivity": "ordinary_fact",
}


def resolver(agent: Resolver) -> Callable[[Any], Agent]:
    if callable(agent):
        return lambda context: require_agent(agent(context))
    handle = require_agent(agent)
    return lambda _: handle


def as_meant(arguments: Mapping[str, Any], schema: Schema) -> Document:
    """Models and clients send null or "" for what they leave out, and a number or an object as a string."""
    given = {}
    for name, value in arguments.items():
        kind = schema["properties"].get(name, {}).get("type")
        if kind and name not in schema["required"] and value in (None, ""):
            continue
        if isinstance(value, str) and kind not in (None, "string"):
            with suppress(ValueError, RecursionError):
                value = json.loads(value.lower() if kind == "boolean" else value)
        given[name] = (
            int(value) if kind == "integer" and isinstance(value, float) and value.is_integer() else value
        )
    return given


def call_tool(name: str, agent: Agent, arguments: Mapping[str, Any]) -> Document:
    """A refused write is a result, with the outcome `refused`. Any other failure is a `MemstoreError`."""
    tool = TOOLS[name]
    given = as_meant(arguments, tool.takes)
    if not tool.is_gated and (problem := explain(tool.takes, given)):
        raise InvalidInput(problem)
    return tool.run(agent, given)


def short_result(name: str, agent: Agent, arguments: object) -> str:
    """`call_tool` for a framework that hands a model text. `arguments` may still be JSON."""
    try:
        if isinstance(arguments, str):
            with suppress(ValueError, RecursionError):
                arguments = json.loads(arguments or "{}")
        if not isinstance(arguments, Mapping):
            raise InvalidInput("the arguments must be a JSON object")
        document = _shortened(call_tool(name, agent, arguments), agent.namespace)
    except ConfigurationError:
        raise  # only the host can put that right
    except MemstoreError as error:
        # The database's own words name its file or its server.
        document = {
            "error": f"the store failed ({type(error).__name__})"
            if isinstance(error, StorageError)
            else str(error)
        }
    return json.dumps(
        document or {"message": "Nothing was found."}, ensure_ascii=False, separators=(",", ":")
    )


def _shortened(document: Document, namespace: str) -> Document:
    short = {}
    for name, value in document.items():
        if not value or name in _DETAIL or value == {**_DEFAULTS, "namespace": namespace}.get(name):
            continue
        if name in ("hits", "pinned", "policies", "memories"):
            value = [_shortened(memory, namespace) for memory in value]
        short[name] = value[:10] if name == "updated_at" else value
    return short
