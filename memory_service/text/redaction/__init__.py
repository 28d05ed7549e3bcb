"""Replaces secrets and personal data with typed placeholders, in time linear in the text."""

from memory_service.text.redaction.redactor import Redactor

__all__ = ["Redactor"]
