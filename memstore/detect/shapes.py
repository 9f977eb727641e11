"""What a run of characters looks like: a password, a random key, a number, or a stand-in for one.

The patterns in data/ name some of these tests. Libraries are imported on first use.
"""

import re

from memstore.detect.keywords import either, is_common_word, word_set
from memstore.values.normalise import MASK, Normalised, Span

REACH = 100
NUMBER = re.compile(r"[#*]?\d{1,12}(?:[ -]\d{1,6}){0,7}[#*]?(?![A-Za-z0-9%]|[.,:/-]\w)")
YEAR = re.compile(r"(?:19[5-9]|20[0-3])\d")
SYNTAX = re.compile(r"[|<>\[\]{}\\]|:.*:|\(\?|^\(|=\w|^[^+]*/[a-z]{3,}[/.]|^[-#]")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_QUANTITY = re.compile(rf" ?{either('units')}(?![a-z])")

_PLACEHOLDER = re.compile(
    r"""
      [<{\[(%]+ [^\d!@#^&]* \d{0,2} [>}\])%]+ s? | < [a-z_-]+ | [$\#] [{(] .* | \{ [{%@] .* | <[%?] .*
    | \$ (?-i: [A-Z_][A-Z0-9_]* | [a-z_]+ ) | %s | \$\d | \$env: \w+ | \{ \w+ (?: \. \w+ )+ \}
    | [{\[] ["'] .* | .* \.{3} | [\W_]* | [a-z_-]{0,12} (?: x{4,} | \*{3,} | \.{3} ) [x*._-]* \w{0,4}
    | (?: [a-z]+ [_-] ){0,3} (?: your | insert | replace | placeholder | redacted | example | dummy )
      (?: [_-]? [a-z]+ )?+ (?: [_-] [a-z]+ ){0,5}
    | (?: [a-z]+ [_-] ){1,4} here
    | (?: (?: my | the | some | db | api | access | auth | client | user | new | old ) [_-]? ){0,2}
      (?: pass | password | passwd | pwd | secret | token | key | value )
    | true | false | none | null | nil | undefined | n/a | tbd | todo | yes | no | unset | unknown
    | str | string | secretstr | text | int | number | bool | boolean | bytes | any | required | optional
    | hidden | masked | withheld | env | vault | include | omit | inherit | read | write | bearer | basic
    """,
    re.VERBOSE | re.IGNORECASE,
)
FILE_TYPES = (
    "py|[cm]?[jt]sx?|jsonl?|ya?ml|toml|md|txt|pem|env|go|rs|rb|java|kt|swift|php|cpp|sh|conf|ini|xml|html|css"
    "|sql|log|lock|kdbx|pdf|csv|xlsx|png|jpe?g|svg|gif|webp|vue|class|zip|service"
)
_REFERENCE = re.compile(
    r"""
      (?! [^"']+ [!@#$%^] ) [@&*!$]?
      (?= [\w.:]* (?: [a-z]{3} | [._] ) | [A-Z]{3,} \d* \( \w* [,)] | [a-z]+ \W )
      [A-Za-z_][\w.:]* [(\[<]  # a call or an index
      (?: [\w.:*&+-]* (?: ["'(\[,=] .* | [)\]>]+ (?: [.(\[,;] .* )? ) )?
    | [a-z_]+ \) [.:,)] .* | \( [a-z_]+ :? | \(? \d+ - [a-z]+  # the rest of an expression
    | [*".]* [a-z_][\w.]* (?: [._] [a-z]\w* \( .* | \( [a-z_]+ [._] [a-z_.]+ )  # a call, cut short
    | \( (?: \?: | ["'] ) .* | ! [a-z]+ | \$ [a-z]+ (?: [A-Z][a-z]+ )+  # a YAML tag, a variable
    | [a-z.]+ \. [A-Z][\w$]* @ [0-9a-f]+ | [A-Z][A-Za-z]+ \{ [0-9a-f]{6,8}  # an object, as Java prints it
    | \[ [^]]* [\\-] [^]]* \] .*  # a regular expression
    | [&*]? [a-z_]+ \d? (?: (?: [?!]?\. | -> | :: ) [A-Za-z_]+ )+ (?: :\d+ )? !?  # an attribute, host or file
    | [A-Z][A-Za-z]+ (?: \. [A-Z_]{3,} | (?: :: \w+ )+ ) | & \[? [A-Za-z]+ \]?  # a constant or a type
    | (?= (?: this | self | process | window | req | res | args | config | settings ) \.
        | .* (?: \.\$ | \?\. | -> ) | .* \. \w* (?i: token | secret | password | key ) \d? !? $ )
      \$? [a-z_]\w* (?: (?: [?!]?\. | -> ) \$? [A-Za-z_]+ (?: \d{1,3} [A-Za-z_]* )? )+ !?  # a path in code
    | (?: [A-Z]{1,3} [a-z]*+ (?: 8 | 16 | 32 | 64 | 256 | 25519 )? ){1,3}?  # a type
      (?: Array | Buffer | String | Sequence | Bytes | Slice | (?: Private | Secret ) Key )
    | @ [A-Za-z]+ | [\w-]+ / [\w./-]+ @ [\w.]+                                 # a decorator or a package
    | [A-Z]+ \d? (?: _ [A-Z][A-Z0-9]* )+                                      # an environment variable
    | [a-z][a-z0-9+]* :// .* | arn: .* | --? [a-z-]+
    | (?: ~ | \.{1,2} | @ | / [\w.-]+ ) (?: / [\w.-]* )+ | / [a-z]+ | [A-Z]:\\ .*
    | @? [a-z_.-]+ (?: / [a-z_.-][a-z0-9_.-]* )+ /?
    | [\w./-]+ \. (?: FILE_TYPES | com | org | net | io | dev | internal | local ) (?: [:/] .* )?
    | [\w.+-]+ @ (?: [\w-]+ (?: \. [A-Za-z]{2,} )+ | \d+ (?: \. \d+ ){3} )
    """.replace("FILE_TYPES", FILE_TYPES),
    re.VERBOSE,
)
# Algorithms, standards, products, versions, quantities, dates and tickets mix letters and digits too.
_TECHNICAL = re.compile(
    r"""
      (?: (?: ecdsa | hmac | nist ) - )?
      (?: (?: hmac | sha | md | aes | rsa | ecdsa | ed | curve | secp | [hrep]s | argon | pbkdf
            | blake | chacha | poly | base | utf | oauth | tls | ssl | wpa | fido | x | pkcs | rfc
            | iso | cve | cwe | nist | sp | fips | soc | http | ipv | u?int | float | python | node
            | java | php | win | windows | ubuntu | ios | log | auth | k | i | a | e | ec | s | route
            | office | m | gpt | gpio | uuid | v | q | fy | saml | bip | p | boto | es | h | jinja
            | psycopg | sqlite | urllib | erc | web | vue | neo | cloud | html | css | utc | gmt )
          [-_/ #.+]? v? \d [\d.]{0,5} (?: id | [a-z] | [kr]1 )? [-_/+]? ){1,4} (?: [-_/] [a-z]+ ){0,3}
    | (?-i: [A-Z]{2,5} \d{1,4} (?: [A-Z][a-z]{3,} )+ )
    | [a-z][\w.]* (?: - [\w.]+ )* - (?: \d+ x )? [\d.]+ [bmk] (?: - [\w.]+ )*  # a model's size
    | [a-z]+ [\d.]* (?: - [a-z]+ )* -? \d+ \. \d+ (?: - \w+ )+ | [0-9a-f]{2} (?: : [0-9a-f]{2} ){5,}
    | 1password .* | [23]fa .* | \d+ (?: st | nd | rd | th ) (?: - [a-z]+ )?
    | [~<>+]? \d [\d.,:+-]* (?: - [a-z-]+ | [kmgt]i?b | [kmg]hz | ms | [smhdkx] | am | pm | px | bits?
                            | bytes? | chars? | characters | mins? | minutes? | secs? | seconds | hours?
                            | days? | digits? )
    | [a-z-]* [@=^~<>v-]{0,2} \d+ (?: \. [\dx]+ ){1,3} (?: [-+:/] [\w.]+ )?
    | \d{4} - \d\d - \d\d .* | (?-i: [A-Z]{2,6} ) [-#] \d{1,5} | \# \d+
    | [a-z]{2} - (?: east | west | north | south | central ) [a-z]* - \d [a-z]?
    """,
    re.VERBOSE | re.IGNORECASE,
)
_UUID_OR_HASH = re.compile(
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?:sha\d+:)?[0-9a-f]{7,}", re.IGNORECASE
)
_SYMBOL = re.compile(r"[!@#$%^&*+?~].*[A-Za-z0-9]|\d.*[!@#$%^&*]")
_CHAIN = re.compile(r"(?!.*\b(?:the|and|for|with|not|non)\b)[a-z]{3,12}(?:-[a-z]{3,12}){3,11}")
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_NAME = re.compile(r"[A-Za-z_.-]+(?:\d{1,2}[A-Za-z_.-]*)?")
_SECRET_NOUN = re.compile(r"pass(?:word|wd|phrase)?s?|pwd?|secrets?|tokens?|keys?|auth|cred(?:ential)?s?")
_INFLECTED = re.compile(
    r"[a-z-]+(?:ed|ing|ly|[ai]ble|ive|less|ful|ous|ional|ado|ada|ido|ida|iert|lich|ee)|ge[a-z]+(?:t|en)"
)
_CUE_WORDS = {word.strip("*").replace(" ", "") for word in word_set("password")}
_LONGEST = 200  # the regexes above see no more of a token than this
# The networks' first digits and lengths. Timestamps and most 64-bit ids fall outside them.
_ISSUED = re.compile(
    r"4\d{12}|3\d{13,14}|(?:35|[456]\d|2[2-7])\d{14}|(?:1800|2131)\d{11}|(?:62|5[0678])\d{11,17}"
)
# `handler@routes.py`. Some file types are also countries, whose addresses are seldom two English words.
_IN_FILE = re.compile(rf"(.*)@(.*)(?<!\.com)(?<!\.org)(?<!\.edu)\.(?:(rs|md|sh)|{FILE_TYPES})")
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


