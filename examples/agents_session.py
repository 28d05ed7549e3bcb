"""A session store for the OpenAI Agents SDK, whose history can also be recalled.

    async with AsyncClient("alex") as memory:
        await Runner.run(agent, "I moved to Porto.", session=MemorySession(memory, "trip"))

The SDK asks only for these methods, so this file does not import it.
"""

from dataclasses import dataclass
from typing import Any

from memory_service.client import AsyncClient, Memory


@dataclass
class MemorySession:
    memory: AsyncClient
    session_id: str
    session_settings: Any = None

    async def get_items(self, limit: int | None = None) -> list[Any]:
        return [turn.message for turn in reversed(await self._latest(limit))]

    async def add_items(self, items: list[Any]) -> None:
        if items:
            await self.memory.add(self.session_id, items, keep_original=True)

    async def pop_item(self) -> Any:
        for turn in await self._latest(1):
            await self.memory.forget(turn.id)
            return turn.message
        return None

    async def clear_session(self) -> None:
        await self.memory.forget_session(self.session_id)

    async def _latest(self, limit: int | None) -> list[Memory]:
        """Read the session from its end, and stop at `limit` turns."""
        turns: list[Memory] = []
        async for turn in self.memory.messages(self.session_id, format="original", order="desc"):
            if len(turns) == limit:
                break
            turns.append(turn)
        return turns
