"""Lays a plan out as messages, the stable parts first."""

from dataclasses import dataclass, replace

from memory_service.domain.recall import FencedBlock
from memory_service.fence.block import enclose, with_block_first
from memory_service.prompt.budget import Plan
from memory_service.prompt.conversation import PromptTurn
from memory_service.prompt.cost import Message, prompt_cost
from memory_service.text.tokens import count_tokens


@dataclass(frozen=True, slots=True, kw_only=True)
class Tokens:
    """The parts add up to `total`. `window` has the current message and every overhead.

    `summary` includes the session's opening request.
    """

    total: int
    system: int
    rules: int
    scratchpad: int
    summary: int
    recalled: int
    window: int

    def with_turns(self, turns: list[PromptTurn]) -> "Tokens":
        added = sum(turn.tokens for turn in turns)
        return replace(self, total=self.total + added, window=self.window + added)


def lay_out(plan: Plan, recalled: FencedBlock) -> list[PromptTurn]:
    """Put a prompt's messages in order.

    The system prompt and rules come first, then the profile, the summary and scratchpad, the
    window, what was recalled, and the current message.
    """
    turns = [turn for group in plan.groups for turn in group.turns]
    last = plan.groups[-1] if plan.groups else None
    if last and last.is_request:
        place = len(turns) - len(last.turns)
        turns[place] = _with_fence(turns[place], recalled.text)
    elif recalled.text:
        turns.append(_from_user(recalled.text))
    stable = with_block_first(enclose(plan.entries), plan.profile)
    if turns and turns[0].role == "user":
        turns[0] = _with_fence(turns[0], stable)
    elif stable:
        turns.insert(0, _from_user(stable))
    return [*map(PromptTurn, _with_rules(plan.system, plan.rules.rstrip())), *turns]


def tally(plan: Plan, recalled: FencedBlock, turns: list[PromptTurn], reserved: int) -> Tokens:
    """Count the tokens of each part of a prompt."""
    total = prompt_cost(()) + sum(turn.tokens for turn in turns) + reserved
    scratchpad = count_tokens(enclose(plan.scratchpad))
    parts = {
        "system": prompt_cost(plan.system) - prompt_cost(()),
        "rules": count_tokens(plan.rules.rstrip()) + count_tokens(plan.profile),
        "scratchpad": scratchpad,
        "summary": count_tokens(enclose(plan.entries)) - scratchpad,
        "recalled": recalled.tokens,
    }
    return Tokens(total=total, window=total - sum(parts.values()), **parts)


def opening_tokens(plan: Plan) -> int:
    """Count the share of `Tokens.summary` that is the session's opening request."""
    if not plan.opening:
        return 0
    with_opening = count_tokens(enclose([*plan.opening, *plan.scratchpad]))
    return with_opening - count_tokens(enclose(plan.scratchpad))


def _from_user(text: str) -> PromptTurn:
    return PromptTurn({"role": "user", "content": text})


def _with_fence(turn: PromptTurn, block: str) -> PromptTurn:
    """Put a block at the start of a message. Some chat templates refuse two user turns."""
    if not block:
        return turn
    content = turn.message.get("content") or ""
    if isinstance(content, list):
        return PromptTurn({**turn.message, "content": [{"type": "text", "text": block}, *content]})
    return PromptTurn({**turn.message, "content": with_block_first(content, block)})


def _with_rules(system: tuple[Message, ...], rules: str) -> tuple[Message, ...]:
    if not rules:
        return system
    *first, last = system or ({"role": "system"},)
    content = last.get("content")
    if isinstance(content, list):
        return (*first, {**last, "content": [*content, {"type": "text", "text": rules}]})
    return (*first, {**last, "content": f"{content}\n\n{rules}" if content else rules})
