"""Loaded by Schemathesis, in its own process."""

import schemathesis

STORED = {"space": "alex", "session": "trip", "id": "m1", "name": "goals"}


@schemathesis.serializer("application/x-ndjson")
def json_lines(_context, value):
    return value if isinstance(value, bytes) else str(value).encode(errors="surrogatepass")


@schemathesis.hook
def map_case(_context, case):
    """A made-up name finds nothing, so half of the plain ones become names that hold something."""
    if case.method != "DELETE":
        for name, value in list((case.path_parameters or {}).items()):
            if isinstance(value, str) and len(value) > 2 and len(value) % 2:
                case.path_parameters[name] = STORED[name]
    return case
