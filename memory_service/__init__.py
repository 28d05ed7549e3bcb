"""Long-term memory for any agent. Its only public Python API is the client, `memory_client`."""

import os

__version__ = "0.1.0"

# Nothing phones home. These libraries read their switches once, when they are first imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
