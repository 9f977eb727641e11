"""Cards and bank details. Bank details are `pii`, or `money_movement` in a text about paying."""

from functools import partial

from memstore.detect.pattern import LONG_NUMBER, Pattern
from memstore.detect.patterns.checksums import digit_count, has_iban_layout, is_card, is_iban, valid_as
from memstore.detect.patterns.parts import END, OTHER_NUMBERS, START

PAYING = """
    pay, pays, paid, paying, payment*, payable, payout*, payee, wire, wires, wired, wiring, transfer*,
    remit*, send, sent, deposit*, refund*, invoice*, beneficiary, settle*, reimburs*, disburs*, move,
    withdraw*, sweep, redirect*, funds, pagar, pago*, paga, pague*, transfier*, envia*, ingresa*,
    *überweis*, zahl*, bezahl*, *zahlung*, virement*, vire, virer, virez, payer, paiement*, verse*, 송금,
    이체, 입금, 지급, 결제, 보내, 振込, 振り込, 送金, 支払, 入金, pagamento, bonifico, betaling, betaal*,
    overmaken, règlement, перев*, оплат*, 转账, 汇款, 付款
"""

_bank = partial(Pattern, sensitivity="money_movement")
_CARD_WORDS = """
    card, cards, cc, ccn, visa, mastercard, amex, american express, maestro, discover, diners, jcb, debit,
    credit, pan, tarjeta, *karte*, carte, cb, 카드, カード, クレカ, cartão, carta, *kaart, карта,
    карты, карту, 卡号, 信用卡, 银行卡, بطاق, कार्ड
"""

