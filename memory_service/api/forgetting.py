"""The route that forgets a subject."""

from dataclasses import replace
from typing import Annotated, Literal

from fastapi import Response
from pydantic import Field, StrictBool

from memory_service.api.fields import Name, StrictRequest, View, example, make_router
from memory_service.api.filters import FilterBody, SearchText
from memory_service.api.waiting import Wait, poll
from memory_service.domain.errors import InvalidError
from memory_service.domain.filter import Filter
from memory_service.service.threads import on_thread
from memory_service.web.dependencies import UseCases, WriteAccess

router = make_router("Memories")


class ForgetRequest(StrictRequest):
    """Give at least one of `q`, `ids` and `filter`. A memory must meet all that are given."""

    model_config = example({"q": "vegan", "dry_run": True})

    q: SearchText | None = None
    """Memories whose text holds this string, ignoring case."""
    ids: Annotated[list[Name], Field(min_length=1, fail_fast=True)] | None = None
    """Memories among these. An id that the space does not hold is passed over."""
    filter: FilterBody | None = None
    dry_run: StrictBool = False
    """Give the same answer, and erase nothing."""

    def only(self) -> Filter:
        only = self.filter.filter() if self.filter else Filter()
        if self.q is not None and only.text is not None:
            raise InvalidError("Give q once, either beside filter or inside it.", field="q")
        return replace(only, text=self.q or only.text)


class KeptView(View):
    type: Literal["scratchpad", "title"]
    session: str | None
    name: str | None
    """The block's."""


class ForgottenView(View):
    count: int
    ids: list[str]
    """In the order written."""
    kept: list[KeptView] = Field(default_factory=list)
    """Scratchpad blocks and titles that still hold `q`. Left out if there are none."""


@router.post(
    "/forget",
    response_model_exclude_defaults=True,
    responses={202: {"model": ForgottenView, "description": "Erased, but `wait` ran out first."}},
)
async def forget(
    body: ForgetRequest, options: Wait, access: WriteAccess, services: UseCases, response: Response
) -> ForgottenView:
    """Erase every memory that matches, and what was made from it."""
    act = services.forgetting.preview if body.dry_run else services.forgetting.forget
    done = await on_thread(act, access, body.only(), body.ids)
    if options.wait and (erasure := done.erasure):
        finished = await poll(lambda: services.eraser.finished(erasure) or None)
        response.status_code = 200 if finished else 202
    kept = [KeptView.model_validate(each) for each in done.kept]
    return ForgottenView(count=len(done.ids), ids=list(done.ids), kept=kept)
