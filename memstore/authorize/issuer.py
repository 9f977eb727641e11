"""Grants that another service signs, as EdDSA JSON Web Tokens.

The host trusts an issuer's key within limits. A token is accepted only if it has that signature, is meant for
this store, is fresh, and gives no more than those limits allow.
"""

import hashlib
import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from memstore.authorize import paths
from memstore.authorize.call import FIELDS, PATH_FIELDS
from memstore.authorize.grant import Amount, Grant, Identifier, Namespace, Pattern, Text, is_under, read_grant
from memstore.model.actions import Verdict
from memstore.model.errors import GrantRefused, InvalidInput, MissingExtra
from memstore.model.namespaces import ROOT, check_name, contains
from memstore.model.times import from_epoch
from memstore.model.validation import Model

try:
    import jwt
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric import ed448, ed25519
    from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, PublicFormat

    _HAS_EXTRA = True
except ImportError:  # reported on use, so that `from memstore import *` works without it
    _HAS_EXTRA = False

_ALGORITHM = "EdDSA"
_LONGEST_TOKEN = 32_768
# How far the issuer's clock may be ahead of this one.
_CLOCK_SKEW = 30
_CLAIMS = ["iss", "aud", "jti", "iat", "exp"]

Count = Annotated[int, Field(ge=1, lt=2**31, strict=True)]
Choices = Annotated[tuple[Text, ...], Field(min_length=1)]
Patterns = Annotated[tuple[Pattern, ...], Field(min_length=1)]


class Issuer(Model):
    """A limit of None is no limit, but for `granted_by`: an exception to a role has to be allowed by name."""

    name: Identifier
    public_key: str
    audience: Text
    max_age: Count
    agent_id: Choices | None = None
    action_type: Choices | None = None
    target_resource: Patterns | None = None
    recipient: Choices | None = None
    scope: Patterns | None = None
    granted_by: Choices | None = None
    namespace: Namespace = ROOT
    max_amount: Amount | None = None
    max_total: Amount | None = None
    currency: Text | None = None
    max_uses: Count | None = None
    # In seconds, from when a grant is accepted to its `expires_at`.
    max_lifetime: Count | None = None

    @field_validator(*FIELDS, "granted_by", mode="before")
    @classmethod
    def _read_choices(cls, value: object) -> object:
        return (value,) if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.currency is None and (self.max_amount is not None or self.max_total is not None):
            raise ValueError("a cap (`max_amount` or `max_total`) needs its `currency`")
        return self

    def exceeded_by(self, grant: Grant, now: datetime) -> list[str]:
        """The terms of the grant that are wider than this issuer may give."""
        within = {"namespace": contains(self.namespace, grant.namespace)}
        for name in FIELDS:
            narrows = paths.narrows if name in PATH_FIELDS else str.__eq__
            choices = getattr(self, name)
            within[name] = choices is None or any(narrows(getattr(grant, name), one) for one in choices)
        within["granted_by"] = grant.granted_by in (None, *(self.granted_by or ()))
        if self.max_lifetime:
            within["expires_at"] = is_under(grant.expires_at, now + timedelta(seconds=self.max_lifetime))
        if grant.decision is Verdict.ALLOW:  # a block has no caps
            within["currency"] = self.currency in (None, grant.currency)
            # A cap on all calls together caps each of them too.
            each = min((cap for cap in (grant.max_amount, grant.max_total) if cap is not None), default=None)
            within["max_amount"] = is_under(each, self.max_amount)
            within["max_total"] = is_under(grant.max_total, self.max_total)
            within["max_uses"] = is_under(grant.max_uses, self.max_uses)
        return [name for name, ok in within.items() if not ok]


def _require_extra() -> None:
    if not _HAS_EXTRA:
        raise MissingExtra.named("signing")


def _as_pem(key: "ed25519.Ed25519PublicKey | ed448.Ed448PublicKey") -> str:
    return key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()


def new_key_pair() -> tuple[str, str]:
    """A private key and its public key, in PEM."""
    _require_extra()
    key = ed25519.Ed25519PrivateKey.generate()
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, serialization.NoEncryption())
    return private.decode(), _as_pem(key.public_key())


def checked_public_key(pem: str | bytes) -> str:
    _require_extra()
    with suppress(ValueError, TypeError, UnsupportedAlgorithm):
        key = serialization.load_pem_public_key(pem.encode() if isinstance(pem, str) else pem)
        if isinstance(key, ed25519.Ed25519PublicKey | ed448.Ed448PublicKey):
            return _as_pem(key)
    raise InvalidInput(
        "an issuer's key must be an Ed25519 or Ed448 public key in PEM, and never its private key"
    )


