"""Shares a token budget out between the parts of a prompt, in their order of priority."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, tee
from typing import Literal

from memory_service.domain.errors import InvalidError
from memory_service.domain.memory import Memory, Span
from memory_service.domain.profile import ProfileLine
from memory_service.domain.space import Summary
from memory_service.fence.block import frame_tokens, shown_entry, summary_entry
from memory_service.fence.escaping import escape
from memory_service.fence.profile import profile_block
from memory_service.fence.quotes import as_lines
from memory_service.prompt.conversation import Conversation, TurnGroup
from memory_service.prompt.cost import PER_MESSAGE, Message, prompt_cost
from memory_service.prompt.window import take, with_steady_start
from memory_service.text.tokens import count_tokens, count_within

Overflow = Literal["summarize", "window", "error"]

RULES_HEADING = "Standing rules:\n"
_MOST_RECALLED = 2000
_MOST_SUMMARY = 1000
_MOST_OPENING = 300
_LEAST_SHARE = 200
# What the latest results give up, if they can, so that the goal is not lost altogether.
_LEAST_GOAL = 100


@dataclass(frozen=True, slots=True, kw_only=True)
class Budget:
    """The size of a prompt, and what to do with turns that do not fit.

    `reserved` is for what is sent beside the messages, such as tool schemas.
    `spare` is kept free if there is room for it, for a message that the format may have to add.
    """

    max_tokens: int
    overflow: Overflow = "summarize"
    reserved: int = 0
    spare: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class StandingContext:
    """What a space adds to every prompt. `summarising` says that a summary can be expected."""

    rules: Sequence[Memory] = ()
    profile: Sequence[ProfileLine] = ()
    blocks: Sequence[Memory] = ()
    summary: Summary | None = None
    summarising: bool = False


@dataclass(slots=True, kw_only=True)
class Plan:
    """All of a prompt but what is recalled, for which `room` is left.

    `window` is an unbroken run of the newest groups, oldest first. `pinned` is the goal if it is
    older than those. `opening` (the first request), `summary` and `scratchpad` are entries of the
    fence. `shown_ids` are those of the memories that are shown outside the window.
    """

    system: tuple[Message, ...]
    room: int
    rules: str = ""
    profile: str = ""
    scratchpad: list[str] = field(default_factory=list)
    opening: list[str] = field(default_factory=list)
    summary: list[str] = field(default_factory=list)
    pinned: TurnGroup | None = None
    window: list[TurnGroup] = field(default_factory=list)
    complete: bool = True
    summarised_through: int = 0
    shown_ids: set[str] = field(default_factory=set)
    left_out_blocks: list[str] = field(default_factory=list)
    cut: list[str] = field(default_factory=list)

    @property
    def groups(self) -> list[TurnGroup]:
        return [self.pinned, *self.window] if self.pinned else self.window

    @property
    def entries(self) -> list[str]:
        return [*self.opening, *self.summary, *self.scratchpad]

    @property
    def recall_room(self) -> int:
        return min(self.room - PER_MESSAGE, _MOST_RECALLED)

    @property
    def frame_cost(self) -> int:
        """What the first entry costs on top of itself: the fence, and a message to carry it."""
        return 0 if self.entries else frame_tokens() + PER_MESSAGE

    def add_entry(self, entries: list[str], entry: str) -> None:
        self.room -= self.frame_cost + count_tokens(entry)
        entries.append(entry)


def plan(conversation: Conversation, standing: StandingContext, budget: Budget) -> Plan:
    """Decide what a prompt holds.

    In order of priority: the system prompt and the current message, the rules, the profile, the
    latest tool calls and their goal, the scratchpad, and then the newest turns. If not all turns
    fit, long texts become previews, room is set aside for the summary, the opening request and
    recall, and the window is chosen again. Each step takes what it uses from `Plan.room`.

    Raises `InvalidError` if what may not be dropped does not fit.
    """
    planned = Plan(system=conversation.system, room=_room(conversation, budget))
    _add_rules(planned, standing.rules)
    _add_profile(planned, standing.profile)
    blocks = [(block, as_lines(block, Span(0, len(block.text)))) for block in standing.blocks]
    earlier = _with_previews_if_too_long(
        conversation.earlier, planned, [entry for _, entry in blocks], budget
    )
    latest, goal, older = _add_current_task(planned, earlier, conversation.goal)
    _add_scratchpad(planned, blocks)

    # No older group is shown across the gap that the latest would leave.
    taken, planned.complete = ([], False) if older is None else take(older, planned.room, goal)
    if budget.overflow == "error" and (not planned.complete or "goal" in planned.cut):
        raise InvalidError(
            f"The conversation does not fit in max_tokens ({budget.max_tokens}). Raise it, or set "
            'overflow to "window" or "summarize".',
            field="max_tokens",
            max_tokens=budget.max_tokens,
        )
    if not planned.complete:
        taken = _shrink_window(planned, taken, goal, conversation.opening, standing)
    planned.room -= sum(group.tokens for group in taken if group is not goal)
    planned.window = [group for group in (*reversed(taken), latest, conversation.current) if group]
    planned.pinned = None if any(group is goal for group in taken) else goal
    return planned


def untrimmable_tokens(conversation: Conversation, reserved: int) -> int:
    """Count what no plan can leave out: the system prompt, the current message and `reserved`."""
    current = conversation.current.tokens if conversation.current else 0
    return prompt_cost(conversation.system) + current + reserved


def _room(conversation: Conversation, budget: Budget) -> int:
    needed = untrimmable_tokens(conversation, budget.reserved)
    if needed > budget.max_tokens:
        tools = ", the tool schemas" if budget.reserved else ""
        raise InvalidError(
            f"The system prompt{tools} and the current message need {needed} tokens with "
            f"overheads, but the budget is {budget.max_tokens}. Raise it, or shorten them.",
            field="max_tokens",
            needed=needed,
            max_tokens=budget.max_tokens,
        )
    return max(budget.max_tokens - needed - budget.spare, 0)


def _add_rules(planned: Plan, rules: Sequence[Memory]) -> None:
    """Add the rules that fit. Each is whole or absent, since half of one may say the opposite."""
    for rule in rules:
        heading = "" if planned.rules else RULES_HEADING
        line = f"{heading}- {escape(rule.text).strip()}\n"
        overhead = PER_MESSAGE if heading else 0
        if (tokens := count_within(line, planned.room - overhead)) is None:
            planned.cut.append("rules")
        else:
            planned.rules += line
            planned.room -= tokens + overhead
            planned.shown_ids.add(rule.id)


def _add_profile(planned: Plan, lines: Sequence[ProfileLine]) -> None:
    """Add the profile's block. In a small budget it leaves half of the room to the conversation."""
    if not lines:
        return
    overhead = PER_MESSAGE + 1  # a message to carry it, and the gap after it
    whole, room = profile_block(lines), planned.room // 2 - overhead
    planned.profile = whole if count_tokens(whole) <= room else profile_block(lines, room)
    if planned.profile != whole:
        planned.cut.append("profile")
    if planned.profile:
        planned.room -= count_tokens(planned.profile) + overhead


