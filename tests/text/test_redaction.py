"""Fake secrets are built by concatenation, so that secret scanners pass over this file."""

import gzip
import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evals.redaction.cases import load_cases
from memory_service.text.redaction import Redactor, is_redaction_of
from tests.shared_data import DATA, needs_data

SECRETS = Redactor(secrets=True, pii=False)
EVERYTHING = Redactor(secrets=True, pii=True)

NOISE = "q7Zp2Lm9Xc4Vb8Nt1Rk6Wd3Hs5Jf0GyA"
KEY = "sk-" + "proj-" + NOISE
CARD = "4111" + "1111" * 3
PEM_BODY = "\n".join([NOISE * 2] * 3)
PEM_START = "-----BEGIN RSA " + "PRIVATE KEY-----"
PEM = f"{PEM_START}\n{PEM_BODY}\nAb==\n-----END RSA " + "PRIVATE KEY-----"

SHAPED = [
    ("api_key", KEY),
    ("api_key", "msk" + "_" + NOISE + "-_" + NOISE[:9]),
    ("api_key", "sk-" + "ant-api03-" + NOISE + "_-" + NOISE),
    ("api_key", "sk_" + "live_" + NOISE),
    ("api_key", "AK" + "IA" + "Q7ZP2LM9XC4VB8NT"),
    ("api_key", "AI" + "za" + NOISE + "abc"),
    ("api_key", "gsk" + "_" + NOISE),
    ("token", "gh" + "p_" + NOISE + "abcd"),
    ("token", "github" + "_pat_" + NOISE + "_" + NOISE),
    ("token", "gl" + "pat-" + NOISE),
    ("token", "xo" + "xb-1234567890-" + NOISE),
    ("token", "hf" + "_" + NOISE),
    ("token", "ey" + "J" + NOISE + ".ey" + "J" + NOISE + "." + NOISE),
    ("private_key", PEM),
    ("private_key", f"{PEM_START}\n{PEM_BODY}"),
    ("private_key", PEM.replace("\n", "\\n")),
    ("card", CARD),
    ("card", "5555 5555 " + "5555 4444"),
    ("card", "3782-822463-" + "10005"),
]
NAMED = [
    ("password", "postgres://app:{}@db.example/x", "p@ss:w0rd"),
    ("password", "redis://:{}@cache:6379", "swordfish"),
    ("password", "DB_PASSWORD={}\nDEBUG=1", "swordfish"),
    ("password", "SMTP_PASS={}", "swordfish"),
    ("password", "db:\n  password: {}\n  port: 1", "swordfish"),
    ("password", 'password = "{}"', "correct horse battery"),
    ("password", "connect(password='{}', port=1)", "a"),
    ("password", 'config["password"] = "{}"', 'say \\"hi\\"'),
    ("password", '{{\\"password\\": \\"{}\\"}}', "swordfish"),
    ("password", "Server=db;Pwd={};User Id=sa", "Tr0ub4dor&3"),
    ("password", "My password is {}.", "hunter2"),
    ("password", "the password for the wifi is {} now", "Tr0ub4dor&3"),
    ("password", "**Password:** {}", "hunter2!"),
    ("password", "mysql --password {} shop", "swordfish"),
    ("api_key", "https://x.example/?api_key={}&page=2", NOISE),
    ("api_key", "aws_secret_access_key = {}", NOISE + "/+" + NOISE[:6]),
    ("api_key", "X-Api-Key: {}", "123e4567-e89b-12d3-a456-426614174000"),
    ("secret", "clientSecret: '{}',", NOISE),
    ("token", "SESSION_TOKEN={} run", NOISE * 40),
    ("token", "Authorization: Bearer {}", NOISE),
    ("token", "Authorization: Basic {}", "dXNlcjpw" + "YXNzd29yZA=="),
    ("token", "https://hooks.slack" + ".com/services/{}", "T0001/B0002/" + NOISE),
    ("password", "curl -su ann:{} https://x.example:8443/me", "Tr0ub4dor&3"),
    ("password", "mysql -u root -p{} shop", "swordfish"),
    ("password", "mysqldump \\\n  -P 3306 \\\n  -p'{}' shop", "two words"),
    ("password", "sshpass -p {} ssh -p 2222 pi@host", "swordfish"),
    ("password", "docker login -p {} && docker run -p 8080 app", "#Winter2024"),
    ("password", "Run `redis-cli -p 6380 -a {}`.", "hunter2"),
    ("password", '"ls\\nsshpass -p \\"{}\\" ssh host\\nssh -p 2200 host"', "hunter2"),
    ("password", '["mysql", "-u", "root", "-p{}"]', "hunter2"),
    ("password", "PGPASSWORD={} psql -p 5432", "xK9(mP2vL"),
    ("password", "IDENTIFIED BY '{}'", "it''s mine"),
    ("password", "create role app with login password '{}';", "swordfish"),
    ("password", "INSERT INTO t (name, password) VALUES ('a', NULL), ('b', '{}')", "swordfish"),
    ("secret", "<secret>{}</secret>", NOISE),
    ("secret", "<secret>{}</secret>", "hunter2"),
    ("api_key", '<add key="ApiKey" value="{}"/>', NOISE),
    ("password", "\\u003cpassword\\u003e{}\\u003c/password\\u003e", "swordfish"),
    ("password", "- name: DB_PASSWORD\r\n  value: {}\r\n- name: TZ\r\n  value: UTC", "swordfish"),
    ("secret", "kind: Secret\ndata:\n  url: {}\n---\ndata:\n  url: abc", NOISE),
    ("token", "Cookie: theme=dark; session={}; lang=en", "hunter2"),
    ("token", "Authorization: SSWS {}", NOISE),
    ("password", "mein Passwort ist {}.", "hunter2"),
    ("password", "mi contraseña es {}, gracias", "hunter2"),
    ("password", "密码是{}请登录", "hunter2"),
    ("password", "密码是{}。", "swordfish"),
    ("password", "密码{}", "2024abc"),
    ("password", "İyi, ПАРОЛЬ: {}", "солнышко"),
    ("password", "the admin_password is {}", "hunter2"),
    ("password", "exchange_password: {}", "swordfish"),
    ("password", 'passphrase = "{}"', "My dog is called Rex"),
    ("card", "card {} 12/29 123", "4111 " + "1111 1111 1111"),
    ("card", "Pay for the order with {}.", CARD),
]
PERSONAL = [
    ("email", "Write to {}.", "ann.o'neil+news@mail.example.co.uk"),
    ("email", "<{}>", "zoë@exämple.org"),
    ("email", "请发到{}谢谢", "li@example.cn"),
    ("phone", "I am on {} 9 to 5", "+351 912 345 678"),
    ("phone", "office ({})", "+442079460958"),
    ("phone", "Try {}.", "(415) 555-2671"),
    ("phone", "Tel: {}", "020 7946 0958"),
    ("iban", "Pay {} by noon", "DE89 3704 0044 0532 0130 00"),
    ("iban", "iban={}", "GB82WEST12345698765432"),
]
INNOCENT = [
    "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
    "123e4567-e89b-12d3-a456-426614174000",
    "00000000-0000-4111-1111-111111111111",
    f"Order number: {CARD}",
    f"order #{CARD}",
    f'"trackingId": "{CARD}"',
    f"pi is not 3.{CARD}",
    "4111 1111 1111 1112",
    "1700000000000004 microseconds",
    "sk-learn-compatible-estimators-2",
    "task-" + NOISE,
    "password = getpass()",
    "self.password = password",
    "login(user=user, password=password)",
    "def login(password: str, token: Optional[str] = None):",
    'api_key = os.environ["API_KEY"]',
    "token = tokens[i + 1]",
    "secret = settings.oauth2_secret",
    'if password == "":',
    'password = input("Password: ") + name("x")',
    "DB_PASSWORD=${DB_PASSWORD}",
    'api_key = "YOUR_API_KEY"',
    "password: <your password>",
    f"next_page_token={NOISE}",
    "max_tokens=200000",
    'boarding_pass = "AB1234"',
    "PWD=/home/ann/app2",
    "The password is incorrect. The secret is patience.",
    "the bearer of-bad-news",
    "http://localhost:8080/@ann and postgres://app:${PASSWORD}@db",
    "git@github.com:ann/app.git, logo@2x.png, react@18.2.0",
    f"A key starts with {PEM_START} and is long.",
    "2024-03-01 09:00:00 +0100, 192.168.100.200, 4155552671, 1,234,567.89",
    '"forgot_password": "Forgot your password?", "change_password": "Change password"',
    '"password": "Mot de passe"',
    "mysql -u root -p shop2 && mkdir -p /srv/x1; ssh -p 2222 host",
    "docker run --name mysql -p3306:3306 mysql",
    "The sshpass -p option is unsafe.",
    "I forgot my password and my username is ann1990.",
    "Send the password to ann1990.",
    "Mein Passwort ist abgelaufen. 密码是什么？",
    "- name: API_TOKEN\n- value: eu-west-1\n  name: REGION",
    "def call(token: UserAPIKeyAuth, password: SecretStr | None):",
    "PGPASSWORD=`cat pw1.txt` psql; echo ${DB_PASSWORD:?missing1} ${DB_PASSWORD:-$PW2}",
    "DE00 3704 0044 0532 0130 00",
]


