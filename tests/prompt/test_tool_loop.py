from hypothesis import given, settings
from hypothesis import strategies as st

from memory_service.prompt.conversation import PromptTurn, TurnGroup
from memory_service.prompt.cost import message_cost
from memory_service.prompt.tool_loop import fit_steps


def step(number, words):
    call = {"id": f"c{number}", "function": {"name": "run", "arguments": "{}"}}
    result = {"role": "tool", "tool_call_id": f"c{number}", "content": "word " * words}
    turns = PromptTurn({"role": "assistant", "tool_calls": [call]}), PromptTurn(result)
    return TurnGroup(number, turns)


@settings(max_examples=30)
@given(st.lists(st.integers(0, 700), min_size=1, max_size=10), st.integers(100, 1500))
def test_earlier_steps_change_only_when_the_latest_would_not_fit_after_them(sizes, room):
    steps, before = [step(*each) for each in enumerate(sizes)], []
    for count in range(1, len(steps) + 1):
        fitted = fit_steps(steps[:count], room, 2000)
        assert sum(each.tokens for each in fitted) <= room
        assert [each.seq for each in fitted] == list(range(count - len(fitted), count))
        if sum(each.tokens for each in (*before, fitted[-1])) <= room:
            assert fitted[:-1] == before
        before = fitted


def test_signatures_cost_nothing_and_reasoning_counts_once():
    signature, thought = "Eq1Zx9" * 500, "Let me think about it."

    def answer(signature):
        call = {"id": f"call_1__thought__{signature}", "function": {"name": "f", "arguments": ""}}
        thinking = {"type": "thinking", "thinking": thought, "signature": signature}
        return {
            "role": "assistant",
            "content": [{"type": "redacted_thinking", "data": signature}],
            "thinking_blocks": [thinking],
            "reasoning_details": [{"type": "reasoning.encrypted", "data": signature}],
            "provider_specific_fields": {"thinking_blocks": [thinking]},
            "tool_calls": [call],
        }

    cost = message_cost(answer(""))
    assert message_cost(answer(signature) | {"reasoning_content": thought}) == cost < 40
    assert message_cost(answer("") | {"thinking_blocks": None}) < cost
