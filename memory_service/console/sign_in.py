"""Routes that need no key: signing in and out, and the static files."""

from fastapi import APIRouter
from starlette.responses import Response

from memory_service.console import security
from memory_service.console.assets import asset
from memory_service.console.forms import LineField
from memory_service.console.links import ROOT, link
from memory_service.console.responses import Respond, redirect
from memory_service.console.route_classes import PublicRoute
from memory_service.domain.errors import UnauthorizedError
from memory_service.service.keys import ANYONE
from memory_service.web.dependencies import UseCases

router = APIRouter(route_class=PublicRoute, include_in_schema=False)
router.add_api_route(ROOT + "/static/{name}", asset)


@router.get("/")
@router.get(ROOT + "/")
@router.get(ROOT + "/sign-in")
def redirect_to_console() -> Response:
    return redirect(link())


@router.post(ROOT + "/sign-in")
def sign_in(
    services: UseCases, respond: Respond, key: LineField = "", then: LineField = ""
) -> Response:
    key, home = key.strip(), link()
    try:
        caller = services.keys.authenticate(key)
    except UnauthorizedError as error:
        return respond.page("sign_in", error, then=then, refused=True)
    response = redirect(then if then.startswith((f"{home}/", f"{home}?")) else home)
    if caller is not ANYONE:
        security.set_key_cookie(respond.request, response, key)
    return response


@router.post(ROOT + "/sign-out")
def sign_out() -> Response:
    response = redirect(link())
    security.delete_key_cookie(response)
    return response
