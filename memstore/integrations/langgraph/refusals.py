"""A refused put, in a form that does not end a run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from langgraph.prebuilt.tool_node import ToolInvocationError

from memstore.admission.decision import Decision
from memstore.errors import AdmissionRefused, InvalidMemory

OnRefusal = Callable[[Decision], object]


class _RefusedPut(AdmissionRefused, ToolInvocationError):
    """By default a `ToolNode` shows the model this one kind of error, and lets any other end the run."""

    def __init__(self, decision: Decision) -> None:
        advice = " Leave out what is sensitive, or note only where it is kept." if decision.fix else ""
        self.decision, self.message = decision, f"{decision.summary()}. Nothing was stored.{advice}"
        Exception.__init__(self, decision.summary())


class _InvalidPut(_RefusedPut, InvalidMemory):
    pass


@contextmanager
def reported(on_refusal: OnRefusal | None) -> Iterator[None]:
    try:
        yield
    except AdmissionRefused as refusal:
        if on_refusal is None:
            raise (_InvalidPut if isinstance(refusal, InvalidMemory) else _RefusedPut)(
                refusal.decision
            ) from None
        on_refusal(refusal.decision)
