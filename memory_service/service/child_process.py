"""Calling a function in a process of its own, for work that would hold the interpreter.

A search by a regular expression cannot be interrupted. Over megabytes, each one would stop every
other request for a tenth of a second.
"""

import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from memory_service.domain.errors import UnavailableError

P = ParamSpec("P")
T = TypeVar("T")

_at_once = threading.Semaphore(2)


def in_child_process(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Call a module's function with values that can be pickled. Starting costs about 0.2 s."""
    call = pickle.dumps((function, args, kwargs))
    try:
        with _at_once:
            # Its traceback is dropped, since that could quote the text. In a session of its own,
            # the terminal's Ctrl-C lets it finish the request.
            child = subprocess.run(
                [sys.executable, "-P", "-m", __name__],
                input=call,
                capture_output=True,
                check=True,
                start_new_session=True,
            )
    except (OSError, subprocess.CalledProcessError) as error:
        raise UnavailableError(f"A helper process failed, so nothing was done: {error}") from None
    result: T = pickle.loads(child.stdout)
    return result


if __name__ == "__main__":
    called, positional, named = pickle.load(sys.stdin.buffer)
    pickle.dump(called(*positional, **named), sys.stdout.buffer)
