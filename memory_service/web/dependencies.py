"""FastAPI dependencies: the use cases, and the caller's right to the space in the path."""

from typing import Annotated

from fastapi import Depends, Path, Request

from memory_service.domain.access import Administrator, Caller, Readable, Writable
from memory_service.service.services import Services

_SpaceName = Annotated[str, Path(description="One memory, such as a user's.", examples=["alex"])]

# These are async only to spare each request a trip through the thread pool.


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


async def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


UseCases = Annotated[Services, Depends(_services)]
CurrentCaller = Annotated[Caller, Depends(_caller)]


async def _reading(space: _SpaceName, caller: CurrentCaller) -> Readable:
    return caller.reading(space)


async def _writing(space: _SpaceName, caller: CurrentCaller) -> Writable:
    return caller.writing(space)


async def _administering(caller: CurrentCaller) -> Administrator:
    return caller.administering()


ReadAccess = Annotated[Readable, Depends(_reading)]
WriteAccess = Annotated[Writable, Depends(_writing)]
AdminAccess = Annotated[Administrator, Depends(_administering)]
