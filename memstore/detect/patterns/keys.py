"""Credentials known by their structure: key blocks, signed tokens and links, and hashes."""

from functools import partial

from memstore.detect.pattern import INNER_SYMBOL, Pattern
from memstore.detect.shapes import is_mixed, is_random

_credential = partial(Pattern, sensitivity="credential", needs_digit=False, alone=0.97)

PATTERNS = (
    _credential(
        id="private-key",
        # With no last line, the key runs as far as its base64 does.
        regex=r"-{4,5} ?begin [a-z0-9 ]{0,24}private key(?: block)? ?-{4,5}"
        r"(?:(?:[^-]|-(?!---))++(?<=[^.]{4})-{4,5} ?end [a-z0-9 ]{1,48}-{4,5}|(?:(?:\s"
        r"|\\n)*+[a-z0-9+/=]{16,})+)",
        keywords="private key",
        alone=0.99,
        hits=(
            "⟦-----BEGIN <u3> PRIVATE KEY-----\n<a64>\n<a20>==\n-----END <u3> PRIVATE KEY-----⟧ is the key",
            "⟦-----BEGIN <u3> PRIVATE KEY----- <a64>⟧ and so on",
        ),
        misses=(
            "-----BEGIN PUBLIC KEY-----\n<a64>",
            "It starts with -----BEGIN <u3> PRIVATE KEY----- as usual",
        ),
    ),
    _credential(
        id="putty-key",
        regex=r"private-lines: \d{1,3}\s{1,4}(?P<value>[a-z0-9+/=]{16,}(?:\s{1,4}[a-z0-9+/=]{16,})*)",
        keywords="private-lines",
        hits=("Private-Lines: 2\n⟦<a64>\n<a24>⟧\nPrivate-MAC: none",),
        misses=("The Private-Lines: field counts the lines",),
    ),
    _credential(
        id="jwt",
        regex=r"(?<![\w-])eyJ[\w-]{8,}+\.[\w-]{6,}+(?:\.[\w-]++){0,3}",
        cased=True,
        keywords="eyj*",
        hits=("session ⟦eyJ<a33>.eyJ<a60>.<a43>⟧.",),
        misses=("A JWT starts with eyJ and has three parts", "eyJhbGciOi..."),
    ),
    _credential(
        id="webhook-url",
        regex=r"(?:hooks\.slack\.com/(?:services|workflows|triggers)|discord(?:app)?\.com/api/webhooks"
        r"|webhook\.office\.com/webhookb2|hooks\.zapier\.com/hooks/catch)/(?P<value>[\w/@-]{14,})",
        keywords="hooks*, webhook*",
        accept=lambda value: "XXXX" not in value.upper(),
        hits=("https://hooks.slack.com/services/⟦T<u8>/B<u8>/<a24>⟧",),
        misses=("https://hooks.slack.com/services/...",),
    ),
    _credential(
        id="signed-url",
        regex=r"[?&](?:sig|signature|x-amz-signature|x-goog-signature|key|auth)=(?P<value>[\w%+/=-]{20,})",
        keywords="sig=, signature=, key=, auth=",
        accept=is_random,
        hits=("https://files.example.com/a.zip?sv=2022&sig=⟦<a43>%3D⟧",),
        misses=("https://example.com/?key=quarterly-planning-notes",),
    ),
    _credential(
        id="strong-password",
        # Little else has small letters, capitals, digits and one of these symbols, and no other punctuation.
        regex=r"(?<![^\s\"'(\x80-\U0010ffff])(?=[\w!@#$%^&*-]{0,38}?[a-z]{3})(?=[\w!@#$%^&*-]{0,39}?[A-Z])"
        r"(?=[\w!@#$%^&*-]{0,39}?\d)(?=[\w#@%&*$-]{1,39}?(?:[!$^]\w|[A-Za-z]\d+[#@%&*][A-Za-z]{2}"
        r"|[a-z]&[A-Z][a-z]{2}))"
        r"[A-Za-z0-9][\w!@#$%^&*-]{9,39}+(?![.:/=(]\S)",
        cased=True,
        keywords=INNER_SYMBOL,
        needs_digit=True,
        alone=0.6,
        accept=is_mixed,
        hits=("the team uses ⟦Lantern58!oak⟧ for the wiki", "it is ⟦Thistle77#run⟧."),
        misses=(
            "See Issue#4471 and Widget@2",
            "Welcome to Summit 2026!",
            "Outer$Inner1.class",
            "Annual%20Report",
        ),
    ),
    _credential(
        id="password-hash",
        regex=r"\$(?:2[abxy]\$\d\d|argon2(?:id|i|d)|[156y]|apr1|scrypt)\$[\w./+$=,]{24,}(?<![.,])",
        keywords="$2*, $argon2*, $1$, $5$, $6$, $y$, $apr1$, $scrypt$",
        hits=("hash ⟦$2b$12$<a53>⟧",),
        misses=("bcrypt hashes start with $2b$12$",),
    ),
    _credential(
        id="resend-token",
        regex=r"\bre_[A-Za-z0-9]{8}_[A-Za-z0-9]{24}\b",
        cased=True,
        keywords="re_",
        accept=is_random,
        hits=("⟦re_<a8>_<a24>⟧",),
        misses=("re_compiled_patternsforeveryknownkey", "the refund re_<a24>"),
    ),
    _credential(
        id="airtable-token",
        regex=r"\bpat[a-z0-9]{14}\.[0-9a-f]{64}\b",
        keywords="pat*",
        needs_digit=True,
        hits=("⟦pat<a14>.<h64>⟧",),
        misses=("patch.<h64>",),
    ),
    _credential(
        id="prefixed-token",
        # Vendors that are not listed, when the prefix itself says that the rest is a secret.
        regex=r"(?<![\w-])(?!pk_|pub)(?:[a-z0-9]{2,16}[_-]){0,2}(?:sk|[po]at|sec|secret|api|apikey|token)_"
        r"(?:[a-z0-9]{1,10}_)?[a-z0-9]{24}[\w-]*+(?![./]\w)",
        keywords="sk_, pat_, oat_, sec_, secret_, api_, apikey_, token_",
        alone=0.9,
        accept=lambda value: is_random(value[-24:]),
        hits=("⟦sk_<h48>⟧", "⟦acme_sa_sk_<a40>⟧", "⟦acme_api_live_<a32>⟧"),
        misses=(
            "msg_<a24>",
            "pk_live_<a32>",
            "task_<h32>",
            "test_api_returnsAnErrorForBadInput2",
            "api_<h32>.json",
        ),
    ),
    _credential(
        id="telegram-token",
        regex=r"(?<!\d)\d{8,10}:AA[\w-]{28,}",
        cased=True,
        keywords=":aa*",
        hits=("bot⟦<d10>:AA<a33>⟧",),
        misses=("12345678:AAA",),
    ),
    _credential(
        id="discord-token",
        regex=r"(?<![\w-])[MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,}",
        cased=True,
        cues="discord, bot",
        alone=0.0,
        hits=("discord ⟦M<a25>.<a6>.<a38>⟧",),
        misses=("The Discord bot posts at noon",),
    ),
    _credential(
        id="mailchimp-token",
        regex=r"\b[0-9a-f]{32}-us\d{1,2}\b",
        keywords="-us",
        hits=("⟦<h32>-us14⟧",),
        misses=("build-us14",),
    ),
    _credential(
        id="azure-client-secret",
        regex=r"(?<![\w~.-])[\w~.-]{3}\dQ~[\w~.-]{31,34}",
        cased=True,
        keywords="*q~",
        hits=("⟦<a3>8Q~<a34>⟧",),
        misses=("abc8Q~short",),
    ),
    _credential(
        id="terraform-token",
        regex=r"\b[a-z0-9]{14}\.atlasv1\.[\w=-]{40,}",
        keywords=".atlasv1.",
        hits=("⟦<a14>.atlasv1.<a67>⟧",),
        misses=("tokens hold .atlasv1. in the middle",),
    ),
)
