"""A grant, and the narrower grants delegated from it. `schemas/grant.schema.json` is generated from it."""

from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, model_validator

from memstore.authorize import paths
from memstore.authorize.call import FIELDS, MAX_FIELD_CHARS, PATH_FIELDS, from_units, read_amount, to_units
from memstore.model.actions import Verdict
from memstore.model.errors import InvalidInput
from memstore.model.namespaces import ROOT, check_name, check_namespace, contains
from memstore.model.times import parse_time
from memstore.model.validation import Model, Name, validated

# How the id of an approval starts, so that a listing can pass over them unread.
APPROVAL_PREFIX = "grant-once-"
_NO_CAP = "must be a number, not negative, of at most 18 digits each side of the point"


def _printable(text: str) -> str:
    if not text.strip() or any(char < " " or char == "\x7f" for char in text):
        raise ValueError("must not be blank or hold control characters")
    return text


def _amount(value: object) -> Decimal:
    if (amount := read_amount(value)) is None:
        raise ValueError(_NO_CAP)
    return amount


def _in_whole_units(cap: Decimal) -> Decimal:
    if from_units(to_units(cap)) != cap:
        raise ValueError(_NO_CAP)
    return cap


# The kinds of term that grants, roles and issuers share.
Text = Annotated[
    str, Field(min_length=1, max_length=MAX_FIELD_CHARS, strict=True), AfterValidator(_printable)
]
Pattern = Annotated[Text, AfterValidator(paths.check_pattern)]
Identifier = Annotated[Name, AfterValidator(lambda name: check_name(name, "it"))]
Namespace = Annotated[Name, AfterValidator(lambda name: name if name == ROOT else check_namespace(name))]
Time = Annotated[datetime, BeforeValidator(lambda value: parse_time(value, "it"))]
Amount = Annotated[Decimal, BeforeValidator(_amount)]
Cap = Annotated[
    Amount,
    AfterValidator(_in_whole_units),
    PlainSerializer(lambda cap: f"{from_units(to_units(cap)):f}", when_used="json"),
]

_CEILINGS = ("expires_at", "max_amount", "max_total", "max_uses")
_ONLY_FOR_ALLOW = ("max_amount", "max_total", "currency", "max_uses", "granted_by", "satisfies", "parent_id")
_SET_BY_THE_STORE = frozenset({"id", "parent_id", "bound_to", "approved_call", "issuer", "revoked_at"})
_DELEGATED = (*FIELDS, "namespace", "currency", "trusted_only", *_CEILINGS)


