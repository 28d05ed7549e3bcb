import json
from base64 import urlsafe_b64encode
from random import Random

import pytest

from memory_service.service.originals import redact_original
from memory_service.text.redaction import Redactor
from tests.domain.messages.conversations import HOSTED, LOOPS

SECRET, GONE = "ghp_" + "aB3dE5gH7j" * 3 + "K9mN1p", "[REDACTED:token]"
REDACTOR = Redactor(secrets=True, pii=True)
ANSWER = {"type": "text", "text": "Done."}


def redacted(message):
    return redact_original(message, REDACTOR)[0]


def test_a_message_with_no_secret_is_unchanged():
    for message in (m for each in (*LOOPS.values(), *HOSTED.values()) for m in each):
        assert redact_original(message, REDACTOR) == (message, 0)


@pytest.mark.parametrize(
    "thought",
    [
        {"type": "thinking", "thinking": SECRET, "signature": "c2ln"},
        {"text": SECRET, "thought": True, "thoughtSignature": "c2ln"},
        {"type": "reasoning", "text": SECRET, "providerOptions": {"anthropic": {"signature": "c"}}},
        {"type": "reasoning", "reasoning": SECRET, "extras": {"signature": "c2ln"}},
    ],
)
def test_signed_reasoning_with_a_secret_is_dropped_whole(thought):
    clean = {"type": "thinking", "thinking": "Fine.", "signature": "c2ln"}
    message = {"role": "assistant", "content": [thought, clean, ANSWER]}
    assert redacted(message) == {"role": "assistant", "content": [clean, ANSWER]}


def test_a_reasoning_item_with_a_secret_keeps_only_its_place():
    summary = [{"type": "summary_text", "text": SECRET}]
    item = {"type": "reasoning", "id": "rs_1", "summary": summary}
    assert redacted(item)["summary"] == [{"type": "summary_text", "text": GONE}]
    assert redacted(item | {"encrypted_content": "c2ln"}) == item | {"summary": []}


def test_a_signed_call_is_redacted_and_loses_only_its_signature():
    def call(secret):
        return {"functionCall": {"name": "mail", "args": {"body": secret, "signature": "Ann"}}}

    message = {"role": "model", "parts": [call(SECRET) | {"thoughtSignature": "c2ln"}]}
    assert redacted(message) == {"role": "model", "parts": [call(GONE)]}


def test_arguments_stay_valid_json():
    item = {"type": "function_call", "arguments": '{"password": 12345678, "n": null}'}
    assert json.loads(redacted(item)["arguments"]) == {"password": "[REDACTED:password]", "n": None}


def test_bytes_that_happen_to_look_like_a_key_are_left_alone():
    noise = urlsafe_b64encode(Random(0).randbytes(3000)).decode()
    data = f"{noise}-sk-{noise}"
    assert REDACTOR.text(data)[1] > 0
    parts = [{"inlineData": {"data": data}}, {"url": f"data:image/png;base64,{data}"}]
    assert redacted({"parts": parts}) == {"parts": parts}


@pytest.mark.parametrize("field", ["data", "signature", "result", SECRET])
@pytest.mark.parametrize("secret", [SECRET, SECRET + "x7Q" * 100])
def test_a_secret_cannot_pass_for_encoded_bytes(field, secret):
    block = {"type": "tool_use", "input": {field: secret}}
    assert SECRET not in json.dumps(redacted({"role": "assistant", "content": [block]}))
