"""The built-in patterns."""

import re

from memstore.detect.pattern import Pattern

_DIGITS = tuple("0123456789")


def _secret(value: str) -> bool:
    return value[0] not in "<$[{" and bool(re.search(r"\d|[a-z][A-Z]", value))


def _card(value: str) -> bool:
    from stdnum import luhn

    return bool(luhn.is_valid(re.sub(r"\D", "", value)))


PATTERNS = (
    Pattern(
        "github-token", "credential", r"gh[pousr]_[a-z0-9]{30,255}", ("ghp_", "gho_", "ghu_", "ghs_", "ghr_")
    ),
    Pattern("aws-access-key", "credential", r"\b(?:akia|asia)[a-z0-9]{16}\b", ("akia", "asia")),
    Pattern("sk-key", "credential", r"\bsk[-_][\w-]{20,255}", ("sk-", "sk_"), _secret),
    Pattern("slack-token", "credential", r"\bxox[abprs]-[\w-]{10,255}", ("xox",)),
    Pattern(
        "private-key",
        "credential",
        r"-----begin [a-z ]{0,20}private key-----[^-]*(?:-----end [a-z ]{0,40}-----)?",
        ("-----begin",),
    ),
    Pattern("url-password", "credential", r"://[^\s:/@]{0,64}:(?P<value>[^\s@/]{3,128})@", ("://",)),
    Pattern(
        "password",
        "credential",
        r"(?:password|passphrase|passcode|\bpin\b|api[ _]?key|token|secret|비밀번호)(?:(?: [a-z]{1,20}){0,7} is |\"? ?[:=] ?\"?| )"
        r"(?P<value>[!#-+\--:<-~]{3,128}[a-z0-9!#])",
        ("pass", "pin", "key", "token", "secret", "비밀번호"),
        _secret,
    ),
    Pattern("card", "pii", r"(?<![\d.])[3-6]\d{3}(?:[ -]?\d{4}){3}\b", _DIGITS, _card),
    Pattern(
        "iban", "money_movement", r"\b[a-z]{2}\d\d(?: ?[a-z0-9]{4})(?: ?\d{4}){2,6}(?: ?\d{1,3})?\b", _DIGITS
    ),
    Pattern("us-ssn", "pii", r"\b\d{3}-\d\d-\d{4}\b", _DIGITS),
    Pattern("email", "pii", r"(?<![\w.+:/-])[\w.+-]{1,64}@[a-z0-9-]{1,63}(?:\.[a-z]{2,63}){1,5}", ("@",)),
    Pattern("phone", "pii", r"\+\d(?:[ -]?\d){8,13}\b|(?:\(\d{3}\) ?|\b\d{3}-)\d{3}-\d{4}\b", _DIGITS),
)
