import io
import json
import zipfile
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memory_service.domain.errors import InvalidError, TooLargeError
from memory_service.domain.ids import check_id
from memory_service.importers import json_values, sources
from memory_service.importers.reading import read_file
from memory_service.importers.records import NoteRecord, Skipped, TurnRecord
from tests.shared_data import DATA, needs_data

CHAT = [
    {"role": "user", "content": "Olá from São João", "created_at": "2024-03-21T09:00:00Z"},
    {"role": "assistant", "content": "Hello"},
]
OTHER = [{"role": "user", "content": "Something else"}]


def read(content, name="chats.json", **options):
    content = content if isinstance(content, str | bytes) else json.dumps(content)
    data = content.encode() if isinstance(content, str) else content
    return list(read_file(name, io.BytesIO(data), **options))


def turns(records):
    return [(r.session, r.body) for r in records if isinstance(r, TurnRecord)]


def said(records):
    return [(body["role"], body["content"]) for _, body in turns(records)]


def skipped(records):
    return [(r.where, r.reason) for r in records if isinstance(r, Skipped)]


def lines(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def zipped(**files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def node(parent, role, content, time=None, **metadata):
    content = {"content_type": "text", "parts": [content]} if isinstance(content, str) else content
    message = {"author": {"role": role}, "content": content, "create_time": time}
    return {"parent": parent, "message": message | {"metadata": metadata}}


PICTURE = {"parts": [{"content_type": "image_asset_pointer"}, "What is this?"]}
CHATGPT = {
    "conversation_id": "c1",
    "create_time": 1700000000,
    "current_node": "answer",
    "mapping": {
        "answer": node("thoughts", "assistant", "A cat.", 1700000060.5),
        "root": {"parent": None, "message": None},
        "hidden": node("root", "system", "x", is_visually_hidden_from_conversation=True),
        "question": node("hidden", "user", PICTURE),
        "thoughts": node("question", "assistant", {"content_type": "thoughts"}),
        "retried": node("question", "assistant", "A dog."),
    },
}
CLAUDE = {
    "uuid": "c2",
    "chat_messages": [
        {
            "uuid": "z",
            "sender": "human",
            "text": "Shorten this",
            "attachments": [{"file_name": "a.txt", "extracted_content": "A long text"}],
        },
        {
            "uuid": "a",
            "sender": "assistant",
            "text": "Hmm. Short.",
            "content": [
                {"type": "thinking", "thinking": "Hmm."},
                {"type": "text", "text": "Short."},
                {"type": "tool_use", "name": "artifacts", "input": {"content": "Text"}},
            ],
        },
    ],
}


def test_chatgpt_gives_the_branch_on_screen_with_its_times():
    records = read([CHATGPT])
    assert said(records) == [("user", "[image]\nWhat is this?"), ("assistant", "A cat.")]
    assert [(session, body["created_at"]) for session, body in turns(records)] == [
        ("chatgpt-c1", "2023-11-14T22:13:20Z"),
        ("chatgpt-c1", "2023-11-14T22:14:20.500000Z"),
    ]
    assert [r.routine for r in records if isinstance(r, Skipped)] == [True] * 3


def test_a_chatgpt_tree_with_a_cycle_is_read_once():
    mapping = {"a": node("b", "user", "A"), "b": node("a", "assistant", "B")}
    assert said(read({"mapping": mapping, "current_node": "b"})) == [
        ("user", "A"),
        ("assistant", "B"),
    ]


def test_claude_keeps_attachments_and_artifacts_but_not_reasoning():
    assert said(read([CLAUDE])) == [
        ("user", "Shorten this\n\n[file: a.txt]\nA long text"),
        ("assistant", "Short.\n\nText"),
    ]


def test_sharegpt_calls_become_tool_calls():
    call = {"from": "function_call", "value": '{"name": "f", "arguments": {"城": 1}}'}
    records = read(
        [{"system": "S", "conversations": [call, {"from": "observation", "value": "2"}]}]
    )
    assert said(records) == [("system", "S"), ("assistant", None), ("tool", "2")]
    assert records[1].body["tool_calls"][0]["function"] == {"name": "f", "arguments": '{"城": 1}'}


def test_loose_messages_keep_their_sessions_and_speakers():
    records = read([{"speaker": "Ann", "text": "Hi", "session": name} for name in "aba"])
    assert [(session, body["name"]) for session, body in turns(records)] == [
        ("a", "Ann"),
        ("b", "Ann"),
        ("a", "Ann"),
    ]
    assert len({body["id"] for _, body in turns(records)}) == 3


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", {"messages": CHAT}),
        ("a.json", [CHAT]),
        ("a.json", {"conversations": [{"messages": CHAT}]}),
        ("A.JSON", json.dumps(CHAT, indent=2).replace("\n", "\r\n")),
        ("a.json", lines(*CHAT)),
        ("a.txt", lines(*CHAT)),
        ("standard input", lines({"messages": CHAT})),
        ("a.jsonl", json.dumps({"messages": CHAT}, indent=1)),
        ("a.jsonl", "\n\n" + lines(*CHAT).replace("\n", ",\r\n\r\n")),
        *(
            ("a.jsonl", ("\ufeff" + lines(*CHAT)).encode(encoding))
            for encoding in ("utf-8", "utf-16-le", "utf-16-be")
        ),
        ("A.ZIP", zipped(**{"x/conversations.json": json.dumps(CHAT), "user.json": "{}"})),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_however_a_chat_is_saved_it_gives_the_same_turns_and_ids(name, content):
    records = read(content, name)
    assert turns(records) == turns(read(CHAT))
    assert len(records) == 2


def test_ids_never_change_between_releases():
    assert [(s, body["id"]) for s, body in turns(read(CHAT)[:1] + read([CLAUDE])[:1])] == [
        ("chat-672b1b0bea944129464a", "5d38e64610a147af511c"),
        ("claude-c2", "c26cd077ba7edc73152a"),
    ]


def test_a_file_that_grew_keeps_its_ids():
    before = turns(read([CHAT[:1]]))
    after = turns(read([OTHER, [*CHAT, *OTHER]]))
    assert before == after[1:2]


def test_conversations_that_open_alike_or_share_an_id_stay_apart():
    assert len({session for session, _ in turns(read([CHAT, CHAT]))}) == 2
    one, other = (read([{"id": 1, "messages": chat}])[0] for chat in (CHAT, OTHER))
    assert one.session != other.session


def test_a_bad_record_is_named_and_the_rest_are_read():
    bad = [{"role": "wizard", "content": "?"}, {"role": "user", "content": "?", "time": "soon"}, 7]
    records = read('{"broken\n' + lines({"messages": [*bad, *CHAT]}, {"x": 1}), "a.jsonl")
    assert len(turns(records)) == 2
    assert [where for where, _ in skipped(records)] == [
        "line 1",
        *(f"line 2, message {n}" for n in (1, 2, 3)),
        "line 3",
    ]


FIRST, GRAVE = {"type": "space", "format": 1}, {"type": "tombstone"}


def test_an_export_that_has_lost_a_line_says_so_but_a_damaged_line_is_only_skipped():
    last = {"type": "end", "records": 2}
    whole = lines(FIRST, GRAVE, GRAVE, last)
    assert len(read(whole * 2)) == 6
    assert len(skipped(read(lines(FIRST, GRAVE) + "{oops\n" + lines(last)))) == 1
    with pytest.raises(InvalidError, match="holds 1 of the 2 records"):
        read(whole + lines(FIRST, GRAVE, last))
    with pytest.raises(InvalidError, match="no count"):
        read(lines(FIRST, GRAVE, {"type": "end"}))


def test_an_export_is_recognised_behind_a_bad_first_line():
    stray, *rest = read("# mine\n" + lines(FIRST, {"type": "end", "records": 0}), "a.jsonl")
    assert (stray.where, [record.body["type"] for record in rest]) == ("line 1", ["space"])


def test_half_an_emoji_and_odd_numbers_do_not_stop_the_file():
    text = '[{"role": "user", "content": "\\udc3d", "a": NaN, "b": 123456789012345678901234}]'
    assert said(read(text)) == [("user", "\udc3d")]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", " \n", "is empty"),
        ("a.json", "[]", "holds no records"),
        ("a.json", json.dumps(CHAT, indent=1)[:-9], "cut off at line 9"),
        ("a.json", '[\n{"role": "user"}\n// note\n]', "line 3: .* '// note'"),
        ("a.json", "[" * 100_000, "Nested too deeply"),
        ("a.json", [{"price": 1}] * 99, "does not hold ChatGPT"),
        ("a.txt", "café".encode("cp1252"), "not valid UTF-8.*--encoding"),
        ("a.png", b"\x89PNG\r\n\x1a\n\0\0\0\r", "not a text file"),
        ("a.jsonl", lines(*OTHER).encode("utf-16-be"), "not a text file.*--encoding utf-16"),
        ("a.jsonl", lines(*CHAT).encode("utf-32"), "save it as UTF-8"),
        ("a.txt", "café".encode("utf-16")[:-1], "not valid UTF-16"),
        ("a.csv", "a,b\n1,2\n", "extension .txt"),
        ("a.zip", zipped(**{"a.png": "x"}), "holds no JSON"),
        ("a.zip", zipped(**{"a.txt": "x"})[:-30], "damaged"),
        ("a.json", [CHAT[0] | {"created_at": "01/02/2024"}], "01/02/2024.*--date-order"),
        ("a.jsonl", lines({"type": "space", "format": 2}), "has the format 2"),
        ("a.jsonl", lines({"type": "space", "format": 1}, {"type": "memory"}), "cut off"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_a_file_that_cannot_be_read_names_the_cause(name, content, cause):
    with pytest.raises(InvalidError, match=cause):
        read(content, name)


def test_options_settle_what_is_ambiguous():
    text = '[{"role": "user", "content": "café", "date": "01/02/2024"}]'.encode("cp1252")
    (turn,) = read(text, encoding="windows-1252", order="dmy")
    assert (turn.body["content"], turn.time) == ("café", datetime(2024, 2, 1, tzinfo=UTC))


@pytest.mark.parametrize("encoding", ["utf-16-be", "utf-32-le", "latin-1", "cp850"])
def test_a_file_with_no_byte_order_mark_is_read_in_the_encoding_that_is_named(encoding):
    assert turns(read(lines(*CHAT).encode(encoding), encoding=encoding)) == turns(read(CHAT))


@pytest.mark.parametrize("encoding", ["klingon", "hex"])
def test_an_unknown_encoding_is_refused(encoding):
    with pytest.raises(InvalidError, match="no text encoding called"):
        read(CHAT, encoding=encoding)


@settings(derandomize=True, deadline=None)
@given(st.text("aé😀\r\n"), st.sampled_from(["utf-8-sig", "utf-16"]), *[st.integers(1, 9)] * 2)
def test_where_the_chunks_of_a_file_end_makes_no_difference(text, encoding, step, size):
    data = text.encode(encoding)
    chunks = [data[start : start + step] for start in range(0, len(data), step)]
    whole = io.StringIO(text, newline=None)
    expected = list(iter(lambda: whole.readline(size), ""))
    assert list(sources.Source("a", chunks, None).lines(size)) == expected
    assert sources.Source("a", chunks, None).read(size) == whole.getvalue()[:size]


def test_a_zip_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(sources, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(TooLargeError, match="unpacks"):
        read(zipped(**{"a.txt": "x" * 600, "b.txt": "x" * 600}), "a.zip")


def test_a_record_past_the_limit_is_never_held_whole(monkeypatch):
    monkeypatch.setattr(json_values, "MAX_RECORD_CHARACTERS", 200)
    monkeypatch.setattr(json_values, "_CHUNK", 10)
    huge = {"role": "user", "content": "x" * 1000}
    records = read(lines(huge, *CHAT), "a.jsonl")
    assert [record.where for record in records] == ["line 1", "line 2", "line 3"]
    assert len(turns(records)) == 2
    with pytest.raises(TooLargeError):
        read([huge])


def test_records_come_before_the_file_has_been_read():
    stream = io.BytesIO(json.dumps([CHAT] * 60_000).encode())
    next(read_file("a.json", stream))
    assert stream.tell() < len(stream.getvalue()) / 2


def test_markdown_gives_a_note_for_each_paragraph_under_its_headings():
    text = "Intro\n# Me\n\n## Pets\n\nI have:\n\n- a cat\n\n---\n\n```\n# a\n\nb\n```\n## To do\n"
    assert [(note.where, note.text) for note in read(text, "ME.MD")] == [
        ("line 1", "Intro"),
        ("line 6", "# Me\n## Pets\nI have:\n- a cat"),
        ("line 12", "# Me\n## Pets\n```\n# a\n\nb\n```"),
        ("line 17", "# Me\n## To do"),
    ]


def test_a_private_key_is_not_cut_from_its_header():
    key = "-----BEGIN PGP " + "PRIVATE KEY BLOCK-----\n\nbody\n-----END PGP PRIVATE KEY BLOCK-----"
    assert [note.text for note in read(f"{key}\n\nNext", "a.txt")] == [key, "Next"]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["# ", "## ", "\n", "\n\n", "```", ":", " ", "w"]), max_size=20))
def test_notes_lose_no_word(pieces):
    words = [f"w{n}x" if piece == "w" else piece for n, piece in enumerate(["w", *pieces])]
    text = "".join(note.text for note in read("".join(words), "a.md"))
    assert all(word in text for word in words if word.startswith("w"))


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8)
JSON = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3), max_leaves=4)


