"""Builds the running service from its settings.

Start at `serve` in `run.py`. It opens the database and the index (`storage.py`), builds the use
cases and the worker (`runtime.py`), and puts the HTTP application (`app.py`) in front of them.
"""

import os

# OpenBLAS's threads spin after each small product, on a core that another request needs. It reads
# this when NumPy is first imported.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
