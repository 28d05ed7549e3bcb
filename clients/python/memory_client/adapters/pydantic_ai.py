"""A capability for Pydantic AI.

agent = Agent(model, capabilities=[MemoryCapability(AsyncClient("alex"))])
"""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self

from pydantic_ai import AgentRunResult, RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import (
    CachePoint,
    InstructionPart,
    ModelMessage,
    ModelResponse,
    TextContent,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestContext

from memory_client import AsyncClient, Client
from memory_client.adapters._shared import OnError, Options, Recalled, with_text_first

__all__ = ["MemoryCapability"]

_FILE = "[file]"


class MemoryCapability(AbstractCapability[Any]):
    """Recalls once for each message of the user's, and stores a run under its `conversation_id`.

    `memory` is a client, or a function that picks one from the `RunContext`.
    """

    def __init__(
        self,
        memory: Client | AsyncClient | Callable[[RunContext[Any]], Client | AsyncClient],
        *,
        on_error: OnError = "raise",
        max_tokens: int = 2000,
    ) -> None:
        self._client = memory if callable(memory) else lambda ctx: memory
        self._options = Options(on_error, max_tokens)
        self._recalled: dict[str, Recalled] = {}

    @classmethod
    def get_serialization_name(cls) -> None:
        """Keep out of agent specs, which cannot hold a client."""

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        """Give each run its own copy, so that no run sees what another recalled."""
        own = copy(self)
        own._recalled = {}
        return own

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        messages = list(request_context.messages)
        prompts = [
            (n, part)
            for n, message in enumerate(messages)
            for part in message.parts
            if isinstance(part, UserPromptPart)
        ]
        if not prompts:
            return request_context
        said = [_text(part) for _, part in prompts]
        text = said[-1].replace(_FILE, "").strip()  # a placeholder would only mislead the search
        if text not in self._recalled:
            earlier = said if ctx.prompt is None else said[:-1]  # a resumed run brings no prompt
            self._recalled[text] = await self._options.recall_async(
                self._client(ctx), str(ctx.conversation_id), text, earlier
            )
        recalled, (place, asked) = self._recalled[text], prompts[-1]
        if block := recalled.block:
            prompt = replace(asked, content=with_text_first(block, asked.content, block))
            request: Any = messages[place]
            parts = [prompt if part is asked else part for part in request.parts]
            messages[place] = replace(request, parts=parts)
        parameters = request_context.model_request_parameters
        if recalled.rules:
            rules = InstructionPart(recalled.rules, dynamic=True)
            instructions = [*(parameters.instruction_parts or ()), rules]
            parameters = replace(parameters, instruction_parts=instructions)
        return replace(request_context, messages=messages, model_request_parameters=parameters)

    async def after_run(
        self, ctx: RunContext[Any], *, result: AgentRunResult[Any]
    ) -> AgentRunResult[Any]:
        turns = list(_turns(result.new_messages()))
        await self._options.store_async(self._client(ctx), str(ctx.conversation_id), turns)
        return result


def _text(prompt: UserPromptPart) -> str:
    """Read a prompt's words, with a placeholder for anything else that the model is shown."""
    items = [prompt.content] if isinstance(prompt.content, str) else prompt.content
    plain = [item.content if isinstance(item, TextContent) else item for item in items]
    return "\n".join(
        item if isinstance(item, str) else _FILE
        for item in plain
        if not isinstance(item, CachePoint)
    )


def _turns(messages: Sequence[ModelMessage]) -> Iterator[dict[str, Any]]:
    """Write what the user, the model and its tools said, in OpenAI's shape."""
    for message in messages:
        if isinstance(message, ModelResponse):
            calls = [
                {
                    "id": call.tool_call_id,
                    "type": "function",
                    "function": {"name": call.tool_name, "arguments": call.args_as_json_str()},
                }
                for call in message.tool_calls
            ]
            yield {"role": "assistant", "content": message.text, "tool_calls": calls or None}
            continue
        for part in message.parts:
            if isinstance(part, UserPromptPart):
                yield {"role": "user", "content": _text(part)}
            elif isinstance(part, ToolReturnPart):
                content = part.model_response_str()
                yield {"role": "tool", "tool_call_id": part.tool_call_id, "content": content}
