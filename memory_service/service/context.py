"""Building the messages to send to a model, within a budget. Nothing here calls an LLM."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from memory_service.domain.access import Readable
from memory_service.domain.errors import InvalidError, UnavailableError
from memory_service.domain.ids import check_id
from memory_service.domain.recall import FencedBlock, Found, Query, Ranking
from memory_service.domain.space import Space
from memory_service.fence.block import quote
from memory_service.metrics import DEGRADED, STAGE_SECONDS
from memory_service.prompt import formats
from memory_service.prompt.budget import Budget, Overflow, Plan, StandingContext, plan
from memory_service.prompt.client_messages import supplied
from memory_service.prompt.conversation import Conversation
from memory_service.prompt.cost import Message, json_cost
from memory_service.prompt.layout import Tokens, lay_out, tally
from memory_service.prompt.searches import look_up, queries
from memory_service.prompt.stored_session import UNSTORED, stored, unstored
from memory_service.service.recall import Recall
from memory_service.store import backlog, blocks, memories, summaries
from memory_service.store.database import Database, Transaction
from memory_service.store.spaces import Spaces
from memory_service.store.transcript import Transcript
from memory_service.text.redaction import Redactor
from memory_service.text.unicode import storable

Format = Literal["openai", "anthropic"]

_DEFAULT_RECALL = Query(text="")
_IDS_LOOKED_UP = 100


@dataclass(frozen=True, slots=True, kw_only=True)
class Prompt:
    """`system` is set only in Anthropic's format. `quoted` is what was recalled, best first."""

    messages: Sequence[Message]
    system: str | None = None
    quoted: tuple[Found, ...]
    dropped: int
    degraded: tuple[str, ...]
    tokens: Tokens


@dataclass(frozen=True, slots=True)
class _Planned:
    """`window` is the session and its first `seq` in view. `unsummarised` is a `seq` too."""

    plan: Plan
    window: tuple[str, int] | None = None
    dropped: int = 0
    unsummarised: int | None = None
    failing: bool = False


