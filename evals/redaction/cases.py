"""Reads the model-written cases, makes up their secrets, and splits them in two.

`secrets.txt` and `harmless.txt` have one case a line, under `== kind` headings. The files hold no
secret, so that a scanner has nothing to object to. In a line:

- ⟦...⟧ marks the secret. Empty, it stands for a password in one of several styles.
- ‹a32› is 32 random characters of the alphabet `a`, ‹word› is a word, and ‹simple› is a password
  of letters and digits.
- ⏎ and ␍ are a line feed and a carriage return.

The line itself seeds its random parts, and its hash says which half it is in. So adding a case
changes no other.

`hard.txt` holds look-alikes that were written after reading the rules, to find where they stop.
They are counted apart from the floors.
"""  # noqa: RUF002

import re
import string
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from random import Random

_ALPHANUMERIC = string.ascii_letters + string.digits
_ALPHABETS = {
    "a": _ALPHANUMERIC,
    "b": _ALPHANUMERIC + "+/",
    "u": _ALPHANUMERIC + "-_",
    "l": string.ascii_lowercase + string.digits,
    "U": string.ascii_uppercase + "234567",
    "h": "0123456789abcdef",
    "H": "0123456789ABCDEF",
    "d": string.digits,
}
_WORDS = (
    *("swordfish", "marigold", "thunder", "pelican", "biscuit", "lantern", "volcano", "dragonfly"),
    *("sommer", "mariposa", "chocolat", "penguin", "harbour", "juniper", "mustang", "walnut"),
)
_SIMPLE_STYLES = ("‹word›‹d1›", "‹Word›‹d4›", "‹a14›", "‹word›_‹d2›")
_STYLES = (
    *_SIMPLE_STYLES,
    *("‹Word›‹d2›!", "‹Word›@‹d3›", "‹a4›#‹a3›$‹a4›", "‹word›-‹word›-‹d2›", "‹a3›.‹a5›*‹d2›"),
    "‹Word›‹Word›‹d1›",
)
_SLOT = re.compile(r"‹(?:(word|Word|simple)|(\w)(\d+))›")


@dataclass(frozen=True, slots=True)
class Case:
    """A text and the secret in it, which is None if the text is a harmless look-alike."""

    kind: str
    text: str
    secret: str | None
    unseen: bool


def load_cases(*, hard: bool = False) -> list[Case]:
    cases, kind = [], ""
    for name in ("hard.txt",) if hard else ("secrets.txt", "harmless.txt"):
        for line in Path(__file__).with_name(name).read_text("utf-8").splitlines():
            if line.startswith("== "):
                kind = line.removeprefix("== ")
            else:
                cases.append(_case(kind, line))
    return cases


def _case(kind: str, line: str) -> Case:
    random = Random(line)
    text = _filled(line.replace("⟦⟧", f"⟦{random.choice(_STYLES)}⟧"), random)
    text = text.replace("⏎", "\n").replace("␍", "\r")
    secret = re.search("⟦(.*)⟧", text)
    unseen = sha256(line.encode()).digest()[0] % 2 == 1
    return Case(kind, re.sub("[⟦⟧]", "", text), secret[1] if secret else None, unseen)


def _filled(template: str, random: Random) -> str:
    def fill(slot: re.Match[str]) -> str:
        if slot[1] == "simple":
            return _filled(random.choice(_SIMPLE_STYLES), random)
        if slot[1]:
            word = random.choice(_WORDS)
            return word.title() if slot[1] == "Word" else word
        return "".join(random.choices(_ALPHABETS[slot[2]], k=int(slot[3])))

    return _SLOT.sub(fill, template)