def is_placeholder(token: str) -> bool:
    """Whether it stands where a value would: `<your-key>`, `$TOKEN`, `xxxx`, `null`."""
    is_cue = token.lower().replace(" ", "") in _CUE_WORDS
    return MASK in token or is_cue or bool(_PLACEHOLDER.fullmatch(token[:_LONGEST]))


def is_reference(token: str) -> bool:
    """Whether it names where a value is kept: code, a variable, a path or an address."""
    return bool(_REFERENCE.fullmatch(token[:_LONGEST]))


def is_identifier(token: str) -> bool:
    return bool(_UUID_OR_HASH.fullmatch(token))


def is_name(token: str) -> bool:
    """Whether it is everyday words joined as programmers join them: `nextPageToken`, `redis-auth-v2`."""
    parts = _parts(token)
    unknown = sum(len(part) >= 3 and not is_common_word(part) for part in parts)
    return len(parts) > 1 and 3 * unknown <= len(parts) and max(map(len, parts)) > 3


def names_secret(token: str) -> bool:
    """Whether it is the name of a secret: `newPassword`, `billing-api-key`."""
    parts = _parts(token)
    return len(parts) > 1 and any(map(_SECRET_NOUN.fullmatch, parts))


def _parts(token: str) -> list[str]:
    return [part.lower() for part in _PART.findall(token)] if _NAME.fullmatch(token[:_LONGEST]) else []


