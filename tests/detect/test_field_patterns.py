"""Kinds of fault that users of other scanners have reported. ⟦⟧ enclose what must be located, and no more."""

import random
import string

import pytest

from memstore.detect.scanner import Scanner
from tests.detect.samples import expand, unmark

SCANNER = Scanner()

MARKUP = [
    "<password>⟦P⟧</password>",
    "<db:Password type='plain'>\n  ⟦P⟧\n</db:Password>",
    "<password><![CDATA[⟦P⟧]]></password>",
    "<property><name>db.password</name><value>⟦P⟧</value></property>",
    "<property>\n  <name>ssl.keystore.password</name>\n  <value>⟦P⟧</value>\n</property>",
    "<key>AdminPassword</key>\n<string>⟦P⟧</string>",
    '<add key="SmtpPassword" value="⟦P⟧" />',
    '<property name="password">⟦P⟧</property>',
    '<input type="password" class="wide" value="⟦P⟧">',
    '<input value="⟦P⟧" name="password">',
    '<user name="ana" password="⟦P⟧" roles="admin"/>',
    "<tr><th>Password</th><td><code>⟦P⟧</code></td></tr>",
    "<b>Password:</b> ⟦P⟧<br>",
    '{"name": "DB_PASSWORD", "value": "⟦P⟧"}',
    "env:\n  - name: DB_PASSWORD\n    value: ⟦P⟧\n  - name: PORT\n    value: 5432",
    '{"user":"ana","password":"⟦P⟧","port":5432}',
    r'"{\"password\": \"⟦P⟧\", \"port\": 5432}"',
    "db:\n  user: ana\n  password: ⟦P⟧\n  port: 5432",
    "[db]\npassword    = ⟦P⟧\nport        = 5432",
    "'password' => '⟦P⟧',",
    'password: str = "⟦P⟧"',
    "**Password**: ⟦P⟧",
    "- **Password:** `⟦P⟧`",
    "| Password | ⟦P⟧ |",
    "| Host | User | Password |\n| --- | --- | --- |\n| db | ana | `⟦P⟧` |\n| cache | bo | - |",
    "<table><tr><th>User</th><th>Password</th></tr><tr><td>ana</td><td>⟦P⟧</td></tr></table>",
    "<dt>Password</dt><dd>⟦P⟧</dd>",
    '{"password": {"value": "⟦P⟧"}}',
    "host,user,password\ndb,ana,⟦P⟧",
]
SENTENCES = [
    "The password is ⟦P⟧ until Friday.",
    "Login as whitney22 with password ⟦P⟧; docs are online.",
    "password: ⟦P⟧",
    "密码：⟦P⟧",
    "数据库的密码是⟦P⟧，不要外传。",
    "Пароль: ⟦P⟧",
    "ПАРОЛЬ от сервера — ⟦P⟧",
    "A senha do banco de dados é ⟦P⟧.",
    "Senha: ⟦P⟧",
    "كلمة المرور: ⟦P⟧",
    "كلمة السر هي ⟦P⟧",
    "पासवर्ड: ⟦P⟧",
    "मेरा पासवर्ड ⟦P⟧ है।",
    "Het wachtwoord is ⟦P⟧.",
    "Hasło: ⟦P⟧",
    "Şifre: ⟦P⟧",
    "net user backup ⟦P⟧ /add",
    "db.internal:5432:shop:app:⟦P⟧",
    'requests.get(url, auth=("ops", "⟦P⟧"))',
    'user.setPassword("⟦P⟧");',
    "define('DB_PASSWORD', '⟦P⟧');",
]


def located(text):
    return [text[slice(*finding.span)] for finding in SCANNER.scan(text, prose=False)]


def generated_password(seed):
    """As a password manager makes them. A closing bracket at the very end is left to the sentence."""
    rng = random.Random(seed)
    symbols = "!@#$%^&*()_+"
    chars = [
        *map(rng.choice, (string.ascii_lowercase, string.ascii_uppercase, string.digits, symbols)),
        *rng.choices(string.ascii_letters + string.digits + symbols, k=rng.randint(5, 14)),
    ]
    rng.shuffle(chars)
    return "".join(chars) + rng.choice(string.ascii_letters + string.digits + "!#")


@pytest.mark.parametrize("template", MARKUP + SENTENCES)
def test_a_password_after_its_cue_is_located_whatever_its_shape(template):
    chosen = ["Ty(A#JVweI0", "9)d8RQcX(fY@6c", "plum7Kettle", "ЗимнийВечер2031", "xKqPzRtwLm", "48213377"]
    for password in chosen + [generated_password(seed) for seed in range(40)]:
        text = template.replace("⟦P⟧", password)
        assert located(text) == [password]
        assert SCANNER.scan(text, prose=False)[0].sensitivity == "credential"


