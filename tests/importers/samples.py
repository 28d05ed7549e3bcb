"""One small file of each format, written from its producer's source or from public accounts."""

import html
import json

NO_PARENT = "00000000-0000-4000-8000-000000000000"


def at(minute):
    return f"2025-03-01T09:{minute:02}:00Z"


def node(parent, role, content, time=None, *, metadata=None, name=None, **fields):
    content = {"content_type": "text", "parts": [content]} if isinstance(content, str) else content
    message = {"author": {"role": role, "name": name}, "content": content, "create_time": time}
    return {"parent": parent, "message": message | {"metadata": metadata} | fields}


def chatgpt(*nodes):
    """A conversation of nodes that follow each other, given without their parents."""
    mapping = {str(n): node(str(n - 1), *a, **fields) for n, (*a, fields) in enumerate(nodes)}
    return {"id": "c", "mapping": mapping, "current_node": str(len(nodes) - 1)}


PICTURE = {"parts": [{"content_type": "image_asset_pointer"}, "What is this?"]}
HIDDEN = {"is_visually_hidden_from_conversation": True}
SEARCH = {"content_type": "code", "text": '{"search_query": [{"q": "cats"}]}'}
CHATGPT = {
    "conversation_id": "c1",
    "title": "A picture",
    "create_time": 1700000000,
    "current_node": "answer",
    "mapping": {
        "answer": node("found", "assistant", "A cat. \ue200cite\ue202turn0a1\ue201", 1700000060.5),
        "root": {"parent": None, "message": None},
        "hidden": node("root", "system", "x", metadata=HIDDEN),
        "question": node("hidden", "user", PICTURE),
        "thoughts": node("question", "assistant", {"content_type": "thoughts"}),
        "search": node("thoughts", "assistant", SEARCH, recipient="web.run"),
        "found": node("search", "tool", "Cats purr.", name="web.run"),
        "retried": node("question", "assistant", "A dog."),
    },
}

CLAUDE = {
    "uuid": "c2",
    "name": "Shortening",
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
                {"type": "tool_result", "name": "artifacts", "content": [{"text": "OK"}]},
            ],
        },
    ],
}


def claude_message(own_id, parent, sender, minute, *blocks):
    blocks = blocks or [{"type": "text", "text": own_id}]
    fields = {"uuid": own_id, "parent_message_uuid": parent, "sender": sender}
    return fields | {"created_at": at(minute), "text": "", "content": list(blocks)}


CLAUDE_EDITED = {
    "uuid": "c3",
    "chat_messages": [
        claude_message("hi", NO_PARENT, "human", 0, {"type": "voice_note", "text": "Dictated"}),
        claude_message("hello", "hi", "assistant", 0),
        claude_message("edited", "hello", "human", 5),
        claude_message("original", "hello", "human", 1),
        claude_message("old answer", "original", "assistant", 1),
        claude_message(
            "new answer",
            "edited",
            "assistant",
            5,
            {"type": "tool_use", "name": "web_search", "input": {"query": "figs"}},
            {"type": "tool_result", "content": [{"type": "knowledge", "title": "Figs"}]},
            {"type": "tool_use", "name": "create_file", "input": {"path": "a", "file_text": "Jam"}},
        ),
    ],
}
CLAUDE_MEMORIES = {
    "conversations_memory": "**Work context**\n\nRuns a bakery.\n\n**Top of mind**\n\nRye.",
    "project_memories": {"p1": "Opens in May."},
    "memory_files": [{"path": "/a.md", "content": "---\nname: a\n---\n- Has a cat"}],
    "account_uuid": "u1",
}


def code_event(number, kind, content, session="s1", **fields):
    message = {"role": kind, "content": content}
    own_id = f"{number:08}-0000-4000-8000-000000000000"
    event = {"type": kind, "uuid": own_id, "sessionId": session, "timestamp": at(number % 60)}
    return event | {"message": message} | fields


