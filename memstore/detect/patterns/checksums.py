"""Checks of a number's form, with their libraries imported on first use."""

from collections.abc import Callable
from importlib import import_module

from memstore.detect.shapes import digits


def valid_as(module: str) -> Callable[[str], bool]:
    """The validity check of a python-stdnum module, such as `us.ssn`."""
    return lambda value: bool(import_module(f"stdnum.{module}").is_valid(value))


def digit_count(least: int, most: int) -> Callable[[str], bool]:
    return lambda value: least <= len(digits(value)) <= most


def is_card(value: str) -> bool:
    number = digits(value)
    # No network's numbers start with 1 at 13 digits, where millisecond timestamps do.
    issued = number[0] in "3456" or number.startswith(("22", "23", "24", "25", "26", "27"))
    old_jcb = len(number) == 15 and number.startswith(("1800", "2131"))
    return len(number) >= 13 and (issued or old_jcb) and valid_as("luhn")(number)


def is_iban(value: str) -> bool:
    compact = value.replace(" ", "").replace("-", "").upper()
    return valid_as("iso7064.mod_97_10")(compact[4:] + compact[:4])


def is_dialable(value: str) -> bool:
    import phonenumbers

    return phonenumbers.is_possible_number_string(value, "ZZ")
