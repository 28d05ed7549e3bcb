"""The client's methods that list, edit, erase, import and export what a space holds."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from http import HTTPStatus
from operator import attrgetter, itemgetter
from types import EllipsisType
from typing import Any, Literal

import httpx2

from memory_client.arguments import (
    SpacePaths,
    ignore_body,
    json_body,
    segment,
    without_none,
)
from memory_client.calls import Call, encode, iso_time
from memory_client.decorators import listing, operation
from memory_client.errors import InvalidError
from memory_client.results import (
    Excerpt,
    Filter,
    Forgotten,
    Imported,
    Json,
    Memory,
    Preference,
    Session,
    Status,
)


class SpaceCalls(SpacePaths):
    @listing
    def spaces(self) -> Call[str]:
        """List the names of the spaces that the key may read."""
        return Call("GET", "/v1/spaces", itemgetter("id"))

    @operation
    def status(self) -> Call[Status]:
        """Get the space's counts, queue and settings."""
        return Call("GET", self._path(), Status._read)

    @operation
    def configure(
        self,
        *,
        retention_days: float | EllipsisType | None = ...,
        reviewer: bool | None = None,
        profile: bool | None = None,
        timezone: str | EllipsisType | None = ...,
    ) -> Call[Status]:
        """Change the settings that are given. None removes the space's period, or its time zone."""
        nullable = {"retention_days": retention_days, "timezone": timezone}
        given = {name: value for name, value in nullable.items() if value is not ...}
        body = encode(without_none(reviewer=reviewer, profile=profile) | given)
        return Call("PATCH", self._path(), Status._read, body=body, repeatable=True)

    @operation
    def retry_failed(self) -> Call[int]:
        """Queue the space's failed jobs again, and count them."""
        return Call("POST", self._path("retry"), itemgetter("retried"), repeatable=True)

    @operation
    def review(self) -> Call[int]:
        """Have the reviewer read the history that it has not, and count the sessions queued."""
        return Call("POST", self._path("review"), itemgetter("sessions"), repeatable=True)

    @listing
    def sessions(self, *, order: Literal["oldest", "recent"] | None = None) -> Call[Session]:
        """List the space's sessions, in the order begun or with the latest activity first."""
        return Call("GET", self._path("sessions"), Session._read, without_none(order=order))

    @operation
    def set_title(self, session: str, title: str | None) -> Call[Session]:
        """Give a session a title, or with None remove it."""
        path = self._path("sessions", segment(session, "session"))
        return Call("PATCH", path, Session._read, body=encode({"title": title}), repeatable=True)

    @listing
    def messages(
        self,
        session: str,
        *,
        format: Literal["text", "original"] | None = None,
        order: Literal["asc", "desc"] | None = None,
    ) -> Call[Memory]:
        """List a session's turns. With `format="original"`, each has its `message` as sent."""
        path = self._path("sessions", segment(session, "session"), "messages")
        return Call("GET", path, Memory._read, without_none(format=format, order=order))

    @listing
    def memories(
        self,
        *,
        q: str | None = None,
        filter: Filter | None = None,
        order: Literal["asc", "desc"] | None = None,
    ) -> Call[Memory]:
        """List the memories whose text holds `q`, in any case, and that match `filter`."""
        params = {name: _parameter(value) for name, value in (filter or {}).items()}
        if q is not None and "q" in params:
            raise InvalidError("Give q once, either beside filter or inside it.", field="q")
        params |= without_none(q=q, order=order)
        return Call("GET", self._path("memories"), Memory._read, params)

    @operation
    def get(self, id: str) -> Call[Memory]:
        """Get one memory."""
        return Call("GET", self._path("memories", segment(id, "id")), Memory._read)

    @listing
    def around(
        self, id: str, *, before: int | None = None, after: int | None = None
    ) -> Call[Memory]:
        """List a turn with those on each side of it in its session, in order."""
        path = self._path("memories", segment(id, "id"), "around")
        return Call("GET", path, Memory._read, without_none(before=before, after=after))

    @operation
    def read(
        self,
        id: str,
        *,
        offset: int | None = None,
        limit: int | None = None,
        grep: str | None = None,
    ) -> Call[Excerpt]:
        """Read part of a long text, or the lines of it that hold `grep`."""
        path = self._path("memories", segment(id, "id"), "text")
        return Call("GET", path, Excerpt._read, without_none(offset=offset, limit=limit, grep=grep))

    @operation
    def edit(
        self,
        id: str,
        *,
        text: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        wait: bool = False,
    ) -> Call[Memory]:
        """Change a memory's text or metadata."""
        body = json_body(text=text, metadata=metadata)
        return Call(
            "PATCH",
            self._path("memories", segment(id, "id")),
            Memory._read,
            without_none(wait=wait or None),
            body=body,
        )

    @operation
    def forget(self, id: str, *, wait: bool = False, tombstone: bool = True) -> Call[bool]:
        """Erase one memory, at once for every read. True if `wait` also saw its bytes go.

        A note that leaves no `tombstone` can be stored again under its id.
        """
        path = self._path("memories", segment(id, "id"))
        return _erase(path, wait, tombstone=None if tombstone else False)

    @operation
    def forget_matching(
        self,
        *,
        q: str | None = None,
        ids: Iterable[str] | None = None,
        filter: Filter | None = None,
        dry_run: bool = False,
        wait: bool = False,
    ) -> Call[Forgotten]:
        """Erase every memory that meets all the conditions given, or with `dry_run` list them.

        There may be any number of them, so `timeout` does not apply to the erasure.
        """
        if isinstance(ids, str):
            raise InvalidError("ids must be a list of ids.", field="ids")

        def answer(response: httpx2.Response) -> Json:
            gone = wait and not dry_run and response.status_code != HTTPStatus.ACCEPTED
            return {**response.json(), "bytes_gone": gone}

        ids = None if ids is None else list(ids)
        return Call(
            "POST",
            self._path("forget"),
            Forgotten._read,
            without_none(wait=wait or None),
            body=json_body(q=q, ids=ids, filter=filter, dry_run=dry_run or None),
            repeatable=dry_run,
            no_timeout=not dry_run,
            extract=answer,
        )

    @operation
    def forget_session(self, session: str, *, wait: bool = False) -> Call[bool]:
        """Erase a session and its turns."""
        return _erase(self._path("sessions", segment(session, "session")), wait)

    @operation
    def forget_space(self, *, wait: bool = False) -> Call[bool]:
        """Erase everything in the space."""
        return _erase(self._path(), wait)

    @listing
    def profile(self) -> Call[Preference]:
        """List the user's standing preferences, oldest first."""
        return Call("GET", self._path("profile"), Preference._read)

    @operation
    def withdraw_preference(self, id: str) -> Call[None]:
        """Take a line out of the profile for good, and keep the turn that said it."""
        return Call("DELETE", self._path("profile", segment(id, "id")), ignore_body)

    @operation
    def import_records(self, records: Iterable[Json], *, dry_run: bool = False) -> Call[Imported]:
        """Load up to 1,000 consecutive records of an export, or in a dry run only count them."""
        params = without_none(dry_run=dry_run or None)
        body = b"".join(encode(record) + b"\n" for record in records)
        headers = {"Content-Type": "application/x-ndjson"}
        return Call(
            "POST", self._path("import"), Imported._read, params, headers, body, repeatable=True
        )

    @operation
    def compact(self) -> Call[None]:
        """Rewrite the service's files without what any space erased. Needs an unrestricted key.

        It may take minutes, so `timeout` does not apply.
        """
        return Call("POST", "/v1/compact", ignore_body, no_timeout=True)

    def _export(self) -> Call[None]:
        return Call("GET", self._path("export"), ignore_body)


def _erase(path: str, wait: bool, **options: object) -> Call[bool]:
    def gone(status: int) -> bool:
        return wait and status != HTTPStatus.ACCEPTED

    params = without_none(wait=wait or None, **options)
    return Call("DELETE", path, gone, params, extract=attrgetter("status_code"))


def _parameter(value: object) -> object:
    if isinstance(value, datetime):
        return iso_time(value)
    if isinstance(value, Mapping):
        return encode(value).decode()
    # An empty list would vanish from the query and mean "everything". Sent as "", it is refused.
    return "" if value in ([], ()) else value
