"""Secrets as people really write them, and what only looks like one. ⟦⟧ enclose what must be withheld."""

import json

import pytest

from memstore import Gate, Store
from memstore.detect.finding import CustomPattern
from memstore.detect.scanner import Scanner
from tests.detect.samples import expand, unmark

SCANNER = Scanner()
PASSWORDS = ["plum7Kettle", "Ty(A#JVweI0", "Gr4y-heron!", "xKqPzRtwLm"]
WORDS = "ripple canyon oak ladder shrimp update velvet that hollow ginger over tonight".split()  # noqa: SIM905

ESCAPE_CODES = [
    "found \x1b[32m⟦AKIA<u16>⟧\x1b[0m",
    "found\x1b[1;31m⟦hf_<a34>⟧\x1b[m in the log",
    "\x1b[01;31m\x1b[K⟦AKIA\x1b[m\x1b[K<u16>⟧",
    "\x1b[38;5;208m⟦sk-proj-<a48>⟧\x1b(B\x1b[m",
    "\x1b[1mpassword\x1b[0m: \x1b[33m⟦P⟧\x1b[0m",
    r"found \u001b[32m⟦AIzaSy<a33>⟧\u001b[0m",
    r"echo -e \033[32m⟦m0-<a40>⟧\033[0m",
    r"found \x1b[32m⟦AKIA<u16>⟧\x1b[0m",
    "found ^[[32m⟦AKIA<u16>⟧^[[0m",
    "found ESC[32m⟦AKIA<u16>⟧ ESC[0m",
    "found [32m⟦AKIA<u16>⟧[0m",
]
CHANGES = [
    "The wifi password is no longer ⟦Otter42⟧, it is now ⟦bluekettle⟧.",
    "The wifi password is no longer ⟦otterpond⟧; it's ⟦bluekettle⟧ now.",
    "The password isn't ⟦Otter42⟧ any more, it's ⟦bluekettle⟧",
    "The password is not ⟦Otter42⟧ but ⟦bluekettle⟧.",
    "The router password was ⟦Otter42⟧, now it's ⟦bluekettle⟧.",
    "The password used to be ⟦otterpond⟧ but is now ⟦bluekettle⟧.",
    "Changed the wifi password from ⟦Otter42⟧ to ⟦bluekettle⟧.",
    "The NAS password changed from ⟦otterpond⟧ to ⟦P⟧ on Monday.",
    "wifi password: ⟦Otter42⟧ -> ⟦bluekettle⟧",
    "The old password was ⟦Otter42⟧ and the new one is ⟦bluekettle⟧.",
    "The password was ⟦Otter42⟧. It is now ⟦bluekettle⟧.",
    "The password was changed yesterday, it is now ⟦bluekettle⟧.",
    "The password is now ⟦bluekettle⟧ instead of ⟦otterpond⟧.",
    "We replaced the password ⟦Otter42⟧ with ⟦bluekettle⟧.",
    "The PIN is no longer ⟦4821⟧, it is now ⟦9930⟧.",
    "The door code changed from ⟦4821⟧ to ⟦9930⟧.",
    "The password is no longer ⟦Otter42⟧, it is now ⟦sunshine⟧.",
    "Password updated: was ⟦Otter42⟧, now ⟦bluekettle⟧",
    "Old password: ⟦Otter42⟧, new: ⟦bluekettle⟧",
    "The admin password is no longer ⟦Otter42⟧. Use ⟦bluekettle⟧ instead.",
    "The wifi password was ⟦Otter42⟧ but we changed it to ⟦bluekettle⟧.",
]
CASUAL = [
    "the guest pw ⟦biscuitruns⟧ works till Friday",
    "guest wifi pw ⟦biscuitruns⟧",
    "netflix pw ⟦biscuitruns⟧ (ask before changing)",
    "wifi password ⟦biscuitruns⟧",
    "office wifi pass ⟦biscuitruns⟧",
    "router pwd ⟦lanternfish⟧, user admin",
    "user ana pass ⟦P⟧",
    "The PIN is ⟦four eight two one⟧.",
    "Her pin: ⟦Four-Eight-Two-One⟧",
    "The gate code is ⟦nine, oh, double three⟧.",
    "The alarm code is ⟦forty-eight twenty-one⟧.",
    "voicemail PIN ⟦one two seven seven⟧",
    "The passcode is ⟦two two five eight zero one⟧, she said.",
    "El PIN es ⟦cuatro ocho dos uno⟧.",
    "Die PIN ist ⟦vier acht zwei eins⟧.",
]
LISTS = [
    "Here are the service tokens we use:\n- billing: ⟦<h32>⟧",
    "Production keys:\n- billing: ⟦<h32>⟧",
    "Service tokens: billing ⟦<h32>⟧, search ⟦<h32>⟧.",
    '{"tokens": {"billing": "⟦<h32>⟧", "client_id": "<h32>", "search": "⟦<h32>⟧"}, "commit": "<h40>"}',
    "[passwords]\nrouter = ⟦P⟧",
    "Service tokens:\n- billing: ⟦<h32>⟧\n- search: ⟦<h32>⟧",
    "Service tokens:\nbilling: ⟦<h32>⟧\nsearch: ⟦<h32>⟧\n\nLast commit: <h40>",
    "## API keys\n\n* maps = ⟦<a24>⟧\n* mail = `⟦<h40>⟧`",
    "**Passwords**\n1. router: ⟦P⟧\n2. NAS: ⟦lanternfish⟧",
    "Passwords for the lab:\n  - ⟦P⟧\n  - ⟦Otter42⟧",
    "secrets:\n  stripe: ⟦<a32>⟧\n  region: eu-west-1\nimage: <h40>",
    "Door codes:\n- front: ⟦4821⟧\n- back: ⟦9930⟧",
    "Credentials:\n- host: db7.acme.dev\n- user: ana1990\n- grafana: ⟦Otter42!x⟧",
    "Tokens:\n" + "".join(f"- service {name} - ⟦<a30>⟧\n" for name in "abcdefgh"),
]
NAMED_VALUES = [
    '{"env": [{"key": "DB_PASSWORD", "value": "⟦P⟧"}]}',
    '{"value": "⟦P⟧", "name": "DB_PASSWORD"}',
    '{"Name": "/prod/db/password", "Type": "SecureString", "Value": "⟦P⟧"}',
    "{'variable': 'DB_PASSWORD', 'value': '⟦P⟧'}",
    "- value: ⟦P⟧\n  name: DB_PASSWORD",
    "- key: DB_PASSWORD\n  scope: RUN_TIME\n  value: ⟦P⟧",
    "- name: DB_PASSWORD\n  value: ⟦P⟧\n- name: REGION\n  value: plum7Valley",
    '[["DB_PASSWORD", "⟦P⟧"], ["PORT", "5432"]]',
]
LOGINS = [
    "jumpbox: ec2-user/⟦P⟧",
    "The account is test@acme.dev / ⟦P⟧",
    "connect app/⟦P⟧@db.acme.dev/orders",
    "Staging box: 203.0.113.9 root/⟦P⟧",
    "grafana admin/⟦P⟧",
    "Jenkins is at ci.acme.dev (admin / ⟦P⟧)",
    "db7.acme.dev ana/⟦P⟧",
    "creds ana/⟦P⟧",
    "Log in with ana.ruiz/⟦P⟧.",
    "user/pass: ana/⟦P⟧",
    "username/password is ana / ⟦lanternfish⟧",
    "The box is 10.0.0.7, root:⟦P⟧",
    "connect string app/⟦P⟧@db:1521/orders",
    "jdbc:oracle:thin:scott/⟦lanternfish⟧@//db.acme.dev:1521/orders",
    "rman target sys/⟦P⟧@PROD",
    "app:⟦lanternfish⟧@tcp(db:3306)/shop",
    "Server=db;Uid=app;Pwd=⟦P⟧;",
]
CALLBACKS = [
    "https://app.acme.dev/auth/callback?code=⟦<a40>⟧&state=<a12>",
    "http://localhost:8080/?state=<a12>&code=⟦4/0A<a60>⟧&scope=email",
    "myapp://oauth2redirect?code=⟦<a20>⟧",
    "https://app.acme.dev/cb#access_token=⟦<a40>⟧&token_type=bearer",
    "https://id.acme.dev/signin-oidc?code=⟦<h8>-<h4>-<h4>-<h4>-<h12>⟧&session_state=<h8>",
    "grant_type=authorization_code&code=⟦<a32>⟧&client_id=shop",
    "https://acme.dev/oauth/done?oauth_verifier=⟦<a32>⟧",
    "https://acme.dev/reset?mode=resetPassword&oobCode=⟦<a40>⟧",
]
NEW_PREFIXES = ["Moved the job to ⟦acme_live_<a32>⟧", "Use ⟦sb_secret_<a22>_<a8>⟧ there"]

