"""Passwords and session keys in the places where programs take them: URLs, commands, calls and headers."""

import re
from functools import partial

from memstore.detect.common_words import is_common_word
from memstore.detect.pattern import Pattern
from memstore.detect.shapes import (
    is_mixed,
    is_name,
    is_placeholder,
    is_random,
    is_reference,
    is_scrambled,
    names_secret,
)

_credential = partial(Pattern, sensitivity="credential", needs_digit=False, alone=0.97)

_LINE = r"\b[^\n]{0,120}?"
_WORD = r"[^\s/-]\S{0,63} "
# Each program, and what stands between its name and a password. `-p` is a port to most others.
_COMMANDS = {
    "mysql, mysqldump, mysqladmin, mariadb, 7z, 7za, rar, unrar": _LINE + " (?-i:-p)",
    "sshpass": " -p ?",
    "redis-cli": _LINE + " -a ",
    "docker login, podman login, az login, oc login, cf login, registry login, mongo, mongosh, mongodump,"
    " mongorestore, cqlsh": _LINE + " -p ",
    "sqlcmd, bcp, ipmitool, zip, unzip, mosquitto_pub, mosquitto_sub": _LINE + " (?-i:-P) ?",
    "ldapsearch, ldapadd, ldapmodify": _LINE + " (?-i:-w) ",
    "curl": _LINE + r" (?:-u ?|--user )['\"]?[\w.@\\-]{1,64}:",
    "smbclient, rpcclient": _LINE + r" -U ['\"]?[\w.\\/-]{1,64}%",
    "sqlplus, expdp, impdp": r" (?:-\w )?\w{1,32}/(?=[^\s@]{3,64}@)",
    "net user, add_user, change_password, wpa_passphrase": " " + _WORD,
    "net use": _LINE + r" /user:\S{1,64} ",
    "htpasswd": rf" -\w{{0,3}}b\w{{0,3}} (?:-\w )?\S{{1,128}} {_WORD}",
    "cmdkey": _LINE + " /pass:",
    "convertto-securestring": " (?:-String )?",
    "requirepass, masterauth": " ",
    "identified": r"(?: with \w{1,32})? by (?=['\"]|\S{0,32}\d)",
    "echo": r" (?:-n )?(?=\S{3,130} ?\| ?(?:sudo -S|(?:sudo )?chpasswd|[^\n]{0,80}?--password-stdin))"
    r"(?:['\"]?[\w-]{1,32}:)?",
}
_AFTER_COMMAND = "|".join(
    rf"\b(?:{'|'.join(re.split(', ?', programs))}){between}" for programs, between in _COMMANDS.items()
)


def _is_given(value: str) -> bool:
    return not is_placeholder(value)


def _is_literal(value: str) -> bool:
    """In a manual, a word or a name stands where the password goes."""
    if is_placeholder(value) or is_reference(value):
        return False
    rare_word = value.isalpha() and value.islower() and len(value) >= 6 and not is_common_word(value)
    return is_mixed(value) or value.isdigit() or is_scrambled(value) or rare_word


