"""Chat messages in every framework's shape, read into one: a text with its calls and results.

Start at `parse_message` in `parsing.py`. It has each framework's module turn its own shapes into
the `Piece`s of `pieces.py`, and joins those into a `Draft`.
"""

from memory_service.domain.messages.edits import parts_after_edit, with_part_texts
from memory_service.domain.messages.openai_chat import as_openai
from memory_service.domain.messages.parsing import is_typed, message_id, parse_message

__all__ = [
    "as_openai",
    "is_typed",
    "message_id",
    "parse_message",
    "parts_after_edit",
    "with_part_texts",
]