def _with_previews_if_too_long(
    groups: Iterator[TurnGroup], planned: Plan, blocks: list[str], budget: Budget
) -> Iterator[TurnGroup]:
    """Cut the longest texts to previews, unless everything fits."""
    if budget.overflow == "error":
        return groups
    trial, groups = tee(groups)
    scratchpad = sum(map(count_tokens, blocks), planned.frame_cost) if blocks else 0
    _, fits = take(trial, planned.room - scratchpad)
    return groups if fits else (group.capped(budget.max_tokens) for group in groups)


def _add_current_task(
    planned: Plan, earlier: Iterator[TurnGroup], goal: TurnGroup | None
) -> tuple[TurnGroup | None, TurnGroup | None, Iterator[TurnGroup] | None]:
    """Fit the latest tool calls and the goal. Gives those two, and the groups before the calls."""
    newest = next(earlier, None)
    latest = None
    rest: Iterator[TurnGroup] | None = earlier
    if newest and newest.uses_tools:
        spared = min(goal.tokens, _LEAST_GOAL) if goal else 0
        latest = newest.fitted(planned.room - spared) or newest.fitted(planned.room)
        planned.room -= latest.tokens if latest else 0
        planned.cut += ["tool_results"] * (latest is not newest)
        rest = rest if latest else None
    elif newest:
        rest = chain([newest], earlier)
    if goal is not None:
        # A goal that has to be cut anyway leaves room for the work on it.
        fitted = goal if goal.tokens <= planned.room else goal.fitted(planned.room // 2)
        fitted = fitted or goal.fitted(planned.room)
        planned.cut += ["goal"] * (fitted is None or fitted.turns[0].shown is not None)
        planned.room -= fitted.tokens if fitted else 0
        goal = fitted
    return latest, goal, rest


def _add_scratchpad(planned: Plan, blocks: Sequence[tuple[Memory, str]]) -> None:
    for block, entry in blocks:
        if count_within(entry, planned.room - planned.frame_cost) is None:
            planned.cut.append("scratchpad")
            planned.left_out_blocks.append(block.id)
        else:
            planned.add_entry(planned.scratchpad, entry)


def _shrink_window(
    planned: Plan,
    taken: list[TurnGroup],
    goal: TurnGroup | None,
    opening: Memory | None,
    standing: StandingContext,
) -> list[TurnGroup]:
    """Shrink the window, to make room for what stands in for the dropped turns.

    The shares do not depend on what is recalled or summarised, which keeps the start steady.
    """
    summarised = standing.summarising or standing.summary is not None
    for_summary, for_recall, for_opening = _shares(planned.room, taken, summarised)
    if opening and all(group.seq != opening.seq for group in taken):
        whole = Span(0, len(opening.text))
        entry, span = shown_entry(opening, whole, for_opening - planned.frame_cost)
        if entry:
            planned.add_entry(planned.opening, entry)
        if entry and span == whole:
            planned.shown_ids.add(opening.id)
    kept, _ = take(taken, planned.room - for_recall - for_summary, goal)
    if standing.summary:
        planned.summarised_through = standing.summary.through
        entry, is_whole = summary_entry(standing.summary, for_summary - planned.frame_cost)
        if entry:
            planned.add_entry(planned.summary, entry)
        if not is_whole:
            planned.cut.append("summary")
    return list(with_steady_start(kept))


def _shares(room: int, taken: Sequence[TurnGroup], summarised: bool) -> tuple[int, int, int]:
    """Share out the room for the summary, for recall and for the opening request.

    The window keeps a third, or up to a half if the last exchange needs it. A small budget gives
    the others more than their usual share, since the fence itself takes some of it.
    """
    last_exchange = sum(group.tokens for group in taken[:2])
    free = room - max(room // 3, min(last_exchange, room // 2))
    least = min(room // 3, _LEAST_SHARE)
    summary = min(max(room // 5, least), _MOST_SUMMARY) if summarised else 0
    recall = min(max(room // 4, least), _MOST_RECALLED, free - summary)
    return summary, recall, min(free - summary - recall, _MOST_OPENING)
