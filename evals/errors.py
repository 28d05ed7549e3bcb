"""The one error that the evals report as a line, with no traceback."""


class EvalError(Exception):
    """An expected failure. Its message names the cause and, where there is one, the fix."""
