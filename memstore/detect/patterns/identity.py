"""Government and other personal identifiers, and dates of birth."""

import re
from functools import partial

from memstore.detect.common_words import is_common_word
from memstore.detect.pattern import LONG_NUMBER, Pattern
from memstore.detect.patterns.checksums import digit_count, valid_as
from memstore.detect.patterns.parts import END, OTHER_NUMBERS, START
from memstore.detect.shapes import is_inflected, is_mixed

_pii = partial(Pattern, sensitivity="pii")
_number = partial(_pii, keywords=LONG_NUMBER, unless=OTHER_NUMBERS, alone=0.85)

_MONTH = (
    r"(?:jan|feb|fev|mar|apr|avr|abr|ma[iy]|jun|jui|jul|aug|aou|ago|sep|o[ck]t|nov|de[cz]|dic|ene)"
    r"[a-z]{0,7}\.?"
)
_DAY = r"[0-3]?\d(?:st|nd|rd|th|er|\.)?"
_YEAR = r"(?:19|20)\d\d"
_DATE = (
    rf"(?<![\w./-])(?:[0-3]?\d[./-][0-3]?\d[./-](?:19|20)?\d\d|{_YEAR}[./-][01]?\d[./-][0-3]?\d"
    rf"|{_DAY}[ -](?:of |de )?{_MONTH},?[ -](?:de )?{_YEAR}|{_MONTH} {_DAY},? {_YEAR}"
    rf"|(?:{_YEAR}|(?:昭和|平成|令和)?\d\d?)[年년] ?[01]?\d[月월] ?[0-3]?\d[日일]|{_YEAR}[01]\d[0-3]\d)(?!\d)"
)
_NOT_AN_ID = re.compile(rf"{_DATE}|{_YEAR}[ -]{_YEAR}|\d+-?[a-z]{{3,}}")
_DOCUMENTS = """
    ssn, ss#, social security, social insurance, my social, sin is, sin number, itin, tax id,
    tax number, taxpayer, tax file number, tfn, utr, national id, national insurance,
    national identity, id card, id number, identity card, identity number, identification number,
    personal id, state id, student id, citizen id, voter id, passport, driver's licen*,
    drivers licen*, driver licen*, driving licen*, licence number, license number, licence no,
    license no, dl, green card, a-number, alien number, visa number, residence permit, nhs,
    medicare, medicaid, mrn, medical record, patient id, patient number, health card,
    health insurance, insurance number, insurance id, member id, policy number, aadhaar, aadhar,
    pan card, pan number, nric, hkid, bsn, pesel, pps, ppsn, personnummer, cpr number, cpf, curp,
    rut, codice fiscale, dni, nie, nif, pasaporte, seguridad social, seguro social, cédula,
    carnet de conducir, licencia de conducir, steuer id, steuernummer, *identifikationsnummer,
    *ausweis*, reisepass*, passnummer, führerschein*, *versicherungsnummer, versichertennummer, ahv,
    sécurité sociale, sécu, passeport, permis de conduire, carte d'identité, carte vitale,
    numéro fiscal, 주민등록, 주민번호, 여권, 면허, 외국인등록, 건강보험, マイナンバー, 個人番号,
    パスポート, 旅券, 免許, 保険証, 在留カード, 年金番号, employee id, staff id, identity document,
    passaporte, carteira de identidade, cnh, passaporto, carta d'identità, patente di guida, paspoort*,
    rijbewijs*, burgerservicenummer, паспорт*, снилс, инн, 身份证, 护照, 驾驶证, جواز, رقم الهوية, पासपोर्ट,
    आधार नंबर, आधार संख्या, आधार कार्ड
"""


def _is_coded(letters: str) -> bool:
    return letters.isalpha() and not (is_common_word(letters) or is_inflected(letters))


def _is_id(value: str) -> bool:
    return digit_count(5, 20)(value) and len(value) >= 6 and not _NOT_AN_ID.fullmatch(value.lower())