@pytest.mark.parametrize(("kind", "secret"), SHAPED, ids=range(len(SHAPED)))
@pytest.mark.parametrize("around", ["{}", "Use ({}), please.", "密钥是{}。", '"one\\n{}"'])
def test_a_secret_is_known_by_its_shape(kind, secret, around):
    assert SECRETS.text(around.format(secret)) == (around.format(f"[REDACTED:{kind}]"), 1)


@pytest.mark.parametrize(("kind", "around", "secret"), NAMED, ids=range(len(NAMED)))
def test_a_secret_is_known_by_the_words_around_it(kind, around, secret):
    assert SECRETS.text(around.format(secret)) == (around.format(f"[REDACTED:{kind}]"), 1)


@pytest.mark.parametrize(("kind", "around", "value"), PERSONAL)
def test_personal_data_goes_only_when_asked(kind, around, value):
    text = around.format(value)
    assert EVERYTHING.text(text) == (around.format(f"[REDACTED:{kind}]"), 1)
    assert SECRETS.text(text) == (text, 0)


@pytest.mark.parametrize("text", INNOCENT)
def test_identifiers_code_and_prose_are_left_alone(text):
    assert EVERYTHING.text(text) == (text, 0)


def test_with_redaction_off_nothing_changes():
    off = Redactor(secrets=False, pii=False)
    assert off.text(KEY) == (KEY, 0)
    assert off.json({"password": KEY}) == ({"password": KEY}, 0)


