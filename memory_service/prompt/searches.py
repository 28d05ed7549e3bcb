"""What to recall for a prompt, without repeating what it holds already."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, zip_longest

from memory_service.domain.memory import Span
from memory_service.domain.recall import Found, Query, Ranking
from memory_service.prompt.budget import Plan
from memory_service.prompt.conversation import PromptTurn, TurnGroup

Search = Callable[[Query], Ranking]

# Words that lean on what was just said.
_LEANS_BACK = re.compile(
    r"^\W*(?:and|but|also|so|then|(?:what|how) about)\b|\b(?:it|its|that|this|these|those|they|them"
    r"|their|he|him|his|she|her|there|ones?|other|same|former|latter|else|more)\b",
    re.IGNORECASE,
)
_FOLLOW_UP_WORDS = 12
_FRAGMENT_WORDS = 3
_PER_TURN = 400
# A shorter passage may be inside a turn of the window by chance.
_DISTINCTIVE = 20
_MOST_FETCHED = 50
_MOST_BEHIND_PREVIEWS = 3


def queries(plan: Plan) -> list[str]:
    """What the conversation is about now. A follow-up is searched with and without its context."""
    groups = plan.groups
    if not groups:
        return []
    request = next((group for group in reversed(groups) if group.is_request), None)
    asked = request.turns[0].text if request else ""
    if request is not groups[-1]:
        texts = [_gist([group for group in groups[-2:] if group is not request]), asked]
    else:
        words = len(asked.split(maxsplit=_FOLLOW_UP_WORDS))
        leans = words <= _FRAGMENT_WORDS or (
            words <= _FOLLOW_UP_WORDS and _LEANS_BACK.search(asked)
        )
        texts = [asked, _gist(groups[-3:])] if leans and len(groups) > 1 else [asked]
    return [text for text in texts if text.strip()]


def look_up(
    plan: Plan, search: Search, query: Query, *, space: str, window: tuple[str, int] | None
) -> Ranking:
    """`query` has the caller's options. `window` is the session, and the first `seq` in view."""
    in_view = _InView(plan, space)
    outside = replace(query.filter, window=window, blocks=tuple(plan.left_out_blocks))
    # Some hits will be in view, so more are fetched than are wanted.
    wide = replace(query, limit=min(2 * query.limit + len(plan.held), _MOST_FETCHED))
    rankings = []
    for text in queries(plan):
        rankings.append(search(replace(wide, text=text, filter=outside)))
        if window and in_view.previews:
            rankings.append(_behind(in_view.previews, window[0], search, replace(query, text=text)))
    unseen = [list(in_view.unseen(ranking.found)) for ranking in rankings]
    # The searches take turns to choose memories, but a long text shows the earliest one's passage.
    passages = {hit.memory.pk: hit for hits in reversed(unseen) for hit in hits}
    pks = dict.fromkeys(hit.memory.pk for turn in zip_longest(*unseen) for hit in turn if hit)
    chosen = (passages[pk] for pk in islice(pks, query.limit))
    degraded = dict.fromkeys(part for ranking in rankings for part in ranking.degraded)
    return Ranking(tuple(sorted(chosen, key=lambda hit: -hit.score)), tuple(degraded))


def _behind(previews: Sequence[PromptTurn], session: str, search: Search, query: Query) -> Ranking:
    """Search the memories of which the window has only the start, and which its filter hides."""
    only, ids = query.filter, {turn.origin.id for turn in previews}
    if only.session not in (None, session) or only.memory not in {None, *ids}:
        return Ranking()
    memory = previews[0].origin.id if len(ids) == 1 else only.memory
    inside = replace(only, session=session, memory=memory)
    ranking = search(replace(query, filter=inside, also=(), limit=_MOST_FETCHED))
    found = tuple(hit for hit in ranking.found if hit.memory.id in ids)
    return replace(ranking, found=found[:_MOST_BEHIND_PREVIEWS])


def _gist(groups: Sequence[TurnGroup]) -> str:
    """Newest first, as a long query is cut from its end. A preview would only find itself."""
    turns = [turn for group in reversed(groups) if not group.fenced for turn in group.turns]
    return "\n".join(
        text[:_PER_TURN]
        for turn in turns
        if turn.role != "tool" or turn.shown is None
        for text in (turn.text, *_arguments(turn))
        if text
    )


def _arguments(turn: PromptTurn) -> Iterator[str]:
    for call in turn.message.get("tool_calls") or ():
        yield str((call.get("function") or {}).get("arguments") or "")


class _InView:
    """What a plan shows already."""

    def __init__(self, plan: Plan, space: str) -> None:
        turns = [turn for group in plan.groups for turn in group.turns]
        self._space = space
        self._texts = {turn.text.strip() for turn in turns}
        self._all_text = "\n".join(self._texts)
        self.previews = [turn for turn in turns if turn.shown is not None and turn.origin.id]
        self._whole = plan.held | {turn.origin.id for turn in turns}
        self._whole -= {turn.origin.id for turn in self.previews}

    def unseen(self, found: Sequence[Found]) -> Iterator[Found]:
        for hit in found:
            if hit.memory.space == self._space:
                if hit.memory.id in self._whole:
                    continue
                hit = self._past_preview(hit)
            passage = hit.passage.strip()
            is_inside = len(passage) >= _DISTINCTIVE and passage in self._all_text
            if passage and passage not in self._texts and not is_inside:
                yield hit

    def _past_preview(self, hit: Found) -> Found:
        start, end = hit.span
        for turn in self.previews:
            shown_end = turn.origin.start + (turn.shown or 0)
            if turn.origin.id == hit.memory.id and turn.origin.start <= start < shown_end:
                start = min(shown_end, end)
        return replace(hit, span=Span(start, end))