def is_message(text: str) -> bool:
    """Whether it is words about a secret: "Enter your password"."""
    words = text[:_LONGEST].lower().split()
    about = any(_SECRET_NOUN.fullmatch(word.strip(".,:!?()")) for word in words)
    return about and len(words) > 1 and not digits(words[-1])


def is_remark(text: str) -> bool:
    """Whether it says something about a secret, where one could stand: "rotated", "too short"."""
    word = text.lower()
    is_listed = word in word_set("function_words") or word in word_set("predicates")
    return " " in word or is_listed or is_inflected(word)


def is_label(text: str) -> bool:
    """Whether it is everyday words with a capital, as on a button or in a table: "Show", "Type here"."""
    return text[:1].isupper() and all(map(is_common_word, text.split()))


def is_inflected(word: str) -> bool:
    return len(word) < 16 and bool(_INFLECTED.fullmatch(word))


def digits(text: str) -> str:
    return "".join(filter(str.isdigit, text))


def is_mixed(token: str) -> bool:
    """Whether it mixes letters with digits or symbols, and is no known kind of name."""
    return (
        len(token) >= 5
        and any(map(str.isalpha, token))
        and (any(map(str.isdigit, token)) or bool(_SYMBOL.search(token[:_LONGEST])))
        and not (is_placeholder(token) or is_reference(token) or _TECHNICAL.fullmatch(token[:40]))
    )


