"""Wrap a tool so that it runs only when the call that its real arguments make is allowed."""

import asyncio
import inspect
import json
import logging
from collections.abc import Callable, Iterable, Mapping
from functools import partial, wraps
from typing import Any, TypeVar, cast

from memstore.authorize.call import read_call
from memstore.authorize.tool import Arguments, Tool
from memstore.model.classes import VALUE_REF
from memstore.model.errors import InvalidInput, MemstoreError
from memstore.storage.backend import LOG_ONLY
from memstore.store.calls import Attempt, ask_ahead, current_ask, current_conversation, decide_attempt
from memstore.store.engine import Engine
from memstore.store.results import Waiting
from memstore.store.session import Principal, Session
from memstore.values.leaves import mapped, rebuilt, to_json
from memstore.values.refs import look_up
from memstore.values.scrubber import Scrubber, scrubbed, scrubbed_error

F = TypeVar("F", bound=Callable[..., Any])

_MOST_REFS = 100

_logger = logging.getLogger("memstore")


def guarded(
    function: F,
    recipe: Mapping[str, Any],
    ignore: Iterable[str],
    values: Iterable[str],
    agent: object,
    caller: Callable[[object], tuple[Engine, Principal]],
) -> F:
    """`agent` is a handle or a function that gives one, and `caller` says who is behind a handle."""
    tool = Tool(function, recipe, ignore, values)
    if not callable(agent):
        caller(agent)  # a wrong handle fails now, not at the first call
    resolve = tool.by_name(agent, "agent") if callable(agent) else lambda _: agent

    def prepare(*args: Any, **kwargs: Any) -> _Run:
        arguments = tool.bind(args, kwargs)
        handle, conversation = resolve(arguments), current_conversation.get()
        call = _Run(*caller(handle), tool, arguments, partial(function, *args, **kwargs))
        if conversation:
            call.in_run = lambda: caller(conversation.run_of(handle))[1]
        return call

    def run(*args: Any, **kwargs: Any) -> Any:
        call = prepare(*args, **kwargs)
        call.begin()
        try:
            with call:
                return call.returned(call.invoke())
        finally:
            call.end()
        raise call.scrubbed_error

    async def run_async(*args: Any, **kwargs: Any) -> Any:
        call = prepare(*args, **kwargs)
        try:
            await asyncio.to_thread(call.begin)
        except asyncio.CancelledError:
            call.cancelled = True
            raise
        try:
            with call:
                return call.returned(await call.invoke())
        finally:
            await asyncio.to_thread(call.end)
        raise call.scrubbed_error

    is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
    wrapped: Any = wraps(function)(run_async if is_async else run)
    wrapped.request_approval = lambda *args, **kwargs: prepare(*args, **kwargs).ask_ahead()
    return cast(F, wrapped)


class _Run:
    """One call of the tool: `begin`, then `invoke` inside a `with`, then `end`."""

    # What the tool raised, less the values. It is raised outside any handler, or the first error would be
    # its context.
    scrubbed_error: BaseException

    def __init__(
        self, engine: Engine, principal: Principal, tool: Tool, arguments: Arguments, invoke: partial[Any]
    ) -> None:
        self.engine, self.principal = engine, principal
        # A framework's run is looked up only with the call, since that may write, and must not block a loop.
        self.in_run: Callable[[], Principal] = lambda: principal
        self.tool, self.arguments, self.invoke = tool, arguments, invoke
        fields = {**tool.fields(arguments), "agent_id": principal.name}
        self.call = read_call(fields, namespace=principal.namespace, principal=fields.get("principal"))
        # Each use of a value is a further call, with grants that are not known beforehand.
        self.claim = principal.claim(principal.namespace, calls="all" if tool.values else "one")
        # The arguments that take values, and the same as JSON.
        self.named = {name: arguments[name] for name in tool.values}
        self.plain = to_json(self.named)
        self.scrubber: Scrubber | None = None
        self.outcome, self.cancelled = "raised", False

    def _attempt(self, session: Session) -> Attempt:
        refs = dict.fromkeys(VALUE_REF.findall(json.dumps(self.plain)))
        if len(refs) > _MOST_REFS:
            raise InvalidInput(f"a call can use at most {_MOST_REFS} values")
        uses = [look_up(ref, session.memories.numbered, self.principal.can_read, session.now) for ref in refs]
        shown, about = self.tool.shown(self.arguments), [f"{self.tool.name} {self.call.text}"]
        return Attempt(self.tool.name, self.call, shown, about, uses, current_ask.get())

    def ask_ahead(self) -> Waiting | None:
        self.principal = self.in_run()
        with self.engine.writing(self.claim) as session:
            return ask_ahead(session, self.principal, self._attempt(session))

    def begin(self) -> None:
        """Raise unless the call is allowed. Only then does a ref become its value."""
        self.principal = self.in_run()
        with self.engine.writing(self.claim) as session:
            if self.cancelled:  # while it waited for the lock, so the tool will not run: spend nothing
                raise asyncio.CancelledError
            attempt = self._attempt(session)
            decided = decide_attempt(session, self.principal, attempt)
        if not decided.proceeds:
            raise decided.denial()
        seq = session.log.appended[decided.entry][0]
        self.detail = {"tool": self.tool.name, "decision": decided.answer.decision, "decision_seq": seq}
        if values := {use.ref: use.value for use in attempt.uses}:
            self.scrubber = Scrubber(values)
            fill = partial(VALUE_REF.sub, lambda ref: values[ref[0]])
            filled = mapped(self.plain, lambda _, leaf: fill(leaf) if isinstance(leaf, str) else leaf)
            arguments = {**self.arguments, **rebuilt(self.named, self.plain, filled)}
            if not self._is_same_call(arguments):
                self.end()
                raise InvalidInput(
                    f"{self.tool.name} was not run: a value would change the call that was allowed"
                )
            self.invoke = self.tool.applied(arguments)

    def _is_same_call(self, filled: Mapping[str, Any]) -> bool:
        """An agent can store any text as a password, also one that gives a URL another host."""
        try:
            return self.tool.fields(filled) == self.tool.fields(self.arguments)
        except Exception:  # its message may quote the value
            return False

    def __enter__(self) -> None:
        self._outer = current_ask.set(None)  # a guarded function that this one calls is another call

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        """Stop an error that holds a value, and leave `scrubbed_error` in its place."""
        current_ask.reset(self._outer)
        if error is None or self.scrubber is None:
            return False
        self.scrubbed_error = scrubbed_error(error, self.scrubber)
        return self.scrubbed_error is not error

    def returned(self, result: Any) -> Any:
        result = scrubbed(result, self.scrubber) if self.scrubber else result
        self.outcome = "returned"
        return result

    def end(self) -> None:
        name, namespace = self.principal.name, self.principal.namespace
        try:
            with self.engine.writing(LOG_ONLY) as session:
                session.log.append(
                    "action", name, outcome=self.outcome, namespace=namespace, detail=self.detail
                )
        except MemstoreError as error:
            # The tool has run. An error now would lose its result, and invite a second payment.
            _logger.warning("%s ran, but its outcome could not be logged: %s", self.tool.name, error)
