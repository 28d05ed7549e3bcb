"""Writes gemini.json and langchain.json with those SDKs, which the tests do not install.

pip install google-genai langchain-core && python tests/domain/messages/samples/write.py
"""

import json
from importlib.metadata import version
from pathlib import Path

from google.genai import types as g
from langchain_core import messages as lc
from langchain_core.load import dumpd

ASKED, LOOKING, RAIN, ANSWER = "Rain here?", "Looking.", "Rain all day", "Take a coat."
ARGUMENTS = {"city": "Porto"}


def gemini():
    photo = g.Part.from_bytes(data=b"\x89PNG", mime_type="image/png")
    call = g.Part(function_call=g.FunctionCall(name="weather", args=ARGUMENTS, id="c1"))
    call.thought_signature = b"signed"
    answer = g.Part.from_function_response(name="weather", response={"output": RAIN})
    thought = g.Part(text="Private thoughts", thought=True)
    loop = [
        g.UserContent([g.Part(text=ASKED), photo]),
        g.ModelContent([thought, g.Part(text=LOOKING), call]),
        g.UserContent([answer]),
        g.ModelContent(ANSWER),
    ]
    code = g.Part.from_executable_code(code="print(6 * 7)", language="PYTHON")
    printed = g.Part.from_code_execution_result(outcome="OUTCOME_OK", output="Found 42")
    hosted = [g.ModelContent([code, printed, g.Part(text=ANSWER)])]
    forms = {
        "snake_case": lambda content: content.model_dump(mode="json", exclude_none=True),
        "camelCase": lambda each: each.model_dump(mode="json", by_alias=True, exclude_none=True),
        "with_nulls": lambda content: content.model_dump(mode="json"),
    }
    return forms, loop, hosted


def langchain():
    photo = {"type": "image", "base64": "iVBORw==", "mime_type": "image/png"}
    content = [
        {"type": "thinking", "thinking": "Private thoughts", "signature": "c2lnbmVk"},
        {"type": "text", "text": LOOKING},
        {"type": "tool_use", "id": "c1", "name": "weather", "input": {}},  # as it is streamed
    ]
    calls = [{"name": "weather", "args": ARGUMENTS, "id": "c1"}]
    loop = [
        lc.HumanMessage([{"type": "text", "text": ASKED}, photo], id="lc-1"),
        lc.AIMessage(content, tool_calls=calls, id="lc-2"),
        lc.ToolMessage(RAIN, tool_call_id="c1"),
        lc.AIMessageChunk(ANSWER),
    ]
    blocks = [
        {"type": "server_tool_call", "id": "s1", "name": "web_search", "args": {"query": "6 * 7"}},
        {"type": "server_tool_result", "tool_call_id": "s1", "status": "success"},
        {"type": "text", "text": ANSWER},
    ]
    blocks[1]["output"] = "Found 42"
    forms = {"plain": lambda m: m.model_dump(), "to_dict": lc.message_to_dict, "dumpd": dumpd}
    return forms, loop, [lc.AIMessage(content_blocks=blocks)]


for make, package in ((gemini, "google-genai"), (langchain, "langchain-core")):
    forms, loop, hosted = make()
    samples = {
        "made_with": f"{package} {version(package)}",
        "loop": {name: list(map(dump, loop)) for name, dump in forms.items()},
        "hosted": {name: list(map(dump, hosted)) for name, dump in forms.items()},
    }
    Path(__file__).with_name(f"{make.__name__}.json").write_text(json.dumps(samples) + "\n")
