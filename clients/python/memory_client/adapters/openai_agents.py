"""A `Session` for the OpenAI Agents SDK.

session = MemorySession(AsyncClient("alex"), "trip")
config = RunConfig(call_model_input_filter=session.add_memory)
await Runner.run(agent, "Where do I live?", session=session, run_config=config)
"""

from collections.abc import Iterator
from typing import Any

from agents import SessionSettings
from agents.memory import await_session_mutation, resolve_session_limit
from agents.run_config import CallModelData, ModelInputData

from memory_client import AsyncClient, Memory, SetupError
from memory_client.adapters._shared import OnError, Options, Recalled, paragraphs, with_text_first
from memory_client.ids import check_id

__all__ = ["MemorySession"]


class MemorySession:
    """Keeps a conversation's items as they were sent, where they can be recalled and erased.

    With `on_error="continue"`, a run goes on without its history while the service is down.
    `pop_item` and `clear_session` always raise, so that nothing seems erased that is not.
    """

    def __init__(
        self,
        memory: AsyncClient,
        session_id: str,
        *,
        on_error: OnError = "raise",
        max_tokens: int = 2000,
        session_settings: SessionSettings | None = None,
    ) -> None:
        if not isinstance(memory, AsyncClient):
            raise SetupError("MemorySession needs an AsyncClient.")
        self.session_id = check_id(session_id, "session_id")
        self.session_settings = session_settings
        self._memory = memory
        self._options = Options(on_error, max_tokens)
        self._recalled: Recalled | None = None

    async def get_items(self, limit: int | None = None) -> list[Any]:
        """Get the latest `limit` items, or all of them, oldest first."""
        with self._options.reporting("Going on without the session's history."):
            turns = await self._latest(resolve_session_limit(limit, self.session_settings))
            return [item for turn in reversed(turns) for item in _items(turn)]
        return []

    async def add_items(self, items: list[Any]) -> None:
        if items:
            with self._options.reporting("The latest turns were not stored."):
                await await_session_mutation(
                    self._memory.add(self.session_id, items, keep_original=True)
                )

    async def pop_item(self) -> Any:
        """Erase the latest item and return it, or None if there is none."""
        for turn in await self._latest(1):
            await await_session_mutation(self._memory.forget(turn.id))
            return [None, *_items(turn)][-1]
        return None

    async def clear_session(self) -> None:
        await await_session_mutation(self._memory.forget_session(self.session_id))

    async def add_memory(self, call: CallModelData[Any]) -> ModelInputData:
        """Add memory to a model's input. Give this as `RunConfig.call_model_input_filter`.

        It recalls once for each message of the user's, so a tool loop's prompt keeps its start.
        """
        items: list[Any] = list(call.model_data.input)
        places = [n for n, item in enumerate(items) if item.get("role") == "user"]
        if not places:
            return call.model_data
        request = items[places[-1]]
        if self._recalled is None or request is items[-1]:
            shown = [_text(items[n]) for n in places]
            self._recalled = await self._options.recall_async(
                self._memory, self.session_id, shown[-1], shown
            )
        if block := self._recalled.block:
            part = {"type": "input_text", "text": block}
            content = with_text_first(block, request["content"], part)
            items[places[-1]] = {**request, "content": content}
        instructions = paragraphs(call.model_data.instructions, self._recalled.rules)
        return ModelInputData(items, instructions or None)

    async def _latest(self, limit: int | None) -> list[Memory]:
        """Read the session from its end, and stop at `limit` turns."""
        turns: list[Memory] = []
        async for turn in self._memory.messages(self.session_id, format="original", order="desc"):
            if limit is not None and len(turns) >= limit:
                break
            turns.append(turn)
        return turns


def _text(message: Any) -> str:
    content = message["content"]
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if "text" in part)


def _items(turn: Memory) -> Iterator[dict[str, Any]]:
    """Read a turn as Responses items. One that was edited comes in Chat Completions' shape."""
    for message in (turn.message or {}, *turn.more_messages):
        if "type" in message:
            yield message
        elif message["role"] == "tool":
            call_id, output = message.get("tool_call_id"), message["content"]
            yield {"type": "function_call_output", "call_id": call_id, "output": output}
        elif "tool_calls" in message:
            if message.get("content"):
                yield {"role": "assistant", "content": message["content"]}
            for call in message["tool_calls"]:
                yield {"type": "function_call", "call_id": call["id"], **call["function"]}
        else:
            yield {name: value for name, value in message.items() if name != "name"}
