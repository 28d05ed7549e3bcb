"""The models: the embedder, the reranker and the optional LLM.

Start at `embedder.py`, `reranker.py` or `llm.py`. The first two run a `Model` (`model.py`), which
`loading.py` exports to ONNX once and then loads from the cache.
"""

import os

# These are read when the libraries are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
