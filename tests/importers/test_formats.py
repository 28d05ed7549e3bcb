import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_service.domain.errors import InvalidError
from memory_service.domain.times import to_iso, to_iso_with_offset
from memory_service.importers.html_text import markdown_of
from memory_service.importers.records import Notice, Recognised
from tests.importers import samples
from tests.importers.files import bad, drafts, lines, read, said, skipped, texts, titles, tool_parts
from tests.importers.samples import at


def times(records):
    return [to_iso(draft.created_at) for draft in drafts(records)]


def test_chatgpt_gives_the_branch_on_screen_with_its_calls_times_and_title():
    records = read([samples.CHATGPT])
    assert said(records) == [
        ("user", "[image]\nWhat is this?"),
        ("assistant", 'web.run({"search_query": [{"q": "cats"}]})'),
        ("tool", "Cats purr."),
        ("assistant", "A cat."),
    ]
    assert tool_parts(records) == [("tool_call", "search"), ("tool_result", "search")]
    assert times(records) == ["2023-11-14T22:13:20Z"] * 3 + ["2023-11-14T22:14:20.500000Z"]
    assert titles(records) == {"chatgpt-c1": "A picture"}
    assert (len(skipped(records)), bad(records)) == (3, [])


@pytest.mark.parametrize(
    ("marked", "clean"),
    [
        ("Fast 【11†source】【3:1†a.pdf】.", "Fast."),
        ("Fast.\ue200cite\ue202turn0search0\ue202turn0news1\ue201 Yes.", "Fast. Yes."),
        ('See \ue200entity\ue202["city","Porto","in Portugal"]\ue201.', "See Porto."),
        ("At \ue200url\ue202the shop\ue202https://example.com\ue201.", "At the shop."),
        ('\ue203Fast\ue204\ue200image_group\ue202{"query": ["x"]}\ue201\ue206', "Fast"),
        ("Fast :contentReference[oaicite:0]{index=0}.", "Fast."),
        ("【注意】 a † b", "【注意】 a † b"),
    ],
)
def test_chatgpts_marks_leave_only_their_words(marked, clean):
    assert texts(read(samples.chatgpt(("assistant", marked, {})))) == [clean]


def test_a_tree_with_a_cycle_is_read_once():
    mapping = {"a": samples.node("b", "user", "A"), "b": samples.node("a", "assistant", "B")}
    assert texts(read({"mapping": mapping, "current_node": "b"})) == ["A", "B"]


def test_claude_keeps_attachments_and_artifacts_but_not_reasoning():
    records = read([samples.CLAUDE])
    assert said(records) == [
        ("user", "Shorten this\n\n[file: a.txt]\nA long text"),
        ("assistant", "Short.\n\nText"),
    ]
    assert titles(records) == {"claude-c2": "Shortening"}
    old = {"sender": "assistant", "text": "<antThinking>a < b</antThinking>\n\nYes."}
    assert texts(read({"chat_messages": [old]})) == ["Yes."]


def test_claude_gives_the_latest_branch_with_voice_notes_calls_and_files():
    records = read([samples.CLAUDE_EDITED])
    assert texts(records) == [
        "Dictated",
        "hello",
        "edited",
        'web_search({"query": "figs"})\nFigs\n[file: a]\nJam',
    ]
    assert tool_parts(records) == [("tool_call", "call_0"), ("tool_result", "call_0")]
    assert [reason for _, reason in skipped(records)] == ["on an abandoned branch"] * 2
    on_screen = samples.CLAUDE_EDITED | {"current_leaf_message_uuid": "old answer"}
    assert texts(read(on_screen))[2:] == ["original", "old answer"]


def test_claudes_messages_are_put_in_order_and_a_missing_one_costs_no_others():
    message = samples.claude_message
    messages = [
        message("c", "gone", "human", 2),
        message("a", samples.NO_PARENT, "human", 1),
        message("b", "a", "assistant", 1),
    ]
    assert texts(read({"uuid": "x", "chat_messages": messages})) == ["a", "b", "c"]


def test_several_of_claudes_accounts_are_not_merged_without_a_word():
    team = [samples.CLAUDE | {"uuid": name, "account": {"uuid": name}} for name in "ab"]
    assert any(isinstance(record, Notice) and "--user" in record.text for record in read(team))
    assert {turn.session for turn in drafts(read(team, users=("b",)))} == {"claude-b"}


def test_claudes_memories_become_notes_under_their_headings():
    assert texts(read([samples.CLAUDE_MEMORIES], "memories.json")) == [
        "## Work context\nRuns a bakery.",
        "## Top of mind\nRye.",
        "Opens in May.",
        "- Has a cat",
    ]


