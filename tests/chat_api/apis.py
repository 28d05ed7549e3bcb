"""The three chat APIs behind one interface, each through its maker's SDK.

The SDKs check every answer and event against their own types.
"""

import json
from dataclasses import dataclass

import anthropic
import httpx2
import openai

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
PIXEL = "iVBORw0KGgo="
IMAGE_URL = f"data:image/png;base64,{PIXEL}"


@dataclass
class Answer:
    """`calls` are triples of an id, a name and arguments. `turns` go back into the history."""

    text: str
    calls: list
    reasoning: str
    usage: tuple
    turns: list
    raw: object


class Api:
    def __init__(self, live, space, key="unused", path="", **options):
        self.responses = []
        hooks = {"response": [self.responses.append]}
        self.client = self.client_class(
            base_url=live.url + space.path + path,
            api_key=key,
            http_client=httpx2.Client(trust_env=False, verify=False, event_hooks=hooks),
            **{"max_retries": 0, "_strict_response_validation": True, **options},
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.close()

    @property
    def headers(self):
        return self.responses[-1].headers

    def ask(self, history, stream=False, *, system=None, tools=False, model="any", **fields):
        history = [{"role": "user", "content": history}] if isinstance(history, str) else history
        fields |= {"tools": [self.tool]} if tools else {}
        return self.send(history, stream, system, {"model": model, **fields})


class Completions(Api):
    sdk, client_class, route = openai, openai.OpenAI, "/chat/completions"
    tool = {"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}  # noqa: RUF012

    def send(self, history, stream, system, fields):
        fields["messages"] = [{"role": "system", "content": system}] * bool(system) + history
        if stream:
            options = {"include_usage": True}
            with self.client.chat.completions.stream(**fields, stream_options=options) as events:
                whole = events.get_final_completion()
        else:
            whole = self.client.chat.completions.create(**fields)
        said, usage = whole.choices[0].message, whole.usage
        calls = [
            (c.id, c.function.name, json.loads(c.function.arguments)) for c in said.tool_calls or ()
        ]
        reasoning = getattr(said, "reasoning_content", "")
        tokens = usage.prompt_tokens, usage.completion_tokens
        return Answer(said.content or said.refusal or "", calls, reasoning, tokens, [said], whole)

    def results(self, answer, *texts):
        pairs = zip(answer.calls, texts, strict=True)
        return [{"role": "tool", "tool_call_id": call[0], "content": text} for call, text in pairs]

    def with_image(self, text):
        image = {"type": "image_url", "image_url": {"url": IMAGE_URL}}
        return {"role": "user", "content": [{"type": "text", "text": text}, image]}


class Responses(Api):
    sdk, client_class, route = openai, openai.OpenAI, "/responses"
    tool = {"type": "function", "name": "weather", "parameters": SCHEMA, "strict": False}  # noqa: RUF012

    def send(self, history, stream, system, fields):
        fields |= {"input": history} | ({"instructions": system} if system else {})
        if stream:
            with self.client.responses.stream(**fields) as events:
                whole = events.get_final_response()
        else:
            whole = self.client.responses.create(**fields)
        items = whole.output
        calls = [
            (i.call_id, i.name, json.loads(i.arguments)) for i in items if i.type == "function_call"
        ]
        parts = [part for item in items if item.type == "message" for part in item.content]
        text = "".join(part.refusal if part.type == "refusal" else part.text for part in parts)
        reasoning = "".join(p.text for i in items if i.type == "reasoning" for p in i.summary)
        tokens = whole.usage.input_tokens, whole.usage.output_tokens
        return Answer(text, calls, reasoning, tokens, items, whole)

    def results(self, answer, *texts):
        pairs = zip(answer.calls, texts, strict=True)
        return [{"type": "function_call_output", "call_id": c[0], "output": t} for c, t in pairs]

    def with_image(self, text):
        image = {"type": "input_image", "image_url": IMAGE_URL, "detail": "auto"}
        return {"role": "user", "content": [{"type": "input_text", "text": text}, image]}


class Messages(Api):
    sdk, client_class, route = anthropic, anthropic.Anthropic, "/v1/messages"
    tool = {"name": "weather", "input_schema": SCHEMA}  # noqa: RUF012

    def send(self, history, stream, system, fields):
        fields |= {"messages": history, "max_tokens": 2000} | ({"system": system} if system else {})
        if stream:
            with self.client.messages.stream(**fields) as events:
                whole = events.get_final_message()
        else:
            whole = self.client.messages.create(**fields)
        blocks = whole.content
        calls = [
            (block.id, block.name, block.input) for block in blocks if block.type == "tool_use"
        ]
        text = "".join(block.text for block in blocks if block.type == "text")
        reasoning = "".join(block.thinking for block in blocks if block.type == "thinking")
        tokens = whole.usage.input_tokens, whole.usage.output_tokens
        return Answer(
            text, calls, reasoning, tokens, [{"role": "assistant", "content": blocks}], whole
        )

    def results(self, answer, *texts):
        pairs = zip(answer.calls, texts, strict=True)
        blocks = [{"type": "tool_result", "tool_use_id": c[0], "content": t} for c, t in pairs]
        return [{"role": "user", "content": blocks}]

    def with_image(self, text):
        source = {"type": "base64", "media_type": "image/png", "data": PIXEL}
        content = [{"type": "text", "text": text}, {"type": "image", "source": source}]
        return {"role": "user", "content": content}


APIS = (Completions, Responses, Messages)