def sign_grant(
    terms: Mapping[str, Any],
    private_key_pem: str | bytes,
    *,
    issuer: str,
    audience: str,
    valid_for: int = 300,
) -> str:
    """A token for `Store.accept_grant`, which must get it within `valid_for` seconds.

    `terms` are the arguments of `Store.grant`. Without `expires_at`, the grant ends when the token does.
    """
    _require_extra()
    if not isinstance(valid_for, int) or not 0 < valid_for < 2**31:
        raise InvalidInput("`valid_for` must be a whole number of seconds, at least 1")
    now = int(time.time())
    grant = read_grant(terms, id="unsaved", expires_at=from_epoch(now + valid_for))
    claims = {
        "iss": check_name(issuer, "`issuer`"),
        "aud": check_name(audience, "`audience`"),
        "jti": os.urandom(16).hex(),
        "iat": now,
        "exp": now + valid_for,
        "grant": grant.model_dump(mode="json", exclude_defaults=True, exclude={"id"}),
    }
    with suppress(ValueError, TypeError, UnsupportedAlgorithm, jwt.PyJWTError):
        return jwt.encode(claims, private_key_pem, algorithm=_ALGORITHM)
    raise InvalidInput("the key must be an Ed25519 or Ed448 private key in PEM, with no passphrase")


def verify(token: object, issuer_named: Callable[[str], Issuer | None], now: float) -> Grant:
    """The grant that a trusted issuer signed for this store just now, or `GrantRefused`."""
    _require_extra()
    if not isinstance(token, str) or len(token) > _LONGEST_TOKEN:
        raise InvalidInput(f"a token must be a string of at most {_LONGEST_TOKEN:,} characters")
    # The unchecked name only chooses the key that the token is then held to.
    name = _decode(token, options={"verify_signature": False}).get("iss")
    issuer = None
    with suppress(InvalidInput):
        issuer = issuer_named(check_name(name, "iss"))
    if issuer is None:
        raise GrantRefused("the token's issuer is not one that the host trusts")
    claims = _decode(
        token,
        key=issuer.public_key,
        algorithms=[_ALGORITHM],
        audience=issuer.audience,
        issuer=issuer.name,
        options={"require": _CLAIMS, "verify_iat": False, "verify_exp": False, "verify_nbf": False},
    )
    issued, expiry, not_before = (
        _seconds(claims.get(name, claims["iat"]), name) for name in ("iat", "exp", "nbf")
    )
    if now >= expiry:
        raise GrantRefused("the token has expired")
    if now - issued > issuer.max_age:
        raise GrantRefused(f"the token is older than its issuer's `max_age` of {issuer.max_age} seconds")
    if max(issued, not_before) - now > _CLOCK_SKEW:
        raise GrantRefused("the token is dated in the future")
    try:
        jti = check_name(claims["jti"], "`jti`")
        grant = read_grant(claims.get("grant"), id="unsaved", expires_at=from_epoch(expiry))
    except InvalidInput as error:
        raise GrantRefused(f"the token is malformed: {error}") from None
    if wider := issuer.exceeded_by(grant, from_epoch(now + _CLOCK_SKEW)):
        raise GrantRefused(f"the token's `{wider[0]}` is wider than the host allowed its issuer")
    # One token is always one grant, whose id outlasts even its erasure. So what it has spent stays spent.
    return grant.model_copy(update={"id": id_prefix(issuer.name) + _digest(jti, 10), "issuer": issuer.name})


def id_prefix(issuer: str) -> str:
    """How the ids of its grants start."""
    return f"grant-{_digest(issuer, 4)}-"


def _digest(text: str, size: int) -> str:
    return hashlib.blake2b(text.encode(), digest_size=size).hexdigest()


def _seconds(value: object, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < 2**37:
        raise GrantRefused(f"the token is malformed: `{name}` must be a time in seconds")
    return value


def _decode(token: str, **checks: Any) -> dict[str, Any]:
    try:
        return jwt.decode(token.strip(), **checks)
    except (jwt.InvalidSignatureError, jwt.InvalidAlgorithmError):
        problem = f"does not have its issuer's {_ALGORITHM} signature"
    except jwt.InvalidAudienceError:
        problem = "is for another audience"
    except jwt.MissingRequiredClaimError as error:
        problem = f"has no `{error.claim}`"
    except (jwt.PyJWTError, ValueError, RecursionError):
        problem = "is not a well-formed JSON Web Token"
    raise GrantRefused(f"the token {problem}")
