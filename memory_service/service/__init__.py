"""The use cases, one module each. They own the transactions; transports only call them.

`services.py` lists them all. Start with `writer.py` for a write, `recall.py` for a search and
`context.py` for a prompt.
"""
