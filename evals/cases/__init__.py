"""What is asked: histories, their questions, and the files that they come from."""

from evals.cases.files import BUILT_IN, load
from evals.cases.history import History, Question, Turn

__all__ = ["BUILT_IN", "History", "Question", "Turn", "load"]
