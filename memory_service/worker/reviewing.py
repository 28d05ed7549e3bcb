"""The reviewer: it keeps keyed notes and the scratchpad current from a session's new turns.

Whatever the LLM sees, it may copy, and the copy must go when its source is erased. So the call
that reads the turns sees no note or block, and each that it has news for is merged in a call of
its own. Shown together, they would soon all hang on every turn, and one erasure would take all.

When an erasure does take a note, its other sources are queued in `store/rereads.py`. They are read
again before any new turn, so the note comes back without what was erased.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import regex

from memory_service.domain.memory import Draft, Memory
from memory_service.domain.space import Space
from memory_service.domain.times import offset_of
from memory_service.fence.escaping import one_line
from memory_service.store import blocks, memories, rereads, reviews, sessions, turns
from memory_service.store.database import Database, Transaction
from memory_service.store.jobs import Job
from memory_service.store.spaces import Spaces
from memory_service.worker.job_steps import BatchState, Commit, JobStep, finish
from memory_service.worker.llm_calls import (
    LlmCaller,
    ShownTurns,
    all_still_exist,
    keep_queued,
    render_entry,
    retry_with_less_room,
    show_turns,
)
from memory_service.worker.review_prompts import (
    FIND,
    FIND_CUE,
    MERGE,
    MERGE_CUE,
    Findings,
    FoundNote,
)
from memory_service.worker.review_sources import Finding, dated_as, trace

MOST_TOKENS = {"semantic": 150, "scratchpad": 400}

_KNOWN_KEYS, _ROOM_A_KEY = 100, 60
_LONGEST_KEY = 60
_ROOM_AN_ENTRY = 1000
_KEY_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")


@dataclass(frozen=True, slots=True)
class _Change:
    """A note or block to store.

    `basis` is all that it was written from, including the memories that it `replaces`.
    """

    draft: Draft
    replaces: Sequence[Memory]
    basis: Sequence[Memory]


@dataclass(frozen=True, slots=True)
class Reviewer:
    """The job that reads a session's new turns, and updates notes and blocks from them."""

    database: Database
    spaces: Spaces
    llm_caller: LlmCaller

    def step(self) -> JobStep:
        return JobStep("review", self._review)

    def _review(self, batch: Sequence[Job]) -> Commit:
        job = batch[0]
        with self.database.read() as tx:
            space, session = self.spaces.by_pk(tx, job.space), sessions.name_of(tx, job.subject)
            if space is None or session is None or not space.reviewer:
                return finish
            again = rereads.waiting(tx, space, job.subject)
            last_read = reviews.last_read(tx, job.subject)
            if not (unread := again or turns.after(tx, space, job.subject, last_read)):
                return finish
            known = reviews.latest_notes(tx, space, _KNOWN_KEYS)
        said, answer = retry_with_less_room(partial(self._find, unread, known))
        findings = [trace(*cited, said, known) for cited in self._drafts(answer, session)]
        changes = [change for finding in findings if (change := self._change(space, finding))]
        return partial(self._commit, job, said, changes, again=bool(again))

    def _find(
        self, new: Sequence[Memory], known: Sequence[Memory], room: int
    ) -> tuple[ShownTurns, Findings]:
        said = show_turns(new, room, with_tools=False)
        if not said.entries:
            return said, Findings(notes=[])
        keys = ", ".join(one_line(str(note.key)) for note in known[: room // _ROOM_A_KEY])
        entries = [f"- Known keys: {keys}\n"] if keys else []
        entries += [f"- Turn {number}:\n{entry}" for number, entry in enumerate(said.entries, 1)]
        return said, Findings.of(self.llm_caller.ask("review", FIND, entries, FIND_CUE, room))

    def _drafts(self, findings: Findings, session: str) -> Iterator[tuple[Draft, list[int]]]:
        """Yield a draft for each key and block, with the numbers of the turns cited for it."""
        keep = self.llm_caller.redact_and_cut
        by_key: dict[str, list[FoundNote]] = {}
        for note in findings.notes:
            words = _KEY_WORD.findall(keep(note.key, _LONGEST_KEY).lower())
            by_key.setdefault("-".join(words)[:_LONGEST_KEY], []).append(note)
        for key, notes in by_key.items():
            text = keep(" ".join(dict.fromkeys(n.text for n in notes)), MOST_TOKENS["semantic"])
            cited = [turn for n in notes for turn in n.turns] if all(n.turns for n in notes) else []
            yield Draft(kind="semantic", key=key, text=text), cited
        for name, scope in (("preferences", None), ("goals", session), ("tasks", session)):
            if text := getattr(findings, name):
                text, block_id = keep(text, MOST_TOKENS["scratchpad"]), blocks.block_id(scope, name)
                yield Draft(kind="scratchpad", id=block_id, key=name, session=scope, text=text), []

    def _change(self, space: Space, finding: Finding) -> _Change | None:
        """Merge a finding with the note or block that it replaces.

        Return None if that one is not the reviewer's own or has taken in these turns already, or
        if a person has erased this very finding before.
        """
        draft, basis = finding.draft, [*finding.turns, *finding.borrowed_from]
        with self.database.read() as tx:
            replaces = reviews.replaced_by(tx, space, draft)
            taken_in = memories.sources_of(tx, [memory.pk for memory in replaces]).values()
            if (
                not all(reviews.is_own(tx, space, memory) for memory in replaces)
                or {turn.id for turn in finding.turns} <= set().union(*taken_in)
                or reviews.was_rejected(tx, space, draft, finding.turns)
                # Turns that were erased during the last call must not reach another.
                or not all_still_exist(tx, basis)
            ):
                return None
        if replaces:
            draft = retry_with_less_room(partial(self._merge, replaces[-1], draft))
        return _Change(draft, replaces, [*basis, *replaces])

    def _merge(self, old: Memory, draft: Draft, room: int) -> Draft:
        """Have the LLM make one text of two. The later prevails, even if it was read first."""
        said_at = draft.created_at or old.created_at
        news = replace(old, text=draft.text, created_at=said_at, utc_offset=offset_of(said_at))
        earlier, later = sorted((old, news), key=lambda memory: memory.created_at)
        if draft.text != old.text:
            entries = [render_entry(memory, _ROOM_AN_ENTRY) for memory in (earlier, later)]
            answer = self.llm_caller.ask("review", MERGE, entries, MERGE_CUE, room)
            text = self.llm_caller.redact_and_cut(answer, MOST_TOKENS[draft.kind])
            draft = replace(draft, text=text)
        return dated_as(draft, later)

    def _commit(
        self,
        job: Job,
        said: ShownTurns,
        changes: Sequence[_Change],
        tx: Transaction,
        state: BatchState,
        *,
        again: bool,
    ) -> None:
        """Store all of the changes or, if anything that they rest on has changed, none.

        In that case the turns stay unread. `again` says that they came from `rereads`.
        """
        keep_queued(tx, state)
        space = self.spaces.by_pk(tx, job.space)
        if state.lost or space is None or not space.reviewer or not all_still_exist(tx, said.read):
            return
        for change in changes:
            replaces = reviews.replaced_by(tx, space, change.draft)
            if replaces != change.replaces or not all_still_exist(tx, change.basis):
                return
        # Sources first, since storing one note may erase the basis of another.
        for draft in [reviews.with_sources(tx, each.draft, each.basis) for each in changes]:
            reviews.put(tx, space, draft)
        seqs = [turn.seq or 0 for turn in said.read]
        if again:
            rereads.mark_read(tx, job.subject, seqs)
        else:
            reviews.mark_read(tx, job.subject, seqs[-1])
