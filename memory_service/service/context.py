"""Building the messages to send to a model, within a budget. Nothing here calls an LLM."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from memory_service.domain.access import Readable
from memory_service.domain.errors import InvalidError, UnavailableError
from memory_service.domain.ids import check_id
from memory_service.domain.recall import FencedBlock, Found, Query, Silence
from memory_service.domain.space import Space
from memory_service.inference.priority import as_query
from memory_service.metrics import DEGRADED, STAGE_SECONDS
from memory_service.prompt import formats
from memory_service.prompt.budget import Budget, Overflow, Plan, StandingContext, plan
from memory_service.prompt.client_messages import read_client_messages
from memory_service.prompt.conversation import Conversation
from memory_service.prompt.cost import Message, json_cost
from memory_service.prompt.layout import Tokens, lay_out, opening_tokens, tally
from memory_service.prompt.searches import current_request, merge_results, searches_for
from memory_service.prompt.stored_session import AFTER_LAST_SEQ, read_session, unstored_request
from memory_service.prompt.tool_loop import fit_steps, leaving_room
from memory_service.prompt.window import InView, WindowStart
from memory_service.service.loop_starts import LoopStart, LoopStarts, loop_key
from memory_service.service.recall import Recall, SearchScope
from memory_service.service.session_state import SessionState, read_state, request_summary
from memory_service.store import audit, blocks, memories, profile, summaries
from memory_service.store.database import Database, Transaction
from memory_service.store.spaces import Spaces
from memory_service.store.transcript import Transcript
from memory_service.text.redaction import Redactor
from memory_service.text.unicode import storable

Format = Literal["openai", "anthropic"]

_DEFAULT_OPTIONS = Query(text="", mode="prompt")
_IDS_LOOKED_UP = 100
_EVERY_TURN = InView()


@dataclass(frozen=True, slots=True, kw_only=True)
class Prompt:
    """The messages for a model, and an account of what went into them.

    `system` is set only in Anthropic's format. `quoted` is what was recalled, best first, and
    `silence` says why prompt mode recalled nothing. The last two fields are set only for a stored
    session; `opening_tokens` are among `tokens.summary`.
    """

    messages: Sequence[Message]
    system: str | None = None
    quoted: tuple[Found, ...]
    silence: Silence | None
    dropped: int
    degraded: tuple[str, ...]
    tokens: Tokens
    in_view: InView = _EVERY_TURN
    opening_tokens: int = 0


@dataclass(frozen=True, slots=True)
class ContextBuilder:
    """Builds prompts: one read, a plan for the budget, a recall, and then the layout.

    Either call may queue a summary job, even for a read-only key.
    """

    database: Database
    spaces: Spaces
    recall: Recall
    redactor: Redactor
    has_llm: bool
    loops: LoopStarts = field(default_factory=LoopStarts)

    @as_query()
    def from_stored_session(
        self,
        access: Readable,
        session: str,
        *,
        max_tokens: int,
        message: str | None = None,
        system: str | None = None,
        overflow: Overflow = "summarize",
        format: Format = "openai",
        options: Query = _DEFAULT_OPTIONS,
    ) -> Prompt:
        """Build the prompt for a stored session, ending with `message` if there is one.

        `options` are those of the search, whose `text` comes from the conversation.
        """
        check_id(session, "session")
        message = storable(message) if message and message.strip() else None
        start = ({"role": "system", "content": storable(system)},) if system else ()
        spare = formats.OPENER.tokens + formats.CLOSER.tokens if format == "anthropic" else 0
        budget = Budget(max_tokens=max_tokens, overflow=overflow, spare=spare)

        # The plan is made inside the read, since it decides how far back to read.
        with STAGE_SECONDS.labels("window").time(), self.database.read() as tx:
            scope = self.recall.read_scope(tx, access, options.also)
            if (space := scope.own) is None:
                talk = Conversation(
                    system=start, current=unstored_request(message), earlier=iter(())
                )
                planned, state = plan(talk, StandingContext(), budget), SessionState()
            else:
                transcript = Transcript(tx, space, session)
                talk = read_session(transcript, max_tokens, start, message, self.redactor)
                planned = plan(talk, self._read_standing(tx, space, session, overflow), budget)
                first = planned.window[0].seq if planned.window else AFTER_LAST_SEQ
                state = read_state(transcript, planned, first, overflow)
        gap = request_summary(self.database, self.spaces, access, state, has_llm=self.has_llm)
        missing = [*planned.cut, *state.warnings, *gap]
        recalled, unavailable, silence = self._recall_into(planned, scope, options, state.window)

        turns = formats.with_valid_ids(lay_out(planned, recalled))
        if format == "anthropic":
            turns = formats.between_users_turns(turns)
        prompt = Prompt(
            messages=[turn.message for turn in turns],
            quoted=recalled.quoted,
            silence=silence,
            dropped=state.dropped,
            degraded=_reported(missing, unavailable),
            tokens=tally(planned, recalled, turns, budget.reserved),
            in_view=_in_view(planned),
            opening_tokens=opening_tokens(planned),
        )
        if format == "anthropic":
            system, messages = formats.for_anthropic(turns)
            prompt = replace(prompt, system=system, messages=messages)
        return prompt

    @as_query()
    def from_client_messages(
        self,
        access: Readable,
        messages: Sequence[Mapping[str, Any]],
        *,
        max_tokens: int,
        tools: object = None,
        may_loop: bool = False,
        session: str | None = None,
        is_named: bool = False,
        ids: Sequence[str | None] = (),
    ) -> Prompt:
        """Trim a client's own OpenAI messages to the budget, and add memory to them.

        `tools` is any JSON that is sent beside them, and `may_loop` says that the model can call
        one. `ids` are those under which the messages are stored in `session`, place for place;
        they tie the window to recall and to the summary. Unless the client chose the session
        (`is_named`), it may change during a loop.
        """
        budget = Budget(max_tokens=max_tokens, reserved=json_cost(tools) if tools else 0)
        whole, steps = read_client_messages(messages, ids, self.spaces.clock())
        talk, spare = leaving_room(whole, steps, max_tokens - budget.reserved)
        budget = replace(budget, spare=spare if may_loop or steps else 0)
        opening = messages[: steps[0].seq - 1] if steps else messages
        key = loop_key(access.name, session if is_named else None, opening)
        held = self.loops.get(key) if steps else None
        start, held = self._up_to_the_request(access, talk, budget, session, held)
        if may_loop or steps:
            self.loops.put(key, held)

        if (fitted := fit_steps(steps, max_tokens - start.tokens.total, max_tokens)) is None:
            raise InvalidError(
                f"The latest messages do not fit in {max_tokens} tokens, even shortened.",
                field="messages",
                max_tokens=max_tokens,
            )
        turns = [turn for step in fitted for turn in step.turns]
        cut = ["goal"] * (talk.current != whole.current) + ["tool_results"] * (fitted != steps)
        return replace(
            start,
            messages=[*start.messages, *(turn.message for turn in turns)],
            dropped=start.dropped + len(messages) - len(opening) - len(turns),
            degraded=tuple(dict.fromkeys([*start.degraded, *_reported(cut, ())])),
            tokens=start.tokens.with_turns(turns),
        )

    def _up_to_the_request(
        self,
        access: Readable,
        talk: Conversation,
        budget: Budget,
        session: str | None,
        held: LoopStart | None,
    ) -> tuple[Prompt, LoopStart]:
        """Build a prompt's start from the memory that is `held`, or afresh. Give that too."""
        standing, state = StandingContext(), SessionState()
        with STAGE_SECONDS.labels("window").time(), self.database.read() as tx:
            audited = audit.end(tx)
            scope = self.recall.read_scope(tx, access, ())
            if space := scope.own:
                standing = self._read_standing(tx, space, session, budget.overflow)
            if held := held if held and space and held.holds(tx, space, standing) else None:
                standing, audited = held.standing, held.audited
            planned = plan(talk, standing, budget)
            if space and session:
                transcript = Transcript(tx, space, session)
                shown = (turn.stored_at.id for group in planned.window for turn in group.turns)
                first = transcript.first_seq(list(filter(None, shown))[:_IDS_LOOKED_UP])
                state = read_state(transcript, planned, first or AFTER_LAST_SEQ, budget.overflow)
        gap = request_summary(self.database, self.spaces, access, state, has_llm=self.has_llm)
        missing = [*planned.cut, *state.warnings, *gap]
        if held and held.recalled.tokens <= max(planned.recall_room, 0):
            recalled, silence = held.recalled, None
        else:
            recalled, failed, silence = self._recall_into(
                planned, scope, _DEFAULT_OPTIONS, state.window
            )
            held = LoopStart.of(standing, recalled, failed, audited)
        turns = lay_out(planned, recalled)
        prompt = Prompt(
            messages=[turn.message for turn in turns],
            quoted=recalled.quoted,
            silence=silence,
            dropped=planned.groups[0].seq - len(planned.system) - 1 if planned.groups else 0,
            degraded=_reported(missing, held.degraded),
            tokens=tally(planned, recalled, turns, budget.reserved),
        )
        return prompt, held

    def _read_standing(
        self, tx: Transaction, space: Space, session: str | None, overflow: Overflow
    ) -> StandingContext:
        """Read what every prompt gets: rules, profile, scratchpad and the session's summary."""
        own = blocks.in_scope(tx, space, session) if session else []
        summarised = session if overflow == "summarize" else None
        summary = summaries.get(tx, space, summarised) if summarised else None
        return StandingContext(
            rules=memories.of_kind(tx, space, "procedural"),
            profile=profile.in_force(tx, space) if space.profile else (),
            blocks=[*own, *blocks.in_scope(tx, space, None)],
            summary=self.recall.defuser.summary(summary) if summary else None,
            summarising=self.has_llm and summarised is not None,
        )

    def _recall_into(
        self, planned: Plan, scope: SearchScope, options: Query, window: WindowStart | None
    ) -> tuple[FencedBlock, tuple[str, ...], Silence | None]:
        """Recall into the room that is left, and say what failed and why nothing came."""
        if not scope.spaces:
            return FencedBlock(), (), None
        asked = replace(options, text=current_request(planned))
        try:
            leans_back = (
                bool(asked.text.strip()) and self.recall.understand(scope, asked).leans_back
            )
            searches = searches_for(planned, options, window, leans_back=leans_back)
            rankings = self.recall.search(scope, [search.query for search in searches])
        except UnavailableError:
            return FencedBlock(), ("recall",), None
        own = scope.own.name if scope.own else None
        ranking = merge_results(planned, searches, rankings, own, options.limit)
        first = searches[0].query if searches else asked
        recalled = self.recall.quote(scope, first, ranking, planned.recall_room)
        no_room = ("recall",) if ranking.found and not recalled.listed else ()
        return recalled, (*no_room, *ranking.degraded), ranking.silence


def _in_view(planned: Plan) -> InView:
    if planned.complete:
        return _EVERY_TURN
    first = planned.window[0].seq if planned.window else AFTER_LAST_SEQ
    return InView(first, planned.pinned.seq if planned.pinned else None)


def _reported(missing: Sequence[str], unavailable: Sequence[str]) -> tuple[str, ...]:
    """List all that a prompt goes without, and count it. A search counts its own failures."""
    for part in {*missing} | ({"recall"} & {*unavailable}):
        DEGRADED.labels(part).inc()
    return tuple(dict.fromkeys([*missing, *unavailable]))