CLAUDE_CODE = [
    {"type": "file-history-snapshot", "messageId": "m", "snapshot": {}, "isSnapshotUpdate": False},
    {"type": "custom-title", "customTitle": "Ports", "sessionId": "s1"},
    code_event(1, "user", "Caveat: not the user's", isMeta=True),
    code_event(2, "user", "<command-name>/clear</command-name>\n<command-args></command-args>"),
    code_event(3, "user", "<local-command-stdout>I am vegan.</local-command-stdout>"),
    code_event(4, "user", "<system-reminder>Be brief.</system-reminder>\nWhich port is free?"),
    code_event(5, "assistant", [{"type": "thinking", "thinking": "Hmm."}]),
    code_event(6, "assistant", [{"type": "tool_use", "id": "t1", "name": "Bash", "input": {}}]),
    code_event(7, "user", "You are a subagent.", isSidechain=True),
    code_event(8, "user", [{"type": "tool_result", "tool_use_id": "t1", "content": "8080"}]),
    code_event(9, "attachment", None, attachment={"type": "queued_command", "prompt": "Not 80."}),
    code_event(10, "attachment", None, attachment={"type": "hook_additional_context"}),
    code_event(11, "user", "A task ended.", origin={"kind": "task-notification"}),
    code_event(12, "assistant", [{"type": "text", "text": "8080 is."}]),
    code_event(13, "user", "We looked for a port.", isCompactSummary=True),
    code_event(14, "user", [{"type": "text", "text": "[Request interrupted by user]"}]),
    {"type": "ai-title", "aiTitle": "Finding a port", "sessionId": "s1"},
    {"type": "an-event-of-next-year"},
]


def codex_event(minute, kind, payload):
    return {"timestamp": at(minute), "type": kind, "payload": payload}


def codex_message(minute, role, *texts):
    kind = "output_text" if role == "assistant" else "input_text"
    content = [{"type": kind, "text": text} for text in texts]
    return codex_event(
        minute, "response_item", {"type": "message", "role": role, "content": content}
    )


CODEX_CALL = {"type": "custom_tool_call", "name": "apply_patch", "input": "+a", "call_id": "k"}
CODEX_OUTPUT = {"type": "custom_tool_call_output", "output": "Done", "call_id": "k"}
CODEX = [
    codex_event(0, "session_meta", {"id": "s2", "cwd": "/project", "source": "cli"}),
    codex_message(0, "developer", "You may write files."),
    codex_message(
        0,
        "user",
        "# AGENTS.md instructions for /project\n\n<INSTRUCTIONS>\nBe brief.\n</INSTRUCTIONS>",
        "<environment_context>\n<cwd>/project</cwd>\n</environment_context>",
    ),
    codex_message(
        1, "user", "# Context from my IDE setup:\na.py\n## My request for Codex:\nFix it"
    ),
    codex_event(1, "event_msg", {"type": "user_message", "message": "Fix it"}),
    codex_event(2, "response_item", {"type": "reasoning", "encrypted_content": "x"}),
    codex_event(2, "response_item", CODEX_CALL),
    codex_event(2, "response_item", CODEX_OUTPUT),
    codex_event(3, "event_msg", {"type": "agent_message", "message": "Fixed."}),
    codex_message(3, "assistant", "Fixed."),
    codex_event(4, "event_msg", {"type": "thread_name_updated", "thread_name": "A fix"}),
    codex_event(5, "compacted", {"message": "A summary"}),
]


def webui_message(own_id, parent, role, content, **fields):
    fields |= {"id": own_id, "parentId": parent, "role": role, "content": content}
    return fields | {"timestamp": 1740819600}


def escaped(value):
    return html.escape(json.dumps(value))


