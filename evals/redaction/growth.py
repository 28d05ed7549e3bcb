"""Times redaction on texts made to be slow, at two sizes, to show that its time is linear."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from memory_service.text.redaction import Redactor

SIZES = (20_000, 160_000)
# Linear time gives about 1, and quadratic time about 8.
MOST_GROWTH = 3.0

# Each is repeated to fill a text. Most are the start of something that a rule looks for.
_REPEATED = (
    *("The quick brown fox jumps over the lazy dog. ", "a", "1", " ", "\\", "\\n", '"', "a-"),
    *("password", "password=", "password: ", 'password="', "password is ", "пароль ", "密码是"),
    *("password for a b ", "token:a.", "sk-", "eyJ", "://a:", "-----BEGIN PRIVATE KEY-----"),
    *("mysql ", "mysql -p ", "curl -u ", "curl '", "sshpass -p", "echo a |", "net use ", '["a",'),
    *("create user ", "grant a ", "identified by ", "insert into t (a) values (", "('a',"),
    *("<password>", "<a key ", "name: key\n", "- value: a,", "kind: Secret\ndata:\n a"),
    *("Cookie: a=b; ", "cookies={", "Authorization: ", "4111 ", "a@b.", "+1 "),
    *(
        "|",
        "pass|\n--\n",
        "|password|\n--\n|a1b2c3d4",
        "getConnection(",
        "password=a.",
        "secret=a/",
    ),
)


@dataclass(frozen=True, slots=True)
class Timing:
    """The processor's milliseconds for 1,000 characters of a repeated text, at each of `SIZES`."""

    repeated: str
    small: float
    large: float

    @property
    def growth(self) -> float:
        return self.large / self.small


def timings(redactor: Redactor) -> Iterator[Timing]:
    for repeated in _REPEATED:
        yield Timing(repeated, *(_time(redactor, repeated, size) for size in SIZES))


def _time(redactor: Redactor, repeated: str, size: int) -> float:
    text = repeated * (size // len(repeated))
    start = time.process_time()
    redactor.text(text)
    return (time.process_time() - start) * 1e6 / len(text)
