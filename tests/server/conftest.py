import socket

import pytest


@pytest.fixture
def deaf():
    """A loopback socket of the test's own, on which nothing listens yet."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound
