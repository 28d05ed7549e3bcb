import io
import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memory_service.domain.errors import InvalidError, TooLargeError
from memory_service.domain.ids import check_id
from memory_service.importers import json_values, sources
from memory_service.importers.reading import read_file
from memory_service.importers.records import AmbiguousError, ExportRecord, NewMemory, Skipped
from tests.importers.files import (
    CHAT,
    OTHER,
    bad,
    drafts,
    lines,
    read,
    said,
    skipped,
    texts,
    zipped,
)
from tests.importers.samples import CLAUDE, EVERY_FORMAT, TRANSCRIPTS
from tests.shared_data import DATA, needs_data


def test_sharegpt_calls_become_tool_calls():
    call = {"from": "function_call", "value": '{"name": "f", "arguments": {"城": 1}}'}
    records = read(
        [{"system": "S", "conversations": [call, {"from": "observation", "value": "2"}]}]
    )
    assert said(records) == [("system", "S"), ("assistant", 'f({"城": 1})'), ("tool", "2")]
    assert [(part.type, part.tool) for part in drafts(records)[1].parts] == [("tool_call", "f")]


def test_loose_messages_keep_their_sessions_and_speakers():
    records = read([{"speaker": "Ann", "text": "Hi", "session": name} for name in "aba"])
    assert [(turn.session, turn.name) for turn in drafts(records)] == [
        ("a", "Ann"),
        ("b", "Ann"),
        ("a", "Ann"),
    ]
    assert len({turn.id for turn in drafts(records)}) == 3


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
        ("A.ZIP", zipped({"x/conversations.json": json.dumps(CHAT), "user.json": "{}"})),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_however_a_chat_is_saved_it_gives_the_same_turns_and_ids(name, content):
    records = read(content, name)
    assert drafts(records) == drafts(read(CHAT))
    assert bad(records) == []


def test_ids_never_change_between_releases():
    assert [
        (turn.session, turn.id) for turn in drafts(read(CHAT))[:1] + drafts(read([CLAUDE]))[:1]
    ] == [
        ("chat-672b1b0bea944129464a", "5d38e64610a147af511c"),
        ("claude-c2", "c26cd077ba7edc73152a"),
    ]


def test_a_file_that_grew_keeps_its_ids():
    before = drafts(read([CHAT[:1]]))
    after = drafts(read([OTHER, [*CHAT, *OTHER]]))
    assert before == after[1:2]


def test_conversations_that_open_alike_or_share_an_id_stay_apart():
    assert len({turn.session for turn in drafts(read([CHAT, CHAT]))}) == 2
    one, other = (drafts(read([{"id": 1, "messages": chat}]))[0] for chat in (CHAT, OTHER))
    assert one.session != other.session


def test_a_bad_record_is_named_and_the_rest_are_read():
    odd = [{"role": "wizard", "content": "?"}, {"role": "user", "content": "?", "time": "soon"}, 7]
    records = read('{"broken\n' + lines({"messages": [*odd, *CHAT]}, {"x": 1}), "a.jsonl")
    assert len(drafts(records)) == 2
    assert [where for where, _ in skipped(records)] == [
        "line 1",
        *(f"line 2, message {n}" for n in (1, 2, 3)),
        "line 3",
    ]


FIRST, GRAVE = {"type": "space", "format": 1}, {"type": "tombstone"}


def test_an_export_that_has_lost_a_line_says_so_but_a_damaged_line_is_only_skipped():
    last = {"type": "end", "records": 2}
    whole = lines(FIRST, GRAVE, GRAVE, last)
    assert sum(isinstance(record, ExportRecord) for record in read(whole * 2)) == 6
    assert len(skipped(read(lines(FIRST, GRAVE) + "{oops\n" + lines(last)))) == 1
    with pytest.raises(InvalidError, match="holds 1 of the 2 records"):
        read(whole + lines(FIRST, GRAVE, last))
    with pytest.raises(InvalidError, match="no count"):
        read(lines(FIRST, GRAVE, {"type": "end"}))


def test_an_export_is_recognised_behind_a_bad_first_line():
    _, stray, *rest = read("# mine\n" + lines(FIRST, {"type": "end", "records": 0}), "a.jsonl")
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
        ("a.json", [{"price": 1}] * 99, "does not hold chats.* an object with 'price'"),
        ("a.txt", "café".encode("cp1252"), "not valid UTF-8.*--encoding"),
        ("a.png", b"\x89PNG\r\n\x1a\n\0\0\0\r", "seems to be an image"),
        ("a.bin", b"\x7fELF\2\1\1\0\0\0", "not a text file"),
        ("a.pdf", b"%PDF-1.7\n\xe2\xe3", "a PDF.*pdftotext"),
        ("a.txt", b"%PDF-1.4\n1 0 obj", "a PDF.*pdftotext"),
        ("a.docx", zipped({"word/document.xml": "<w/>"}), "a Word document.*plain text"),
        ("a.doc", b"\xd0\xcf\x11\xe0\xa1", "an Office file.*plain text"),
        ("a.rtf", "{\\rtf1 Hi}", "an RTF document"),
        ("a.tgz", b"\x1f\x8b\x08", "an archive.*Unpack it"),
        ("a.json", {"data_files": [{"export_url": "x"}]}, "manifest of Claude.*import that folder"),
        ("a.jsonl", lines(*OTHER).encode("utf-16-be"), "not a text file.*--encoding utf-16"),
        ("a.jsonl", lines(*CHAT).encode("utf-32"), "save it as UTF-8"),
        ("a.txt", "café".encode("utf-16")[:-1], "not valid UTF-16"),
        ("a.csv", "a,b\n1,2\n", "extension .txt"),
        ("a.zip", zipped({"a.png": "x"}), "holds no JSON"),
        ("a.zip", zipped({"a.txt": "x"})[:-30], "damaged"),
        ("a.json", [CHAT[0] | {"created_at": "01/02/2024"}], "01/02/2024.*--date-order"),
        ("a.jsonl", lines({"type": "space", "format": 99}), "has the format 99"),
        ("a.jsonl", lines({"type": "space", "format": 1}, {"type": "memory"}), "cut off"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_a_file_that_cannot_be_read_names_the_cause(name, content, cause):
    with pytest.raises(InvalidError, match=cause):
        read(content, name)


def test_options_settle_what_is_ambiguous():
    text = '[{"role": "user", "content": "café", "date": "01/02/2024"}]'.encode("cp1252")
    (turn,) = drafts(read(text, encoding="windows-1252", order="dmy"))
    assert (turn.text, turn.created_at) == ("café", datetime(2024, 2, 1, tzinfo=UTC))


@pytest.mark.parametrize("encoding", ["utf-16-be", "utf-32-le", "latin-1", "cp850"])
def test_a_file_with_no_byte_order_mark_is_read_in_the_encoding_that_is_named(encoding):
    assert drafts(read(lines(*CHAT).encode(encoding), encoding=encoding)) == drafts(read(CHAT))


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


def test_a_record_past_the_limit_is_never_held_whole(monkeypatch):
    monkeypatch.setattr(json_values, "MAX_RECORD_CHARACTERS", 200)
    monkeypatch.setattr(json_values, "_CHUNK", 10)
    huge = {"role": "user", "content": "x" * 1000}
    records = read(lines(huge, *CHAT), "a.jsonl")
    assert [r.where for r in records if isinstance(r, NewMemory | Skipped)] == [
        "line 1",
        "line 2",
        "line 3",
    ]
    assert len(drafts(records)) == 2
    with pytest.raises(TooLargeError):
        read([huge])


def test_records_come_before_the_file_has_been_read():
    stream = io.BytesIO(json.dumps([CHAT] * 60_000).encode())
    next(record for record in read_file("a.json", stream) if isinstance(record, NewMemory))
    assert stream.tell() < len(stream.getvalue()) / 2


def test_markdown_gives_a_note_for_each_paragraph_under_its_headings():
    text = "Intro\n# Me\n\n## Pets\n\nI have:\n\n- a cat\n\n---\n\n```\n# a\n\nb\n```\n## To do\n"
    notes = [record for record in read(text, "ME.MD") if isinstance(record, NewMemory)]
    assert [(note.where, note.draft.text) for note in notes] == [
        ("line 1", "Intro"),
        ("line 6", "# Me\n## Pets\nI have:\n- a cat"),
        ("line 12", "# Me\n## Pets\n```\n# a\n\nb\n```"),
        ("line 17", "# Me\n## To do"),
    ]


def test_a_private_key_is_not_cut_from_its_header():
    key = "-----BEGIN PGP " + "PRIVATE KEY BLOCK-----\n\nbody\n-----END PGP PRIVATE KEY BLOCK-----"
    assert texts(read(f"{key}\n\nNext", "a.txt")) == [key, "Next"]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["# ", "## ", "\n", "\n\n", "```", ":", " ", "w"]), max_size=20))
