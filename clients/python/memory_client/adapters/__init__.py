"""Memory for agent frameworks, one module each. A module needs its framework to be installed.

Each adapter adds memory to the prompt, never to the framework's history, and stores what is said.
`_shared.py` has all that does not depend on the framework.
"""