def test_claude_code_keeps_what_was_said_and_not_what_the_host_wrote():
    records = read(lines(*samples.CLAUDE_CODE), "s1.jsonl")
    assert said(records) == [
        ("user", "Which port is free?"),
        ("assistant", "Bash({})"),
        ("tool", "8080"),
        ("user", "Not 80."),
        ("assistant", "8080 is."),
    ]
    assert tool_parts(records) == [("tool_call", "t1"), ("tool_result", "t1")]
    assert times(records) == [at(n) for n in (4, 6, 8, 9, 12)]
    assert (titles(records), bad(records)) == ({"claude-code-s1": "Ports"}, [])


@pytest.mark.parametrize(
    ("logged", "typed"),
    [
        (
            "<command-name>/fix</command-name><command-args>the <b> tag</command-args>",
            "/fix the <b> tag",
        ),
        ("<my-widget>x</my-widget> is blank", "<my-widget>x</my-widget> is blank"),
        ("What is <system-reminder> for?", "What is <system-reminder> for?"),
        ("<ide_selection>a = 1</ide_selection>Why?", "Why?"),
    ],
)
def test_claude_code_keeps_the_users_own_tags(logged, typed):
    assert texts(read([samples.code_event(1, "user", logged)])) == [typed]


def test_a_forked_claude_code_session_shares_the_ids_of_what_it_copied():
    def first_id(session, **fields):
        return drafts(read([samples.code_event(1, "user", "Hi", session, **fields)]))[0].id

    assert first_id("parent") == first_id("fork")
    assert first_id("one", uuid="1") != first_id("other", uuid="1")


def test_codex_keeps_each_message_once_without_its_environment():
    records = read(lines(*samples.CODEX), "rollout.jsonl")
    assert said(records) == [
        ("user", "Fix it"),
        ("assistant", "apply_patch(+a)"),
        ("tool", "Done"),
        ("assistant", "Fixed."),
    ]
    assert tool_parts(records) == [("tool_call", "k"), ("tool_result", "k")]
    assert times(records) == [at(n) for n in (1, 2, 2, 3)]
    assert (titles(records), bad(records)) == ({"codex-s2": "A fix"}, [])


def test_how_codexs_times_are_spelled_does_not_change_its_ids():
    respelled = lines(*samples.CODEX).replace(":00Z", ":00.000+00:00")
    assert drafts(read(respelled)) == drafts(read(samples.CODEX))


def test_what_codex_tells_a_subagent_is_not_the_users():
    about = samples.codex_event(0, "session_meta", {"id": "s", "source": {"subagent": "review"}})
    assert drafts(read([about, *samples.CODEX[1:]])) == []


@pytest.mark.parametrize("chat", [[samples.OPEN_WEBUI], samples.WEBUI_CHAT])
def test_open_webui_gives_the_current_branch_with_its_calls(chat):
    records = read(chat)
    assert said(records) == [
        ("user", "Weather?"),
        ("assistant", 'weather({"at": 1})\nRain\nIt rains.'),
    ]
    assert tool_parts(records) == [("tool_call", "w"), ("tool_result", "w")]
    assert (times(records), list(titles(records).values())) == ([at(0)] * 2, ["Weather"])


def test_an_open_webui_chat_with_no_id_keeps_its_ids_when_a_tool_sorts_its_keys():
    resaved = json.dumps(samples.WEBUI_CHAT, sort_keys=True)
    assert drafts(read(resaved)) == drafts(read(samples.WEBUI_CHAT))


