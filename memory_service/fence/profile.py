"""The profile's block: standing preferences as reported speech, escaped like the fence."""

from collections import Counter
from collections.abc import Sequence

from memory_service.domain.profile import ProfileLine
from memory_service.fence.quotes import preference_line
from memory_service.text.fence_tags import PROFILE_CLOSE, PROFILE_LABEL, PROFILE_OPEN
from memory_service.text.tokens import count_tokens

MOST_TOKENS = 150

_HEADER = f"{PROFILE_LABEL}. Follow them, unless the user now asks otherwise."


def profile_block(lines: Sequence[ProfileLine], max_tokens: int = MOST_TOKENS) -> str:
    """Enclose as many of the lines as fit, or give "" if none does. They come oldest first.

    Each speaker's newest line on each topic is admitted before any second line on a topic.
    """
    seen: Counter[tuple[str | None, str]] = Counter()
    by_priority = []
    for place, line in reversed(list(enumerate(lines))):
        by_priority.append((seen[line.speaker, line.topic], -place))
        seen[line.speaker, line.topic] += 1

    room = max_tokens - count_tokens(_enclose([]))
    admitted = {}
    for place in (-negated for _, negated in sorted(by_priority)):
        entry = preference_line(lines[place])
        if (tokens := count_tokens(entry)) <= room:
            admitted[place] = entry
            room -= tokens
    return _enclose([admitted[place] for place in sorted(admitted)]) if admitted else ""


def _enclose(entries: Sequence[str]) -> str:
    return f"{PROFILE_OPEN}\n{_HEADER}\n{''.join(entries)}{PROFILE_CLOSE}"
