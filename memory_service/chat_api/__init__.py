"""The chat APIs of OpenAI and Anthropic: they add memory to a request and pass it to the LLM.

Start at `_answer` in `routes.py`, which all three share. `completions.py`, `responses.py` and
`messages.py` each say which of an API's fields are passed on, and what its answers look like.
"""