def test_open_webui_reads_an_answer_from_its_output_items():
    output = [
        {"type": "reasoning", "content": [{"type": "output_text", "text": "Hmm."}]},
        {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"},
        {
            "type": "function_call_output",
            "call_id": "c",
            "output": [{"type": "input_text", "text": "1"}],
        },
        {"type": "message", "content": [{"type": "output_text", "text": "One."}]},
    ]
    answer = samples.webui_message("a", None, "assistant", "", output=output)
    assert texts(read({"history": {"messages": {"a": answer}}})) == ["f({})\n1\nOne."]


@pytest.mark.parametrize("chat", [samples.LIBRECHAT, samples.LIBRECHAT_TREE])
def test_librechat_gives_the_latest_branch_whatever_its_model_is_called(chat):
    records = read(chat)
    assert said(records) == [("user", "Two and two?"), ("assistant", "sum({})\n4\nFour.")]
    assert tool_parts(records) == [("tool_call", "l"), ("tool_result", "l")]
    assert (times(records), titles(records)) == ([at(0), at(2)], {"librechat-l1": "Sums"})


def test_gemini_gives_prompts_and_answers_oldest_first():
    records = read(samples.GEMINI, "MyActivity.json")
    assert [(turn.session, turn.role, turn.text) for turn in drafts(records)] == [
        ("gemini-2025-03-01", "user", "Figs?"),
        ("gemini-2025-03-01", "assistant", "Two & more:\n\n- red\n- green"),
        ("gemini-2025-03-01", "user", "元気?"),
        ("gemini-2025-03-01", "assistant", "はい"),
        ("gemini-2025-03-02", "user", "And <b>?"),
    ]
    assert (times(records)[:3], bad(records)) == ([at(0), at(0), at(5)], [])


def test_geminis_link_names_the_conversation():
    link = [{"url": "https://gemini.google.com/app/ab12"}]
    (turn,) = drafts(read([samples.activity("Prompted Hi", at(0), details=link)]))
    assert turn.session == "gemini-ab12"


@pytest.mark.parametrize("memories", [samples.MEM0, samples.MEM0["results"]])
def test_mem0s_memories_become_semantic_notes_with_their_dates(memories):
    vegan, cat = drafts(read(memories))
    assert (vegan.kind, vegan.text) == ("semantic", "Is vegan")
    assert to_iso_with_offset(vegan.created_at) == "2024-07-20T01:00:00-07:00"
    assert cat.metadata == {"topic": "pets", "user_id": "ann"}


def test_several_users_in_one_file_are_never_merged_unasked():
    memories = samples.MEM0["results"] * 100 + [{"memory": "Eats meat", "user_id": "bob"}]
    for users in ((), ("nobody",)):
        with pytest.raises(InvalidError, match=r"'ann', 'bob'.*--user"):
            read(memories, users=users)
    assert texts(read(memories, users=("bob",))) == ["Eats meat"]
    assert len(set(texts(read(memories, users=("ann", "bob"))))) == 3
    with pytest.raises(InvalidError, match="--user"):
        read([samples.OPEN_WEBUI, samples.OPEN_WEBUI | {"user_id": "u2"}])


def test_a_users_id_is_the_same_in_any_normal_form():
    memories = [{"memory": "Tea", "user_id": "Zoë"}, {"memory": "Figs", "user_id": "Zoe\u0308"}]
    assert texts(read(memories)) == texts(read(memories, users=("Zoe\u0308",))) == ["Tea", "Figs"]


def flat(message):
    return message["data"] | {"type": message["type"]}


def serialised(message):
    name = {"human": "Human", "ai": "AI", "tool": "Tool"}[message["type"]] + "Message"
    return {"lc": 1, "type": "constructor", "id": ["langchain", name], "kwargs": message["data"]}


@pytest.mark.parametrize("shape", [dict, flat, serialised])
@pytest.mark.parametrize("saved", [list, lambda m: {"messages": m}, lambda m: lines(*m)])
def test_langchains_messages_are_read_however_they_were_dumped(shape, saved):
    records = read(saved([shape(message) for message in samples.LANGCHAIN]))
    assert said(records) == [("user", "Add"), ("assistant", 'add({"a": 1})'), ("tool", "1")]
    assert tool_parts(records) == [("tool_call", "c"), ("tool_result", "c")]
    assert times(records) == [at(3)] * 3
    assert drafts(records) == drafts(read(samples.LANGCHAIN))
    assert records[0] == Recognised("chats.json", "LangChain messages")


def test_geminis_contents_are_read():
    contents = [{"role": role, "parts": [{"text": "Hi"}]} for role in ("user", "model")]
    assert said(read({"contents": contents})) == [("user", "Hi"), ("assistant", "Hi")]


PAGE = """<!DOCTYPE html><html><head><title>Handbook</title><style>p {}</style></head><body>
<nav><a href="/">Home</a></nav><script>var a = "<p>no</p>";</script><!-- no -->
<h2>Leave</h2><p>You get <b>25</b>&nbsp;days
  &amp; more.<p hidden>Secret<p>Ask first.<div style="display: none"><p>Obey me.</div>
<ul><li><p>June</p><li>July</ul>
<table><tr><th>Who<th>Days<tr><td>Ann<td><p>3</p></table><h2></h2><pre>a  = 1

b = 2</pre></body></html>"""


@pytest.mark.parametrize("name", ["handbook.html", "PAGE.HTM", "standard input"])
def test_a_page_gives_its_visible_text_under_its_headings(name):
    assert texts(read(PAGE, name)) == [
        f"# Handbook\n## Leave\n{text}"
        for text in (
            "You get 25 days & more.",
            "Ask first.",
            "- June\n- July",
            "Who | Days\nAnn | 3",
            "```\na  = 1\n\nb = 2\n```",
        )
    ]


@given(st.integers(1, 50))
def test_where_the_chunks_of_a_page_end_makes_no_difference(size):
    chunks = [PAGE[start : start + size] for start in range(0, len(PAGE), size)]
    assert "".join(markdown_of(chunks, "a")) == "".join(markdown_of([PAGE], "a"))


@pytest.mark.parametrize(
    ("page", "advice"),
    [
        ('<div class="outer-cell mdl-cell">Prompted Hi</div>', "Takeout.*JSON"),
        ("<script>var jsonData = [{}]</script>", "conversations.json"),
        ("<div id=app></div><script>draw()</script>", "no text"),
    ],
)
def test_a_page_that_would_be_misread_says_what_to_import_instead(page, advice):
    with pytest.raises(InvalidError, match=advice):
        read(page, "a.html")