PATTERNS = (
    _number(
        id="us-ssn",
        regex=START + r"\d{3}-\d\d-\d{4}" + END,
        cues="ssn, social, itin, tax*",
        hits=("⟦536-22-8174⟧", "SSN on the order form: ⟦987-65-4329⟧"),
        misses=("part 536-22-8174", "2024-536-22-8174", "XXX-XX-XXXX"),
    ),
    _pii(
        id="uk-national-insurance",
        regex=r"\b[a-z]{2} ?\d\d ?\d\d ?\d\d ?[a-d]\b",
        cues="national insurance, ni, nino",
        hits=("NI number ⟦QQ 12 34 56 C⟧",),
        misses=("National Insurance rose in 2022",),
    ),
    _number(
        id="korean-resident-number",
        regex=START + r"\d\d[01]\d[0-3]\d-[1-8]\d{6}" + END,
        hits=("⟦900412-2345678⟧입니다",),
        misses=("주문 900412-2345678", "991399-2345678"),
    ),
    _number(
        id="spanish-dni",
        regex=START + r"\d{8}-?[a-z]\b",
        checksum=valid_as("es.dni"),
        hits=("⟦54362315K⟧",),
        misses=("54362315Z",),
    ),
    _number(
        id="french-nir",
        regex=START + r"[12] ?\d\d ?[01]\d ?\d[\dab] ?\d{3} ?\d{3} ?\d\d" + END,
        checksum=valid_as("fr.nir"),
        hits=("⟦2 95 10 99 126 111 93⟧",),
        misses=("295109912611194",),
    ),
    _number(
        id="brazilian-cpf",
        regex=START + r"\d{3}\.\d{3}\.\d{3}-\d\d" + END,
        hits=("⟦390.533.447-05⟧",),
        misses=("192.168.100.25",),
    ),
    _number(
        id="chinese-resident-number",
        regex=START + rf"[1-8]\d{{5}}{_YEAR}[01]\d[0-3]\d{{4}}[\dx]" + END,
        checksum=lambda value: valid_as("iso7064.mod_11_2")(value.upper()),
        hits=("⟦360426199101010071⟧",),
        misses=("360426199101010072",),
    ),
    _pii(
        id="personal-id",
        # Groups of capitals and digits, or one word of either case.
        regex=r"(?<![\w$€£.-])(?:(?:[A-Z]{1,5}[-/])?[A-Za-z]{0,9}\d[A-Za-z0-9]{0,19}|[A-Z]{1,2}(?= \d{6}))"
        r"(?:[ ./-](?:[A-Z]{0,4}\d[A-Z0-9]{0,11}|[A-Z]\b(?! [a-z])))"
        r"{0,6}(?![\w%])",
        cased=True,
        cues=_DOCUMENTS,
        accept=_is_id,
        hits=(
            "passport number ⟦X4417820⟧, issued in Cork",
            "Steuer-ID: ⟦36 574 261 809⟧",
            "マイナンバーは⟦4177 8203 9915⟧です",
            "ssn ⟦536228174⟧",
        ),
        misses=(
            "The passport expires on 2031-04-12",
            "A passport costs 130 euros",
            "Passport 0.7.0 handles logins",
        ),
    ),
    _pii(
        id="stated-id",
        # Right after the document's name, capitals need few digits or none.
        regex=r"(?<![\w.-])(?![A-Z]{4,6}\d\d?\b)(?:[A-Z]{1,4}-[A-Z0-9]{5,16}|[A-Z0-9]{6,20})(?![\w-]|\.\w)",
        cased=True,
        needs_digit=False,
        cues=_DOCUMENTS,
        reach=13,
        reach_after=0,
        accept=lambda value: is_mixed(value) or _is_coded(value.lower().partition("-")[2]),
        hits=("her ID card ⟦K-WQHZRTPA⟧ opens the lab", "passport number is ⟦CZRT7HKW2⟧"),
        misses=("ID card REQUIRED", "Passport OAUTH2 strategy", "the passport is NON-TRANSFERABLE"),
    ),
    _pii(
        id="number-plate",
        regex=r"\b(?=[A-Z -]{0,9}\d)(?=[\d -]{0,6}[A-Z])[A-Z0-9]{1,8}(?:[ -][A-Z0-9]{1,4}){0,2}\b",
        cased=True,
        cues="""license plate, licence plate, number plate, plate number, registration plate, matrícula,
            kennzeichen, immatriculation""",
        reach=36,
        reach_after=0,
        accept=lambda value: len(value) >= 6,
        hits=("her licence plate is ⟦KT19 RWB⟧",),
        misses=("The number plate reader runs at 4K",),
    ),
    _pii(
        id="birth-date",
        regex=_DATE,
        cues="""
            born, dob, d.o.b, birth, birthdate, birthday, bday, nacimiento, nació, nací, nacido, nacida,
            geboren, geb., geburts*, naissance, né le, née le, 생년월일, 생일, 출생, 태어, 일생, 生年月日,
            生まれ, 誕生日, nascimento, nascid*, nascita, nato il, nata il, geboorte*, рождения, родил*, 出生,
            生日, الميلاد, जन्म
        """,
        reach=40,
        accept=lambda value: not re.search(r"(?<!\d)(?:190\d|20[3-9]\d)(?!\d)", value),
        hits=(
            "DOB ⟦03/11/1979⟧",
            "born on ⟦4th March 1988⟧",
            "⟦1990년 4월 12일⟧생",
            "née le ⟦1er août 1975⟧",
        ),
        misses=(
            "Her birthday is on 4 March",
            "Released on 4 March 1988",
            "Darwin was born on 12 February 1809",
        ),
    ),
)
