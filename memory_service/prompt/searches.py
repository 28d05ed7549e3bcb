"""Deciding what to recall for a prompt, without repeating what it holds already."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, replace
from itertools import islice, zip_longest

from memory_service.domain.filter import Filter
from memory_service.domain.memory import Span
from memory_service.domain.recall import Found, Query, Ranking
from memory_service.prompt.budget import Plan
from memory_service.prompt.conversation import PromptTurn, TurnGroup
from memory_service.prompt.window import WindowStart

_PER_TURN = 400
# A shorter passage may be inside a turn of the window by chance.
_DISTINCTIVE = 20
_MOST_FETCHED = 50
_MOST_BEHIND_PREVIEWS = 3


@dataclass(frozen=True, slots=True)
class PromptSearch:
    """One search for a prompt. With `previewed`, it looks for the rest of those long memories."""

    query: Query
    previewed: Set[str] = frozenset()

    def wanted(self, found: Sequence[Found]) -> Sequence[Found]:
        if not self.previewed:
            return found
        return [hit for hit in found if hit.memory.id in self.previewed][:_MOST_BEHIND_PREVIEWS]


def current_request(plan: Plan) -> str:
    """Give the user's latest words in the prompt, or "" if it has none."""
    request = next((group for group in reversed(plan.groups) if group.is_request), None)
    return request.turns[0].text if request else ""


def query_texts(plan: Plan, leans_back: bool) -> list[str]:
    """Say what the conversation is about now.

    An agent in mid-task is searched for by its latest steps as well as by the request. A request
    that `leans_back` on what was just said is searched for both alone and with that.
    """
    groups, asked = plan.groups, current_request(plan)
    if groups and not groups[-1].is_request:
        texts = [_as_query([group for group in groups[-2:] if not group.is_request]), asked]
    else:
        texts = [asked, _as_query(groups[-3:])] if leans_back and len(groups) > 1 else [asked]
    return [text for text in texts if text.strip()]


def searches_for(
    plan: Plan, options: Query, window: WindowStart | None, *, leans_back: bool
) -> list[PromptSearch]:
    """List the searches for a prompt. `options` are the caller's; their `text` is ignored."""
    outside = replace(options.filter, window=window, blocks=tuple(plan.left_out_blocks))
    # Some hits will be in view, so more are fetched than are wanted.
    wide = replace(options, limit=min(2 * options.limit + len(plan.shown_ids), _MOST_FETCHED))
    previewed = {str(turn.stored_at.id) for turn in _previews(plan)}
    searches = []
    for text in query_texts(plan, leans_back):
        searches.append(PromptSearch(replace(wide, text=text, filter=outside)))
        if window and (inside := _inside(previewed, window.session, options.filter)):
            query = replace(options, text=text, filter=inside, also=(), limit=_MOST_FETCHED)
            searches.append(PromptSearch(query, previewed))
    return searches


def merge_results(
    plan: Plan,
    searches: Sequence[PromptSearch],
    rankings: Sequence[Ranking],
    space: str | None,
    limit: int,
) -> Ranking:
    """Merge the searches' results into one ranking, without what the prompt shows already."""
    in_view = _InView(plan, space)
    unseen = [
        list(in_view.unseen(search.wanted(ranking.found)))
        for search, ranking in zip(searches, rankings, strict=True)
    ]
    # The searches take turns to choose memories, but a long text shows the earliest one's passage.
    passages = {hit.memory.pk: hit for hits in reversed(unseen) for hit in hits}
    pks = dict.fromkeys(hit.memory.pk for turn in zip_longest(*unseen) for hit in turn if hit)
    chosen = (passages[pk] for pk in islice(pks, limit))
    degraded = dict.fromkeys(part for ranking in rankings for part in ranking.degraded)
    found = tuple(sorted(chosen, key=lambda hit: -hit.score))
    silence = rankings[0].silence if rankings and not found else None
    return Ranking(found, tuple(degraded), silence)


def _previews(plan: Plan) -> list[PromptTurn]:
    """List the stored turns of which the prompt has only the start."""
    turns = (turn for group in plan.groups for turn in group.turns)
    return [turn for turn in turns if turn.shown is not None and turn.stored_at.id]


def _inside(ids: Set[str], session: str, only: Filter) -> Filter | None:
    """Narrow the caller's filter to these memories of a session. None if it excludes them."""
    if not ids or only.session not in (None, session) or only.memory not in {None, *ids}:
        return None
    return replace(only, session=session, memory=min(ids) if len(ids) == 1 else only.memory)


def _as_query(groups: Sequence[TurnGroup]) -> str:
    """Join recent turns into a search query.

    The newest come first, because the embedder cuts a long query's end. Previews of tool results
    are skipped, since they would only match their own source.
    """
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

    def __init__(self, plan: Plan, space: str | None) -> None:
        turns = [turn for group in plan.groups for turn in group.turns]
        self._space = space
        self._texts = {turn.text.strip() for turn in turns}
        self._all_text = "\n".join(self._texts)
        self.previews = _previews(plan)
        self._whole = plan.shown_ids | {turn.stored_at.id for turn in turns}
        self._whole -= {turn.stored_at.id for turn in self.previews}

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
        start, end = hit.span.moved(hit.memory.unread_before)
        for turn in self.previews:
            shown_end = turn.stored_at.start + (turn.shown or 0)
            if turn.stored_at.id == hit.memory.id and turn.stored_at.start <= start < shown_end:
                start = min(shown_end, end)
        return replace(hit, span=Span(start, end).moved(-hit.memory.unread_before))
