"""A tree of files in which each file is one memory, so that the gate always judges a whole file.

A directory exists for as long as it holds a file.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime

from memstore.admission.decision import Decision
from memstore.integrations.anthropic import text
from memstore.model.errors import AdmissionRefused, InvalidInput, MemoryNotFound, VersionConflict
from memstore.model.fields import EditedFields, Put, StoredMemory
from memstore.store.agent import Agent

_MISSING = "the path does not exist; view /memories to see what does"
_HELD = "the file is held until the host has reviewed it"


def _fields(content: str) -> EditedFields:
    # A memory's text cannot be blank, and a file's can.
    blank = not content.strip()
    return {"text": "(blank file)" if blank else content, "metadata": {"blank": content} if blank else None}


def _content(memory: StoredMemory) -> str:
    return str(memory.metadata.get("blank", memory.text))


def _is_expired(memory: StoredMemory) -> bool:
    return memory.has_expired(datetime.now(UTC))


class Files:
    """Names are relative to /memories. Everything that is read has its values withheld."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._namespace = f"{agent.namespace}/memory-tool"

    def read(self, name: str) -> str:
        return _content(self._get(name))

    def sizes(self, name: str) -> dict[str, int] | None:
        """The size of each file below a directory, with its values withheld. None if it is no directory."""
        if self._file(name):
            return None
        sizes = {file.id: len(_content(file).encode()) for file in self._below(name) if not file.held}
        return sizes if sizes or not name else None

    def create(self, name: str, content: str) -> Decision:
        while True:
            with suppress(VersionConflict):
                self._make_room(name)
                return self._write(name, content, version=0)

    def edit(self, name: str, change: Callable[[str], str]) -> tuple[str, Decision]:
        """The content before the change, and the decision. It is tried again if another write came first."""
        while True:
            memory = self._get(name)
            with suppress(VersionConflict):
                return _content(memory), self._write(name, change(_content(memory)), memory.version)

    def delete(self, name: str) -> None:
        if not (files := self._at_or_below(name)):
            raise MemoryNotFound(_MISSING)
        self._forget(files)

    def clear(self) -> None:
        self._forget(list(self._agent.keyed.with_prefix(self._namespace)))

    def rename(self, old: str, new: str) -> list[Decision]:
        if not old or (new + "/").startswith(old + "/"):
            raise InvalidInput("a path cannot be moved onto or into itself")
        while True:
            if not (files := self._at_or_below(old)):
                raise MemoryNotFound(_MISSING)
            if any(file.held for file in files):
                raise InvalidInput(_HELD)
            self._make_room(new)
            with suppress(VersionConflict):
                new_ids = {file.id: new + file.id.removeprefix(old) for file in files}
                return self._agent.keyed.rename(self._namespace, new_ids)

    def _get(self, name: str) -> StoredMemory:
        if (file := self._file(name)) is None:
            is_directory = not name or any(self._below(name))
            raise InvalidInput("the path is a directory") if is_directory else MemoryNotFound(_MISSING)
        if file.held:
            raise InvalidInput(_HELD)
        # `peek` withholds every value. `get` shows those that the agent is cleared for, and logs that.
        return self._agent.get(name, namespace=self._namespace) if self._agent.clearance else file

    def _file(self, name: str) -> StoredMemory | None:
        memory = self._agent.keyed.peek(self._namespace, name) if name else None
        return None if memory is None or _is_expired(memory) else memory

    def _below(self, name: str) -> Iterator[StoredMemory]:
        found = self._agent.keyed.with_prefix(self._namespace, name and name + "/")
        return (memory for memory in found if not _is_expired(memory))

    def _at_or_below(self, name: str) -> list[StoredMemory]:
        return [file] if (file := self._file(name)) else list(self._below(name))

    def _make_room(self, name: str) -> None:
        """Raise if the name is in use. Files that have expired there give way."""
        if (file := self._file(name)) and file.held:
            raise InvalidInput(_HELD)
        if file or not name or any(self._below(name)):
            raise InvalidInput("the path already exists; edit it, or delete it first")
        parents = (name[:end] for end, character in enumerate(name) if character == "/")
        if any(map(self._file, parents)):
            raise InvalidInput("the path goes through a file, as if that were a directory")
        left = [
            self._agent.keyed.peek(self._namespace, name),
            *self._agent.keyed.with_prefix(self._namespace, name + "/"),
        ]
        self._forget([memory for memory in left if memory and _is_expired(memory)])

    def _forget(self, files: list[StoredMemory]) -> None:
        if files:
            self._agent.keyed.put([Put(self._namespace, file.id, None) for file in files])

    def _write(self, name: str, content: str, version: int) -> Decision:
        put = Put(self._namespace, name, _fields(content), version)
        try:
            return self._agent.keyed.put([put])[0]
        except AdmissionRefused as refusal:
            decision = refusal.decision
        starts = sorted({finding.span[0] for finding in decision.findings if finding.field == "text"})
        if decision.fix and starts:
            # The tool has no place for a fix, so the model is told what it can do instead.
            raise InvalidInput(
                f"{decision.summary()}. Nothing was changed. Leave out what is sensitive "
                f"(line {text.lines_at(content, starts)} of the result), or note only where it is kept"
            )
        raise AdmissionRefused(decision)
