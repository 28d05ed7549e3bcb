"""Two conversations, in the shape of every framework and as its own SDK writes them.

`LOOPS` is a question with a photo, a tool's call and result, and an answer. `HOSTED` is an answer
for which the provider ran a tool itself.
"""

import json
from pathlib import Path

from anthropic import types as claude
from openai.types import chat, responses

ASKED, LOOKING, RAIN, ANSWER = "Rain here?", "Looking.", "Rain all day", "Take a coat."
ARGUMENTS = {"city": "Porto"}
PHOTO = "data:image/png;base64,iVBORw=="


def _dumped(*messages):
    return [m if isinstance(m, dict) else m.model_dump(mode="json") for m in messages]


def _output(text, item_id):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    fields = {"type": "message", "role": "assistant", "status": "completed"}
    return responses.ResponseOutputMessage(id=item_id, content=content, **fields)


def _claude(*content):
    usage = {"input_tokens": 1, "output_tokens": 1}
    fields = {"type": "message", "role": "assistant", "model": "claude", "usage": usage}
    return claude.Message(id=f"msg_{len(content)}", content=content, **fields)


_function = {"name": "weather", "arguments": json.dumps(ARGUMENTS)}
_image = {"type": "base64", "media_type": "image/png", "data": "iVBORw=="}
_page = {"type": "web_search_result", "title": "Found 42", "url": "https://example.com"}

LOOPS = {
    "openai-chat": _dumped(
        chat.ChatCompletionUserMessageParam(
            role="user",
            content=[
                {"type": "text", "text": ASKED},
                {"type": "image_url", "image_url": {"url": PHOTO}},
            ],
        ),
        chat.ChatCompletionMessage(
            role="assistant",
            content=f"<think>Private thoughts</think>\n\n{LOOKING}",
            tool_calls=[{"id": "c1", "type": "function", "function": _function}],
        ),
        chat.ChatCompletionToolMessageParam(role="tool", tool_call_id="c1", content=RAIN),
        chat.ChatCompletionMessage(role="assistant", content=ANSWER),
    ),
    "openai-responses": _dumped(
        responses.EasyInputMessage(
            role="user",
            content=[
                {"type": "input_text", "text": ASKED},
                {"type": "input_image", "image_url": PHOTO, "detail": "auto"},
            ],
        ),
        responses.ResponseReasoningItem(
            id="rs_1",
            type="reasoning",
            summary=[{"type": "summary_text", "text": "Private thoughts"}],
            encrypted_content="c2lnbmVk",
        ),
        _output(LOOKING, "msg_1"),
        responses.ResponseFunctionToolCall(
            type="function_call", id="fc_1", call_id="c1", **_function
        ),
        responses.response_input_item.FunctionCallOutput(
            type="function_call_output", call_id="c1", output=RAIN
        ),
        _output(ANSWER, "msg_2"),
    ),
    "anthropic": _dumped(
        {
            "role": "user",
            "content": [
                claude.TextBlockParam(type="text", text=ASKED),
                claude.ImageBlockParam(type="image", source=_image),
            ],
        },
        _claude(
            claude.ThinkingBlock(type="thinking", thinking="Private thoughts", signature="c2ln"),
            claude.TextBlock(type="text", text=LOOKING),
            claude.ToolUseBlock(type="tool_use", id="c1", name="weather", input=ARGUMENTS),
        ),
        {
            "role": "user",
            "content": [
                claude.ToolResultBlockParam(type="tool_result", tool_use_id="c1", content=RAIN)
            ],
        },
        _claude(claude.TextBlock(type="text", text=ANSWER)),
    ),
}
HOSTED = {
    "openai-responses": _dumped(
        responses.ResponseCodeInterpreterToolCall(
            type="code_interpreter_call",
            id="ci_1",
            container_id="box",
            status="completed",
            code="print(6 * 7)",
            outputs=[{"type": "logs", "logs": "Found 42"}],
        ),
        _output(ANSWER, "msg_3"),
    ),
    "anthropic": _dumped(
        _claude(
            claude.ServerToolUseBlock(
                type="server_tool_use", id="s1", name="web_search", input={"query": "6 * 7"}
            ),
            claude.WebSearchToolResultBlock(
                type="web_search_tool_result",
                tool_use_id="s1",
                content=[{**_page, "encrypted_content": "c2lnbmVk"}],
            ),
            claude.TextBlock(type="text", text=ANSWER),
        )
    ),
}
for _file in sorted(Path(__file__).with_name("samples").glob("*.json")):
    _samples = json.loads(_file.read_bytes())
    LOOPS |= {f"{_file.stem}-{form}": each for form, each in _samples["loop"].items()}
    HOSTED |= {f"{_file.stem}-{form}": each for form, each in _samples["hosted"].items()}