class Grant(Model):
    """The host's decision on the calls that match five fields."""

    id: Name
    agent_id: Identifier
    action_type: Text
    target_resource: Pattern = Field(description="A path. A final `*` segment covers everything below.")
    recipient: Text
    scope: Pattern = Field(description="A path. A final `*` segment covers everything below.")
    expires_at: Time | None = Field(description="Dead from this instant; null for never.")
    decision: Verdict = Verdict.ALLOW
    namespace: Namespace = Field(default=ROOT, description="Holds here and below; `/` is everywhere.")
    max_amount: Cap | None = Field(default=None, description="The cap on one call's amount.")
    max_total: Cap | None = Field(default=None, description="The cap on all calls' amounts together.")
    currency: Text | None = Field(default=None, description="The currency of the caps.")
    max_uses: Annotated[int, Field(ge=1, lt=2**63, strict=True)] | None = None
    trusted_only: bool = Field(
        default=False, strict=True, description="Serves only a run that has read nothing from outside."
    )
    granted_by: Text | None = Field(
        default=None, description="The principal whose exception to a role it is."
    )
    satisfies: Text | None = Field(default=None, description="The verification rule that the exception met.")
    parent_id: Name | None = Field(default=None, description="The grant that it was delegated from.")
    bound_to: Name | None = Field(default=None, description="An approval: the salted digest of its one call.")
    approved_call: str | None = Field(default=None, description="An approval: its call's tool and amount.")
    issuer: Name | None = Field(
        default=None, description="The service that signed it, if the host did not make it."
    )
    revoked_at: Time | None = None

    @property
    def limited(self) -> bool:
        """Whether using it uses it up."""
        return self.max_uses is not None or self.max_total is not None

    def __repr_args__(self) -> list[tuple[str, Any]]:
        # A recipient or a resource can be personal data.
        return [("id", self.id), ("agent_id", self.agent_id), ("decision", self.decision.value)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.decision is not Verdict.ALLOW:
            self._check_restriction()
        if (self.currency is None) != (self.max_amount is None and self.max_total is None):
            raise ValueError("`currency` and a cap (`max_amount` or `max_total`) need each other")
        if self.satisfies is not None and self.granted_by is None:
            raise ValueError("`satisfies` needs `granted_by`")
        if self.granted_by is not None and paths.is_wildcard(self.target_resource):
            raise ValueError("an exception (`granted_by`) is for one `target_resource`, not a wildcard")
        return self

    def _check_restriction(self) -> None:
        """Refuse what would restrict less than it seems to."""
        for name in (*_ONLY_FOR_ALLOW, "trusted_only"):
            if getattr(self, name) is not Grant.model_fields[name].default:
                raise ValueError(f"`{name}` is only for a grant that allows")
        for name in FIELDS:
            value = getattr(self, name)
            if paths.has_stray_star(value) if name in PATH_FIELDS else "*" in value:
                raise ValueError(f"`{name}`: {paths.STRAY_STAR}")


class ListedGrant(Grant):
    """A grant with how it stands now. What its delegates spend counts as its own."""

    state: str  # live, expired, revoked or used up
    uses: int | None  # None if it has no `max_uses` or `max_total`, and no call is on record
    total: Decimal | None  # what counts against `max_total`
    spent: dict[str, Decimal]  # by currency


def read_grant(terms: object, **defaults: object) -> Grant:
    """From the terms that a host or an issuer gave. `defaults` has its id."""
    if not isinstance(terms, Mapping):
        raise InvalidInput("grant: the terms must be an object")
    if own := _SET_BY_THE_STORE.intersection(terms):
        raise InvalidInput(f"grant: `{min(own)}` is set by the store")
    return validated(Grant, {**defaults, **terms}, "grant")


def delegated(parent: Grant, grant_id: str, terms: Mapping[str, Any]) -> Grant:
    """A grant with the parent's terms, but for those given, none of which may be wider."""
    if parent.decision is not Verdict.ALLOW or parent.bound_to is not None:
        raise InvalidInput("only a grant that allows can be delegated, and not an approval")
    inherited = {name: getattr(parent, name) for name in _DELEGATED}
    child = validated(Grant, {**inherited, **terms, "id": grant_id, "parent_id": parent.id}, "delegate")
    if fixed := sorted(set(terms) - set(_DELEGATED)):
        raise InvalidInput(f"delegate: `{fixed[0]}` cannot be set")
    within = {
        "action_type": child.action_type == parent.action_type,
        "target_resource": paths.narrows(child.target_resource, parent.target_resource),
        "recipient": child.recipient == parent.recipient,
        "scope": paths.narrows(child.scope, parent.scope),
        "namespace": contains(parent.namespace, child.namespace),
        "currency": parent.currency in (None, child.currency),
        "trusted_only": child.trusted_only or not parent.trusted_only,
        **{name: is_under(getattr(child, name), getattr(parent, name)) for name in _CEILINGS},
    }
    if wider := [name for name, ok in within.items() if not ok]:
        raise InvalidInput(f"a delegate can only narrow its parent, and `{wider[0]}` does not")
    return child


def is_under(limit: Any, ceiling: Any) -> bool:
    """For both, None is no limit."""
    return ceiling is None or (limit is not None and limit <= ceiling)