def test_notes_lose_no_word(pieces):
    words = [f"w{n}x" if piece == "w" else piece for n, piece in enumerate(["w", *pieces])]
    text = "".join(texts(read("".join(words), "a.md")))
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
SAMPLES = [{"id": 1, "system": "S", "messages": [*CHAT, CALL]}, CALL, *EVERY_FORMAT.values()]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.sampled_from(SAMPLES), st.data())
def test_a_damaged_record_never_costs_its_neighbours(sample, data):
    own = [damage(sample, data)] if isinstance(sample, dict) else damage(sample, data)
    own = own if isinstance(own, list) else [own]
    try:
        found = drafts(read([OTHER, CHAT, *own, [{"role": "user", "content": "Last"}]]))
    except AmbiguousError:  # such as for a speaker with a name that nobody knows
        return
    assert found[:3] == drafts(read([OTHER, CHAT]))
    assert "Last" in [draft.text for draft in found] or sample in TRANSCRIPTS
    for draft in found:
        check_id(draft.session or "none", "session")
        check_id(draft.id, "id")


FILES = [
    json.dumps(SAMPLES[:4]).encode(),
    lines(*CHAT).encode("utf-16"),
    zipped({"a.md": "Hi " * 9}),
    zipped({"a.zip": zipped({"a.md": "Hi " * 9})}),
    b"<!doctype html><h1>A</h1><![if x]><ul><li>b<li><pre>c &amp; d</pre></ul><script>e</script>",
]


@settings(derandomize=True, deadline=None, max_examples=250)
@given(st.sampled_from(FILES), st.integers(0, 2000), st.binary(max_size=3), st.integers(0, 3))
def test_damaged_bytes_give_records_or_a_clear_error(data, place, noise, removed):
    place %= len(data)
    try:
        records = read(data[:place] + noise + data[place + removed :], "standard input")
    except (InvalidError, TooLargeError) as error:
        records = [Skipped("file", error.detail)]
    assert drafts(records) or bad(records) or skipped(records)


@needs_data
@pytest.mark.parametrize(
    ("path", "sessions", "messages"),
    [
        ("anthropic/sdk_tool_runs.jsonl", 11, 37),
        ("chatgpt/chatgpt-export.json", 2, 19),
        ("chatgpt/chatgpt-tree.json", 1, 6),
        ("claude/artifacts.json", 1, 20),
        ("claude-code/sample_session.jsonl", 1, 7),
        ("codex/codex-tool.jsonl", 1, 5),
        ("open-webui/webui-json.json", 1, 2),
        ("openai/tau_airline_10.jsonl", 10, 302),
        ("sharegpt/glaive_toolcall_zh_20.json", 20, 124),
    ],
)
def test_public_samples_are_read_without_a_bad_record(path, sessions, messages):
    records = read((DATA / "formats" / path).read_bytes(), path)
    assert len({turn.session for turn in drafts(records)}) == sessions
    assert len({turn.id for turn in drafts(records)}) == messages
    assert bad(records) == []
