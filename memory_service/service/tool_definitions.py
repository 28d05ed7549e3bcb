"""The memory tools as a model sees them. Every word here is part of its prompt."""

import inspect
from typing import Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

_Unset = SkipJsonSchema[None]  # some providers refuse a schema that allows null


class Tool(BaseModel):
    """A subclass is one tool: its docstring describes it, and its fields are the arguments."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    effect: ClassVar[Literal["reads", "adds", "destroys"]] = "reads"


class RecallTool(Tool):
    """Search long-term memory: earlier conversations, notes and tool results. Use it before
    saying that you don't know something about the user or past work. Returns dated quotes with
    their ids.
    """

    query: str = Field(pattern=r"\S")
    """A question or keywords that make sense without the conversation."""
    limit: int = Field(10, ge=1, le=50)
    """The most quotes to return."""


class RememberTool(Tool):
    """Save one fact or event to long-term memory, for later conversations."""

    effect = "adds"

    text: str = Field(pattern=r"\S")
    """A statement that makes sense on its own."""
    kind: Literal["semantic", "episodic"] = "semantic"
    """semantic for a fact, episodic for something that happened."""
    key: str | _Unset = None
    """The subject of a fact that may change, like home-city. It replaces the last with that key."""


class ForgetTool(Tool):
    """Erase one memory for good, when the user asks for that. Find its id with recall first."""

    effect = "destroys"

    id: str
    """The id of the memory."""


class ReadScratchpadTool(Tool):
    """Read the scratchpad: named blocks of working notes, such as goals and open tasks."""

    name: str | _Unset = None
    """One block. Leave it out to read them all."""


class EditScratchpadTool(Tool):
    """Change a scratchpad block, to keep a goal, a plan or progress at hand in a long task."""

    effect = "destroys"

    name: str
    """The block, like goals or tasks."""
    action: Literal["append", "replace", "write", "delete"] = "append"
    """append adds text as a line, replace puts it in the place of old, write makes it the whole
    block, and delete removes the block.
    """
    text: str | _Unset = None
    """The new text."""
    old: str | _Unset = None
    """For replace: a passage that occurs exactly once in the block."""
    scope: Literal["session", "shared"] | _Unset = None
    """A new block is for this conversation only, unless it is shared with all of them."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.text is None and self.action != "delete":
            raise ValueError(f"{self.action} needs text")
        if bool(self.old) != (self.action == "replace"):
            raise ValueError("give old with the action replace, and only with it")
        return self


class ReadTextTool(Tool):
    """Read more of a long stored text of which you saw a preview or an excerpt. It reads on from
    offset, unless you give grep or query.
    """

    id: str
    """The id that came with the preview or the excerpt."""
    offset: int = Field(0, ge=0)
    """The character to start at."""
    limit: int = Field(4000, ge=200, le=50_000)
    """About how many characters to return."""
    grep: str | _Unset = Field(None, max_length=1000)
    """Return only the lines that hold exactly this string."""
    query: str | _Unset = None
    """Return the passage that best answers this question."""

    @model_validator(mode="after")
    def _asks_one_way(self) -> Self:
        if self.grep and self.query:
            raise ValueError("give grep or query, not both")
        return self


class ReadConversationTool(Tool):
    """Read the turns before and after one that recall quoted, to see what led to it and how it
    ended, such as the fix for a problem or the reason for a decision.
    """

    id: str
    """The id of a quote."""
    before: int = Field(3, ge=0, le=20)
    """How many earlier turns to read."""
    after: int = Field(3, ge=0, le=20)
    """How many later turns to read."""


TOOLS: dict[str, type[Tool]] = {
    "recall": RecallTool,
    "remember": RememberTool,
    "forget": ForgetTool,
    "read_scratchpad": ReadScratchpadTool,
    "edit_scratchpad": EditScratchpadTool,
    "read_text": ReadTextTool,
    "read_conversation": ReadConversationTool,
}


def definition(name: str) -> dict[str, Any]:
    """Describe a tool by its `name`, `description` and the JSON Schema of its `parameters`."""
    tool = TOOLS[name]
    schema = tool.model_json_schema()
    del schema["title"], schema["description"]
    schema["properties"] = {
        argument: {
            k: v for k, v in about.items() if k not in ("title", "pattern") and v is not None
        }
        | {"description": _unwrapped(about["description"])}
        for argument, about in schema["properties"].items()
    }
    return {"name": name, "description": _unwrapped(inspect.getdoc(tool)), "parameters": schema}


def _unwrapped(text: str | None) -> str:
    return " ".join((text or "").split())
