"""An OpenAI-compatible server on loopback that answers from a script, and records what it is sent.

with scripted_llm() as llm:
    llm.script(Refusal(429), "Hello.")   # one answer a request, and then `llm.otherwise`
    service = start(**llm.settings)
"""

import json
import re
import select
import threading
from collections import deque
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "scripted-llm-key"
USAGE = {"prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18}


@dataclass(frozen=True)
class Reply:
    """`calls` are pairs of a tool's name and its arguments. A stream sends a word a chunk; it
    stops after `hold_after` chunks until `release` is set, and breaks after `break_after`.
    """

    text: str | None = None
    calls: tuple = ()
    finish_reason: str | None = None
    hold_after: int | None = None
    break_after: int | None = None
    reasoning: str | None = None
    refusal: str | None = None


@dataclass(frozen=True)
class Refusal:
    status: int
    message: str = "Refused."
    code: str | None = None
    retry_after: int | None = None


@dataclass(frozen=True)
class Raw:
    """A body that need not be what OpenAI would send."""

    body: str
    status: int = 200
    content_type: str = "application/json"
    retry_after: int | None = None


def events(*bodies, named=False):
    """A stream of these server-sent events. With `named`, each is named after its type."""
    lines = (f"event: {b['type']}\n" if named else "" for b in bodies)
    text = "".join(
        f"{name}data: {json.dumps(b)}\n\n" for name, b in zip(lines, bodies, strict=True)
    )
    return Raw(text, content_type="text/event-stream")


STALL = object()  # no answer until `release` is set, or the caller hangs up
TOO_LONG = Refusal(
    400,
    "This model's maximum context length is 2048 tokens. However, you requested more.",
    "context_length_exceeded",
)


class ScriptedLlm(ThreadingHTTPServer):
    """An answer is one of the above, a string, or a function from the request to an answer."""

    request_queue_size = 128  # past the default of 5, callers that come at once are dropped

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.settings = {"llm_model": "openai/scripted", "llm_api_base": self.url}
        self.settings["llm_api_key"] = KEY
        self.reset()

    def reset(self):
        self.answers, self.otherwise = deque(), "Noted."
        self.requests, self.headers = [], []
        self.release, self.hung_up = threading.Event(), threading.Event()

    def script(self, *answers):
        self.answers.extend(answers)

    @property
    def prompts(self):
        """The text of each request's messages."""
        return [prompt_of(request) for request in self.requests]

    def handle_error(self, request, client_address):
        self.hung_up.set()


def prompt_of(request):
    contents = [message.get("content") or "" for message in request["messages"]]
    return "\n".join(c if isinstance(c, str) else json.dumps(c) for c in contents)


@contextmanager
def scripted_llm():
    with ScriptedLlm() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.release.set()
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        llm, self.close_connection = self.server, True
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        llm.headers.append({name.lower(): value for name, value in self.headers.items()})
        llm.requests.append(request)
        answer = llm.answers.popleft() if llm.answers else llm.otherwise
        answer = answer(request) if callable(answer) else answer
        match Reply(answer) if isinstance(answer, str) else answer:
            case Reply() as reply if request.get("stream"):
                self._stream(reply, request)
            case Reply() as reply:
                self._send(Raw(json.dumps(_completion(reply, request))))
            case Refusal(status, message, code, retry_after):
                error = {"message": message, "type": "scripted_error", "param": None, "code": code}
                self._send(Raw(json.dumps({"error": error}), status, retry_after=retry_after))
            case Raw() as raw:
                self._send(raw)
            case _:
                self._stall(llm.release, llm.hung_up)

    def log_message(self, *_):
        pass

    def _stall(self, release, hung_up):
        while not release.is_set():
            if select.select([self.connection], [], [], 0.02)[0]:  # all that can follow is the end
                hung_up.set()
                return

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in {"Connection": "close", **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _send(self, raw):
        body = raw.body.encode()
        about = {"Content-Type": raw.content_type, "Content-Length": len(body)}
        self._begin(
            raw.status, about | ({"Retry-After": raw.retry_after} if raw.retry_after else {})
        )
        self.wfile.write(body)

    def _stream(self, reply, request):
        self._begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for number, event in enumerate([*map(json.dumps, _chunks(reply, request)), "[DONE]"]):
            if number == reply.break_after:
                return
            if number == reply.hold_after:
                self._stall(self.server.release, self.server.hung_up)
            data = f"data: {event}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")


def _envelope(kind, request, **fields):
    head = {"id": "chatcmpl-1", "object": kind, "created": 1_700_000_000}
    return {**head, "model": request["model"], **fields}


def _calls(reply, request):
    return [
        {
            "id": f"call_{len(request['messages'])}_{number}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(arguments)},
        }
        for number, (name, arguments) in enumerate(reply.calls)
    ]


def _finish_reason(reply):
    return reply.finish_reason or ("tool_calls" if reply.calls else "stop")


def _beside_the_text(reply):
    fields = {"reasoning_content": reply.reasoning, "refusal": reply.refusal}
    return {name: value for name, value in fields.items() if value}


def _completion(reply, request):
    message = {"role": "assistant", "content": reply.text}
    message |= _beside_the_text(reply)
    if reply.calls:
        message["tool_calls"] = _calls(reply, request)
    choice = {"index": 0, "message": message, "finish_reason": _finish_reason(reply)}
    return _envelope("chat.completion", request, choices=[choice], usage=USAGE)


def _chunks(reply, request):
    texts = _beside_the_text(reply) | {"content": reply.text or ""}
    deltas = [{name: w} for name, text in texts.items() for w in re.findall(r"\s*\S+|\s+", text)]
    for index, call in enumerate(_calls(reply, request)):
        name, arguments = call["function"].values()
        pieces = [{**call, "function": {"name": name, "arguments": arguments[:3]}}]
        pieces += [{"function": {"arguments": arguments[3:]}}]
        deltas += [{"tool_calls": [{"index": index, **piece}]} for piece in pieces]
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    choices.append({"index": 0, "delta": {}, "finish_reason": _finish_reason(reply)})
    choices[0]["delta"]["role"] = "assistant"
    for choice in choices:
        yield _envelope("chat.completion.chunk", request, choices=[choice])
    if (request.get("stream_options") or {}).get("include_usage"):
        yield _envelope("chat.completion.chunk", request, choices=[], usage=USAGE)
