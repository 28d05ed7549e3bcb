"""Reads LongMemEval (Wu et al. 2025), where each item is a history and one question.

Its session ids and `has_answer` keys give the answer away, so neither reaches a `Turn`.
"""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator

from evals.cases.history import History, Question, Turn


def _time(written: object) -> datetime:
    return datetime.strptime(str(written), "%Y/%m/%d (%a) %H:%M").replace(tzinfo=UTC)


_Time = Annotated[datetime, BeforeValidator(_time)]


class _Message(BaseModel):
    role: Literal["user", "assistant"]
    content: str
    has_answer: bool = False


class _Item(BaseModel):
    question_id: str
    question_type: str
    question: str
    question_date: _Time
    haystack_dates: list[_Time]
    haystack_sessions: list[list[_Message]]


def read(raw: Mapping[str, Any]) -> History:
    """Convert one item to a history.

    An abstention item, or one with no marked turn, gives a history with no questions.
    """
    item = _Item.model_validate(raw)
    if len(item.haystack_dates) != len(item.haystack_sessions):
        raise ValueError("haystack_dates and haystack_sessions differ in length")
    sessions = zip(item.haystack_dates, item.haystack_sessions, strict=True)
    turns: list[Turn] = []
    evidence: list[str] = []
    for place, (time, messages) in enumerate(sorted(sessions, key=lambda pair: pair[0])):
        for said in messages:
            id_ = f"t{len(turns)}"
            turns.append(
                Turn(id=id_, session=f"s{place}", time=time, role=said.role, text=said.content)
            )
            if said.has_answer:
                evidence.append(id_)
    question = Question(
        question=item.question,
        time=item.question_date,
        category=item.question_type,
        evidence=tuple(evidence),
    )
    scored = evidence and not item.question_id.endswith("_abs")
    return History(id=item.question_id, turns=tuple(turns), questions=(question,) if scored else ())
