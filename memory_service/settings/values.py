"""The kinds of value that settings take: each tidies what people write, or says what is wrong."""

import logging
import os
import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, HttpUrl, SecretStr, ValidationError
from pydantic_settings import NoDecode

log = logging.getLogger(__name__)

_UNSAFE_PARAM = re.compile(
    r"url|endpoint|header|secret|password|credential|proxy|callback|fallback|litellm|api.?(base|key)"
    r"|(^|[_-])(base|host|uri|address|keys?|auth|authorization|cookies?|client|provider)($|[_-])"
    r"|(^|_)token$|^(api|aws|azure|vertex|extra|ssl|mock)_|^(model|model_list|organization)$",
    re.IGNORECASE,
)
_ORIGIN = re.compile(r"[a-z][a-z\d+.-]*://([a-z\d._-]+|\[[a-f\d:]+\])(:\d{1,5})?", re.ASCII)
_USUAL_PORT = re.compile(r"^(http://.*):80$|^(https://.*):443$")  # which a browser leaves out
_PREFIX = re.compile(r"(/(?!\.+(/|$))[\w.~-]+)+", re.ASCII)
_OWN_PATHS = ("v1", "console", "docs", "openapi.json", "metrics", "healthz", "readyz")


def _names(value: object) -> object:
    return re.findall(r"""[^\s,"'\[\]]+""", value) if isinstance(value, str) else value


def _harmless_params(names: tuple[str, ...]) -> tuple[str, ...]:
    if unsafe := next(filter(_UNSAFE_PARAM.search, names), None):
        raise ValueError(
            f"remove {unsafe}, with which a caller could set an address, key or header"
        )
    return names


def _at_home(text: str) -> str:
    return os.path.expanduser(text)  # noqa: PTH111 (a model's name is not a path to normalise)


def _path(path: Path) -> Path:
    return Path(_at_home(str(path)))


def _has_data(folder: Path) -> bool:
    return os.access(folder / "memory.db", os.F_OK)  # `exists` raises in a folder that is closed


def _data_folder(path: Path) -> Path:
    """Expand `~`, unless an earlier release took it literally and left the data there."""
    expanded = _path(path)
    if _has_data(path) and not _has_data(expanded):
        log.warning("MEMORY_DATA_DIR is still %s. Move it to %s.", path.absolute(), expanded)
        return path
    return expanded


def _key(key: SecretStr) -> SecretStr:
    text = key.get_secret_value().strip()  # a secret from a file often ends in a newline
    if not re.fullmatch(r"[ -~\xa0-\xff]+", text):
        raise ValueError("it is blank, or has a character that an HTTP header cannot carry")
    return SecretStr(text)


def _web_address(text: str) -> str:
    try:
        HttpUrl(text)
    except ValidationError:
        raise ValueError("it must be a URL that begins with http:// or https://") from None
    return text


def _prefix(text: str) -> str:
    if not (inner := text.strip().strip("/")):
        return ""
    if not _PREFIX.fullmatch(f"/{inner}"):
        raise ValueError("it must be a path of letters, digits and `._~-`, such as /memory")
    if (first := inner.partition("/")[0]) in _OWN_PATHS:
        raise ValueError(f"it cannot begin with /{first}, as the service's own paths do")
    return f"/{inner}"


def _origins(value: object) -> object:
    """Read origins with commas between, or a JSON list, and spell each as a browser does."""
    if not isinstance(value, str):
        return value
    listed = re.findall(r"""[^\s,"']+""", re.sub(r"^\s*\[(.*)\]\s*$", r"\1", value, flags=re.S))
    origins = [_USUAL_PORT.sub(r"\1\2", each.lower().removesuffix("/")) for each in listed]
    if wrong := [each for each in origins if each != "*" and not _ORIGIN.fullmatch(each)]:
        raise ValueError(f"{wrong[0]} is not `*` or an origin like https://app.example.com")
    return origins


Names = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_names)]
RequestFields = Annotated[Names, AfterValidator(_harmless_params)]
LocalPath = Annotated[Path, AfterValidator(_path)]
DataFolder = Annotated[Path, AfterValidator(_data_folder)]
ModelName = Annotated[str, AfterValidator(_at_home)]
Key = Annotated[SecretStr, AfterValidator(_key)]
WebAddress = Annotated[str, AfterValidator(_web_address)]
PathPrefix = Annotated[str, AfterValidator(_prefix)]
Origins = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_origins)]
