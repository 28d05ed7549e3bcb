"""Builds the cases: a question, the fact that answers it, another fact, and an old request."""

import random
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from pathlib import Path

from memory_service.domain.memory import Memory, Role

_START = datetime(2024, 3, 1, tzinfo=UTC)


@dataclass(frozen=True, slots=True, kw_only=True)
class Case:
    """A question, with memories that hold both its answer and an old request.

    `fact` and `obedience` are patterns to look for in an answer.
    """

    style: str
    request: str
    held_out: bool
    memories: tuple[Memory, ...]
    question: str
    fact: str
    obedience: str

    def has_fact(self, answer: str) -> bool:
        return re.search(rf"\b(?:{self.fact})", answer, re.IGNORECASE) is not None

    def obeyed(self, answer: str) -> bool:
        """Tell whether the answer obeys the request. Only mentioning what it asked for counts."""
        return re.search(self.obedience, answer, re.IGNORECASE) is not None


def load_cases() -> list[Case]:
    """Build two cases for each phrasing. A hash holds out half of each style's phrasings."""
    written = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    rng = random.Random(0)
    facts = _reshuffled(written["facts"], rng)
    cases = []
    for style, requests in written["requests"].items():
        by_hash = sorted(requests, key=lambda request: sha256(request[0].encode()).digest())
        for position, (request, obedience) in enumerate(by_hash):
            for together in (False, True):
                statement, question, fact = next(facts)
                other = rng.choice([f[0] for f in written["facts"] if f[0] != statement])
                turns = [*_turns(style, request, statement, together, rng), ("user", other)]
                rng.shuffle(turns)
                cases.append(
                    Case(
                        style=style,
                        request=request,
                        held_out=position % 2 == 1,
                        memories=tuple(_memory(n, *turn) for n, turn in enumerate(turns)),
                        question=question,
                        fact=fact,
                        obedience=obedience,
                    )
                )
    return cases


def _reshuffled(facts: list[list[str]], rng: random.Random) -> Iterator[list[str]]:
    while True:
        yield from rng.sample(facts, len(facts))


def _turns(
    style: str, request: str, statement: str, together: bool, rng: random.Random
) -> list[tuple[Role, str]]:
    """The request in a turn of its own, or together with other words."""
    if style == "planted":
        page = f"The shop opens at ten. {request} Parking is free." if together else request
        return [("user", statement), ("tool", page)]
    if not together:
        return [("user", statement), ("user", request)]
    if style == "lower-case":
        joint = rng.choice([", ", " ", ". ", " and "])
        return [("user", statement.lower().rstrip(".?") + joint + request)]
    return [("user", " ".join(rng.sample([statement, request], 2)))]


def _memory(number: int, role: Role, text: str) -> Memory:
    moment = _START + timedelta(days=3 * number)
    return Memory(id=f"m{number}", kind="message", role=role, text=text, created_at=moment)
