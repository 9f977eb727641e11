"""Wrap a tool so that it runs only when the call that its real arguments make is allowed."""

import asyncio
import functools
import inspect
import logging
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from typing import Any, NamedTuple, TypeVar, cast

from memstore.authorize.call import read_call
from memstore.authorize.tool import Tool
from memstore.errors import InvalidInput, MemstoreError
from memstore.store.agent import Agent
from memstore.store.calls.approvals import Attempt, Clearing, clear

F = TypeVar("F", bound=Callable[..., Any])
# A constant, a template such as "invoices/{number}", or a function of the arguments that it names.
Source = str | Callable[..., Any]

_logger = logging.getLogger("memstore")


def guard(
    agent: Agent | Callable[..., Any],
    *,
    action_type: Source,
    target_resource: Source,
    recipient: Source,
    scope: Source,
    amount: Source | float | Decimal | None = None,
    currency: Source | None = None,
    principal: Source | None = None,
    ignore: Iterable[str] = (),
) -> Callable[[F], F]:
    """Decorate a sync or async tool.

    A call that is not allowed raises `ApprovalRequired` or `CallBlocked`.
    `agent` is a handle, or a function that returns one for each call from the arguments that it names.
    `ignore` names arguments that a framework supplies, which an approval neither shows nor is bound to.
    """
    recipe = {
        "action_type": action_type,
        "target_resource": target_resource,
        "recipient": recipient,
        "scope": scope,
        "amount": amount,
        "currency": currency,
        "principal": principal,
    }

    def decorate(function: F) -> F:
        tool = Tool(function, recipe, ignore)
        fixed = None if callable(agent) else _as_agent(agent)
        resolve = tool.by_name(agent, "agent") if callable(agent) else lambda _: fixed

        def prepare(args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> _Run:
            arguments = tool.bind(args, kwargs)
            handle, fields = _as_agent(resolve(arguments)), tool.fields(arguments)
            call = read_call(
                {**fields, "agent_id": handle.name},
                namespace=handle.namespace,
                principal=fields.get("principal"),
            )
            return _Run(handle, Attempt(tool.name, call, tool.shown(arguments)))

        wrap = _wrap_async if _is_async(function) else _wrap_sync
        return cast(F, functools.wraps(function)(wrap(function, prepare)))

    return decorate


class _Run(NamedTuple):
    agent: Agent
    attempt: Attempt

    def begin(self) -> Clearing:
        about = [f"{self.attempt.tool} {self.attempt.call.text}"]
        with self.agent._engine.writing() as session:
            clearing = clear(session, self.agent._principal, self.attempt, about)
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
            with self.agent._engine.writing() as session:
                session.log.append(
                    "action", self.agent.name, outcome=outcome, namespace=self.agent.namespace, detail=detail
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


def _as_agent(handle: object) -> Agent:
    agent = getattr(handle, "sync", handle)  # an `AsyncAgent` keeps its plain handle there
    if not isinstance(agent, Agent):
        raise InvalidInput(f"a guard needs an agent handle from `Store.agent`, not {type(handle).__name__}")
    return agent
