"""Gemini's parts. Its REST API spells their keys in camelCase, and its Python SDK in snake_case."""

import re

from memory_service.domain.errors import InvalidError
from memory_service.domain.messages.content import media_label, read_hosted_output
from memory_service.domain.messages.pieces import (
    Json,
    Piece,
    an_object,
    as_text,
    attachment,
    call,
    first_of,
    objects,
    prose,
    result,
    string,
    tool_name,
)

_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_CODE_TOOL = "code_execution"
# These say how to treat a part, and are not its content.
_OPTION = re.compile(r"thought|thought_signature|media_\w+|\w+_metadata")


def read_part(part: Json, field: str) -> list[Piece]:
    """Read a part, which has no `type`: the key that it holds says what it is."""
    if part.get("thought"):
        return []
    given = [name for name, value in part.items() if value is not None]
    return [piece for name in given for piece in _read_key(part, name, field)]


def _read_key(part: Json, name: str, field: str) -> list[Piece]:
    key, place = _snake_case(name), f"{field}.{name}"
    if key == "text":
        return prose(string(part, name, field))
    if _OPTION.fullmatch(key):
        return []
    if key not in _READERS:
        raise InvalidError(
            f"{place} is not a kind of part that can be read. Put the words in `text`.", field=place
        )
    body = {_snake_case(k): value for k, value in an_object(part[name], place).items()}
    return _READERS[key](body, place)


def _file(body: Json, _field: str) -> list[Piece]:
    return [attachment(media_label(body.get("mime_type")), first_of(body, "data", "file_uri"))]


def _transcription(body: Json, field: str) -> list[Piece]:
    return prose(string(body, "text", field))


def _function_call(body: Json, field: str) -> list[Piece]:
    return [call(tool_name(body, field), body.get("args"), string(body, "id", field))]


def _function_response(body: Json, field: str) -> list[Piece]:
    response = body.get("response")
    files = [piece for each in objects(body, "parts", field) for piece in read_part(*each)]
    failed = isinstance(response, dict) and bool(response.get("error"))
    call_id, tool = string(body, "id", field), string(body, "name", field)
    return [result(prose(as_text(response)) + files, call_id, tool, failed=failed)]


def _code(body: Json, field: str) -> list[Piece]:
    arguments = {"language": body.get("language"), "code": body.get("code")}
    return [call(_CODE_TOOL, arguments, string(body, "id", field))]


def _code_result(body: Json, field: str) -> list[Piece]:
    failed = body.get("outcome") in ("OUTCOME_FAILED", "OUTCOME_DEADLINE_EXCEEDED")
    printed = prose(string(body, "output", field))
    return [result(printed, string(body, "id", field), _CODE_TOOL, failed=failed)]


def _hosted_call(body: Json, field: str) -> list[Piece]:
    return [call(_hosted_tool(body), body.get("args"), string(body, "id", field))]


def _hosted_response(body: Json, field: str) -> list[Piece]:
    returned = read_hosted_output(body.get("response"))
    return [result(returned, string(body, "id", field), _hosted_tool(body))]


def _hosted_tool(body: Json) -> str:
    return str(body.get("tool_type") or body.get("tool_name") or "tool").lower()


def _snake_case(name: str) -> str:
    return _HUMP.sub("_", name).lower()


_READERS = {
    "inline_data": _file,
    "file_data": _file,
    "audio_transcription": _transcription,
    "function_call": _function_call,
    "function_response": _function_response,
    "executable_code": _code,
    "code_execution_result": _code_result,
    "tool_call": _hosted_call,
    "tool_response": _hosted_response,
}
