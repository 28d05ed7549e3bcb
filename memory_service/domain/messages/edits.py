"""Finding a turn's calls and results again after its text has been edited."""

from dataclasses import replace

from memory_service.domain.memory import Part, Span


def parts_after_edit(parts: tuple[Part, ...], text: str) -> tuple[Part, ...]:
    """Keep a message's calls and results paired when `text` replaces all that it said."""
    if not parts:
        return ()
    whole, nothing = Span(0, len(text)), Span(len(text), len(text))
    tools = [replace(part, span=nothing) for part in parts if part.type != "text"]
    if tools and tools[0].type == "tool_result":
        return (replace(tools[0], span=whole), *tools[1:])
    return (Part("text", whole), *tools)
