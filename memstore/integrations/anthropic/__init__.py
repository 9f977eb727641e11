"""A back end for Claude's memory tool, which gives the model a folder of files under /memories.

The files are memories in an agent's namespace, so every command meets the gate, and what the model views has
its values withheld. The SDK takes any returned string for success, so every failure is a `ToolError`.
"""

import functools
import re
from collections.abc import Callable, Mapping
from typing import Any, ParamSpec, TypeVar
from urllib.parse import unquote

from memstore.admission.decision import Decision, Outcome
from memstore.integrations.anthropic import text
from memstore.integrations.anthropic.files import Files
from memstore.model.errors import InvalidInput, MemstoreError, MissingExtra
from memstore.model.namespaces import check_name
from memstore.store.agent import Agent, require_agent

try:
    from anthropic.tools import ToolError
    from anthropic.tools.memory import BetaAbstractMemoryTool, BetaAsyncAbstractMemoryTool
    from anthropic.types import beta
    from anyio.to_thread import run_sync
except ImportError as error:
    raise MissingExtra.named("anthropic") from error

__all__ = ["AsyncGatedMemoryTool", "GatedMemoryTool"]

P = ParamSpec("P")
T = TypeVar("T")

_COMMANDS = ("view", "create", "str_replace", "insert", "delete", "rename")
_HELD = "The file is sensitive, so it is out of reach until the host has reviewed it."