PATTERNS = (
    _credential(
        id="url-password",
        regex=r"://[^\s:/]{0,64}:(?!\d{1,5}[/?])(?P<value>[^\s]{1,128}?)@(?=[\w.\[\]-]{1,255}+(?!\S{0,64}@))",
        keywords="://",
        accept=_is_given,
        hits=(
            "postgresql://app:⟦Gr4y-heron⟧@db.example.com:5432/shop",
            "redis://:⟦p@ss/w0rd⟧@cache:6379",
            "amqp://guest:⟦lantern⟧@broker",
        ),
        misses=(
            "postgres://user:password@localhost/db",
            "mysql://app:${DB_PASSWORD}@db/shop",
            "http://localhost:3000/@vite/client",
        ),
    ),
    _credential(
        id="login-at-host",
        regex=r"(?<![\w:/.-])(?!mailto|sip|xmpp|npm)[\w.-]{2,32}:"
        r"(?P<value>[^\s:/@]{4,64})@[a-z][\w-]{0,63}+(?!:[0-9a-f]{9})",
        keywords="@",
        unless="email, e-mail, mail, contact, from, to, cc",
        alone=0.8,
        accept=is_mixed,
        hits=("connect as deploy:⟦Gr4y-heron⟧@build.example.com",),
        misses=("mailto:support@example.com", "npm:left-pad2@latest", "user:pass@host"),
    ),
    _credential(
        id="login-pair",
        regex=r"(?:auth(?:entication)?|credentials?|creds|login|authenticat(?:e|or)|getconnection)"
        r"(?:\\?[\"'])? ?[:=]? ?[(\[] ?(?:[^\n,()]{1,120}, ?)?\\?[\"'][^\n\"']{1,64}[\"'], ?"
        r"\\?[\"'](?P<value>[^\n\"'\\]{3,128})\\?[\"'] ?[)\]]",
        keywords="*auth, *authenticat*, *credential, *credentials, creds, login, getconnection",
        alone=0.9,
        accept=lambda value: (
            _is_literal(value) and (is_mixed(value) or not (is_name(value) or names_secret(value)))
        ),
        hits=(
            'requests.get(url, auth=("ops", "⟦Gr4y-heron⟧"))',
            "HTTPBasicAuth('ana', '⟦lanternfish⟧')",
            'DriverManager.getConnection(url, "app", "⟦Gr4y-heron⟧");',
        ),
        misses=('auth=("user", "pass")', "auth=(user, password)", 'auth: ["basic", "oauth2"]'),
    ),
    _credential(
        id="pgpass-line",
        regex=r"(?<![\w.:*-])(?!\d+:)[\w.*-]{1,255}+:(?:\d{4,5}|\*):(?:[a-z_][\w-]{0,63}|\*):(?:[a-z_][\w.@-]{0,63}|\*)"
        r":(?P<value>[^\s\"'`]{3,128})(?<![.,])",
        keywords=":*:, :3, :4, :5, :6, :1, :2",
        alone=0.9,
        accept=lambda value: (
            _is_given(value) and not re.fullmatch(r"[0-9a-f]{0,4}(?::[0-9a-f]{0,4})+", value)
        ),
        hits=("db.internal:5432:shop:app:⟦Gr4y-heron⟧", "*:*:*:postgres:⟦lantern⟧"),
        misses=("hostname:5432:database:username:password", "fe80:1234:abcd:ef01:2345:6789:abcd:ef01"),
    ),
    _credential(
        id="authorization-header",
        regex=r"(?:\bbearer|authorization\W{1,4}(?:basic|token|apikey|bot)) {1,3}(?P<value>[\w.~+/=-]{8,}"
        r"(?<!\.))",
        keywords="bearer, authorization",
        accept=lambda value: (
            is_mixed(value) or is_random(value) or is_scrambled(value) or value.endswith("=")
        ),
        hits=("Authorization: Bearer ⟦<a32>⟧", "Authorization: Basic ⟦<a22>==⟧"),
        misses=("Authorization: Bearer <token>", "Use bearer authentication", "Bearer YOUR_TOKEN"),
    ),
    _credential(
        id="session-cookie",
        regex=r"(?:sess(?:ion)?|sid|auth|token|jwt|remember|login)[\w.-]{0,24}+(?:=|[\"']: ?[\"'])"
        r"(?P<value>[\w%.+/:=|-]{12,}+)",
        cues="cookie, cookies, curl -b, phpsessid, jsessionid, connect.sid, asp.net_sessionid",
        reach=400,
        reach_after=12,
        alone=0.0,
        accept=is_random,
        hits=(
            "Cookie: session=⟦<h32>⟧",
            "Set-Cookie: theme=dark; _shop_session=⟦<a40>%3D⟧; Path=/; HttpOnly",
            "PHPSESSID=⟦<h26>⟧",
        ),
        misses=("Cookie: session=<session-id>", "Cookie: theme=solarized-dark-2", "INFO session_id=<h32>"),
    ),
    _credential(
        id="command-line-password",
        regex=rf"(?i:{_AFTER_COMMAND}|--password )['\"]?(?P<value>[^\s'\"`/-][^\s'\"`]{{2,127}}(?<![.,]))",
        cased=True,
        keywords=", ".join([*_COMMANDS, "--password"]),
        alone=0.9,
        accept=_is_literal,
        hits=(
            "mysql -u root -p⟦Gr4yHeron⟧ shop",
            "curl -u ana:⟦heron-77⟧ https://example.com",
            "net user backup ⟦Gr4y@heron⟧ /add",
            "sqlcmd -S db -U sa -P '⟦Gr4y-heron⟧'",
            "htpasswd -cb .htpasswd ana ⟦lanternfish⟧",
            "echo 'ana:⟦lanternfish⟧' | sudo chpasswd",
            "CREATE USER ana IDENTIFIED BY '⟦lanternfish⟧';",
        ),
        misses=(
            "mysql -u root -p shop",
            "mysql -h db -P3306",
            "curl -u $USER:$TOKEN",
            "Rows are identified by name",
            "net user backup /delete",
            "net user growth was 12500",
            "echo $TOKEN | docker login --password-stdin",
        ),
    ),
)