PUBLISHABLE = [
    "sb_publishable_<a22>_<a8>",
    "SUPABASE_KEY=sb_publishable_<a22>_<a8>",
    "The API key for the web app is sb_publishable_<a22>_<a8>.",
    "The Stripe key is pk_live_<a24>",
    'posthog.init({"api_key": "phc_<a43>"})',
    "mapboxgl.accessToken = 'pk.eyJ<a60>.<a22>'",
]
PLACES = [
    "The API key is kept in 1Password.",
    "The password is in 1Password under Staging2.",
    "Sync to rsync@nas.acme.net:share/db",
    "Back up to borg@nas.acme.net:backups",
    "Copy it to ana@build7.acme.dev:/srv/www",
    "Mirror at mirror@files.acme.org::pub",
    "scp -P 2222 -i ~/.ssh/deploy_ed25519 build/app.tar.gz ana@build.acme.dev:",
    "The image is library/node20@sha256:<h64>",
    "uses: actions/setup-python5@v5",
    "The config is in root/App2Config.yaml",
    "See admin/Users2 and admin/settings.",
    "The server 10.0.0.7 runs linux/amd64 and TCP/IPv6.",
    "https://shop.acme.dev/cart?code=SPRING2026",
    "https://acme.dev/auth/callback?code=AUTHORIZATION_CODE&state=xyz",
]
NUMBERS = [
    "Mia's birthday party is on 2026-03-14",
    "Window opens 2026-03-15 14 local",
    "Call window opens 2026-03-15 14 local",
    "The bank opens 15.03.2026 09 sharp",
    "Grafana admin: 3001",
    "Grafana login: 3001",
    "Auth: 8081",
    "# 2026-02-11 - Birth of the project",
    "2026-02-11: the idea was born",
    "The project was born on 4 March 2024.",
    "RMA number 4471-2290-88 was issued.",
    "Called about RMA 447-122-9088.",
    "Return authorization 0447 122 9088 was issued.",
    "Parcel tracking number: 9400 1118 9922 3344 5566 77",
    "Text the customer the tracking number, which is 9400 1118 9922 33.",
    "FedEx waybill 4539 1488 0343 6467",
    "Booking number 447-122-9088 at the hotel.",
    "Reservation 0447 122 9088 is for two.",
    "Her flight number is BA2490, and she has her passport.",
    "Bring the passport for flight LH12345, booking reference X7K92PQ.",
    "Passport checked; e-ticket 125-4471229088.",
    "The claim number is 447-12-2908.",
    "The confirmation code for the hotel building is 48213377.",
]
TEST_OUTPUT = [
    "- PASS: test_login_v2",
    "--- PASS: TestLogin2FA (0.02s)",
    "PASS: tests/auth_v2.sh",
    "pass: 128, fail: 0",
    "pass=1204 fail=3",
    "First pass: cleanup2",
    "The second pass is slower.",
    "Boarding pass: LH1234",
    "tests/test_auth.py::test_password_reset_v2 PASSED",
]
CODE = [
    "let token = this.$store.state.auth.token || '';",
    "const password = this.$refs.password1.value;",
    "token = res?.data?.auth2?.token ?? null",
    "password = $this->config2->password;",
    "apiKey: process.env.OPENAI_API_KEY2!,",
    "secret = args.oauth2.secret",
    "password: Float32Array",
    "password: Uint8Array;",
    "token: Base64String",
    "api_key: Option<Sha256Hash>,",
    "password: NSString",
    "password: CharSequence",
    "password: varchar(255)",
    "secret: Ed25519PrivateKey",
    "https://USER:$GITHUB_TOKEN@github.com/USER/app.git",
    "https://x-access-token:${{ secrets.GH_TOKEN }}@github.com/acme/app",
    "https://oauth2:${CI_JOB_TOKEN}@gitlab.com/acme/app.git",
    "https://ana:%GIT_TOKEN%@git.acme.dev/app",
    "https://ana:$env:GIT_TOKEN@git.acme.dev/app",
    "https://USER:GITHUB_PAT@github.com/USER/app.git",
    "postgres://app:{settings.db2_password}@db.acme.dev/shop",
    "https://$TOKEN@github.com/acme/app.git",
]
TALK = [
    "Shopping: apple, banana, butter, cheese, coffee, egg, garlic, lemon, milk, onion, orange, pepper, rice",
    "The password is no longer valid, it is now expired.",
    "The password is no longer needed.",
    "Moved the passwords from LastPass to Bitwarden.",
    "Changed the password hashing from bcrypt to scrypt.",
    "The password policy changed, it is now stricter.",
    "wifi password reset",
    "password managers",
    "Add password autofill",
    "Fix password visibility",
    "The PIN is four digits long.",
    "The PIN is one of two factors.",
    "Tokens:\n- input: 120000\n- model: gpt-4o-mini",
    "Design tokens:\n- primary: #3fa9f5\n- font: Inter4Display",
    "Password rules:\n- length: 12\n- hash: Argon2id",
    "API keys:\n- billing: in the vault\n- search: $SEARCH_KEY\n- mail: rotated 2026-03-01",
    "Never share a seed phrase with anyone who asks for it, even when they say that they work here.",
    "Seed phrase: stored offline in the safe, never typed into any site, and checked once every year.",
    "The mnemonic for the planets: my very educated mother just served us nachos.",
]
WISHES = [
    "User wants to export their data as CSV.",
    "She asked whether her journal can be downloaded as a PDF.",
]


