"""Replaces secrets and personal data with typed placeholders, in time linear in the text.

Start at `redactor.py`. It runs the finders, each of which knows one place where secrets appear.
They share `names.py`, for what a secret is called, and `values.py`, for what one looks like.
"""

from memory_service.text.redaction.comparing import is_redaction_of
from memory_service.text.redaction.redactor import Redactor

__all__ = ["Redactor", "is_redaction_of"]
