"""Wrap a tool so that it runs only when the call that its real arguments make is allowed."""

import asyncio
import functools
import inspect
import json
import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from memstore.authorize.call import Call, read_call
from memstore.authorize.tool import Tool
from memstore.model.classes import VALUE_REF
from memstore.model.errors import InvalidInput, MemstoreError
from memstore.storage.backend import ALL_CALLS, LOG_ONLY, Claim
from memstore.store.calls import Ask, Attempt, ask_ahead, current_ask, decide_attempt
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

    def prepare(args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> _Run:
        arguments = tool.bind(args, kwargs)
        (engine, principal), fields = caller(resolve(arguments)), tool.fields(arguments)
        call = read_call(
            {**fields, "agent_id": principal.name},
            namespace=principal.namespace,
            principal=fields.get("principal"),
        )
        return _Run(engine, principal, tool, call, arguments, (args, dict(kwargs)), current_ask.get())

    wrap = _wrap_async if _is_async(function) else _wrap_sync
    wrapped: Any = functools.wraps(function)(wrap(function, prepare))
    wrapped.request_approval = lambda *args, **kwargs: prepare(args, kwargs).ask_ahead()
    return cast(F, wrapped)


@dataclass(repr=False)
class _Run:
    """One call of the tool: `begin`, the tool itself with `given`, then `end`."""

    engine: Engine
    principal: Principal
    tool: Tool
    call: Call
    arguments: Mapping[str, Any]
    given: tuple[tuple[Any, ...], dict[str, Any]]
    ask: Ask | None
    scrubber: Scrubber | None = None
    # What `end` logs about the decision that let the tool run.
    detail: dict[str, Any] | None = None
    cancelled: bool = False

    @property
    def _claim(self) -> Claim:
        """Each use of a value is a further call, with grants that are not known beforehand."""
        return ALL_CALLS if self.tool.values else Claim([self.call.namespace], calls="one")

    def _attempt(self, session: Session, plain: Any) -> Attempt:
        """`plain` is the arguments that take values, as JSON."""
        refs = dict.fromkeys(VALUE_REF.findall(json.dumps(plain)))
        if len(refs) > _MOST_REFS:
            raise InvalidInput(f"a call can use at most {_MOST_REFS} values")
        uses = [look_up(ref, session.memories.numbered, self.principal.reach, session.now) for ref in refs]
        about = [f"{self.tool.name} {self.call.text}"]
        return Attempt(self.tool.name, self.call, self.tool.shown(self.arguments), about, uses, self.ask)

    def ask_ahead(self) -> Waiting | None:
        plain = to_json({name: self.arguments[name] for name in self.tool.values})
        with self.engine.writing(self._claim) as session:
            return ask_ahead(session, self.principal, self._attempt(session, plain))

    def begin(self) -> None:
        """Raise unless the call is allowed. Only then does a ref become its value."""
        named = {name: self.arguments[name] for name in self.tool.values}
        plain = to_json(named)
        with self.engine.writing(self._claim) as session:
            if self.cancelled:  # while it waited for the lock, so the tool will not run: spend nothing
                raise asyncio.CancelledError
            attempt = self._attempt(session, plain)
            decided = decide_attempt(session, self.principal, attempt)
        if not decided.proceeds:
            raise decided.denial()
        seq = session.log.appended[decided.entry][0]
        self.detail = {"tool": self.tool.name, "decision": decided.answer.decision, "decision_seq": seq}
        if values := {use.ref: use.value for use in attempt.uses}:
            self.scrubber = Scrubber(values)
            fill = functools.partial(VALUE_REF.sub, lambda ref: values[ref[0]])
            filled = mapped(plain, lambda _, leaf: fill(leaf) if isinstance(leaf, str) else leaf)
            arguments = {**self.arguments, **rebuilt(named, plain, filled)}
            if not self._is_same_call(arguments):
                self.end("raised")
                raise InvalidInput(
                    f"{self.tool.name} was not run: a value would change the call that was allowed"
                )
            self.given = self.tool.as_call(arguments)

    def _is_same_call(self, filled: Mapping[str, Any]) -> bool:
        """An agent can store any text as a password, also one that gives a URL another host."""
        try:
            return self.tool.fields(filled) == self.tool.fields(self.arguments)
        except Exception:  # its message may quote the value
            return False

    def end(self, outcome: str) -> None:
        name, namespace = self.principal.name, self.principal.namespace
        try:
            with self.engine.writing(LOG_ONLY) as session:
                session.log.append("action", name, outcome=outcome, namespace=namespace, detail=self.detail)
        except MemstoreError as error:
            # The tool has run. An error now would lose its result, and invite a second payment.
            _logger.warning("%s ran, but its outcome could not be logged: %s", self.tool.name, error)

    def result(self, result: Any) -> Any:
        return scrubbed(result, self.scrubber) if self.scrubber else result

    def error(self, error: BaseException) -> BaseException:
        return scrubbed_error(error, self.scrubber) if self.scrubber else error


def _wrap_sync(function: Callable[..., Any], prepare: Callable[..., _Run]) -> Callable[..., Any]:
    def guarded(*args: Any, **kwargs: Any) -> Any:
        run = prepare(args, kwargs)
        run.begin()
        outcome = "raised"
        outer = current_ask.set(None)  # a guarded function that this one calls is another call
        try:
            result, outcome = run.result(function(*run.given[0], **run.given[1])), "returned"
            return result
        except BaseException as error:
            if (clean := run.error(error)) is error:
                raise
        finally:
            current_ask.reset(outer)
            run.end(outcome)
        raise clean  # out here, so that the first error is not its context

    return guarded


def _wrap_async(function: Callable[..., Any], prepare: Callable[..., _Run]) -> Callable[..., Any]:
    async def guarded(*args: Any, **kwargs: Any) -> Any:
        run = prepare(args, kwargs)
        try:
            await asyncio.to_thread(run.begin)
        except asyncio.CancelledError:
            run.cancelled = True
            raise
        outcome = "raised"
        outer = current_ask.set(None)
        try:
            result, outcome = run.result(await function(*run.given[0], **run.given[1])), "returned"
            return result
        except BaseException as error:
            if (clean := run.error(error)) is error:
                raise
        finally:
            current_ask.reset(outer)
            await asyncio.to_thread(run.end, outcome)
        raise clean

    return guarded


def _is_async(function: Callable[..., Any]) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)