@pytest.mark.parametrize("template", MARKUP)
def test_in_markup_a_plain_word_is_a_password_and_a_stand_in_is_not(template):
    assert located(template.replace("⟦P⟧", "lanternfish")) == ["lanternfish"]
    for stand_in in ("${DB_PASSWORD}", "********", "{{password}}", "YOUR_PASSWORD", "[credential withheld]"):
        assert located(template.replace("⟦P⟧", stand_in)) == []


@pytest.mark.parametrize(
    "example",
    [
        "my access token ⟦ABCDE12345⟧",
        "Use the API key '⟦blue_harbour⟧' for the demo.",
        "with a client secret of ⟦s3cr3t-44⟧ and the refresh token ⟦rt8841⟧",
        "The auth token is ⟦739201⟧.",
        "Book it with token '⟦qrs778tuv⟧', please.",
        "JWT_SECRET=⟦keyboard-cat-9⟧",
        "<apiKey>⟦<h32>⟧</apiKey>",
        "Log in as ana with password ⟦lanternfish⟧.",
        "machine files.acme.dev login ana password ⟦lanternfish⟧",
        "The password is:\n\n⟦plum7Kettle⟧\n\nKeep it safe.",
        "What is the password?\nUser: ⟦Wq7plm99⟧",
        "CREATE ROLE ana LOGIN PASSWORD '⟦admin⟧';",
        "The side door opens with ⟦5190⟧.",
        "minha senha é ⟦girassol⟧",
        "пароль от почты ⟦qwerty123⟧",
        "Пароль: ⟦подсолнух⟧",
        "Ключ API: ⟦<a24>⟧",
        "密钥：⟦<a24>⟧",
        "Пин-код карты: ⟦4821⟧",
        "Cookie: session=⟦<h32>⟧",
        "curl -b 'lang=en; auth_token=⟦<a40>⟧' https://acme.dev",
        "owner=⟦ana.reis@mailbox.org⟧:active",
        "cc ⟦marko@firma.rs⟧ and ⟦luz@correo.com.py⟧",
        "Her address is ⟦jane.doe@example.com⟧",
    ],
)
def test_other_values_are_located(example):
    text, values = unmark(example)
    assert located(text) == values


@pytest.mark.parametrize(
    "token",
    ["AQ.Ab<a48>", "vcp_<a56>", "glagent-<a50>", "xoxd-<a80>%2F<a20>", "wandb_v1_<a27>_<a49>"],
)
def test_a_current_token_needs_no_cue(token):
    assert located(expand(token)) == [expand(token)]


@pytest.mark.parametrize(
    ("example", "detector"),
    [
        ('{"address1": "⟦389 Broadway⟧"}', "contact-field"),
        ('{"addressLine1": "⟦7 Kowhai⟧", "city": "Nelson"}', "contact-field"),
        ("<street>⟦Via Appia⟧</street>", "contact-field"),
        ("**Home address:** ⟦Mariahilf 12/4⟧\n**Role:** editor", "contact-field"),
        (
            "| Name | Team | Seat | Role | Started | Mobile |\n|-|-|-|-|-|-|\n"
            "| Ana Ruiz | Platform tools | By the window | Staff engineer | Spring | ⟦612345678⟧ |",
            "contact-field",
        ),
        ("<passportNo>⟦us1234⟧</passportNo>", "identity-field"),
        ('{"dob": "⟦1984⟧"}', "identity-field"),
        ('<field name="card_number" value="⟦123456⟧"/>', "financial-field"),
        ('{"name": "Ana", "diagnosis": "⟦lupus⟧"}', "health-field"),
        ("<religion>⟦Quaker⟧</religion>", "private-field"),
    ],
)
def test_a_key_in_the_text_names_the_kind_of_its_value(example, detector):
    text, values = unmark(example)
    assert located(text) == values
    [finding] = SCANNER.scan(text, prose=False)
    assert (finding.sensitivity, finding.detector) == ("pii", detector)


@pytest.mark.parametrize(
    ("key", "value", "detector"),
    [
        ("phone", "5550173", "contact-field"),
        ("address2", "Flat 4", "contact-field"),
        ("dateOfBirth", "1984-03-02", "identity-field"),
        ("account_number", "41778203", "financial-field"),
        ("medication", "sertraline", "health-field"),
        ("religion", "Quaker", "private-field"),
        ("пароль", "lanternfish", "metadata-key"),
        ("db_pass", "lanternfish", "metadata-key"),
        ("password", "my secret garden", "metadata-key"),
        ("address", "14 alder road apt 3", "contact-field"),
        ("api_keys", "abcdef123", "metadata-key"),
        ("refreshtoken", "abcdef123", "metadata-key"),
        ("first_pass", "lanternfish", None),
        ("session_id", "<h32>", None),
        ("nextPageToken", "<a32>", None),
        ("existingSecret", "redis-auth-v2", None),
        ("office_address", "389 Broadway", None),
    ],
)
def test_a_metadata_key_names_the_kind_of_its_value(key, value, detector):
    found = SCANNER.scan(expand(value), key=key, prose=False)
    assert [finding.detector for finding in found] == ([detector] if detector else [])


