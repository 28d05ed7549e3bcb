"""The Python client, `memory_client`, under the name that it had in the first release."""

import sys

import memory_client
from memory_client import *  # noqa: F403
from memory_client import (
    arguments,
    calls,
    clients,
    decorators,
    memory_calls,
    results,
    scratchpad_calls,
    space_calls,
    tool_calls,
)

__all__ = memory_client.__all__

# That release's modules, which its programs' imports and pickles may name.
_MODULES = {
    "binding": decorators,
    "calls": calls,
    "clients": clients,
    "managing": space_calls,
    "remembering": memory_calls,
    "results": results,
    "routes": arguments,
    "scratchpad": scratchpad_calls,
    "tools": tool_calls,
}
globals().update(_MODULES)
sys.modules.update({f"{__name__}.{name}": module for name, module in _MODULES.items()})
