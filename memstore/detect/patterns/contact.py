"""E-mail addresses and telephone numbers."""

import re
from functools import partial

from memstore.detect.common_words import is_common_word
from memstore.detect.pattern import LONG_NUMBER, Pattern
from memstore.detect.patterns.checksums import digit_count, is_dialable
from memstore.detect.patterns.parts import END, IN_EXAMPLE, OTHER_NUMBERS, START
from memstore.detect.shapes import FILE_TYPES, digits, is_name

_pii = partial(Pattern, sensitivity="pii")

_NOBODYS_MAILBOX = re.compile(
    r"(?:no-?reply|do-?not-?reply|support|help|helpdesk|info|hello|contact|sales|billing|accounts|security"
    r"|privacy"
    r"|abuse|postmaster|webmaster|admin|root|team|press|jobs|careers|hr|it|ops|devops|dev|oncall|alerts?"
    r"|office"
    r"|notifications?|feedback|legal|marketing|orders|invoices|finance|service|bot|ci|git|ubuntu|ec2-user"
    r"|deploy"
    r"|user|username|name|you|your[\w.-]*|someone|email|example|test|foo|first\.last|firstname\.lastname"
    r"|pass|\w*password)@.*"
    r"|.*(?:\.gserviceaccount\.com|\.local|\.lan|[@.]noreply\.[\w.]+|@(?:self|openssh)\.\w+)",
    re.IGNORECASE,
)
# `handler@routes.py`. Some file types are also countries, whose addresses are seldom two English words.
_IN_FILE = re.compile(rf"(.*)@(.*)(?<!\.com)(?<!\.org)(?<!\.edu)\.(?:(rs|md|sh)|{FILE_TYPES})")
_RESERVED_DOMAIN = re.compile(
    r"\D*\d?@(?:.*\.)?(?:example(?:\.\w+)?|test|invalid|(?:your|my)?(?:domain|company)\.com)"
)
_FREE_PHONE = re.compile(r"1?8(?:00|33|44|55|66|77|88)\d{7}|0800\d+|0120\d{6}")
_NOT_A_PHONE = re.compile(
    r"\d{4}[./-]\d\d?[./-]\d\d?(?: \d\d?)?|\d\d?[./-]\d\d?[./-]\d{4}(?: \d\d?)?|\d{1,3}(?:\.\d{1,3}){3}"
    r"|.*(?:19|20)\d\d-[01]\d-[0-3]\d|[0 ]+|\d\d?\.\d\d?\.\d\d?-.*"
    r"|\d+\.\d+"
    r"|(?:19|20)\d\d ?- ?(?:19|20)\d\d|[1-9]\d{0,2}(?:[ .]000)+|[1-9]\d{0,2}0{5,}|1[5-9]\d{11}"
)
_EXTENSION = r"(?: ?(?:x|ext\.?) ?\d{1,5})?"
_GROUPS = r"(?:[ .-]?\(\d{1,5}\)|[ .-]{0,3}\d){5,15}"


def _is_personal(address: str) -> bool:
    file = _IN_FILE.fullmatch(address)
    if file and (not file[3] or is_name(file[1]) or (is_common_word(file[1]) and is_common_word(file[2]))):
        return False
    return not _NOBODYS_MAILBOX.fullmatch(address)


def is_phone(value: str) -> bool:
    number = re.split("[xXeE]", value)[0].strip()
    free = _FREE_PHONE.fullmatch(digits(number))
    return digit_count(7, 15)(number) and not free and not _NOT_A_PHONE.fullmatch(number)


