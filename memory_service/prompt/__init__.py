"""Fitting a conversation and its memory into a token budget.

`service/context.py` runs the steps, and each has a file here, in this order:

1. `stored_session` or `client_messages` reads the turns as a `conversation`.
2. `budget` decides what fits, counting by `cost` and choosing the newest turns by `window`.
3. `searches` says what to recall into the room that is left.
4. `layout` puts the messages in order, and `formats` gives them a provider's shape.
5. On the chat routes, `tool_loop` adds the steps that followed the user's request.
"""
