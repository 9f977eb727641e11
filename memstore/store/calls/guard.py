"""Wrap a tool so that it runs only when the call that its real arguments make is allowed."""

import asyncio
import functools
import inspect
import logging
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar, cast

from memstore.authorize.call import read_call
from memstore.authorize.tool import Tool
from memstore.errors import MemstoreError
from memstore.store.calls.approvals import Attempt, Clearing, clear
from memstore.store.core.engine import Engine
from memstore.store.core.principal import Principal

F = TypeVar("F", bound=Callable[..., Any])

_logger = logging.getLogger("memstore")


def guarded(
    function: F,
    recipe: Mapping[str, Any],
    ignore: Iterable[str],
    agent: object,
    caller: Callable[[object], tuple[Engine, Principal]],
) -> F:
    """`agent` is a handle or a function that gives one, and `caller` says who is behind a handle."""
    tool = Tool(function, recipe, ignore)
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
        return _Run(engine, principal, Attempt(tool.name, call, tool.shown(arguments)))

    wrap = _wrap_async if _is_async(function) else _wrap_sync
    return cast(F, functools.wraps(function)(wrap(function, prepare)))


class _Run(NamedTuple):
    engine: Engine
    principal: Principal
    attempt: Attempt

    def begin(self) -> Clearing:
        about = [f"{self.attempt.tool} {self.attempt.call.text}"]
        with self.engine.writing() as session:
            clearing = clear(session, self.principal, self.attempt, about)
        if not clearing.proceeds:
            raise clearing.denial()
        return clearing

    def end(self, clearing: Clearing, outcome: str) -> None:
        detail = {
            "tool": self.attempt.tool,
            "decision": clearing.answer.decision,
            "decision_seq": clearing.seq,
        }
        try:
            with self.engine.writing() as session:
                session.log.append(
                    "action",
                    self.principal.name,
                    outcome=outcome,
                    namespace=self.principal.namespace,
                    detail=detail,
                )
        except MemstoreError as error:
            # The tool has run. An error now would lose its result, and invite a second payment.
            _logger.warning("%s ran, but its outcome could not be logged: %s", self.attempt.tool, error)


def _wrap_sync(function: Callable[..., Any], prepare: Callable[..., _Run]) -> Callable[..., Any]:
    def guarded(*args: Any, **kwargs: Any) -> Any:
        run = prepare(args, kwargs)
        clearing, outcome = run.begin(), "raised"
        try:
            result = function(*args, **kwargs)
            outcome = "returned"
            return result
        finally:
            run.end(clearing, outcome)

    return guarded


def _wrap_async(function: Callable[..., Any], prepare: Callable[..., _Run]) -> Callable[..., Any]:
    async def guarded(*args: Any, **kwargs: Any) -> Any:
        run = prepare(args, kwargs)
        clearing, outcome = await asyncio.to_thread(run.begin), "raised"
        try:
            result = await function(*args, **kwargs)
            outcome = "returned"
            return result
        finally:
            await asyncio.to_thread(run.end, clearing, outcome)

    return guarded


def _is_async(function: Callable[..., Any]) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)
