"""Guard any store through its write and read functions."""

import functools
import inspect
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, TypeVar, cast

from memstore.admission.decision import Mode
from memstore.admission.gate import Gate, gate_or_default
from memstore.model.errors import InvalidInput

__all__ = ["guard_read", "guard_write"]

F = TypeVar("F", bound=Callable[..., Any])


def guard_write(
    write: F, gate: Gate | None = None, *, content: Collection[str] = (), ignore: Collection[str] = ()
) -> F:
    """Wrap a sync or async function so that every argument meets the gate first. A refusal raises.

    Mode `repair` changes only the arguments that `content` names, and refuses a value in any other.
    `ignore` names arguments that are not scanned.
    """
    gate, signature = gate_or_default(gate), _signature(write)
    repairs = gate.mode is Mode.REPAIR
    parameters = signature.parameters
    open_ended = next((name for name, p in parameters.items() if p.kind is p.VAR_KEYWORD), None)
    carriers, ignored = _names(content), _names(ignore)
    if repairs and not carriers:
        raise InvalidInput("mode repair needs `content`: the names of the arguments that it may change")
    if not open_ended and (unknown := (carriers | ignored) - parameters.keys()):
        raise InvalidInput(f"the function has no argument `{min(unknown)}`")

    def screened(args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> inspect.BoundArguments:
        bound = signature.bind(*args, **kwargs)
        extra = bound.arguments.get(open_ended or "", {})
        given = {name: value for name, value in bound.arguments.items() if name != open_ended} | extra
        scanned = {name: value for name, value in given.items() if name not in ignored}
        carried = {name: value for name, value in scanned.items() if name in carriers or not repairs}
        gate.screen_names({name: value for name, value in scanned.items() if name not in carried})
        # By position: a name that spells a value comes back as a marker.
        for name, value in zip(carried, gate.screen_write(carried).values(), strict=True):
            (extra if name in extra else bound.arguments)[name] = value
        return bound

    def guarded(*args: Any, **kwargs: Any) -> Any:
        bound = screened(args, kwargs)
        return write(*bound.args, **bound.kwargs)

    async def guarded_async(*args: Any, **kwargs: Any) -> Any:
        return await guarded(*args, **kwargs)

    return cast(F, functools.wraps(write)(guarded_async if inspect.iscoroutinefunction(write) else guarded))


def guard_read(read: F, gate: Gate | None = None) -> F:
    """Wrap a sync or async function so that its result, in the same shape, has each value withheld."""
    gate = gate_or_default(gate)

    def shown(result: Any) -> Any:
        return map(gate.screen_read, result) if isinstance(result, Iterator) else gate.screen_read(result)

    def guarded(*args: Any, **kwargs: Any) -> Any:
        return shown(read(*args, **kwargs))

    async def guarded_async(*args: Any, **kwargs: Any) -> Any:
        return shown(await read(*args, **kwargs))

    return cast(F, functools.wraps(read)(guarded_async if inspect.iscoroutinefunction(read) else guarded))


def _names(names: Collection[str]) -> set[str]:
    return {names} if isinstance(names, str) else set(names)


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    try:
        return inspect.signature(function)
    except (TypeError, ValueError):
        raise InvalidInput("the function's arguments cannot be read; wrap it in a `def`") from None
