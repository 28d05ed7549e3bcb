"""What a new OpenAPI spec would break in a program that was written against an old one.

python tests/compatibility/breaking.py OLD.json NEW.json
"""

import json
import sys
from pathlib import Path

_FLOORS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_CEILINGS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")


def breaking_changes(old, new):
    return list(_Comparison(old, new).operations())


class _Comparison:
    def __init__(self, old, new):
        self.old, self.new = old, new

    def operations(self):
        for path, methods in self.old["paths"].items():
            for method, was in methods.items():
                place = f"{method.upper()} {path}"
                if (now := self.new["paths"].get(path, {}).get(method)) is None:
                    yield f"{place} is gone"
                    continue
                if was["operationId"] != now["operationId"]:
                    yield f"{place} has another operationId"
                yield from self.schema(_request(was), _request(now), place, sent=True)
                yield from self.schema(_answers(was), _answers(now), place, sent=False)

    def schema(self, was, now, place, *, sent):
        """What is `sent` may come to allow more, and what is received only less."""
        before, after = _choices(was, self.old), _choices(now, self.new)
        given, taken = (before, after) if sent else (after, before)
        if sent and "default" in was and was["default"] != now.get("default"):
            yield f"{place} has another default"
        for choice in given:
            verdicts = [
                list(self.choice(*((choice, other) if sent else (other, choice)), place, sent=sent))
                for other in taken
                if _covers(other.get("type"), choice.get("type"))
            ]
            verb = "no longer takes" if sent else "may now be"
            yield from min(
                verdicts, key=len, default=[f"{place} {verb} {choice.get('type', 'any')}"]
            )

    def choice(self, was, now, place, *, sent):
        if sent and (limits := list(_tightened(was, now))):
            yield f"{place} takes fewer values ({', '.join(limits)})"
        needed, needed_now = set(was.get("required", ())), set(now.get("required", ()))
        for name in sorted(needed_now - needed if sent else needed - needed_now):
            yield f"{place} {name} {'is now required' if sent else 'may now be missing'}"
        for name, field in was.get("properties", {}).items():
            if (field_now := now.get("properties", {}).get(name)) is None:
                yield f"{place} {name} is gone"
            else:
                yield from self.schema(field, field_now, f"{place} {name}", sent=sent)
        for inner in ("items", "additionalProperties"):
            pair = was.get(inner, {}), now.get(inner, {})
            if any(pair) and False not in pair:
                pair = ({} if each is True else each for each in pair)
                yield from self.schema(*pair, f"{place} *", sent=sent)


def _request(operation):
    """An operation's parameters and body, as the fields of one object."""
    parameters = {f"{p['in']} {p['name']}": p for p in operation.get("parameters", ())}
    body = operation.get("requestBody", {})
    parameters |= {f"body {kind}": body | each for kind, each in body.get("content", {}).items()}
    return {
        "properties": {name: each["schema"] for name, each in parameters.items()},
        "required": [name for name, each in parameters.items() if each.get("required")],
    }


def _answers(operation):
    return {
        "properties": {
            f"{status} {kind}".strip(): content.get("schema", {})
            for status, answer in operation["responses"].items()
            for kind, content in answer.get("content", {"": {}}).items()
        }
    }


def _choices(schema, spec):
    if "$ref" in schema:
        return _choices(spec["components"]["schemas"][schema["$ref"].rpartition("/")[2]], spec)
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return [choice for option in options for choice in _choices(option, spec)]
    return [schema | {"enum": [schema["const"]]} if "const" in schema else schema]


def _covers(kind, other):
    return kind in (None, other) or (kind, other) == ("number", "integer")


def _tightened(was, now):
    yield from (name for name in _FLOORS if name in now and not _at_least(was.get(name), now[name]))
    yield from (
        name for name in _CEILINGS if name in now and not _at_least(now[name], was.get(name))
    )
    yield from (
        name for name in ("pattern", "format") if now.get(name) not in (None, was.get(name))
    )
    if "enum" in now and not ("enum" in was and set(was["enum"]) <= set(now["enum"])):
        yield "enum"
    if now.get("additionalProperties") is False and was.get("additionalProperties") is not False:
        yield "additionalProperties"


def _at_least(one, other):
    return None not in (one, other) and one >= other


if __name__ == "__main__":
    specs = (json.loads(Path(name).read_bytes()) for name in sys.argv[1:])
    sys.exit("\n".join(breaking_changes(*specs)) or None)
