"""Checks of a number's form, with their libraries imported on first use."""

import re
from collections.abc import Callable
from importlib import import_module

from memstore.detect.shapes import digits

# The networks' first digits and lengths. Timestamps and most 64-bit ids fall outside them.
_ISSUED = re.compile(
    r"4\d{12}|3\d{13,14}|(?:35|[456]\d|2[2-7])\d{14}|(?:1800|2131)\d{11}|(?:62|5[0678])\d{11,17}"
)


def valid_as(module: str) -> Callable[[str], bool]:
    """The validity check of a python-stdnum module, such as `us.ssn`."""
    return lambda value: bool(import_module(f"stdnum.{module}").is_valid(value))


def digit_count(least: int, most: int) -> Callable[[str], bool]:
    return lambda value: least <= len(digits(value)) <= most


def is_card(value: str) -> bool:
    number = digits(value)
    return bool(_ISSUED.fullmatch(number)) and valid_as("luhn")(number)


def is_iban(value: str) -> bool:
    compact = value.replace(" ", "").replace("-", "").upper()
    return valid_as("iso7064.mod_97_10")(compact[4:] + compact[:4])


def has_iban_layout(value: str) -> bool:
    """Whether it has as many characters as its country's IBANs do, whatever its check digits."""
    from stdnum import numdb

    compact = value.replace(" ", "")
    layout = numdb.get("iban").info(compact)[0][1].get("bban", "")
    return len(compact) == 4 + sum(map(int, re.findall(r"\d+", layout)))


def is_dialable(value: str) -> bool:
    import phonenumbers

    return phonenumbers.is_possible_number_string(value, "ZZ")
