"""The evals' data: histories, their questions, and readers for the files that hold them.

Start at `history.py` for the types, and at `files.load` for reading.
"""

from evals.cases.files import BUILT_IN, CHATS, LOGS, load
from evals.cases.history import History, Question, Turn

__all__ = ["BUILT_IN", "CHATS", "LOGS", "History", "Question", "Turn", "load"]
