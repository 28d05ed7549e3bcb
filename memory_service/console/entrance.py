"""All that a visitor without a key can reach."""

from fastapi import APIRouter
from starlette.responses import Response

from memory_service.console import browser
from memory_service.console.assets import asset
from memory_service.console.forms import Line
from memory_service.console.links import ROOT, link
from memory_service.console.route import OpenRoute
from memory_service.console.screen import Showing, redirect
from memory_service.domain.errors import UnauthorizedError
from memory_service.service.keys import ANYONE
from memory_service.web.dependencies import UseCases

router = APIRouter(route_class=OpenRoute, include_in_schema=False)
router.add_api_route(ROOT + "/static/{name}", asset)


@router.get("/")
@router.get(ROOT + "/")
@router.get(link("sign-in"))
def enter() -> Response:
    return redirect(ROOT)


@router.post(link("sign-in"))
def sign_in(services: UseCases, screen: Showing, key: Line = "", then: Line = ROOT) -> Response:
    key = key.strip()
    try:
        caller = services.keys.authenticate(key)
    except UnauthorizedError as error:
        return screen.show("sign_in", error, then=then, refused=True)
    response = redirect(then if then.startswith((f"{ROOT}/", f"{ROOT}?")) else ROOT)
    if caller is not ANYONE:
        browser.keep_key(screen.request, response, key)
    return response


@router.post(link("sign-out"))
def sign_out() -> Response:
    response = redirect(ROOT)
    browser.drop_key(response)
    return response