def is_passwordlike(token: str) -> bool:
    """Whether it is mixed in a way that host names, user names and model numbers seldom are."""
    both_cases = not (token.islower() or token.isupper())
    return len(token) >= 7 and (both_cases or bool(_SYMBOL.search(token[:_LONGEST]))) and is_mixed(token)


def is_scrambled(token: str) -> bool:
    """Whether its letters change case more often than words joined together do: `xKqPzRtw`."""
    parts = _PART.findall(token) if token.isalpha() and token.isascii() and len(token) <= _LONGEST else []
    short = sum(len(part) <= 2 for part in parts)
    return len(token) >= 8 and len(parts) >= 4 and 2 * short >= len(parts) and not is_name(token)


def is_chain(token: str) -> bool:
    """Whether it is four or more words joined by hyphens, as generated passphrases are."""
    return bool(_CHAIN.fullmatch(token[:_LONGEST]))


def is_random(token: str) -> bool:
    """Whether it is long and keeps changing between digits, capitals and small letters, as keys do."""
    changes = len(re.findall(r"[A-Za-z]\d|\d[A-Za-z]|[a-z][A-Z][a-z]?[A-Z]", token[:_LONGEST]))
    return len(token) >= 12 and changes >= 3 and not (is_placeholder(token) or is_reference(token))


def is_code(view: Normalised, number: re.Match[str], fewest_digits: int) -> bool:
    if _QUANTITY.match(view.lower, number.end()) or _ISO_DATE.match(number[0]):
        return False
    return len(digits(number[0])) >= fewest_digits


def trimmed(text: str, start: int, end: int) -> Span:
    """Less the punctuation around it. A final `!` or `#` is kept, since passwords often end so."""
    if (token := text[start:end]).isalnum():
        return start, end
    for opener, closer in (("**", "**"), ("(", ")")):
        inner = token.rstrip(".,;:").removeprefix(opener).removesuffix(closer)
        if len(inner) == len(token.rstrip(".,;:")) - 2 * len(opener) and inner and opener not in inner:
            start, token = start + len(opener), inner
    line = text[max(start - REACH, 0) : start].rpartition("\n")[2]
    if line.count("**") % 2 and (bare := token.rstrip(".,;:")).endswith("**") and bare.strip("*"):
        token = bare[:-2]  # the end of bold text that began before it
    closers = "".join(close for opener, close in ("()", "[]", "{}") if opener not in token)
    end = start + len(token.rstrip(".,;:?\"'` " + closers))
    if text.startswith(("-...", "_..."), end - 1):  # a key's prefix and no more, which is a stand-in
        end += 3
    return min(start + len(token) - len(token.lstrip("\"'`")), end), end


def is_given(value: str) -> bool:
    return not is_placeholder(value)


def is_literal(value: str) -> bool:
    """In a manual, a word or a name stands where the password goes."""
    if is_placeholder(value) or is_reference(value):
        return False
    rare_word = value.isalpha() and value.islower() and len(value) >= 6 and not is_common_word(value)
    return is_password(value) or value.isdigit() or rare_word


def is_literal_argument(value: str) -> bool:
    return is_literal(value) and (is_mixed(value) or not (is_name(value) or names_secret(value)))


def is_password(value: str) -> bool:
    return is_mixed(value) or is_scrambled(value)


def is_encoded(value: str) -> bool:
    return is_password(value) or is_random(value) or value.endswith("=")


def ends_random(value: str) -> bool:
    return is_random(value[-24:])


def is_coded(value: str) -> bool:
    """Whether capitals are an id, and no word."""
    letters = value.lower().partition("-")[2]
    return is_mixed(value) or (letters.isalpha() and not (is_common_word(letters) or is_inflected(letters)))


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
    return not (lower.partition("@")[0] in word_set("shared_mailboxes") or _NOBODYS_MAILBOX.fullmatch(lower))


def names_a_place(value: str) -> bool:
    """Not `Section 4, 12000 Words`. A state's code or a flat's abbreviation is no everyday word."""
    return not all(map(is_common_word, re.findall("[A-Za-z]+", value)))
