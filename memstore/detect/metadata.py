"""Values that only their key gives away: `{"pin": "4821"}`."""

import re
from collections.abc import Callable
from functools import lru_cache

from memstore.detect import shapes
from memstore.detect.normalise import Normalised


def _any(value: str) -> bool:
    return True


def _digits(least: int) -> Callable[[str], bool]:
    return lambda value: len(shapes.digits(value)) >= least


def _key_like(value: str) -> bool:
    return len(value) >= 6 and " " not in value and not (value.isdigit() and len(value) < 8)


def _street(value: str) -> bool:
    return " " in value and any(map(str.isdigit, value)) and any(map(str.isalpha, value))


# How a key ends, the class of its value, and what the value must look like. `password_hint` ends otherwise.
_ENDINGS: tuple[tuple[str, str, Callable[[str], bool]], ...] = (
    (
        r"\w*password|passwd|pwd|pw|pass ?(?:phrase|code)|(?:db|smtp|admin|user|wifi) pass|^pass|psk"
        r"|contrasena|\w*passwort"
        r"|kennwort|mot de passe|(?:seed|recovery) phrase|security answer|\S*(?:비밀번호|비번|암호"
        r"|パスワード|暗証番号)",
        "credential",
        _any,
    ),
    (
        r"secret|credential|(?:api|access|secret|private|signing|encryption|master|licen[cs]e|auth) ?key"
        r"|(?:api|access|auth|refresh|bearer|session|bot|id|github|slack) ?token",
        "credential",
        _key_like,
    ),
    (
        r"(?<!page )(?<!next )(?<!continuation )token|authorization|cookie|토큰|トークン",
        "credential",
        lambda value: len(value) >= 8 and (shapes.is_mixed(value) or shapes.is_random(value)),
    ),
    (
        r"pin|pin ?(?:code|number)|otp|puk|(?:door|gate|alarm|access|entry|safe|lock|recovery|backup"
        r"|security) code",
        "credential",
        _digits(3),
    ),
    (r"cvv|cvc", "pii", _digits(3)),
    (
        r"ssn|social security|national id|tax id|passport|drivers? licen[cs]e|mrn|iban|(?:credit"
        r"|debit) card|card"
        r"|bank account|account (?=n)|routing|sort code|phone|telephone|tel|mobile|cell|telefono?|\S*"
        r"(?:전화번호|電話番号)",
        "pii",
        lambda value: (
            _digits(6)(value) and len(value) <= 34 and not re.search(r"[a-z]{3}|\d{4}-\d\d-\d\d", value)
        ),
    ),
    (r"dob|date of birth|birth ?date|geburtsdatum|생년월일|生年月日", "pii", _digits(4)),
    (r"address|street|direccion|adresse|주소|住所", "pii", _street),
    (r"diagnosis|diagnoses|medication|medical condition|religion|sexual orientation|ethnicity", "pii", _any),
)


@lru_cache(maxsize=4096)
def _rules(key_end: str) -> tuple[tuple[str, Callable[[str], bool]], ...]:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", Normalised(key_end).cased).lower().strip(" 0123456789")
    return tuple(
        (sensitivity, fits)
        for ending, sensitivity, fits in _ENDINGS
        if re.search(rf"(?<!\S)(?:{ending})s?(?: ?(?:number|num|no|value))?$", words)
    )


def class_by_key(key: str, value: str) -> str | None:
    """The class of a normalised value, if its key names one and it is not a stand-in."""
    for sensitivity, fits in _rules(key[-64:]):
        if fits(value) and not (shapes.is_placeholder(value) or shapes.is_reference(value)):
            return sensitivity
    return None