PATTERNS = (
    _pii(
        id="email",
        # A path or a port after the host makes it a remote.
        regex=r"(?<![\w.%+-])(?<!://)\w[\w.%+'-]{0,63}@(?>(?:[a-z0-9-]{1,63}\.){1,6}[a-z]{2,24}\b)"
        r"(?!:(?:~|[\w.-]{0,64}(?:/|\.git\b)|\d{2,5}\b)|\()",
        keywords="@",
        needs_digit=False,
        unless="ssh, scp, rsync",
        alone=0.9,
        accept=_is_personal,
        is_example=lambda before, value: _RESERVED_DOMAIN.fullmatch(value) and IN_EXAMPLE.search(before),
        hits=("write to ⟦ana.ruiz+home@example.org⟧.", "메일은⟦sora91@example.kr⟧입니다"),
        misses=("support@example.com", "git@example.com:org/repo.git", "react@18.2.0", "logo@2x.png"),
    ),
    _pii(
        id="spelt-out-email",
        regex=r"(?<![\w.-])[\w.-]{2,40}(?: dot \w{1,20}){0,2}(?: ?[\[(]at[\])] ?[\w-]{2,40}(?:\."
        r"| ?[\[(]dot[\])] ?| dot )"
        r"| at [\w-]{2,40} dot )[a-z]{2,6}(?:(?:\.| dot )[a-z]{2})?\b",
        keywords="[at], (at), dot",
        needs_digit=False,
        alone=0.75,
        hits=("⟦ana.ruiz [at] example [dot] org⟧", "it is ⟦ana dot ruiz at example dot org⟧"),
        misses=("Be there at nine on the dot",),
    ),
    _pii(
        id="international-phone",
        regex=r"(?<![\w+])\+ ?[1-9]" + _GROUPS + _EXTENSION + END,
        keywords=LONG_NUMBER,
        alone=0.9,
        accept=is_phone,
        checksum=is_dialable,
        hits=("⟦+44 20 7946 0958⟧", "⟦+49 (0)30 901820⟧"),
        misses=("+1 800 555 0100", "+1234567890123456", "2026-01-01T10:00+0900"),
    ),
    _pii(
        id="national-phone",
        regex=START + r"(?:(?:(?:00)?1[ .-])?(?:\(\d{3}\) ?\d{3}[ .-]|\d{3}([ .-])\d{3}\1)\d{4}"
        r"|\(0?\d{1,4}\) ?\d{3,5}[ -]?\d{3,4}|0\d{1,4}[ /-]\d{3,4}[ -]?\d{3,4}"
        r"|0\d([ .-])\d\d(?:\2\d\d){3}|0\d{2,3}[ -]\d{2,3} \d\d \d\d)" + _EXTENSION + END,
        keywords=LONG_NUMBER,
        unless=OTHER_NUMBERS,
        alone=0.75,
        accept=lambda value: is_phone(value) and len(digits(value)) >= 9,
        hits=("⟦(415) 555-0173⟧", "⟦010-5528-7143⟧으로", "⟦06 55 52 18 47⟧", "⟦07700 900461⟧"),
        misses=("ISBN 0-306-40615-2", "order 415-555-0173", "1-800-555-0100", "sizes 128 256 512"),
    ),
    _pii(
        id="phone",
        regex=START + r"(?<!\.\w\w:)(?<!lines )(?:\+ ?\d|\(\d{1,5}\)|\d)" + _GROUPS + _EXTENSION + END,
        cues="""
            phone*, telephone, tel, ph, mobile, mob, cell, cellphone, landline, fax, call, calls, called,
            calling, dial, ring, text, texts, sms, whatsapp, voicemail, reach, reachable, reached, contact,
            message me, messages to, answering, my number, his number, her number, their number, 's number,
            home number, new number, personal number, private number, own number, work number, teléfono,
            móvil, celular, llama*, mi número, su número, *telefon*, handy*, rufnummer, meine nummer,
            erreichbar, anruf*, portable, appel*, joindre, joignable, mon numéro, son numéro, 전화, 휴대폰,
            핸드폰, 연락, 폰 번호, 電話, 携帯, 連絡, celular, telemóvel, cellulare, telefoon*, mobiel*,
            телефон*, тел, звони*, позвони*, 电话, 手机, هاتف, جوال, फोन, फ़ोन, मोबाइल
        """,
        reach=40,
        unless=OTHER_NUMBERS,
        nearest_wins=True,
        accept=is_phone,
        hits=("call her on ⟦555-0173⟧", "Handy: ⟦017155501734⟧", "mi móvil es ⟦612 345 678⟧"),
        misses=(
            "call on 2026-03-14",
            "The phone costs 1 000 000 won",
            "reach 10.20.30.40",
            "call 112",
            "call about order 88123456",
            "the ring buffer is 1048576 bytes",
        ),
    ),
)