WEBUI_ANSWER = (
    '<details type="reasoning" done="true">\n<summary>Thought</summary>\n> Hmm.\n</details>\n'
    f'<details type="tool_calls" done="true" id="w" name="weather" arguments="{escaped({"at": 1})}"'
    f' result="{escaped("Rain")}">\n<summary>Tool Executed</summary>\n</details>\nIt rains.'
)
WEBUI_MESSAGES = [
    webui_message("q", None, "user", "Weather?"),
    webui_message("a", "q", "assistant", WEBUI_ANSWER),
    webui_message("retry", "q", "assistant", "Sun."),
]
WEBUI_CHAT = {
    "id": "",
    "title": "Weather",
    "history": {"currentId": "a", "messages": {m["id"]: m for m in WEBUI_MESSAGES}},
    "messages": WEBUI_MESSAGES[:2],
}
OPEN_WEBUI = {"id": "w1", "user_id": "u1", "chat": WEBUI_CHAT}


def libre_message(own_id, parent, sender, minute, **fields):
    by_user = sender == "Ann"
    fields = {"text": own_id, "createdAt": at(minute), "isCreatedByUser": by_user} | fields
    return {"messageId": own_id, "parentMessageId": parent, "sender": sender} | fields


LIBRE_PARTS = [
    {"type": "think", "think": "Hmm."},
    {"type": "tool_call", "tool_call": {"id": "l", "name": "sum", "args": "{}", "output": "4"}},
    {"type": "text", "text": "Four. \ue202turn0search1"},
]
LIBRE_MESSAGES = [
    libre_message("Two and two?", "00000000-0000-0000-0000-000000000000", "Ann", 0),
    libre_message("Five.", "Two and two?", "Maths Tutor", 1),
    libre_message("retry", "Two and two?", "Maths Tutor", 2, text="", content=LIBRE_PARTS),
]
LIBRECHAT = {"conversationId": "l1", "title": "Sums", "messages": LIBRE_MESSAGES}
LIBRECHAT_TREE = {
    "conversationId": "l1",
    "title": "Sums",
    "messagesTree": [LIBRE_MESSAGES[0] | {"children": LIBRE_MESSAGES[1:]}],
}


def activity(title, time, answer=None, header="Gemini Apps", **fields):
    answers = {"safeHtmlItem": [{"html": answer}]} if answer else {}
    return {"header": header, "title": title, "time": time, "products": [header]} | answers | fields


GEMINI = [
    activity("Prompted And <b>?", "2025-03-02T08:00:00.120Z"),
    activity("Searched for figs", at(7), header="Search"),
    activity("Used Gemini Apps", at(6)),
    activity("送信したメッセージ: 元気?", at(5), "<p>はい</p>", header="Gemini アプリ"),
    activity(
        "Prompted\xa0Figs?", at(0), "<p>Two &amp; more:</p><ul><li>red</li><li>green</li></ul>"
    ),
]

MEM0 = {
    "results": [
        {
            "id": "m1",
            "memory": "Is vegan",
            "user_id": "ann",
            "created_at": "2024-07-20T01:00-07:00",
        },
        {"id": "m2", "memory": "Has a cat", "user_id": "ann", "metadata": {"topic": "pets"}},
    ]
}

LANGCHAIN_CALL = {"name": "add", "args": {"a": 1}, "id": "c", "type": "tool_call"}
LANGCHAIN = [
    {"type": "human", "data": {"content": "Add", "additional_kwargs": {"created_at": at(3)}}},
    {"type": "ai", "data": {"content": "", "tool_calls": [LANGCHAIN_CALL]}},
    {"type": "tool", "data": {"content": "1", "tool_call_id": "c"}},
]

TRANSCRIPTS = [CLAUDE_CODE, CODEX]
EVERY_FORMAT = {
    "chatgpt": CHATGPT,
    "claude": CLAUDE,
    "claude edited": CLAUDE_EDITED,
    "claude memories": CLAUDE_MEMORIES,
    "claude code": CLAUDE_CODE,
    "codex": CODEX,
    "open webui": OPEN_WEBUI,
    "open webui alone": WEBUI_CHAT,
    "librechat": LIBRECHAT,
    "librechat tree": LIBRECHAT_TREE,
    "gemini": GEMINI,
    "mem0": MEM0,
    "langchain": LANGCHAIN,
}
