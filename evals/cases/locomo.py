"""Reads LoCoMo (Maharana et al. 2024). Only the dialogue is used, not its summaries."""

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel, TypeAdapter

from evals.cases.history import History, Question, Turn

# Category 5 is left out: its evidence points at what the other speaker said.
_CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}
# Lenient, because the release has ids such as "D8:6; D9:17", "D:11:26" and "D30:05".
_TURN_ID = re.compile(r"D:?(\d+):(\d+)")


class _Line(BaseModel):
    dia_id: str
    speaker: str
    text: str
    blip_caption: str | None = None


class _Pair(BaseModel):
    question: str
    evidence: list[str]
    category: int


class _Sample(BaseModel):
    sample_id: str
    conversation: dict[str, Any]
    qa: list[_Pair]


_SESSIONS = TypeAdapter(dict[str, list[_Line]])


def read(item: Mapping[str, Any]) -> History:
    sample = _Sample.model_validate(item)
    turns = tuple(_turns(sample.conversation))
    questions = tuple(_questions(sample.qa, {turn.id for turn in turns}))
    return History(id=sample.sample_id, turns=turns, questions=questions)


def _turns(conversation: Mapping[str, Any]) -> Iterator[Turn]:
    sessions = _SESSIONS.validate_python(
        {key: value for key, value in conversation.items() if re.fullmatch(r"session_\d+", key)}
    )
    for session in sorted(sessions, key=lambda key: int(key.removeprefix("session_"))):
        if (written := conversation.get(f"{session}_date_time")) is None:
            raise ValueError(f"conversation.{session}_date_time is missing")
        time = datetime.strptime(str(written), "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        for line in sessions[session]:
            text = f"{line.text} [image: {line.blip_caption}]" if line.blip_caption else line.text
            yield Turn(id=line.dia_id, session=session, time=time, name=line.speaker, text=text)


def _questions(pairs: list[_Pair], known: set[str]) -> Iterator[Question]:
    for pair in pairs:
        cited = (f"D{int(s)}:{int(t)}" for s, t in _TURN_ID.findall(" ".join(pair.evidence)))
        evidence = tuple(id_ for id_ in dict.fromkeys(cited) if id_ in known)
        if evidence and (category := _CATEGORIES.get(pair.category)):
            yield Question(question=pair.question, category=category, evidence=evidence)
