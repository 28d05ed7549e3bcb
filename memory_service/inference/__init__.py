"""The models: embedder, reranker and LLM."""