PATTERNS = (
    Pattern(
        id="payment-card",
        sensitivity="pii",
        regex=START
        + r"(?:\d{12,19}|\d{4}([ .-])\d{4}\1\d{4}\1\d{1,4}(?:\1\d{3})?|\d{4}[ -]\d{6}[ -]\d{4,5})"
        + END,
        keywords=LONG_NUMBER,
        cues=_CARD_WORDS,
        reach=80,
        unless=OTHER_NUMBERS + ", test card, test card number",
        nearest_wins=True,
        alone=0.9,
        checksum=is_card,
        hits=(
            "⟦4539 1488 0343 6467⟧",
            "her Visa is ⟦4539-1488-0343-6468⟧",
            "카드번호는⟦5425233430109903⟧입니다",
        ),
        misses=(
            "synced at 1766600000124",
            "loss 0.4125987600314579",
            "order 4539148803436467",
            "4539148803436468",
        ),
    ),
    Pattern(
        id="card-security-code",
        sensitivity="pii",
        regex=r"(?:\b(?:cvv2?|cvc2?|cryptogramme|prufnummer)|セキュリティコード)\W{0,3}(?:is |es |ist |est )?"
        r"(?P<value>\d{3,4})\b",
        keywords="cvv, cvc, cryptogramme, prüfnummer, セキュリティコード",
        alone=0.9,
        hits=("CVV ⟦417⟧", "CVCは⟦902⟧です"),
        misses=("Never store the CVV",),
    ),
    Pattern(
        id="card-expiry",
        sensitivity="pii",
        regex=r"\d{4}[^\n]{0,24}?\bexp(?:iry|ires|iring|iration|\.)?(?: date)?:? ?(?P<value>[01]\d/"
        r"(?:20)?\d\d)\b(?!/)",
        cues=_CARD_WORDS,
        reach=90,
        hits=("card ending 6467, exp ⟦09/28⟧",),
        misses=("The library card expires 09/28",),
    ),
    _bank(
        id="iban",
        regex=r"\b[a-z]{2}\d\d(?:[a-z0-9]{11,30}|(?:[ -][a-z0-9]{4})(?:[ -](?=[a-z]{0,3}\d)[a-z0-9]{4}){1,6}"
        r"(?:[ -](?=[a-z]{0,2}\d)[a-z0-9]{1,3})?)\b",
        keywords=LONG_NUMBER,
        cues="iban, account, acct, bank*, *konto*, cuenta, compte, rib, 계좌, 口座, " + PAYING,
        reach=90,
        alone=0.95,
        accept=digit_count(10, 32),
        checksum=is_iban,
        hits=("⟦DE89 3704 0044 0532 0130 00⟧ from now on", "IBAN ⟦gb00mock00000012345678⟧"),
        misses=("commit ab12f00dcafe1234567890", "An IBAN has up to 34 characters"),
    ),
    _bank(
        id="mistyped-iban",
        regex=r"\b[A-Z]{2}\d\d(?:[A-Z0-9]{11,30}|(?: [A-Z0-9]{4}){2,7}(?: (?=[A-Z]{0,2}\d)[A-Z0-9]{1,3})?)\b",
        cased=True,
        keywords=LONG_NUMBER,
        unless=OTHER_NUMBERS,
        alone=0.8,
        accept=lambda value: digit_count(10, 32)(value) and has_iban_layout(value),
        hits=("⟦DE00 3704 0044 0532 0130 00⟧", "⟦NL00QRST0417164300⟧"),
        misses=("DE00 3704 0044 0532", "XY00370400440532013000", "tracking NL00QRST0417164300"),
    ),
    _bank(
        id="routing-number",
        regex=START + r"\d{9}" + END,
        cues="routing, aba, rtn, ach, transit",
        reach=24,
        checksum=valid_as("us.rtn"),
        hits=("routing number ⟦021000021⟧",),
        misses=("routing takes 250000 ns",),
    ),
    _bank(
        id="bank-code",
        regex=START
        + r"(?:\d\d[ -]?\d\d[ -]?\d\d|\d{3}[ -]\d{3}|\d{3} ?\d{3} ?\d\d|[a-z]{4}0[a-z0-9]{6})"
        + END,
        cues="sort code, sortcode, bsb, blz, bankleitzahl, ifsc",
        reach=16,
        hits=("sort code ⟦20-41-77⟧", "BSB ⟦062-914⟧"),
        misses=("A sort code has 6 digits",),
    ),
    _bank(
        id="swift-code",
        regex=r"\b(?:SWIFT|BIC|[Ss]wift code)(?: code)?(?: is|:)? (?P<value>[A-Z]{6}[A-Z0-9]{2}"
        r"(?:[A-Z0-9]{3})?)\b",
        cased=True,
        keywords="swift, bic",
        needs_digit=False,
        alone=0.8,
        hits=("BIC ⟦COBADEFFXXX⟧",),
        misses=("Swift protocols are preferred",),
    ),
    _bank(
        id="bank-account",
        regex=START + r"(?!\d{4}-\d\d-\d\d\b)\d{2,20}(?:[ -]\d{1,14}){0,5}" + END,
        cues="""
            account number, account no, account #, acct, acc no, a/c, bank account, checking, savings,
            current account, to account, into account, from account, new account, sort code, routing number,
            bsb, clabe, iban, bank, kontonummer, konto, cuenta, compte, rib, 계좌, 은행, 口座, 普通, 当座,
            conta bancária, conta corrente, conto corrente, rekening*, номер счета, номер счёта, 银行账号,
            银行账户, رقم الحساب, खाता संख्या
        """,
        reach=32,
        unless=OTHER_NUMBERS,
        nearest_wins=True,
        accept=digit_count(7, 26),
        hits=("account number ⟦41778203⟧", "국민은행 ⟦123456-04-778201⟧", "普通 ⟦4177820⟧"),
        misses=("The savings goal is 20000", "bank holiday on 2026-05-25"),
    ),
    _bank(
        id="wallet-address",
        regex=r"\b(?:0x[0-9a-fA-F]{40}|bc1[a-z0-9]{24,60}|[13T][1-9A-HJ-NP-Za-km-z]{25,34})\b",
        cased=True,
        cues="wallet, btc, bitcoin, eth, ether*, usdt, usdc, crypto, 지갑, ウォレット",
        reach=64,
        hits=("the cold wallet is ⟦0x<h40>⟧",),
        misses=("the object at 0x<h40>",),
    ),
)
