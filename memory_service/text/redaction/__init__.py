"""Replaces secrets and personal data with typed placeholders, in time linear in the text.

Start at `redactor.py`. It runs the finders in the other modules, each of which knows one family of
secrets.
"""

from memory_service.text.redaction.redactor import Redactor

__all__ = ["Redactor"]
