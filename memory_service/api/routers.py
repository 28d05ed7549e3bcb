"""Every REST route, in the order that the docs show them."""

from memory_service.api import (
    admin,
    context,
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
    context.router,
    memories.router,
    scratchpad.router,
    transfer.router,
    spaces.router,
    admin.router,
    operations.router,
)
