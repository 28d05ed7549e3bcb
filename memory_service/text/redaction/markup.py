"""Finding secrets in XML, YAML, JSON and tables, where the name may stand apart from the value."""

import re
from collections.abc import Iterator
from itertools import pairwise

from memory_service.text.redaction import names, values
from memory_service.text.redaction.spans import SensitiveSpan

_TAG = re.compile(r"<(?P<tag>[A-Za-z][\w:.-]{0,80}+)(?P<attributes>\s[^<>]{0,1000}+)?>")
_ATTRIBUTE = re.compile(rf"(?<=[\s:])(?P<attribute>(?i:name|key|type|value))\s*=\s*{values.QUOTED}")
_CONTENT = re.compile(
    r"\s*+(?:<value>\s*+)?(?:<!\[CDATA\[(?P<data>[^\n]{1,1000}?)\]\]>\s*+|(?P<text>[^<]++))</"
)
# <name>password</name><value>...</value>, and a property list's <key> and <string>.
_SIBLING = re.compile(r"\s*+</[\w-]{0,20}(?:name|key)>\s*+<(?:[\w-]{0,20}value|string)>", re.I)
# These elements hold text for people, whatever their `name` is.
_FOR_PEOPLE = ("param", "label", "button", "a", "option", "typeparam")

_Q = r"""["']?"""
_NAME_FIELD = rf"(?i:name|key){_Q}[ \t]*+[:=][ \t]*+{_Q}(?P<name>[\w.:/-]{{2,80}}+){_Q}"
_VALUE_FIELD = (
    rf"(?i:value){_Q}[ \t]*+[:=][ \t]*+(?:[|>][+-]?\r?\n[ \t]++)?"
    rf"""(?:{values.QUOTED}|(?P<bare>(?:[^\s"',}}]|[,}}](?=\w)){{1,4096}}+))"""
)
# Between two fields of one item. A dash or a brace would start another item.
_SAME_ITEM = rf"(?:[ \t]++#[^\n]{{0,200}}+)?,?\s{{0,200}}+{_Q}(?:Parameter)?"
_PAIRS = (
    re.compile(_NAME_FIELD + _SAME_ITEM + _VALUE_FIELD),
    re.compile(rf"(?:- |\{{\s{{0,200}}+){_Q}{_VALUE_FIELD}{_SAME_ITEM}{_NAME_FIELD}"),
    re.compile(rf'variable "(?P<name>\w{{2,80}})" \{{[^{{}}]{{0,300}}?default *= *{values.QUOTED}'),
)

_MANIFEST_BREAK = re.compile(r"\n---|apiVersion")
_IS_SECRET = re.compile(rf"kind{_Q}: *{_Q}Secret\b")
_YAML_DATA = re.compile(
    r"^(?P<indent> *+)(?:data|stringData):[ \r]*+\n(?P<entries>(?:(?P=indent) [^\n]*+\n?)++)",
    re.MULTILINE,
)
_JSON_DATA = re.compile(r'"(?:data|stringData)":\s*+\{(?P<entries>[^{}]*+)\}')
_ENTRY = re.compile(
    rf"""(?<![^\s{{])"?[\w.-]++"?: ++(?:{values.QUOTED}|(?![|>])(?P<bare>\S[^\r\n]*+))"""
)

# Markdown's tables, and those that psql and mysql print: a header, a rule, and the rows.
_TABLE = re.compile(
    r"^(?P<header>[^\n|]*+\|[^\n]*+)\n[ |+:]*+--[ |+:\r-]*+\n(?P<rows>(?:[^\n|]*+\|[^\n]*+\n?)++)",
    re.MULTILINE,
)
_ROW = re.compile(r"[^\n]++")
_CELL = re.compile(r"[ `]*+(?P<value>[^|]*+)\|?")


def xml_secrets(text: str) -> Iterator[SensitiveSpan]:
    """Find a secret that is named by its element, by an attribute, or by the element before."""
    if "<" not in text or not any(names.secret_names(text)):
        return
    for tag in _TAG.finditer(text):
        if tag["tag"] in _FOR_PEOPLE and "value" not in tag[0]:
            continue
        fields = {
            found["attribute"].lower(): values.value_span(found)
            for found in _ATTRIBUTE.finditer(text, *tag.span())
        }
        named = fields.get("key") or fields.get("name") or fields.get("type")
        name = tag["tag"] if not named or _is_secret_name(tag["tag"]) else text[slice(*named)]
        place = fields.get("value")
        if not place and not tag[0].endswith("/>"):
            place = _content(text, tag.end())
            if place and (sibling := _SIBLING.match(text, place[1])):
                name, place = text[slice(*place)], _content(text, sibling.end())
        if place and (kind := _kind(name, text[slice(*place)], tag["tag"])):
            yield SensitiveSpan(*place, kind)


def paired_secrets(text: str) -> Iterator[SensitiveSpan]:
    """Find the `value` of an item whose `name` or `key` is a secret's, in either order."""
    if "alue" not in text and "default" not in text:
        return
    for pattern in _PAIRS:
        for match in pattern.finditer(text):
            start, end = values.value_span(match)
            value = text[start:end]
            is_assigned = text[start - 2 : start].strip().endswith("=")
            is_code = match.groupdict().get("bare") and (is_assigned or values.is_expression(value))
            if not is_code and (kind := names.kind_under(match["name"], value)):
                yield SensitiveSpan(start, end, kind)


def kubernetes_secrets(text: str) -> Iterator[SensitiveSpan]:
    """Find every value in the data of a Kubernetes `Secret`, whatever its name."""
    if "Secret" not in text:
        return
    breaks = [0, *(found.start() for found in _MANIFEST_BREAK.finditer(text)), len(text)]
    for first, last in pairwise(breaks):
        if not _IS_SECRET.search(text, first, last):
            continue
        for data in (
            *_YAML_DATA.finditer(text, first, last),
            *_JSON_DATA.finditer(text, first, last),
        ):
            for entry in _ENTRY.finditer(text, *data.span("entries")):
                start, end = values.value_span(entry)
                if values.is_literal(text[start:end]):
                    yield SensitiveSpan(start, end, "secret")


def table_secrets(text: str) -> Iterator[SensitiveSpan]:
    """Find the cells that look like secrets, in a column that has a secret's name."""
    for table in _TABLE.finditer(text) if "|" in text and "--" in text else ():
        columns = [column.strip(" *`\r") for column in table["header"].split("|")]
        for row in _ROW.finditer(text, *table.span("rows")):
            for column, cell in zip(columns, _CELL.finditer(text, *row.span()), strict=False):
                start, value = cell.start("value"), cell["value"].rstrip(" `\r")
                is_odd = values.is_random(value) and not values.is_technical(value)
                if is_odd and (kind := names.kind_under(column, value)):
                    yield SensitiveSpan(start, start + len(value), kind)


def _is_secret_name(tag: str) -> bool:
    return any(name.certain and name.end == len(tag) for name in names.secret_names(tag))


def _content(text: str, position: int) -> tuple[int, int] | None:
    if not (content := _CONTENT.match(text, position)):
        return None
    start, end = content.span("data" if content["data"] else "text")
    return start, start + len(text[start:end].rstrip())


def _kind(name: str, value: str, tag: str) -> str | None:
    if tag in ("string", "input") and not values.is_random(value):
        return None  # a translation, or a button's caption
    return None if "\n" in value else names.kind_under(name, value)