@settings(derandomize=True, deadline=None)
@given(st.lists(JSON, min_size=1), st.integers(1, 40), st.sampled_from([None, 1]))
def test_an_array_reads_the_same_wherever_its_chunks_end(values, chunk, indent):
    source = sources.Source("a.json", io.BytesIO(json.dumps(values, indent=indent).encode()), None)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_values, "_CHUNK", chunk)
        assert json.dumps([v.value for v in json_values.json_values(source)]) == json.dumps(values)


def damage(value, data):
    """Replace or drop one part of `value`, at any depth."""
    if not (isinstance(value, dict | list) and value and data.draw(st.integers(0, 7))):
        return data.draw(JSON | st.dictionaries(st.sampled_from(["role", "type", "text"]), JSON))
    copy = value.copy()
    place = data.draw(st.sampled_from(list(copy if isinstance(copy, dict) else range(len(copy)))))
    copy[place] = damage(copy[place], data)
    if not data.draw(st.integers(0, 9)):
        del copy[place]
    return copy


CALL = {"from": "function_call", "value": '{"name": "f", "arguments": 1}', "session": "s"}
SAMPLES = [CHATGPT, CLAUDE, {"id": 1, "system": "S", "messages": [*CHAT, CALL]}, CALL]


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.sampled_from(SAMPLES), st.data())
def test_a_damaged_conversation_never_costs_its_neighbours(sample, data):
    records = read([OTHER, damage(sample, data), CHAT])
    assert all(turn in turns(records) for turn in turns(read([OTHER, CHAT])))
    for session, body in turns(records):
        check_id(session, "session")
        check_id(body["id"], "id")


