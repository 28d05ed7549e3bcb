"""The OpenAI-compatible chat API: it adds memory to a request and passes it to the LLM.

Start at `chat_completions` in `routes.py`. `request.py` says which fields are passed on, and
`streaming.py` relays a streamed answer.
"""
