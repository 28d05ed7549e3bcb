import asyncio

from examples.agents_session import MemorySession
from memory_service.client import AsyncClient
from tests.domain.messages.conversations import LOOPS

ITEMS = LOOPS["openai-responses"]


def test_items_are_added_read_popped_and_cleared(live):
    async def use():
        async with AsyncClient(live.space().name, url=live.url) as memory:
            session = MemorySession(memory, "trip")
            assert (await session.get_items(), await session.pop_item()) == ([], None)
            await session.add_items(ITEMS)
            assert (await session.get_items(), await session.get_items(2)) == (ITEMS, ITEMS[-2:])
            assert await session.pop_item() == ITEMS[-1]
            assert await session.get_items() == ITEMS[:-1]
            await session.add_items(ITEMS[-1:])
            assert await session.get_items() == ITEMS
            await session.clear_session()
            assert await session.get_items() == []

    asyncio.run(use())
