"""Every REST route, in the order that the docs show them."""

from memory_service.api import (
    admin,
    memories,
    operations,
    recall,
    scratchpad,
    spaces,
    transfer,
    writes,
)

ROUTERS = (
    writes.router,
    recall.router,
    memories.router,
    scratchpad.router,
    transfer.router,
    spaces.router,
    admin.router,
    operations.router,
)