def withheld(text):
    findings = SCANNER.scan(text, prose=False)
    assert {finding.sensitivity for finding in findings} <= {"credential"}
    return [text[slice(*finding.span)] for finding in findings]


@pytest.mark.parametrize(
    "example", ESCAPE_CODES + CHANGES + CASUAL + LISTS + NAMED_VALUES + LOGINS + CALLBACKS + NEW_PREFIXES
)
def test_the_secret_is_located_and_no_more(example):
    for seed, password in enumerate(PASSWORDS):
        text, values = unmark(example.replace("⟦P⟧", f"⟦{password}⟧"), seed)
        assert withheld(text) == values


@pytest.mark.parametrize("text", PUBLISHABLE + PLACES + NUMBERS + TEST_OUTPUT + CODE + TALK)
def test_a_look_alike_is_ordinary(text):
    assert SCANNER.scan(expand(text), prose=False) == []


# The classifier still takes these for secrets.
MISTAKEN = {
    "Grafana login: 3001",
    "The confirmation code for the hotel building is 48213377.",
    "Boarding pass: LH1234",
}


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(text, marks=[pytest.mark.xfail(strict=True)] * (text in MISTAKEN))
        for text in PUBLISHABLE + PLACES + NUMBERS + TEST_OUTPUT + CODE + TALK + WISHES
    ],
)
def test_a_look_alike_gets_through_the_gate(text):
    assert Gate().check({"text": expand(text)}).classes == ()


