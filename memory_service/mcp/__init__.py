"""The memory tools over the Model Context Protocol.

Start at `server.py`. `http.py` mounts it as a route, and `memory-service mcp` runs it over standard
input and output.
"""