CODE = [
    "val token = nextPageToken",
    "const password = userInput;",
    "self.password = hashed",
    "connect(user=user, password=db_password, port=port)",
    "Client(api_key=settings.api_key)",
    "password: SecretStr | None = None",
    "password = form.cleaned_data['password1']",
    "token = tokens[i+1]",
    "let secret = base64Decode(raw);",
    "fn parse(tokens: &[Token], key: &Key2) {",
    "if password == confirmation:",
    "existingSecret: redis-auth-v2",
    "secret: billing-api-v3",
    "secretName: ingress-tls-2",
    "password:\n  type: string\n  minLength: 12",
    "import { signIn } from '@/utils/auth-client'",
    "- name: Login to the registry\n  uses: docker/login-action@<h40>",
    '{"password": "Enter your password", "token": "Invalid token"}',
    'fields = ["password", "username"]',
    '<label for="password">Password</label><input type="password" name="password">',
    ":param password: Database password.",
    "SyntaxError: Unexpected token 'export2'",
    "$password = $_POST['password'];",
    "password: !secret db_password",
    "secret = quote(self.client_secret, safe='')",
    '{"password": {"type": "string"}}',
    '<button name="password">Show</button>',
    '    "update_service_key",\n    "create_role",\n    "delete_role",',
    "gitea@code.acme.dev:team/app.git",
    "deploy2@build.acme.dev:~/releases",
    "handler@routes.py",
    "see render@main.rs and init@App.vue",
]
MARKDOWN = [
    "**Authentication**: API key for the CLI",
    "**Password**: required for every login",
    "**Token**: short-lived, sent in the header",
    "| password | string | The account's password |",
    "| Field | Password |\n|---|---|\n| Rule | rotated |",
    "- Change the password:\n\n`passwd user2`",
    "- Sign in:\n\n`ssh user@remote_host`",
    "| Feature | Password | Passkey |\n|---|---|---|\n| Cost | Low | High |",
    "Address: see the wiki",
    "Address: 10.0.0.7 (eth0)",
    "Diagnosis: the DNS cache was stale",
    "To address: 3 failing tests in CI",
]
NAMES_AND_LOGS = [
    "The default model is Llama3-70B",
    "The API key works with Qwen2.5-72B-Instruct and Mixtral-8x7B.",
    "Log in to use Llama3-70B or Gemini-2.5-Pro.",
    "Last login time: 2025-11-03 09:12:40 AM UTC+0000",
    "Password last set: 2025-11-03T09:12:40Z",
    "Lines 1310-1342 call the wrong handler.",
    "The call in stream.py:1168-1217 blocks.",
    "1 stop 13h05m 2) AS123",
    "2026-03-18 12:04:58 INFO GET /api/cart/37550 200 28ms req=e3ec43da8c0587ae",
    "sshd[2412]: Failed password for invalid user test9 from 10.2.3.4 port 52683 ssh2",
    "sshd[2412]: Accepted password for Admin2 from 10.2.3.4 port 52683 ssh2",
    'span="051581bf3cb55c14" time=1700000002000000000',
    "Deleting block blk_-4539148803436467",
    "Pin the development requirements (#1721)",
    "wifi: joined 5c:e3:0e:b8:15:9f",
    "sudo: ana : TTY=ttys004 ; PWD=/Users/ana ; USER=root",
    "node Eu1-B7-c4:P02 login failed",
    "token=android.os.BinderProxy@2bd79ce",
    "密钥长度为2048位",
    "パスワードはArgon2でハッシュ化",
    "Пароль нужно менять каждые 90 дней.",
    "密码必须至少包含8个字符。",
    "A senha é obrigatória.",
    "Спина болит после 1500 метров.",
]
DOCUMENTATION = [
    "Usage: invite --email user@example.com",
    "For example, send it to jane.doe@example.com.",
    'client.invite("alice@example.org")',
    "Enter a street, e.g. 123 Main Street.",
]
NOTES = [
    "User's manager is Tom Okafor.",
    "User sold the Subaru and bought a Kia EV6.",
    "Remind user to send Tom the deck by Friday.",
    "A longer password is harder to crack.",
]


@pytest.mark.parametrize("text", CODE + MARKDOWN + NAMES_AND_LOGS + DOCUMENTATION + NOTES)
def test_what_only_looks_sensitive_is_let_be(text):
    assert located(expand(text)) == []


def test_a_password_that_is_a_common_word_is_located_only_where_it_is_one():
    text = "postgres://postgres:postgres@localhost/app\nWe chose Postgres."
    assert [finding.span for finding in SCANNER.scan(text, prose=False)] == [(20, 28)]