def _as_tool_errors(method: Callable[P, T]) -> Callable[P, T]:
    @functools.wraps(method)
    def wrapped(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return method(*args, **kwargs)
        except MemstoreError as error:
            raise ToolError(str(error)) from error

    return wrapped


def _argument(command: object, name: str, kind: type[T]) -> T:
    """The SDK builds a command from the model's input without checking it."""
    value = getattr(command, name, None)
    if not isinstance(value, kind) or isinstance(value, bool):
        raise InvalidInput(f"`{name}` must be {'a string' if kind is str else 'a whole number'}")
    return value


def _path(command: object, argument: str = "path") -> str:
    """The file's id: its path below /memories, normalised. No error quotes it, since it may hold a secret."""
    path = _argument(command, argument, str)
    if not (path + "/").startswith(text.ROOT + "/"):
        raise InvalidInput(f"a path must be {text.ROOT}, or start with {text.ROOT}/")
    # No file system is behind these names, but an export may one day be unpacked into one.
    if ".." in re.split(r"[/\\]", unquote(path)):
        raise InvalidInput(f"a path must stay inside {text.ROOT}, so it cannot hold `..`")
    name = "/".join(segment for segment in path.split("/")[2:] if segment not in ("", "."))
    return name and check_name(name, "a path")


def _with_outcome(done: str, *decisions: Decision) -> str:
    if any(warning.rule == "markers-renumbered" for decision in decisions for warning in decision.warnings):
        done += "\nIts withheld markers now have other numbers. View it before you edit it again."
    if any(decision.outcome is Outcome.QUARANTINED for decision in decisions):
        return f"{done}\n{_HELD}"
    if any(decision.outcome is Outcome.REPAIRED for decision in decisions):
        return f"{done}\nThe file is sensitive. Its values are kept, and shown as withheld markers."
    return done


class GatedMemoryTool(BetaAbstractMemoryTool):
    """Keeps /memories in an agent's namespace. The gate judges the whole file that each command leaves."""

    def __init__(
        self, agent: Agent, *, cache_control: beta.BetaCacheControlEphemeralParam | None = None
    ) -> None:
        super().__init__(cache_control=cache_control)
        self._files = Files(require_agent(agent))

    def call(self, input: object) -> Any:
        if not isinstance(input, Mapping) or input.get("command") not in _COMMANDS:
            raise ToolError(f"`command` must be one of {', '.join(_COMMANDS)}")
        return super().call(input)

    @_as_tool_errors
    def view(self, command: beta.BetaMemoryTool20250818ViewCommand) -> str:
        name = _path(command)
        if (sizes := self._files.sizes(name)) is not None:
            return (
                f"Here're the files and directories up to 2 levels deep in {command.path}, "
                f"excluding hidden items:\n{text.listing(name, sizes)}"
            )
        match command.view_range or [1, -1]:
            case [int(first), int(last)]:
                lines = text.numbered(self._files.read(name), first, last)
                return f"Here's the content of {command.path} with line numbers:\n{lines}"
        raise InvalidInput("`view_range` must be two line numbers, the second -1 for the end")

    @_as_tool_errors
    def create(self, command: beta.BetaMemoryTool20250818CreateCommand) -> str:
        decision = self._files.create(_path(command), _argument(command, "file_text", str))
        return _with_outcome(f"File created successfully at: {command.path}", decision)

    @_as_tool_errors
    def str_replace(self, command: beta.BetaMemoryTool20250818StrReplaceCommand) -> str:
        name, old = _path(command), _argument(command, "old_str", str)
        new = "" if getattr(command, "new_str", None) is None else _argument(command, "new_str", str)
        before, decision = self._files.edit(name, lambda content: text.replaced(content, old, new))
        done = "The memory file has been edited."
        if decision.outcome is not Outcome.QUARANTINED:
            # The snippet comes from the store, since `new_str` may hold a value.
            line = text.line_at(before, before.index(old))
            snippet = text.numbered(self._files.read(name), line - 2, line + 2)
            done += f" Here is the snippet showing the change (with line numbers):\n{snippet}"
        return _with_outcome(done, decision)

    @_as_tool_errors
    def insert(self, command: beta.BetaMemoryTool20250818InsertCommand) -> str:
        line, new = _argument(command, "insert_line", int), _argument(command, "insert_text", str)
        _, decision = self._files.edit(_path(command), lambda content: text.inserted(content, line, new))
        return _with_outcome(f"The file {command.path} has been edited.", decision)

    @_as_tool_errors
    def delete(self, command: beta.BetaMemoryTool20250818DeleteCommand) -> str:
        if not (name := _path(command)):
            raise InvalidInput(f"{text.ROOT} itself cannot be deleted")
        self._files.delete(name)
        return f"Successfully deleted {command.path}"

    @_as_tool_errors
    def rename(self, command: beta.BetaMemoryTool20250818RenameCommand) -> str:
        decisions = self._files.rename(_path(command, "old_path"), _path(command, "new_path"))
        return _with_outcome(f"Successfully renamed {command.old_path} to {command.new_path}", *decisions)

    @_as_tool_errors
    def clear_all_memory(self) -> str:
        self._files.clear()
        return "All memory cleared"


class AsyncGatedMemoryTool(BetaAsyncAbstractMemoryTool):
    """`GatedMemoryTool` for the async client. Each command runs on a worker thread."""

    def __init__(
        self, agent: Agent, *, cache_control: beta.BetaCacheControlEphemeralParam | None = None
    ) -> None:
        super().__init__(cache_control=cache_control)
        self._tool = GatedMemoryTool(agent)

    async def call(self, input: object) -> Any:
        return await run_sync(self._tool.call, input)

    async def view(self, command: beta.BetaMemoryTool20250818ViewCommand) -> str:
        return await run_sync(self._tool.view, command)

    async def create(self, command: beta.BetaMemoryTool20250818CreateCommand) -> str:
        return await run_sync(self._tool.create, command)

    async def str_replace(self, command: beta.BetaMemoryTool20250818StrReplaceCommand) -> str:
        return await run_sync(self._tool.str_replace, command)

    async def insert(self, command: beta.BetaMemoryTool20250818InsertCommand) -> str:
        return await run_sync(self._tool.insert, command)

    async def delete(self, command: beta.BetaMemoryTool20250818DeleteCommand) -> str:
        return await run_sync(self._tool.delete, command)

    async def rename(self, command: beta.BetaMemoryTool20250818RenameCommand) -> str:
        return await run_sync(self._tool.rename, command)

    async def clear_all_memory(self) -> str:
        return await run_sync(self._tool.clear_all_memory)
