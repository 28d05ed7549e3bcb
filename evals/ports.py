"""Finding a port for a server that takes some seconds to start."""

import secrets
import socket
from contextlib import suppress

from evals.errors import EvalError

# Below those that the system hands out, one of which another program could be given meanwhile.
_PORTS = range(10_000, 32_768)
_ATTEMPTS = 100


def free_port() -> int:
    """Pick a loopback port that nothing listens on."""
    for _ in range(_ATTEMPTS):
        port = secrets.choice(_PORTS)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise EvalError(f"No port on 127.0.0.1 could be opened, of {_ATTEMPTS} that were tried.")