def test_a_secret_that_two_rules_find_counts_once():
    assert SECRETS.text(f'token="{KEY}"') == ('token="[REDACTED:api_key]"', 1)


def test_json_values_are_judged_by_their_keys():
    kept = {"order_id": CARD, "tokens": ["word12345"], "token": "the", "has_password": True}
    value = {"db": {"Password": "x"}, "passcode": 1234, "api_keys": [NOISE], "pay": int(CARD)}
    assert SECRETS.json(value | kept) == (
        {
            "db": {"Password": "[REDACTED:password]"},
            "passcode": "[REDACTED:password]",
            "api_keys": ["[REDACTED:api_key]"],
            "pay": "[REDACTED:card]",
        }
        | kept,
        4,
    )


@pytest.mark.parametrize(
    ("kind", "document"),
    [
        ("password", '{"env": [{"name": "DB_PASSWORD", "value": "%s"}, {"value": "UTC"}]}'),
        ("password", '{"value": "%s", "name": "DB_PASSWORD"}'),
        ("password", '{"command": ["mysql", "-u", "root", "-p%s"]}'),
        ("password", '{"command": "redis-cli -a %s ping"}'),
        ("token", '{"headers": {"Cookie": "lang=en; sid=%s"}}'),
        ("token", '{"headers": {"Authorization": "Basic %s"}}'),
        ("token", '{"cookies": {"session": "%s", "theme": "dark"}}'),
        ("secret", '{"data": {"url": "%s"}, "kind": "Secret"}'),
    ],
)
def test_json_values_are_judged_by_their_neighbours(kind, document):
    sent, expected = document % "hunter2x", document % f"[REDACTED:{kind}]"
    assert SECRETS.arguments(sent) == (expected, 1)
    assert SECRETS.json(json.loads(sent)) == (json.loads(expected), 1)


