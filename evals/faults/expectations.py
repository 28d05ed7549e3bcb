"""Records the changes asked of the service, and works out what a read may and must show.

A change takes effect at some moment between its first attempt and its acknowledgement. A read is
held only to what is certain, whichever moments those were.
"""

import math
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

TEXT = re.compile(r"Parcel (\w+) came, edition (\d+)\.")


def text_of(label: str, edition: int) -> str:
    return f"Parcel {label} came, edition {edition}."


@dataclass(slots=True)
class Interval:
    """The time from a request's first attempt to its acknowledgement, which may never come."""

    begun: float = field(default_factory=time.monotonic)
    ended: float = math.inf

    def end(self) -> None:
        self.ended = time.monotonic()


@dataclass(slots=True)
class ExpectedMemory:
    """One memory, known by the label in its text. Those of one request share `write`."""

    label: str
    space: str
    session: str
    write: Interval
    id: str | None = None
    edits: list[Interval] = field(default_factory=list)


class Expectations:
    """Every write, edit and erasure so far, against which reads are checked.

    Threads may share it: nothing is ever removed, and readers work on copies.
    """

    def __init__(self) -> None:
        self.entries: dict[str, ExpectedMemory] = {}
        self._erasures: dict[tuple[str, ...], list[Interval]] = defaultdict(list)

    def begin_write(self, space: str, session: str, labels: Sequence[str]) -> list[ExpectedMemory]:
        write = Interval()
        batch = [ExpectedMemory(label, space, session, write) for label in labels]
        self.entries.update({entry.label: entry for entry in batch})
        return batch

    def begin_erasure(self, *scope: str) -> Interval:
        """Record an erasure of a space, of a session in it, or of a label in that."""
        self._erasures[scope].append(call := Interval())
        return call

    def kept(self, space: str, read: Interval) -> list[ExpectedMemory]:
        """The memories that were in the space throughout a read."""
        entries = self.entries.copy().values()
        return [each for each in entries if each.space == space and self.is_kept(each, read)]

    def is_kept(self, entry: ExpectedMemory, read: Interval) -> bool:
        return entry.write.ended < read.begun and not self._may_be_erased(entry, read)

    def check_shown(self, space: str, texts: Sequence[str], read: Interval) -> Iterator[str]:
        """Yield the violations in a read that showed these texts, and need not show all."""
        labels: Counter[str] = Counter()
        for text in texts:
            if not (found := TEXT.fullmatch(text)) or found[1] not in self.entries:
                yield f"invented: {text!r}"
                continue
            entry, edition = self.entries[found[1]], int(found[2])
            labels[entry.label] += 1
            if entry.space != space:
                yield f"crossed: {entry.label} of {entry.space} is in {space}"
            if self._is_erased(entry, read):
                yield f"returned: {entry.label} was erased from {space}"
            if edition < sum(edit.ended < read.begun for edit in entry.edits):
                yield f"stale: {entry.label} is back at edition {edition}"
        yield from (f"doubled: {label} in {space}" for label, n in labels.items() if n > 1)

    def check_listed(self, space: str, texts: Sequence[str], read: Interval) -> Iterator[str]:
        """Yield the violations in a read of the whole space."""
        yield from self.check_shown(space, texts, read)
        shown = {found[1] for text in texts if (found := TEXT.fullmatch(text))}
        entries = [each for each in self.entries.copy().values() if each.space == space]
        landed = {id(each.write) for each in entries if each.label in shown}
        for entry in entries:
            if entry.label in shown or self._may_be_erased(entry, read):
                continue
            if entry.write.ended < read.begun:
                yield f"lost: {entry.label} from {space}"
            elif id(entry.write) in landed:
                yield f"torn: {entry.label} is missing from its request in {space}"

    def _may_be_erased(self, entry: ExpectedMemory, read: Interval) -> bool:
        erasures = self._covering(entry)
        return any(e.begun <= read.ended and entry.write.begun <= e.ended for e in erasures)

    def _is_erased(self, entry: ExpectedMemory, read: Interval) -> bool:
        erasures = self._covering(entry)
        return any(entry.write.ended < e.begun and e.ended < read.begun for e in erasures)

    def _covering(self, entry: ExpectedMemory) -> list[Interval]:
        path = (entry.space, entry.session, entry.label)
        return [call for depth in (1, 2, 3) for call in self._erasures.get(path[:depth], ())]