FILES = [json.dumps(SAMPLES).encode(), lines(*CHAT).encode("utf-16"), zipped(**{"a.md": "Hi " * 9})]


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.sampled_from(FILES), st.integers(0, 2000), st.binary(max_size=3), st.integers(0, 3))
def test_damaged_bytes_give_records_or_a_clear_error(data, place, noise, removed):
    place %= len(data)
    try:
        records = read(data[:place] + noise + data[place + removed :], "standard input")
    except (InvalidError, TooLargeError) as error:
        records = [Skipped("file", error.detail)]
    assert records
    assert all(isinstance(record, TurnRecord | NoteRecord) or record.reason for record in records)


@needs_data
@pytest.mark.parametrize(
    ("path", "sessions", "messages"),
    [
        ("anthropic/sdk_tool_runs.jsonl", 11, 37),
        ("chatgpt/chatgpt-export.json", 2, 19),
        ("chatgpt/chatgpt-tree.json", 1, 6),
        ("claude/artifacts.json", 1, 20),
        ("openai/tau_airline_10.jsonl", 10, 302),
        ("sharegpt/glaive_toolcall_zh_20.json", 20, 124),
    ],
)
def test_public_samples_are_read_without_a_bad_record(path, sessions, messages):
    records = read((DATA / "formats" / path).read_bytes(), path)
    assert len({session for session, _ in turns(records)}) == sessions
    assert len({body["id"] for _, body in turns(records)}) == messages
    assert all(record.routine for record in records if isinstance(record, Skipped))
