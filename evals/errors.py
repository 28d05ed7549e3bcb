"""The one error that the evals report as a line, with no traceback."""


class EvalError(Exception):
    """The message names the cause and, where there is one, the fix."""
