"""Giving a translated response its ids, and the fields that OpenAI's spec requires.

Each id holds the name of the stored answer, so that `previous_response_id` and an `item_reference`
find it with no table of their own: `resp_NAME`, and `msg_0_NAME` for its first message.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import count

from memory_service.inference.chat import Json
from memory_service.service.chat.continuing import AnswerName

_PREFIXES = {"message": "msg", "reasoning": "rs", "function_call": "fc", "custom_tool_call": "ctc"}


def answer_in_response_id(response_id: str) -> AnswerName:
    return AnswerName.parse(response_id.removeprefix("resp_"))


def answer_in_item_id(item_id: str) -> AnswerName | None:
    """Read the answer's name. None if the id is another service's, or its answer was not stored."""
    name = AnswerName.parse(item_id.split("_", 2)[-1])
    return name if name.otherwise else None


class Output:
    """The response to one request, whole or as events."""

    def __init__(self, answer: AnswerName) -> None:
        self._answer = answer
        self._ids: dict[str, str] = {}
        self._counts: Counter[str] = Counter()
        self._sequence = count()
        self._latest: Json = {}

    def response(self, response: Json) -> Json:
        self._latest = response | {
            "id": f"resp_{self._answer}",
            "store": bool(self._answer.otherwise),
            "output": [self._item(item) for item in response["output"]],
            "text": response.get("text") or {"format": {"type": "text"}},
            "usage": response.get("usage") and _usage(response["usage"]),
        }
        return self._latest

    def events(self, event: Json) -> Iterator[Json]:
        """Yield a translated event, and any that the spec has after it."""
        if "response" in event:
            event["response"] = self.response(event["response"])
        if "item" in event:
            event["item"] = self._item(event["item"])
        if "item_id" in event:
            event["item_id"] = self._ids.get(event["item_id"], event["item_id"])
        if event["type"] in ("response.output_text.delta", "response.output_text.done"):
            event.setdefault("logprobs", [])
        yield self._numbered(event)
        if event["type"] == "response.output_item.added" and event["item"]["type"] == "reasoning":
            place = {"item_id": event["item"]["id"], "output_index": event["output_index"]}
            part = {"summary_index": 0, "part": {"type": "summary_text", "text": ""}}
            yield self._numbered({"type": "response.reasoning_summary_part.added", **place, **part})

    def failure(self, body: Json) -> Iterator[Json]:
        """Yield the events that end a broken stream. Clients differ in where they look for it."""
        error = body["error"]
        yield self._numbered({**error, **body, "type": "error"})
        failed = {
            "status": "failed",
            "error": {"code": "server_error", "message": error["message"]},
        }
        yield self._numbered({"type": "response.failed", "response": self._latest | failed})

    def _numbered(self, event: Json) -> Json:
        return event | {"sequence_number": next(self._sequence)}

    def _item(self, item: Json) -> Json:
        item = {name: value for name, value in item.items() if value is not None}
        if item["id"] not in self._ids:
            prefix = _PREFIXES.get(item["type"], "item")
            self._ids[item["id"]] = f"{prefix}_{self._counts[prefix]}_{self._answer}"
            self._counts[prefix] += 1
        if item["type"] == "reasoning":  # a stream has it as a summary, so the whole does too
            item.pop("role", None)
            words = [{"type": "summary_text", "text": p["text"]} for p in item.pop("content", ())]
            item["summary"] = item.get("summary") or words
        return item | {"id": self._ids[item["id"]]}


def _usage(usage: Json) -> Json:
    def details(name: str, *required: str) -> Json:
        given = {k: v for k, v in (usage.get(name) or {}).items() if v is not None}
        return {name: dict.fromkeys(required, 0) | given}

    return {
        **{name: usage[name] for name in ("input_tokens", "output_tokens", "total_tokens")},
        **details("input_tokens_details", "cached_tokens", "cache_write_tokens"),
        **details("output_tokens_details", "reasoning_tokens"),
    }
