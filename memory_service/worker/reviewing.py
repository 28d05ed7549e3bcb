"""The reviewer: it keeps keyed notes and the scratchpad current from a session's new turns.

Whatever the LLM sees, it may copy, and the copy must go when its source is erased. So the call
that reads the turns sees no note or block, and each that it has news for is merged in a call of
its own. Shown together, they would soon all hang on every turn, and one erasure would take all.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import regex

from memory_service.domain.memory import Draft, Memory
from memory_service.domain.space import Space
from memory_service.fence.escaping import one_line
from memory_service.store import blocks, reviews, sessions, turns
from memory_service.store.database import Database, Transaction
from memory_service.store.jobs import Job
from memory_service.store.spaces import Spaces
from memory_service.text.keywords import passage_vector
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
from memory_service.worker.review_prompts import FIND, FIND_CUE, MERGE, MERGE_CUE, Findings

MOST_TOKENS = {"semantic": 150, "scratchpad": 400}

_KNOWN_KEYS, _ROOM_A_KEY = 100, 60
_LONGEST_KEY = 60
_ROOM_AN_ENTRY = 1000
_KEY_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")


@dataclass(frozen=True, slots=True)
class _Change:
    """A note or block to store.

    `rivals` are the memories that it replaces, and `basis` is all that it was written from.
    """

    draft: Draft
    rivals: Sequence[Memory]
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
            if not (new := turns.after(tx, space, job.subject, reviews.reached(tx, job.subject))):
                return finish
            known = reviews.latest_notes(tx, space, _KNOWN_KEYS)
        said, findings = retry_with_less_room(partial(self._find, new, known))
        changes = []
        for draft in self._drafts(findings, session):
            basis = [*said.shown, *_borrowed_from(known, draft, said)]
            if change := self._change(space, draft, basis):
                changes.append(change)
        return partial(self._commit, job, said, changes)

    def _find(
        self, new: Sequence[Memory], known: Sequence[Memory], room: int
    ) -> tuple[ShownTurns, Findings]:
        said = show_turns(new, room, with_tools=False)
        if not said.entries:
            return said, Findings(notes=[])
        keys = ", ".join(one_line(str(note.key)) for note in known[: room // _ROOM_A_KEY])
        entries = [f"- Known keys: {keys}\n", *said.entries] if keys else said.entries
        return said, Findings.of(self.llm_caller.ask("review", FIND, entries, FIND_CUE, room))

    def _drafts(self, findings: Findings, session: str) -> Iterator[Draft]:
        notes: dict[str, list[str]] = {}
        for note in findings.notes:
            words = _KEY_WORD.findall(
                self.llm_caller.redact_and_cut(note.key, _LONGEST_KEY).lower()
            )
            notes.setdefault("-".join(words)[:_LONGEST_KEY], []).append(note.text)
        for key, texts in notes.items():
            text = self.llm_caller.redact_and_cut(
                " ".join(dict.fromkeys(texts)), MOST_TOKENS["semantic"]
            )
            yield Draft(kind="semantic", key=key, text=text)
        for name, scope in (("preferences", None), ("goals", session), ("tasks", session)):
            if text := getattr(findings, name):
                text = self.llm_caller.redact_and_cut(text, MOST_TOKENS["scratchpad"])
                block_id = blocks.block_id(scope, name)
                yield Draft(kind="scratchpad", id=block_id, key=name, session=scope, text=text)

    def _change(self, space: Space, draft: Draft, basis: Sequence[Memory]) -> _Change | None:
        """Merge a draft with the note or block that it replaces.

        Return None if that one is not the reviewer's own, or already says it all.
        """
        with self.database.read() as tx:
            rivals = reviews.rivals(tx, space, draft)
            # Turns that were erased during the last call must not reach another.
            if not (
                all(reviews.is_own(tx, rival) for rival in rivals) and all_still_exist(tx, basis)
            ):
                return None
        if rivals and draft.text != rivals[-1].text:
            merged = retry_with_less_room(partial(self._merge, rivals[-1], draft, basis))
            draft = replace(draft, text=merged)
        if rivals and draft.text == rivals[-1].text:
            return None
        return _Change(draft, rivals, [*basis, *rivals])

    def _merge(self, old: Memory, draft: Draft, basis: Sequence[Memory], room: int) -> str:
        news = replace(old, text=draft.text, created_at=max(m.created_at for m in basis))
        entries = [render_entry(old, _ROOM_AN_ENTRY), render_entry(news, _ROOM_AN_ENTRY)]
        answer = self.llm_caller.ask("review", MERGE, entries, MERGE_CUE, room)
        return self.llm_caller.redact_and_cut(answer, MOST_TOKENS[draft.kind])

    def _commit(
        self,
        job: Job,
        said: ShownTurns,
        changes: Sequence[_Change],
        tx: Transaction,
        state: BatchState,
    ) -> None:
        """Store all of the changes or, if anything that they rest on has changed, none.

        In that case the turns are read again.
        """
        keep_queued(tx, state)
        space = self.spaces.by_pk(tx, job.space)
        if state.lost or space is None or not space.reviewer or not all_still_exist(tx, said.read):
            return
        for change in changes:
            rivals = reviews.rivals(tx, space, change.draft)
            if rivals != change.rivals or not all_still_exist(tx, change.basis):
                return
        # Signed first, since storing one note may erase the basis of another.
        for draft in [reviews.signed(tx, change.draft, change.basis) for change in changes]:
            reviews.put(tx, space, draft)
        reviews.reach(tx, job.subject, said.read[-1].seq or 0)


def _borrowed_from(known: Sequence[Memory], draft: Draft, said: ShownTurns) -> list[Memory]:
    """Find the known notes from whose keys the draft may have copied a word.

    Those are the keys, which the LLM saw, that hold a word of the draft that no turn does.
    """
    foreign = _terms(f"{draft.key} {draft.text}") - _terms(FIND + "".join(said.entries))
    return [note for note in known if foreign & _terms(str(note.key))]


def _terms(text: str) -> set[int]:
    return set(passage_vector(text.replace("-", " ")))
