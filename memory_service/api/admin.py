"""Routes for keys, the audit log and compaction, which need an unrestricted key."""

from datetime import datetime
from typing import Annotated

from fastapi import Path, Query
from pydantic import StrictBool

from memory_service.api.fields import (
    Listing,
    Paging,
    StrictRequest,
    View,
    example,
    listing,
    make_router,
)
from memory_service.web.dependencies import AdminAccess, UseCases

router = make_router("Administration", "/v1")


class KeyBody(StrictRequest):
    model_config = example({"spaces": "team-*", "read_only": True})

    spaces: str = "*"
    """The spaces that it may use. `*` is the only wildcard."""
    read_only: StrictBool = False


class KeyView(View):
    id: str
    spaces: str
    read_only: bool
    created_at: datetime
    revoked_at: datetime | None


class NewKey(KeyView):
    key: str
    """The secret. It is not shown again."""


class AuditEntry(View):
    at: datetime
    actor: str
    """A key's id, `MEMORY_API_KEY`, `command line` or `anonymous`."""
    action: str
    space: str | None
    target: str | None


@router.post("/keys", status_code=201)
def create_key(body: KeyBody, access: AdminAccess, services: UseCases) -> NewKey:
    """Create a key. The first one turns authentication on for good."""
    key, secret = services.keys.create(access, body.spaces, body.read_only)
    return NewKey(key=secret, **dict(KeyView.model_validate(key)))


@router.get("/keys")
def list_keys(
    paging: Annotated[Paging, Query()], access: AdminAccess, services: UseCases
) -> Listing[KeyView]:
    """List the keys, without their secrets."""
    return listing(services.keys.page(access, *paging.cursor_and_limit), KeyView.model_validate)


@router.delete("/keys/{id}", status_code=204)
def revoke_key(
    key_id: Annotated[str, Path(alias="id")], access: AdminAccess, services: UseCases
) -> None:
    """Revoke a key, so that it is refused from now on."""
    services.keys.revoke(access, key_id)


@router.get("/audit")
def list_audit_log(
    paging: Annotated[Paging, Query()], access: AdminAccess, services: UseCases
) -> Listing[AuditEntry]:
    """List who exported, edited or erased what, oldest first."""
    return listing(services.keys.audit(access, *paging.cursor_and_limit), AuditEntry.model_validate)


@router.post("/compact", status_code=204)
def compact(access: AdminAccess, services: UseCases) -> None:
    """Rewrite the embedded index and database without what was erased. Recall goes on meanwhile."""
    services.eraser.compact(access)