def test_a_users_pattern_can_still_protect_a_publishable_key():
    scanner = Scanner(patterns=[CustomPattern("ours", "credential", r"pk_live_\w+")])
    assert [finding.detector for finding in scanner.scan(expand("Use pk_live_<a24> there"))] == ["ours"]


LAYOUTS = {
    "spaces": " ".join,
    "commas": ", ".join,
    "lines": "\n".join,
    "json": json.dumps,
    "hyphens": "-".join,
    "capitals": lambda words: " ".join(words).upper(),
    "bullets": lambda words: "".join(f"\n- {word}" for word in words),
    "numbered": lambda words: "".join(f"\n{n}. {word.title()}" for n, word in enumerate(words, 1)),
    "table": lambda words: "".join(f"\n| {n} | {word} |" for n, word in enumerate(words, 1)),
    "fenced": lambda words: f"\n```\n{' '.join(words[:6])}\n{' '.join(words[6:])}\n```",
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize(
    "around",
    ["Seed phrase: {}", '{{"mnemonic": "{}"}}', "MNEMONIC={}", "The 12 words for my Ledger wallet are {}."],
)
@pytest.mark.parametrize("words", [WORDS, WORDS[::-1] + WORDS], ids=["12", "24"])
def test_no_word_of_a_wallet_phrase_is_shown(layout, around, words):
    text = shown = around.format(layout(words))
    for value in withheld(text):
        shown = shown.replace(value, "")
    assert [word for word in words if word in shown.lower()] == []


@pytest.mark.parametrize(
    "metadata",
    [
        {"env": [{"key": "DB_PASSWORD", "value": "lanternfish"}, {"key": "REGION", "value": "north"}]},
        {"value": "lanternfish", "Name": "api-password", "region": "north"},
        {"Parameters": [{"ParameterKey": "DBPassword", "ParameterValue": "lanternfish"}], "region": "north"},
        {"fields": [{"id": "f1", "label": "password", "value": "lanternfish", "section": "north"}]},
        {"env": [["DB_PASSWORD", "lanternfish"], ["REGION", "north"]]},
        {"password": {"value": "lanternfish", "region": "north"}},
        {"mnemonic": " ".join([*WORDS[1:], "lanternfish"]), "region": "north"},
    ],
)
def test_a_name_beside_a_value_in_metadata_gives_it_away(metadata):
    memory = {"text": "Settings of the shop", "metadata": metadata}
    refusal = Gate().check(memory)
    assert refusal.classes == ("credential",)
    with Store(":memory:") as store:
        store.add(**memory | refusal.fix)
        [shown] = store.list()
    assert "lanternfish" not in repr(shown.metadata)
    assert "north" in repr(shown.metadata)


def test_a_group_in_metadata_gives_its_tokens_away():
    tokens = {"billing": expand("<h32>"), "client_id": expand("<h32>", 1), "region": "eu-west-1"}
    findings = Gate().check({"text": "Services", "metadata": {"tokens": tokens}}).findings
    assert [finding.field for finding in findings] == ["metadata.tokens.billing"]


def test_a_wallet_phrase_needs_no_cue_and_may_be_a_list_in_metadata():
    assert withheld(f"Keep this. {' '.join(WORDS)}. Thanks!") == [" ".join(WORDS)]
    assert len(Gate().check({"text": "Cold storage", "metadata": {"mnemonic": WORDS}}).findings) == len(WORDS)


@pytest.mark.parametrize(
    "metadata",
    [
        {"env": [{"key": "DB_PASSWORD", "value": "${DB_PASSWORD}"}, {"key": "PORT", "value": "5432"}]},
        {"name": "password", "type": "string", "description": "What the user types"},
        {"fields": ["password", "username"]},
        {"mnemonic": "ADD"},
    ],
)
def test_a_name_alone_gives_nothing_away(metadata):
    assert Gate().check({"text": "Settings of the shop", "metadata": metadata}).classes == ()
