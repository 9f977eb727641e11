"""A service elsewhere whose signed grants the host accepts, and the widest terms that it may give."""

from datetime import datetime, timedelta
from decimal import Decimal
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from memstore import namespaces
from memstore.authorize import paths
from memstore.authorize.amounts import read_amount
from memstore.authorize.call import FIELDS, PATH_FIELDS
from memstore.authorize.grant import Grant
from memstore.authorize.validation import Text
from memstore.authorize.verdict import Verdict
from memstore.memory import Model, Name

Count = Annotated[int, Field(ge=1, lt=2**31, strict=True)]
Choices = Annotated[tuple[Text, ...], Field(min_length=1)]


class Issuer(Model):
    """A limit of None is no limit, but for `granted_by`: an exception to a role has to be allowed by name."""

    name: Name
    public_key: str
    audience: Text
    max_age: Count
    agent_id: Choices | None = None
    action_type: Choices | None = None
    target_resource: Choices | None = None
    recipient: Choices | None = None
    scope: Choices | None = None
    granted_by: Choices | None = None
    namespace: Name = namespaces.ROOT
    max_amount: Decimal | None = None
    max_total: Decimal | None = None
    currency: Text | None = None
    max_uses: Count | None = None
    # In seconds, from when a grant is accepted to its `expires_at`.
    max_lifetime: Count | None = None

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    @field_validator(*FIELDS, "granted_by", mode="before")
    @classmethod
    def _read_choices(cls, value: object) -> object:
        return (value,) if isinstance(value, str) else value

    @field_validator("max_amount", "max_total", mode="before")
    @classmethod
    def _read_cap(cls, value: object) -> Decimal | None:
        cap = None if value is None else read_amount(value)
        if value is not None and cap is None:
            raise ValueError("must be a number, not negative")
        return cap

    @model_validator(mode="after")
    def _check(self) -> Self:
        namespaces.check_name(self.name, "an issuer's name")
        if self.namespace != namespaces.ROOT:
            namespaces.check_namespace(self.namespace)
        for name in PATH_FIELDS:
            for pattern in getattr(self, name) or ():
                paths.check_pattern(pattern, name)
        if self.currency is None and (self.max_amount is not None or self.max_total is not None):
            raise ValueError("a cap (`max_amount` or `max_total`) needs its `currency`")
        return self

    def exceeded_by(self, grant: Grant, now: datetime) -> list[str]:
        """The terms of the grant that are wider than this issuer may give."""
        within = {"namespace": namespaces.contains(self.namespace, grant.namespace)}
        for name in FIELDS:
            narrows = paths.narrows if name in PATH_FIELDS else str.__eq__
            choices = getattr(self, name)
            within[name] = choices is None or any(narrows(getattr(grant, name), one) for one in choices)
        within["granted_by"] = grant.granted_by in (None, *(self.granted_by or ()))
        if self.max_lifetime:
            latest = now + timedelta(seconds=self.max_lifetime)
            within["expires_at"] = grant.expires_at is not None and grant.expires_at <= latest
        if grant.decision is Verdict.ALLOW:  # a block has no caps
            within["currency"] = self.currency in (None, grant.currency)
            # A cap on all calls together caps each of them too.
            each = min((cap for cap in (grant.max_amount, grant.max_total) if cap is not None), default=None)
            for name, own in (
                ("max_amount", each),
                ("max_total", grant.max_total),
                ("max_uses", grant.max_uses),
            ):
                ceiling = getattr(self, name)
                within[name] = ceiling is None or (own is not None and own <= ceiling)
        return [name for name, ok in within.items() if not ok]
