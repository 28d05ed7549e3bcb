"""The child process that exports a model. It takes torch's memory with it, and outlives no parent.

python -m memory_service.inference.export_process TASK MODEL FOLDER
"""

import os
import signal
import sys
import threading


def _end_with_parent() -> None:
    """Exit when standard input closes, as it does however the parent ends."""
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_end_with_parent, daemon=True).start()

    from memory_service.inference.export import main  # only now, since it takes seconds

    main(*sys.argv[1:])
