"""What a message asks for and what a passage tells, as chances from 0 to 1.

Both are read from a text and its vector from `HEADS_MODEL`, so they work in that model's languages.
"""

from dataclasses import dataclass

from memory_service.language.heads import Floats, load_heads

ABOUT_USER_CHANCE = 0.7  # high, since a wrong yes puts other facts in the place of the answer
_SHORT_BYTES, _LONG_BYTES = 80, 250


@dataclass(frozen=True, slots=True, kw_only=True)
class MessageChances:
    """The chance that a message is of each kind. It may be of several."""

    small_talk: float = 0.0  # "Thanks, that worked!"
    general: float = 0.0  # "How far is the Moon?": the answer is the same for everyone
    leans_back: float = 0.0  # "And her brother?": it needs the last turn to be understood
    broad: float = 0.0  # "What have we done on the website?"
    last_time: float = 0.0  # "Where did we leave off?"
    asks_assistant: float = 0.0  # "Which hotel did you suggest?"
    asks_request: float = 0.0  # "What did I ask you to do?"
    asks_when: float = 0.0  # "How long ago did I move?"
    asks_present: float = 0.0  # "Where do I work now?"
    asks_past: float = 0.0  # "What was my first job?"
    asks_advice: float = 0.0  # "Suggest a dinner place.": tastes and constraints could shape it
    about_user: float = 0.0  # "What do you know about me?": it asks for every lasting fact

    @property
    def wants_every_fact(self) -> bool:
        return self.about_user > ABOUT_USER_CHANCE

    @property
    def needs_no_memory(self) -> float:
        """The chance that it is small talk or a general question."""
        return min(self.small_talk + self.general, 1.0)


@dataclass(frozen=True, slots=True, kw_only=True)
class PassageChances:
    """The chance that a passage tells each kind of thing. It may tell several."""

    event: float = 0.0  # "We adopted a beagle.": the speaker did something
    taste: float = 0.0  # "I can't stand horror films."
    tells_time: float = 0.0  # "The wedding is this weekend."
    about_listener: float = 0.0  # "You should be proud of yourself!"


def read_message(text: str, vector: Floats) -> MessageChances:
    """Judge one message."""
    by_head = load_heads("messages").chances([text], vector[None])
    by_head |= load_heads("about_user").chances([text], vector[None])
    return MessageChances(**{head: float(chance) for head, [chance] in by_head.items()})


def blend_of(text: str, kind: MessageChances) -> tuple[float, float, float]:
    """Say how much a message is a question, a task to tailor, and long. They add up to 1."""
    size = (len(text.encode()) - _SHORT_BYTES) / (_LONG_BYTES - _SHORT_BYTES)
    long = min(max(size, 0.0), 1.0)
    task = kind.asks_advice * (1 - long)
    return 1 - task - long, task, long


def english_chance(text: str) -> float:
    """Judge from its spelling alone whether a text is in English."""
    return float(load_heads("english").chances([text])["english"][0])
