import pytest

from memstore.detect.pattern import PATTERNS
from memstore.detect.scanner import Scanner, locate
from memstore.values.normalise import Normalised
from tests.detect.samples import expand, unmark

SCANNER = Scanner()
each_pattern = pytest.mark.parametrize("pattern", PATTERNS.values(), ids=lambda pattern: pattern.id)


def located(text, **options):
    return [text[slice(*finding.span)] for finding in SCANNER.scan(text, prose=False, **options)]


@each_pattern
def test_a_pattern_finds_exactly_the_values_of_its_hits(pattern):
    assert pattern.hits
    for example in pattern.hits:
        for seed in range(3):
            text, values = unmark(example, seed)
            assert located(text) == values
            assert SCANNER.scan(text, prose=False)[0].detector == pattern.id


@each_pattern
def test_a_search_for_secrets_alone_finds_the_same_secrets(pattern):
    markup = "\n| phone | password |\n| 020 7946 0958 | Otter-42-Brick |\n<apiKey>q8Zr41xLp0</apiKey>"
    for example in pattern.hits:
        view = Normalised(unmark(example, 0)[0] + markup)
        found = [locate(view), locate(view, for_secrets=True)]
        among_all, alone = ({one for one in each if one.sensitivity == "credential"} for each in found)
        assert alone == among_all and len(alone) >= 2


@each_pattern
def test_nothing_is_found_in_a_patterns_misses(pattern):
    assert pattern.misses
    assert [example for example in pattern.misses if located(expand(example))] == []


@pytest.mark.parametrize(
    "example",
    [
        "Host=db;Password=⟦plum7Kettle⟧;",
        "Server=a;Pwd=⟦plum7Kettle⟧;Database=shop",
        "export DB_PASSWORD=⟦lanternfish⟧",
        '{"apiKey": "⟦<a24>⟧", "region": "north"}',
        "aws_secret_access_key = ⟦<a40>⟧",
        "https://example.com/feed?token=⟦<a20>⟧&page=2",
        "The VPN password is ⟦swordfish⟧.",
        "The router password is ⟦admin⟧",
        "The password is ⟦password⟧.",
        "The password for the old build server is ⟦pretend-Anvil-77⟧.",
        "The password is ⟦Summer2031!⟧ until Friday",
        "The password is ⟦$ummer;T1me⟧",
        "password: **⟦plum7Kettle⟧**",
        "I changed the password to ⟦Gr4yHeron⟧, from ⟦Gr3yHeron⟧.",
        "Use ⟦Gr4yHeron!⟧ as the password.",
        "The password changed today. It is now ⟦Gr4yHeron⟧.",
        'The password is "⟦two grey herons⟧".',
        "The passphrase is ⟦wet socks on a tin roof⟧.",
        "The login is admin / ⟦sunflower⟧",
        "Her PIN is ⟦4821⟧.",
        "The code for the side gate is ⟦4-8-2-1⟧.",
        "Recovery codes: ⟦7f3a-91bc⟧, ⟦0c5e-d2b4⟧.",
        "비밀번호: ⟦Tq7!vmz2Lp⟧",
        "현관 비밀번호는 ⟦4821⟧입니다",
        "パスワードは⟦Sora#5512⟧です",
        "La contraseña del wifi es ⟦casaazul87⟧.",
        "Das WLAN-Passwort lautet ⟦Birke!408⟧.",
        "Le mot de passe est ⟦Lucarne#62⟧.",
    ],
)
def test_a_secret_is_located_by_the_words_around_it(example):
    text, values = unmark(example)
    assert located(text) == values
    assert {finding.sensitivity for finding in SCANNER.scan(text)} == {"credential"}


@pytest.mark.parametrize(
    "text",
    [
        "The password is stored in the vault.",
        "The password is too short.",
        "Passwords are hashed with Argon2id and SHA-256.",
        "The password must be 12 characters.",
        "password = os.environ['DB_PASSWORD']",
        "password: string",
        "password=${DB_PASSWORD}",
        "The token expires after 3600 seconds.",
        "max_token=4096",
        "The cache key is a8f3k2m9x7q1z5.",
        "Pin numpy to 1.26.4.",
        "Connect the LED to pin 13.",
        "The error code for the door sensor is 4021.",
        "Mark the password field with @JsonIgnore.",
    ],
)
def test_talk_about_secrets_holds_none(text):
    assert located(text) == []


def test_a_checksum_raises_confidence_but_a_mistyped_number_beside_its_cue_counts():
    [right], [mistyped] = (SCANNER.scan(f"card 4539 1488 0343 646{last}") for last in "78")
    assert right.confidence > mistyped.confidence >= 0.5


@pytest.mark.parametrize(
    ("before", "sensitivity"), [("Pay the rent to", "money_movement"), ("Her IBAN:", "pii")]
)
def test_bank_details_take_their_class_from_the_text(before, sensitivity):
    [finding] = SCANNER.scan(f"{before} DE89 3704 0044 0532 0130 00", prose=False)
    assert finding.sensitivity == sensitivity


@pytest.mark.parametrize(
    ("key", "value", "sensitivity"),
    [
        ("password", "plum7Kettle", "credential"),
        ("dbPassword", "two words", "credential"),
        ("API-KEY", "abcdef123", "credential"),
        ("pin", "4821", "credential"),
        ("비밀번호", "hanul", "credential"),
        ("phone_number", "5550173", "pii"),
        ("date_of_birth", "1984-03-02", "pii"),
        ("account_number", "41778203", "pii"),
        ("token_count", "48210", None),
        ("max_tokens", "4096", None),
        ("password_hint", "ask Ana", None),
        ("password", "<your-password>", None),
        ("password", "[credential withheld]", None),
        ("has_password", "true", None),
        ("pin", "true", None),
        ("address", "10.0.0.7", None),
        ("commit", "<h40>", None),
        ("id", "<a22>", None),
        ("key", "<h8>-<h4>-<h4>-<h4>-<h12>", None),
        ("created_at", "1766600000124", None),
        ("updated", "2026-03-14T09:30:00+00:00", None),
    ],
)
def test_a_metadata_key_can_say_what_its_value_is(key, value, sensitivity):
    text = expand(value)
    found = [(finding.sensitivity, finding.span) for finding in SCANNER.scan(text, key=key)]
    assert found == ([(sensitivity, (0, len(text)))] if sensitivity else [])
