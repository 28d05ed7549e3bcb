"""Every setting, read from the environment or `.env` with the prefix `MEMORY_`."""

import logging
import os
from difflib import get_close_matches
from pathlib import Path
from typing import Literal

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from memory_service.domain.errors import SetupError
from memory_service.settings import values
from memory_service.settings.env_file import read_assignments

log = logging.getLogger(__name__)

_MB = 1024 * 1024
_PREFIX = "MEMORY_"
_ENV_FILE = Path(".env")


def _user_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "memory-service"


class Settings(BaseSettings):
    """The service's settings. Each field's docstring is its entry in docs/settings.md."""

    model_config = SettingsConfigDict(
        env_prefix=_PREFIX,
        env_file=_ENV_FILE,
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
    )

    data_dir: values.DataFolder = Path("memory-data")
    """Where the embedded database and index live."""
    cache_dir: values.LocalPath = Field(default_factory=_user_cache)
    """Where the models' ONNX exports are kept."""
    host: str = "127.0.0.1"
    """The address to listen on. Any but loopback needs a key."""
    port: int = Field(8700, ge=0, le=65535)
    """The port to listen on."""
    root_path: values.PathPrefix = ""
    """The prefix under which a reverse proxy serves it, such as `/memory`."""
    cors_origins: values.Origins = ()
    """The web origins that may call the API, with commas between. `*` needs a key."""
    api_key: values.Key | None = None
    """An unrestricted key. The commands and the client send it too."""
    url: str = "http://127.0.0.1:8700"
    """Where the commands and the client find the service."""

    database_url: SecretStr | None = None
    """A `postgresql://` URL. Unset, SQLite in the data folder is used."""
    qdrant_url: str | None = None
    """A Qdrant server, 1.19 or later. Unset, Qdrant is embedded in the data folder."""
    qdrant_api_key: values.Key | None = None
    """The Qdrant server's key."""
    qdrant_shards: int = Field(1, ge=1)
    """Shards of the collection on a cluster. A change takes effect at `reindex`."""
    qdrant_replicas: int = Field(1, ge=1)
    """Copies of each shard on a server. A change takes effect at `reindex`."""

    embedding_model: values.ModelName = "intfloat/e5-small-v2"
    """A sentence-transformers model, by name or folder. A change needs `reindex`."""
    rerank_model: values.ModelName = "cross-encoder/ms-marco-MiniLM-L6-v2"
    """The cross-encoder behind `effort: "thorough"`."""
    ranker_weights: values.LocalPath | None = None
    """A file written by `python -m evals fit`, in place of the built-in weights."""
    llm_model: str | None = None
    """A LiteLLM model for summaries, the reviewer and the chat endpoint."""
    llm_api_base: values.WebAddress | None = None
    """That model's address."""
    llm_api_key: SecretStr | None = None
    """That model's key."""
    llm_models: values.Names = ()
    """More LiteLLM models that a chat request may choose, with commas between."""
    llm_extra_params: values.RequestFields = ()
    """More fields of a chat request to pass on, such as `top_k,chat_template_kwargs`."""
    llm_timeout: float = Field(120, gt=0, le=3600)
    """How many seconds that model may stay silent before a call fails."""
    context_tokens: int = Field(8000, ge=1)
    """The chat endpoint's prompt budget."""

    retention_days: float | None = Field(None, gt=0, le=36_500)
    """Erase memories older than this, in spaces with no period of their own."""
    redact: Literal["secrets", "secrets,pii", "pii", "none"] = "secrets"
    """What is replaced before storing: `secrets`, `pii`, `secrets,pii` or `none`."""

    max_request_bytes: int = Field(16 * _MB, ge=1)
    """The largest request body."""
    max_messages: int = Field(1000, ge=1)
    """The most messages in one request."""
    max_text_bytes: int = Field(2 * _MB, ge=1, le=16 * _MB)
    """The largest text of one memory."""
    max_metadata_bytes: int = Field(16 * 1024, ge=2)
    """The largest metadata of one memory, as JSON."""
    max_json_depth: int = Field(32, ge=8, le=200)
    """How deeply JSON may nest."""
    max_pending: int = Field(100_000, ge=1)
    """A space with this many memories waiting to be indexed answers writes with 429."""
    rate_limit: int = Field(6000, ge=0)
    """Requests a minute for each created key, in each process; 0 is no limit."""
    log_format: Literal["text", "json"] = "text"
    """`text` for people, or `json` for a log collector."""


_NAMES = [_PREFIX + name.upper() for name in Settings.model_fields]


def load_settings(*, warn: bool = True) -> Settings:
    """Read the settings, turning a bad one into one clear line.

    With `warn`, it logs the `unknown_names`.
    """
    assignments = read_assignments(_ENV_FILE, _NAMES)
    try:
        settings = Settings()
    except ValidationError as error:
        problems = (
            f"{_PREFIX}{str(e['loc'][0]).upper()}: {e['msg'].removeprefix('Value error, ')}"
            for e in error.errors()
        )
        raise SetupError("; ".join(problems) + ".") from None
    for each in assignments:
        if each.name == "MEMORY_API_KEY" and each.value and settings.api_key is None:
            raise SetupError(
                f"Line {each.line} of {_ENV_FILE} sets MEMORY_API_KEY, yet it comes out empty. "
                "Look for an unset ${VARIABLE} in it, or a later line that empties it."
            )
    for warning in unknown_names() if warn else ():
        log.warning("warning: %s", warning)
    return settings


def unknown_names() -> list[str]:
    """Word a warning for each `MEMORY_` name that is no setting. Platforms inject some."""
    in_file = (each.name for each in read_assignments(_ENV_FILE, _NAMES))
    warnings = []
    for name in sorted({*map(str.upper, os.environ), *in_file}.difference(_NAMES)):
        if name.startswith(_PREFIX) and not name.startswith("MEMORY_TEST_"):  # the test suite's
            near = get_close_matches(name, _NAMES, n=1, cutoff=0.85)
            hint = f" Did you mean {near[0]}?" if near else ""
            warnings.append(f"{name} is not a setting, and is ignored.{hint}")
    return warnings
