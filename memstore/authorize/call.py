"""A tool call, its amount, and the request that it becomes when it needs approval.

Amounts are decimals, and budgets are added up in whole units, so no rounding can stretch a cap.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from decimal import ROUND_CEILING, Context, Decimal, InvalidOperation
from typing import Any

from memstore.model import namespaces
from memstore.model.actions import Authorization
from memstore.model.errors import InvalidInput
from memstore.model.plain import Plain

DIGITS = 18  # on each side of the point

_LIMIT = Decimal(10**DIGITS)
# Our own context: the thread's belongs to the host, and by default keeps only 28 digits.
_EXACT = Context(prec=2 * DIGITS + 1, rounding=ROUND_CEILING)


def read_amount(value: object) -> Decimal | None:
    """The value as an amount, or None if it is not one: a negative amount would refill a budget."""
    if isinstance(value, bool) or not isinstance(value, int | float | str | Decimal):
        return None
    try:
        # By way of its text, the float 0.1 is one tenth.
        amount = Decimal(str(value) if isinstance(value, float) else value)
    except InvalidOperation:
        return None
    return amount.copy_abs() if amount.is_finite() and 0 <= amount < _LIMIT else None


def to_units(amount: Decimal) -> int:
    """A whole number of the smallest unit, rounded up so that no amount is free."""
    return int(amount.scaleb(DIGITS, _EXACT).to_integral_value(context=_EXACT))


def from_units(units: int) -> Decimal:
    return Decimal(f"{Decimal(units).scaleb(-DIGITS, _EXACT).normalize(_EXACT):f}")


def currency_code(currency: str | None) -> str:
    """The currency, to keep after the call is erased, unless a model has put other text in its place."""
    return currency if currency and re.fullmatch(r"[A-Za-z]{2,5}|[A-Z]{0,2}[$€£¥₹]", currency) else ""


FIELDS = ("agent_id", "action_type", "target_resource", "recipient", "scope")
PATH_FIELDS = ("target_resource", "scope")
MAX_FIELD_CHARS = 2048


@dataclass(frozen=True, slots=True, repr=False)  # a recipient or a resource can be personal data
class Call(Plain):
    """A tool call, reduced to the fields that grants and roles are matched against."""

    agent_id: str
    action_type: str
    target_resource: str
    recipient: str
    scope: str
    namespace: str = namespaces.DEFAULT
    amount: Decimal | None = None
    currency: str | None = None
    principal: str | None = None

    @property
    def text(self) -> str:
        """What policies are matched against."""
        return " ".join((self.action_type, self.target_resource, self.recipient, self.scope))


def read_call(call: Mapping[str, Any], *, namespace: str, principal: str | None = None) -> Call:
    """Take the five fields, `amount` and `currency` from a mapping. Its other keys confer nothing.

    An amount or a currency that is not one counts as absent, which no capped grant allows.
    """
    if not isinstance(call, Mapping):
        raise InvalidInput(f"a call must be a mapping of {', '.join(FIELDS)}")
    for name in FIELDS:
        if not isinstance(call.get(name), str):
            raise InvalidInput(f"a call needs `{name}`, as a string")
        if len(call[name]) > MAX_FIELD_CHARS:
            raise InvalidInput(f"a call's `{name}` is longer than the limit of {MAX_FIELD_CHARS} characters")
    namespaces.check_name(call["agent_id"], "agent_id")
    currency = call.get("currency")
    return Call(
        **{name: call[name] for name in FIELDS},
        namespace=namespaces.check_namespace(namespace),
        amount=read_amount(call.get("amount")),
        currency=currency if isinstance(currency, str) else None,
        principal=None if principal is None else namespaces.check_name(principal, "principal"),
    )


@dataclass(frozen=True, slots=True, repr=False)
class ApprovalRequest(Plain):
    """A call that waits for the host's approval.

    `call` and `arguments` are exactly what the agent asked for, unless they were listed with `withheld`.
    """

    id: str
    tool: str
    call: dict[str, Any]
    arguments: dict[str, Any]
    created_at: datetime
    expires_at: datetime
    # For each ref among the arguments: `ref`, `sensitivity`, `memory` and `recipient`. Never the value.
    values: list[dict[str, str]] = field(default_factory=list)
    # Why it waits.
    reasons: list[str] = field(default_factory=list)
    # What the call would get now with no approval. An approval does not lift a `block`.
    answer_now: Authorization | None = None
    # Of the values that were withheld from it, or that it would use. Empty in the exact form.
    classes: tuple[str, ...] = ()
    # The run that made the call, and what it had read from outside by then.
    run: str | None = None
    origins: Sequence[str] = ()
    # Pass it as `after` for the next page.
    cursor: str = ""

    def __repr__(self) -> str:
        return f"ApprovalRequest(id={self.id!r}, tool={self.tool!r})"
