"""Builds the running service from its settings.

Start at `serve` in `run.py`. It opens the database and the index (`storage.py`), builds the use
cases and the worker (`runtime.py`), and puts the HTTP application (`app.py`) in front of them.
"""

import os

# Requests are the unit of parallel work. These libraries' own threads would spin after each small
# call, on a core that another request needs. NumPy reads its switch when it is first imported.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
