"""A tool call, reduced to what authority is decided on."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from memstore import namespaces
from memstore.authorize.amounts import read_amount
from memstore.errors import InvalidInput

FIELDS = ("agent_id", "action_type", "target_resource", "recipient", "scope")
PATH_FIELDS = ("target_resource", "scope")
MAX_FIELD_CHARS = 2048


@dataclass(frozen=True, slots=True, repr=False)  # a recipient or a resource can be personal data
class Call:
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

    def to_dict(self) -> dict[str, Any]:
        return {
            **{name: getattr(self, name) for name in FIELDS},
            "namespace": self.namespace,
            "amount": None if self.amount is None else str(self.amount),
            "currency": self.currency,
            "principal": self.principal,
        }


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
    currency = call.get("currency")
    return Call(
        agent_id=namespaces.check_name(call["agent_id"], "agent_id"),
        action_type=call["action_type"],
        target_resource=call["target_resource"],
        recipient=call["recipient"],
        scope=call["scope"],
        namespace=namespaces.check_namespace(namespace),
        amount=read_amount(call.get("amount")),
        currency=currency if isinstance(currency, str) else None,
        principal=None if principal is None else namespaces.check_name(principal, "principal"),
    )
