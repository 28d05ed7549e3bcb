"""A client of the chat use case, and a conversation for it."""

import pytest

from memory_service.service.keys import ANYONE
from tests.chatting import assistant, dialogue, sessions_of
from tests.live import FakeClock, ok

CLOCK = FakeClock()
TALK = ("I moved to Porto.", "Lovely.", "My seat is 4471.", "Keep it safe.", "I will.", "Good.")
named_or_not = pytest.mark.parametrize("session", [None, "s"])


class Talk:
    def __init__(self, live):
        self.chat, self.space = live.runtime.services.chat, live.space()

    def begin(self, history, **options):
        return self.chat.begin(ANYONE.reading(self.space.name), history, **options)

    def send(self, history, answer, **options):
        """With no answer, the model failed."""
        exchange = self.begin(history, **options)
        if answer and exchange.slot:
            self.chat.finish(
                exchange.slot, assistant(answer) if isinstance(answer, str) else answer
            )
        return exchange

    def play(self, *texts, window=None, **options):
        """A conversation whose client sends the latest `window` turns, or all."""
        for n in range(1, len(texts), 2):
            self.send(dialogue(*texts[:n])[-(window or n) :], texts[n], **options)

    def path_of(self, text):
        return next(f"/memories/{m['id']}" for m in self.space.listed() if m["text"] == text)

    def erase(self, path):
        ok(self.space.request("DELETE", path))

    @property
    def sessions(self):
        return sessions_of(self.space)

    @property
    def texts(self):
        return [text for texts in self.sessions for text in texts]