def test_translations_in_json_are_left_alone():
    value = {"forgot_password": "Forgot your password?", "password": "密码", "showPassword": "Show"}
    assert SECRETS.json(value) == (value, 0)


@pytest.mark.parametrize(
    ("stored", "text", "same"),
    [
        ('"pwd": "@", "b": "@"', '"pwd": "Forgot it?", "b": "@"', True),
        ("pwd=@\nb", "pwd=Change\nb", True),
        ("pwd=@", "pwd=b and more", False),
        ("a=@", "a=b", False),
        ('"pwd": "@"', '"pwd": "b", "c": "d"', False),
        ("@", "Hello", False),
        ("a=@ b", "a=@ c", False),
        ("a", "ab", False),
    ],
)
def test_a_stored_placeholder_stands_for_one_value_and_no_more(stored, text, same):
    stored, text = (each.replace("@", "[REDACTED:password]") for each in (stored, text))
    assert is_redaction_of(stored, text) == same


def test_secrets_used_as_keys_go_and_every_value_stays():
    value = {KEY: "a", KEY + "2": "b", "[REDACTED:api_key]#1": "c"}
    redacted, count = SECRETS.json(value)
    assert (list(redacted.values()), count) == (["a", "b", "c"], 2)
    assert NOISE not in json.dumps(redacted)


def test_arguments_keep_their_layout_and_escapes_hide_nothing():
    text = '{ "n":1e999,\n "a": "\\u0073' + KEY[1:] + ' \\ud83d", "a": 1.50 }'
    expected = '{ "n":1e999,\n "a": "[REDACTED:api_key] \\ud83d", "a": 1.50 }'
    assert SECRETS.arguments(text) == (expected, 1)


def test_arguments_that_are_cut_off_are_redacted_as_prose():
    assert SECRETS.arguments('{"key": "' + KEY) == ('{"key": "[REDACTED:api_key]', 1)


FRAGMENTS = st.sampled_from(
    [secret for _, secret in SHAPED]
    + [around.format(value) for _, around, value in NAMED + PERSONAL]
    + [case.text for case in load_cases() if not case.unseen]
    + ["password", "token", "=", ": ", " is ", '"', "\\", " ", "\n", "@", "://", "-", "1", "a"]
)
TEXTS = st.lists(FRAGMENTS | st.text(max_size=3), max_size=8).map("".join)
VALUES = st.recursive(
    TEXTS | st.integers() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=5,
)


@settings(derandomize=True, deadline=None, max_examples=400)
@given(TEXTS)
def test_redacting_twice_is_redacting_once(text):
    once, count = EVERYTHING.text(text)
    assert EVERYTHING.text(once) == (once, 0)
    assert (count == 0) == (once == text)


@settings(derandomize=True, deadline=None)
@given(VALUES)
def test_arguments_stay_valid_json_and_agree_with_values(value):
    redacted, count = EVERYTHING.json(value)
    text, text_count = EVERYTHING.arguments(json.dumps(value, indent=1))
    assert (json.loads(text), text_count) == (redacted, count)
    assert EVERYTHING.json(redacted) == (redacted, 0)


def test_the_numbering_plans_load_only_for_personal_data():
    code = (
        "import sys; from memory_service.text.redaction import Redactor;"
        "Redactor(True, False).text('+351 912 345 678'); print('phonenumbers' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


@needs_data
def test_public_conversations_and_traces_have_no_false_hits():
    with gzip.open(DATA / "recall" / "fit-realtalk.jsonl.gz") as lines:
        texts = [turn["text"] for line in lines for turn in json.loads(line)["turns"]]
    texts += [path.read_text("utf-8") for path in (DATA / "formats").rglob("*.json*")]
    assert len(texts) > 4000
    assert sum(SECRETS.text(text)[1] for text in texts) == 0
