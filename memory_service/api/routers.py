"""Every REST route, in the order that the docs show them."""

from memory_service.api import (
    admin,
    context,
    forgetting,
    memories,
    operations,
    profile,
    recall,
    scratchpad,
    spaces,
    tools,
    transfer,
    writes,
)

ROUTERS = (
    writes.router,
    recall.router,
    context.router,
    memories.router,
    forgetting.router,
    profile.router,
    scratchpad.router,
    tools.router,
    transfer.router,
    spaces.router,
    admin.router,
    operations.router,
)
