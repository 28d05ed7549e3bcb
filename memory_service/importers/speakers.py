"""Tells whether a speaker in a list of messages is the user or the assistant.

An assistant's words must not be stored as the user's, because those can reach the profile.
"""

import re
from collections.abc import Iterator
from unicodedata import normalize

from memory_service.importers.readers import Options, listed
from memory_service.importers.records import AmbiguousError, Json, Notice

ROLES = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(
        ("assistant", "gpt", "chatgpt", "ai", "bot", "model", "bard", "bing"), "assistant"
    ),
    **dict.fromkeys(("tool", "function", "observation", "function_response"), "tool"),
    "function_call": "assistant",
    "system": "system",
    "developer": "developer",
}

_ONESELF = ("user", "human", "you", "me")
_BY_USER = ("isCreatedByUser", "is_user", "isUser")
_BY_MODEL = ("is_bot", "isBot")
_MODEL_NAME = re.compile(
    r"(?<![a-z])(?:claude|opus|sonnet|haiku|anthropic|(?:chat)?gpt|openai|codex|copilot|gemini"
    r"|bard|bing|grok|o?llama|mi[sx]tral|deepseek|qwen|glm|perplexity|assistant|agent"
    r"|chatbot|bot|llm|a\.?i|o[1-9]|(?:phi|gemma|kimi)[- ]?k?\d)(?![a-z])"
    r"|gpt\b"
)
_MOST_REMEMBERED = 1000


def label_of(speaker: str) -> str:
    return normalize("NFKC", speaker).lower().strip(" .:\t\r\n")


class Speakers:
    """The speakers of one file.

    A name is placed by the user's options, else by a flag on its message, else by being a model's.
    Other names are people's, as in a chat between Ann and Bob. But where one side is just "user",
    the side with a name may well be an assistant, and the user is asked.
    """

    def __init__(self, file: str, options: Options) -> None:
        self._file = file
        self._told = dict.fromkeys(map(label_of, options.users), "user")
        self._told |= dict.fromkeys(map(label_of, options.assistants), "assistant")
        self._has_unnamed_user = False
        self._people: dict[str, None] = {}
        self._models: dict[str, None] = {}

    def role_of(self, speaker: str, message: Json) -> str | None:
        """Give a speaker's role, or None if it is in `role` and is not known."""
        label = label_of(speaker)
        if role := self._told.get(label) or (label not in ROLES and _flagged_role(message)):
            return role
        if label in _ONESELF:
            self._has_unnamed_user = True
        elif label in ROLES:
            return ROLES[label]
        elif _MODEL_NAME.search(label):
            _remember(self._models, speaker)
            return "assistant"
        elif "role" in message:
            return None
        else:
            _remember(self._people, speaker)
        if self._has_unnamed_user and self._people:
            raise AmbiguousError(
                f"In {self._file}, {listed(self._people)} could be a person or an assistant. "
                "Say which with --user NAME or --assistant NAME."
            )
        return "user"

    def notices(self) -> Iterator[Notice]:
        """Tell the user of each name that was placed without being told."""
        if self._models:
            yield Notice(
                self._file,
                f"In {self._file}, read as the assistant: {listed(self._models)}. "
                "For a person, use --user NAME.",
            )
        if len(self._people) > 1:
            yield Notice(
                self._file,
                f"In {self._file}, read as people: {listed(self._people)}. "
                "For an assistant, use --assistant NAME.",
            )


def _flagged_role(message: Json) -> str | None:
    for name in (*_BY_USER, *_BY_MODEL):
        if isinstance(flag := message.get(name), bool):
            return "user" if flag == (name in _BY_USER) else "assistant"
    return None


def _remember(names: dict[str, None], name: str) -> None:
    if len(names) < _MOST_REMEMBERED:
        names[name] = None
