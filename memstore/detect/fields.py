"""Values that only their key gives away, as in `{"pin": 4821}`."""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import NamedTuple

from memstore.detect import shapes
from memstore.detect.keywords import WORDS, Cue, Keywords, listed
from memstore.detect.wallets import is_wallet_phrase
from memstore.values.normalise import Normalised


class Field(NamedTuple):
    """The words that end a kind of key, and what its value must look like. `password_hint` ends otherwise."""

    detector: str
    sensitivity: str
    words: str  # `{name}` stands for a list in data/words.toml
    fits: Callable[[str], object]
    needs_record: bool = False  # it fits too much to trust a label in prose: "Diagnosis:" heads bug reports


_SUFFIX = re.compile(r"(?: ?(?:numbers?|num|no|nr|value|line|\d{1,2})){0,3} ?")
_NUMBER = re.compile(r"(?!.*(?:[a-z]{3}|\d{4}-\d\d-\d\d))[\w+(][\w ()./+-]{4,33}")
_DATE = re.compile(r"(?=(?:\D*\d){4})(?:[\d ./,年月日년월일TZ:+-]|[A-Za-z]{2,10}(?=[ .,-])){4,32}")
_HOUSE_NUMBER = re.compile(r"(?<![\w.:/-])\d{1,6}(?:[A-Za-z]|[/-]\d{1,4})?(?![\w:]|\.\d)")
_NO_PLACE = re.compile(r"^\(|_| the |^\d+ [A-Z]\w+ [a-z]{3,}s$")  # code, a title, a count of things


def _is_number(fewest_digits: int) -> Callable[[str], object]:
    return lambda value: _NUMBER.fullmatch(value) and len(shapes.digits(value)) >= fewest_digits


def _is_code(value: str) -> bool:
    return len(shapes.digits(value)) >= 3 and len(value) <= 40


def _is_key(value: str) -> bool:
    is_name = shapes.names_secret(value) and not shapes.digits(re.sub(r"v\d$", "", value))
    return len(value) >= (8 if value.isdigit() else 6) and " " not in value and not is_name


def _is_token(value: str) -> bool:
    mixed = shapes.is_mixed(value) or shapes.is_random(value)
    return len(value) >= 8 and mixed and not shapes.is_name(value)


def _is_address(value: str) -> bool:
    placed = " " in value and _HOUSE_NUMBER.search(value) and any(map(str.isalpha, value))
    return bool(placed) and not _NO_PLACE.search(value)


def _is_street(value: str) -> bool:
    is_named = value[0].isupper() and len(value) >= 6 and "street" not in value[:6].lower()
    return is_named or _is_address(value)


FIELDS = (
    Field(Cue.PASSWORD.value, "credential", "{password}, {phrase}, 暗証番号", bool),
    Field(Cue.PHRASE.value, "credential", "mnemonic", is_wallet_phrase),
    Field(Cue.KEY.value, "credential", "{key}, secret, credential", _is_key),
    Field(Cue.KEY.value, "credential", "{token}, authorization, cookie", _is_token),
    Field(Cue.KEY.value, "credential", "production key, prod key, staging key, live key", shapes.is_random),
    Field(Cue.CODE.value, "credential", "{code}, {lock_keys}", _is_code),
    Field("financial-field", "pii", "cvv, cvc", lambda value: _is_code(value) and len(value) <= 4),
    Field("financial-field", "pii", "{bank_keys}", _is_number(6)),
    Field("identity-field", "pii", "{id_keys}", _is_number(4)),
    Field("identity-field", "pii", "{birth_keys}", _DATE.fullmatch),
    Field("contact-field", "pii", "{phone_keys}", lambda v: _NUMBER.fullmatch(v) and shapes.is_phone(v)),
    Field("contact-field", "pii", "{address_keys}", _is_address),
    Field("contact-field", "pii", "{street_keys}", _is_street, needs_record=True),
    Field("health-field", "pii", "{health_keys}", bool, needs_record=True),
    Field("private-field", "pii", "{private_life_keys}", bool, needs_record=True),
)
# `db_pass` is a password and `first_pass` is not.
_PASS = re.compile(r"(?:^|\b(?:db|smtp|admin|user|wifi|mail|ftp|sql|root|auth) )pass$")
_NOBODYS_ADDRESS = "{public_places}, {other_address_keys}"


def as_keys(words: str) -> str:
    """The list with its phrases also run together, and all of it also in the plural: `apikey`, `api_keys`."""
    entries = listed(words.format_map(WORDS))
    spellings = [spelling for word in entries for spelling in (word, word.replace(" ", ""))]
    return ", ".join([*spellings, *(f"{word}s" for word in spellings if word.isascii() and word[-1] != "*")])


@cache
def _keywords() -> Keywords[str]:
    lists = [Cue.HARMLESS.words, _NOBODYS_ADDRESS, *(field.words for field in FIELDS)]
    return Keywords({words: as_keys(words) for words in lists})


@lru_cache(maxsize=4096)
def _fields_named(key: str) -> tuple[Field, ...]:
    view = Normalised(re.sub(r"(?<=[a-z])(?=[A-Z])|[\s_.:/*#-]+", " ", key).strip())
    if _PASS.search(view.lower):
        return FIELDS[:1]
    hits = _keywords().find(view)
    endings = {words for words, spans in hits.items() if _SUFFIX.fullmatch(view.lower, spans[-1][1])}
    if Cue.HARMLESS.words in endings:
        return ()
    ruled_out = (_is_address, _is_street) if _NOBODYS_ADDRESS in hits else ()
    return tuple(field for field in FIELDS if field.words in endings and field.fits not in ruled_out)


def field_for(key: str, value: str) -> Field | None:
    """What a normalised value is, if its key names something sensitive and it is not a stand-in."""
    for field in _fields_named(key[-64:]):
        if value and field.fits(value) and not (shapes.is_placeholder(value) or shapes.is_reference(value)):
            return field
    return None
