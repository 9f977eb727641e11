"""The tests of a value that the patterns in data/ name. Libraries are imported on first use."""

import re

from memstore.detect import shapes
from memstore.detect.keywords import is_common_word, word_set
from memstore.detect.shapes import digits, is_mixed, is_name, is_random

# The networks' first digits and lengths. Timestamps and most 64-bit ids fall outside them.
_ISSUED = re.compile(
    r"4\d{12}|3\d{13,14}|(?:35|[456]\d|2[2-7])\d{14}|(?:1800|2131)\d{11}|(?:62|5[0678])\d{11,17}"
)
# `handler@routes.py`. Some file types are also countries, whose addresses are seldom two English words.
_IN_FILE = re.compile(rf"(.*)@(.*)(?<!\.com)(?<!\.org)(?<!\.edu)\.(?:(rs|md|sh)|{shapes.FILE_TYPES})")
_NOBODYS_MAILBOX = re.compile(
    r"(?:your[\w.-]*|\w*password)@.*"
    r"|.*(?:\.gserviceaccount\.com|\.local|\.lan|[@.]noreply\.[\w.]+|@(?:self|openssh)\.\w+)"
)
_FREE_PHONE = re.compile(r"1?8(?:00|33|44|55|66|77|88)\d{7}|0800\d+|0120\d{6}")
_NOT_A_PHONE = re.compile(
    r"\d{4}[./-]\d\d?[./-]\d\d?(?: \d\d?)?|\d\d?[./-]\d\d?[./-]\d{4}(?: \d\d?)?|\d{1,3}(?:\.\d{1,3}){3}"
    r"|.*(?:19|20)\d\d-[01]\d-[0-3]\d|[0 ]+|\d\d?\.\d\d?\.\d\d?-.*"
    r"|\d+\.\d+"
    r"|(?:19|20)\d\d ?- ?(?:19|20)\d\d|[1-9]\d{0,2}(?:[ .]000)+|[1-9]\d{0,2}0{5,}|1[5-9]\d{11}"
)


def is_given(value: str) -> bool:
    return not shapes.is_placeholder(value)


def is_literal(value: str) -> bool:
    """In a manual, a word or a name stands where the password goes."""
    if shapes.is_placeholder(value) or shapes.is_reference(value):
        return False
    rare_word = value.isalpha() and value.islower() and len(value) >= 6 and not is_common_word(value)
    return is_mixed(value) or value.isdigit() or shapes.is_scrambled(value) or rare_word


def is_literal_argument(value: str) -> bool:
    return is_literal(value) and (is_mixed(value) or not (is_name(value) or shapes.names_secret(value)))


def is_password(value: str) -> bool:
    return is_mixed(value) or shapes.is_scrambled(value)


def is_encoded(value: str) -> bool:
    return is_password(value) or is_random(value) or value.endswith("=")


def ends_random(value: str) -> bool:
    return is_random(value[-24:])


def is_coded(value: str) -> bool:
    """Whether capitals are an id, and no word."""
    letters = value.lower().partition("-")[2]
    return is_mixed(value) or (
        letters.isalpha() and not (is_common_word(letters) or shapes.is_inflected(letters))
    )


def is_card(value: str) -> bool:
    from stdnum import luhn

    number = digits(value)
    return bool(_ISSUED.fullmatch(number) and luhn.is_valid(number))


def is_iban(value: str) -> bool:
    from stdnum.iso7064 import mod_97_10

    compact = value.replace(" ", "").replace("-", "").upper()
    return bool(mod_97_10.is_valid(compact[4:] + compact[:4]))


def has_iban_layout(value: str) -> bool:
    """Whether it has as many characters as its country's IBANs do, whatever its check digits."""
    from stdnum import numdb

    compact = value.replace(" ", "")
    layout = numdb.get("iban").info(compact)[0][1].get("bban", "")
    return len(compact) == 4 + sum(map(int, re.findall(r"\d+", layout)))


def is_dialable(value: str) -> bool:
    import phonenumbers

    return phonenumbers.is_possible_number_string(value, "ZZ")


def is_phone(value: str) -> bool:
    number = re.split("[xXeE]", value)[0].strip()
    free = _FREE_PHONE.fullmatch(digits(number))
    return 7 <= len(digits(number)) <= 15 and not free and not _NOT_A_PHONE.fullmatch(number)


def is_personal_mailbox(address: str) -> bool:
    file = _IN_FILE.fullmatch(address)
    if file and (not file[3] or is_name(file[1]) or (is_common_word(file[1]) and is_common_word(file[2]))):
        return False
    lower = address.lower()
    return lower.partition("@")[0] not in word_set("shared_mailboxes") and not _NOBODYS_MAILBOX.fullmatch(
        lower
    )


def names_a_place(value: str) -> bool:
    """Not `Section 4, 12000 Words`. A state's code or a flat's abbreviation is no everyday word."""
    return not all(map(is_common_word, re.findall("[A-Za-z]+", value)))
