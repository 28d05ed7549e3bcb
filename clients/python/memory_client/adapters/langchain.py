"""Middleware for LangChain's agents.

agent = create_agent(model, middleware=[MemoryMiddleware(Client("alex"))])
"""

from collections.abc import Awaitable, Callable, Sequence
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage
from langgraph.channels import UntrackedValue
from langgraph.config import get_config
from langgraph.runtime import Runtime

from memory_client import AsyncClient, Client, SetupError
from memory_client.adapters._shared import OnError, Options, Recalled, paragraphs, with_text_first

__all__ = ["MemoryMiddleware"]


class _State(AgentState[Any]):
    # Untracked, so that no checkpoint keeps a copy of a memory that is later erased.
    recalled_memory: NotRequired[Annotated[Recalled, UntrackedValue, PrivateStateAttr]]  # type: ignore[valid-type]


class MemoryMiddleware(AgentMiddleware[_State, Any]):
    """Recalls once for each message of the user's, and stores each step under the `thread_id`.

    `memory` is a client, or a function that picks one from the run's `Runtime`. A `Client` serves
    `invoke` and `ainvoke`, and an `AsyncClient` only the latter.
    """

    state_schema = _State

    def __init__(
        self,
        memory: Client | AsyncClient | Callable[[Runtime[Any]], Client | AsyncClient],
        *,
        on_error: OnError = "raise",
        max_tokens: int = 2000,
    ) -> None:
        super().__init__()
        self._client = memory if callable(memory) else lambda runtime: memory
        self._options = Options(on_error, max_tokens)

    def before_model(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any] | None:
        if not (question := _question(state)):
            return None
        return {"recalled_memory": self._options.recall(self._blocking(runtime), *question)}

    async def abefore_model(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any] | None:
        if not (question := _question(state)):
            return None
        recalled = await self._options.recall_async(self._client(runtime), *question)
        return {"recalled_memory": recalled}

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return handler(_with_memory(request))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        return await handler(_with_memory(request))

    def after_model(self, state: _State, runtime: Runtime[Any]) -> None:
        self._options.store(self._blocking(runtime), _session(state), _latest_step(state))

    async def aafter_model(self, state: _State, runtime: Runtime[Any]) -> None:
        await self._options.store_async(self._client(runtime), _session(state), _latest_step(state))

    def _blocking(self, runtime: Runtime[Any]) -> Client:
        if not isinstance(client := self._client(runtime), Client):
            raise SetupError("Give MemoryMiddleware a Client, or run the agent with `ainvoke`.")
        return client


def _session(state: _State) -> str:
    """Name the session after the thread or, with no thread, after its first message."""
    return str(get_config()["configurable"].get("thread_id") or state["messages"][0].id)


def _question(state: _State) -> tuple[str, str, list[str]] | None:
    """Find the session, the user's latest words and those already stored, if a recall is due."""
    messages = state["messages"]
    said = [str(messages[n].text) for n in _places(messages, HumanMessage)]
    is_new = isinstance(messages[-1], HumanMessage)
    if not said or ("recalled_memory" in state and not is_new):
        return None
    return _session(state), said[-1], said[:-1] if is_new else said


def _latest_step(state: _State) -> list[dict[str, Any]]:
    """List the model's latest answer, with all that came since its answer before."""
    start = [-1, -1, *_places(state["messages"], AIMessage)][-2] + 1
    return [
        # A tool's artifact may be any object, and the model never sees it.
        message.model_dump(mode="json", exclude={"artifact"}, exclude_none=True)
        for message in state["messages"][start:]
        if not isinstance(message, SystemMessage)
        and message.additional_kwargs.get("lc_source") != "summarization"  # not the user's words
    ]


def _with_memory(request: ModelRequest[Any]) -> ModelRequest[Any]:
    state: dict[str, Any] = dict(request.state)
    recalled, messages = state.get("recalled_memory", Recalled()), list(request.messages)
    if recalled.block and (places := _places(messages, HumanMessage)):
        asked, part = messages[places[-1]], {"type": "text", "text": recalled.block}
        content = with_text_first(recalled.block, asked.content, part)
        messages[places[-1]] = asked.model_copy(update={"content": content})
    if not recalled.rules:
        return request.override(messages=messages)
    system = request.system_message or SystemMessage("")
    if isinstance(system.content, str):
        content = paragraphs(system.content, recalled.rules)
    else:
        content = [*system.content, {"type": "text", "text": recalled.rules}]
    system = system.model_copy(update={"content": content})
    return request.override(messages=messages, system_message=system)


def _places(messages: Sequence[AnyMessage], kind: type) -> list[int]:
    return [n for n, message in enumerate(messages) if isinstance(message, kind)]
