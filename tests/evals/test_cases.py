import gzip
import json
from datetime import UTC, datetime

import pytest

from evals.cases import load
from evals.errors import EvalError
from tests.shared_data import DATA, needs_data

TURN = {"id": "t0", "session": "s0", "time": "2024-03-01T09:00:00", "text": "Zoë\u2028moved."}
QUESTION = {"question": "Who moved?", "category": 1, "evidence": ["t0"]}


def line(id_="h1", turns=(TURN,), questions=(QUESTION,)):
    return json.dumps({"id": id_, "turns": turns, "questions": questions}, ensure_ascii=False)


TWO = f"{line()}\n{line('h2')}\n"


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "cases"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load(path)

    return read


@pytest.mark.parametrize(
    "content",
    [
        TWO,
        TWO.encode("utf-8-sig"),
        TWO.encode("utf-16"),
        TWO.replace("\n", "\r\n\r\n"),
        TWO.replace("\n", "\r"),
        gzip.compress(TWO.encode("utf-8-sig"), mtime=0),
        f"\ufeff{line()}\n\ufeff{line('h2')}",
        f"[{line()},\n{line('h2')}]",
    ],
    ids=["plain", "bom", "utf-16", "crlf", "cr", "gzip", "joined", "array"],
)
def test_a_file_reads_the_same_however_it_was_saved(read, content):
    first, second = read(content)
    assert (first.id, second.id) == ("h1", "h2")
    assert second.turns[0].text == "Zoë\u2028moved."
    assert second.questions[0].category == "1"
    assert second.asked_at(second.questions[0]) == datetime(2024, 3, 1, 9, tzinfo=UTC)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ('{"id": "h2", "turns": [', "not valid JSON"),
        ("[" * 100_000, "nested too deeply"),
        ('{"id": "h2"}', 'expected an object with "id", "turns"'),
        (line("h1"), "earlier history has the id 'h1'"),
        (line("h2", [TURN, TURN]), "two turns have the id 't0'"),
        (line("h2", [TURN | {"time": "01/02/2024"}]), r"turns\[0\].time: .*01/02/2024"),
        (line("h2", [TURN | {"time": "20240301"}]), r"turns\[0\].time: .*20240301"),
        (line("h2", [TURN | {"time": "0001-01-01T00:00:00+05:00"}]), r"turns\[0\].time"),
        (line("h2", [TURN | {"sesion": "s"}]), r"turns\[0\].sesion"),
        (line("h2", [TURN | {"kind": "fact"}]), "'semantic'"),
        (line("h2", questions=[QUESTION | {"evidence": ["t9"]}]), "no turn has the id 't9'"),
        (line("h2", questions=[{"question": "Who?"}]), r"questions\[0\].evidence"),
        (line("h2", questions=[QUESTION | {"question": " "}]), "is blank"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_reported_with_its_line(read, bad, message):
    with pytest.raises(EvalError, match=f"line 3: .*{message}"):
        read(f"{line()}\r\n\r\n{bad}\r\n")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "holds no questions"),
        (gzip.compress(TWO.encode(), mtime=0)[:-20], "damaged gzip"),
        (TWO.replace("\u2028", " ").encode("cp1252"), "line 1: not valid UTF-8"),
    ],
    ids=["empty", "cut", "cp1252"],
)
def test_an_unreadable_file_says_why(read, content, message):
    with pytest.raises(EvalError, match=message):
        read(content)


def test_locomo_is_read_in_session_order_with_its_evidence_repaired(read):
    conversation = {
        "session_10": [{"dia_id": "D10:1", "speaker": "Bo", "text": "Hi", "blip_caption": "a cat"}],
        "session_10_date_time": "1:56 pm on 8 May, 2023",
        "session_2": [{"dia_id": "D2:5", "speaker": "Al", "text": "Hello"}],
        "session_2_date_time": "12:05 am on 1 May, 2023",
    }
    qa = [
        {"question": "Kept?", "category": 1, "evidence": ["D:10:1; D2:05", "D"]},
        {"question": "Adversarial?", "category": 5, "evidence": ["D2:5"]},
        {"question": "Dangling?", "category": 2, "evidence": ["D7:7"]},
    ]
    (history,) = read(json.dumps([{"sample_id": "c", "conversation": conversation, "qa": qa}]))
    assert [turn.spoken for turn in history.turns] == ["Al: Hello", "Bo: Hi [image: a cat]"]
    assert history.turns[1].time == datetime(2023, 5, 8, 13, 56, tzinfo=UTC)
    assert [(q.question, q.evidence) for q in history.questions] == [("Kept?", ("D10:1", "D2:5"))]


def test_longmemeval_is_put_in_time_order_and_gives_no_answer_away(read):
    item = {
        "question_id": "q",
        "question_type": "multi-session",
        "question": "Where?",
        "question_date": "2023/05/30 (Tue) 05:04",
        "haystack_dates": ["2023/05/28 (Sun) 12:58", "2023/05/20 (Sat) 12:36"],
        "haystack_session_ids": ["answer_1", "other"],
        "haystack_sessions": [
            [{"role": "user", "content": "Porto", "has_answer": True}],
            [{"role": "assistant", "content": "Hello"}],
        ],
    }
    (history,) = read(json.dumps([item, item | {"question_id": "q_abs"}]))
    assert [turn.text for turn in history.turns] == ["Hello", "Porto"]
    assert history.questions[0].evidence == (history.turns[1].id,)
    assert "answer" not in history.model_dump_json()


def test_the_built_in_set_has_enough_to_measure():
    histories = load()
    questions = [question for history in histories for question in history.questions]
    assert sum(bool(question.evidence) for question in questions) >= 100
    assert all((not q.evidence) == (q.category == "unanswerable") for q in questions)


@needs_data
@pytest.mark.parametrize(
    ("name", "turns", "questions"),
    [
        ("locomo10.json", 5882, 1536),
        ("longmemeval-native-sample.json", 98, 4),
        ("fit-realtalk.jsonl.gz", 4864, 344),
    ],
)
def test_the_public_sets_load_whole(name, turns, questions):
    histories = load(DATA / "recall" / name)
    assert sum(len(history.turns) for history in histories) == turns
    assert sum(len(history.questions) for history in histories) == questions
