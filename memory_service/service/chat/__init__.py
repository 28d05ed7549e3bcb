"""Memory for a chat request: adding it to the prompt, and keeping what was said.

Start at `call.ChatCall.run`.
"""