@dataclass(frozen=True, slots=True)
class ContextBuilder:
    """In both calls, `recall` holds the options of the search; its `text` is ignored."""

    database: Database
    spaces: Spaces
    recall: Recall
    redactor: Redactor
    has_llm: bool

    def build(
        self,
        access: Readable,
        session: str,
        *,
        max_tokens: int,
        message: str | None = None,
        system: str | None = None,
        overflow: Overflow = "summarize",
        format: Format = "openai",
        recall: Query = _DEFAULT_RECALL,
    ) -> Prompt:
        """The prompt for a stored session, ending with `message` if there is one."""
        check_id(session, "session")
        message = storable(message) if message and message.strip() else None
        start = ({"role": "system", "content": storable(system)},) if system else ()
        spare = formats.OPENER.tokens if format == "anthropic" else 0
        budget = Budget(max_tokens=max_tokens, overflow=overflow, spare=spare)
        with STAGE_SECONDS.labels("window").time(), self.database.read() as tx:
            if (space := self.spaces.find(tx, access.name)) is None:
                nothing = Conversation(system=start, current=unstored(message), earlier=iter(()))
                planned = _Planned(plan(nothing, StandingContext(), budget))
            else:
                transcript = Transcript(tx, space, session)
                talk = stored(transcript, max_tokens, start, message, self.redactor)
                made = plan(talk, self._standing(tx, space, session, overflow), budget)
                first = made.window[0].seq if made.window else UNSTORED
                planned = _located(made, transcript, first, overflow)
        recalled, degraded = self._fill(access, planned, recall)
        turns = formats.with_valid_ids(lay_out(planned.plan, recalled))
        if format == "anthropic":
            turns = formats.opened_by_user(turns)
        prompt = Prompt(
            messages=[turn.message for turn in turns],
            quoted=recalled.quoted,
            dropped=planned.dropped,
            degraded=degraded,
            tokens=tally(planned.plan, recalled, turns, budget.reserved),
        )
        if format == "anthropic":
            system, messages = formats.for_anthropic(turns)
            prompt = replace(prompt, system=system, messages=messages)
        return prompt

    def fit(
        self,
        access: Readable,
        messages: Sequence[Mapping[str, Any]],
        *,
        max_tokens: int,
        tools: object = None,
        session: str | None = None,
        ids: Sequence[str | None] = (),
        recall: Query = _DEFAULT_RECALL,
    ) -> Prompt:
        """A client's own OpenAI messages, trimmed to the budget and with memory added.

        `tools` is any JSON that is sent beside them. `ids` are those under which the messages are
        stored in `session`, place for place; they tie the window to recall and to the summary.
        """
        budget = Budget(max_tokens=max_tokens, reserved=json_cost(tools) if tools else 0)
        talk = supplied(messages, ids, self.spaces.clock())
        with STAGE_SECONDS.labels("window").time(), self.database.read() as tx:
            space = self.spaces.find(tx, access.name)
            standing = (
                self._standing(tx, space, session, budget.overflow) if space else StandingContext()
            )
            planned = _Planned(made := plan(talk, standing, budget))
            if space and session:
                transcript = Transcript(tx, space, session)
                kept = [t.origin.id for group in made.window for t in group.turns if t.origin.id]
                first = transcript.first_seq(kept[:_IDS_LOOKED_UP]) or UNSTORED
                planned = _located(made, transcript, first, budget.overflow)
        if not made.window and not made.complete:
            raise InvalidError(
                f"The latest messages do not fit in {max_tokens} tokens, even shortened.",
                field="messages",
                max_tokens=max_tokens,
            )
        recalled, degraded = self._fill(access, planned, recall)
        turns = lay_out(made, recalled)
        return Prompt(
            messages=[turn.message for turn in turns],
            quoted=recalled.quoted,
            dropped=len(messages)
            - len(made.system)
            - sum(len(group.turns) for group in made.groups),
            degraded=degraded,
            tokens=tally(made, recalled, turns, budget.reserved),
        )

    def _standing(
        self, tx: Transaction, space: Space, session: str | None, overflow: Overflow
    ) -> StandingContext:
        own = blocks.in_scope(tx, space, session) if session else []
        summarised = session if overflow == "summarize" else None
        return StandingContext(
            rules=memories.of_kind(tx, space, "procedural"),
            blocks=[*own, *blocks.in_scope(tx, space, None)],
            summary=summaries.get(tx, space, summarised) if summarised else None,
            summarising=self.has_llm and summarised is not None,
        )

    def _fill(
        self, access: Readable, planned: _Planned, options: Query
    ) -> tuple[FencedBlock, tuple[str, ...]]:
        """What is recalled into the room that is left, and all that the prompt goes without."""
        made = planned.plan
        for name in options.also:  # refused even if there turns out to be nothing to search for
            access.caller.reading(name, "also")
        missing = [*made.cut, *self._ask_for_summary(access, planned)]
        try:
            ranking = look_up(
                made,
                lambda query: self.recall.search(access, query)[0],
                options,
                space=access.name,
                window=planned.window,
            )
        except UnavailableError:
            ranking, missing = Ranking(), [*missing, "recall"]
        asked = next(iter(queries(made)), "")
        recalled = quote(ranking.found, query=asked, max_tokens=made.recall_room)
        if ranking.found and not recalled.quoted:
            missing.append("recall")
        for part in set(missing):
            DEGRADED.labels(part).inc()
        return recalled, tuple(dict.fromkeys([*missing, *ranking.degraded]))

    def _ask_for_summary(self, access: Readable, planned: _Planned) -> list[str]:
        """Queue a summary of the dropped turns that lack one, and say why they do."""
        if planned.unsummarised is None or planned.window is None:
            return []
        if not self.has_llm:
            return ["summary", "summary_no_llm"]
        try:
            with self.database.write() as tx:
                if space := self.spaces.find(tx, access.name, lock=True):
                    summaries.request(tx, space, planned.window[0], planned.unsummarised)
        except UnavailableError:  # such as a full disk, on which the window can still be read
            return ["summary", "summary_failing"]
        return ["summary", "summary_failing" if planned.failing else "summary_pending"]


def _located(made: Plan, transcript: Transcript, first: int, overflow: Overflow) -> _Planned:
    """Tie a plan whose window starts at `first` to the stored session."""
    tx, space, session = transcript.tx, transcript.space, transcript.session
    if space.reviewer and backlog.is_failing(tx, "review", space, session):
        made.cut.append("reviewer_failing")
    last = None if made.complete else transcript.last_before(first)
    if last is None:
        return _Planned(made, (session, first))
    dropped = max(transcript.count_through(last) - (made.pinned is not None), 0)
    if overflow != "summarize" or made.summarised_through >= last:
        return _Planned(made, (session, first), dropped)
    failing = backlog.is_failing(tx, "summarize", space, session)
    return _Planned(made, (session, first), dropped, last, failing)
