"""Carrying out a model's tool calls. Stored text goes back to it only inside the fence."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from memory_service.domain.access import Caller, Readable, Writable
from memory_service.domain.errors import InvalidError, NotFoundError, UnavailableError
from memory_service.domain.filter import Filter
from memory_service.domain.memory import Draft, Memory, Span
from memory_service.domain.recall import Found, Query
from memory_service.fence.block import show, show_turns, turn_starts
from memory_service.fence.escaping import one_line
from memory_service.service import long_texts
from memory_service.service import tool_definitions as tool
from memory_service.service.memories import Memories
from memory_service.service.recall import Recall
from memory_service.service.scratchpad import BlockRef, Scratchpad
from memory_service.service.threads import on_thread
from memory_service.service.tool_definitions import TOOLS, Tool, definition
from memory_service.service.writer import Writer
from memory_service.text.unicode import storable

_TOKENS_A_QUOTE, _LEAST_RECALLED = 165, 650  # with room for the ids
_SCRATCHPAD_TOKENS, _BLOCK_TOKENS = 4000, 100_000
_CONVERSATION_TOKENS = 6000
_CHARACTERS_A_TOKEN, _FENCE_TOKENS = 4, 100
_INDEXING_SECONDS, _POLL_SECONDS = 2, 0.02
_MOST_NAMED = 5


@dataclass(frozen=True, slots=True)
class Tools:
    """Runs the memory tools. An error's `detail` tells the model how to correct its call."""

    writer: Writer
    memories: Memories
    recall: Recall
    scratchpad: Scratchpad

    def offered(self, caller: Caller) -> list[dict[str, Any]]:
        names = (n for n, each in TOOLS.items() if each.effect == "reads" or not caller.read_only)
        return [definition(name) for name in names]

    async def call(
        self, access: Readable, name: str, arguments: Mapping[str, Any], session: str | None = None
    ) -> str:
        """Run one tool, and give its result. The model may use the scratchpad of `session`."""
        if name not in TOOLS:
            raise NotFoundError(f"There is no such tool. Use: {', '.join(TOOLS)}.", field="name")
        if TOOLS[name].effect != "reads":
            access = access.caller.writing(access.name)
        call, ignored = await on_thread(_parsed, name, arguments)
        if isinstance(call, tool.RememberTool) and isinstance(access, Writable):
            result = await self._remember(access, call)
        else:
            result = await on_thread(self._run, access, call, session)
        return _joined(result, ignored and f"Ignored, since {name} does not take it: {ignored}.")

    def _run(self, access: Readable, parsed: Tool, session: str | None) -> str:
        match parsed, access:
            case tool.RecallTool() as call, _:
                return self._recall(access, call)
            case tool.ReadTextTool() as call, _:
                return self._read_text(access, call)
            case tool.ReadConversationTool() as call, _:
                return self._read_conversation(access, call)
            case tool.ReadScratchpadTool() as call, _:
                return self._read_scratchpad(access, call, session)
            case tool.ForgetTool() as call, Writable() as writable:
                self.memories.erase(writable, self._memory(access, call.id).id, by_model=True)
                return "Erased. Other memories may say the same; recall again to check."
            case tool.EditScratchpadTool() as call, Writable() as writable:
                return self._edit_scratchpad(writable, call, session)
        raise NotImplementedError(type(parsed).__name__)

    def _recall(self, access: Readable, call: tool.RecallTool) -> str:
        room = max(call.limit * _TOKENS_A_QUOTE, _LEAST_RECALLED)
        query = Query(text=call.query, limit=call.limit)
        recalled = self.recall.recall(access, query, room, with_ids=True)
        caveat = _caveat(recalled.pending, recalled.degraded)
        return _joined(recalled.block.text or "Nothing was found.", caveat)

    async def _remember(self, access: Writable, call: tool.RememberTool) -> str:
        draft = Draft(kind=call.kind, text=call.text, key=call.key or None)
        written = await on_thread(self.writer.write, access, [draft], by_model=True)
        # A moment's wait, so that the model's next call can find it. It is stored either way.
        with suppress(TimeoutError, UnavailableError):
            async with asyncio.timeout(_INDEXING_SECONDS):
                pause = _POLL_SECONDS
                while await on_thread(self.writer.indexed, access, written.ids) is None:
                    await asyncio.sleep(pause := pause * 1.3)
        return _joined(f"Remembered, with the id {written.ids[0]}.", _redactions(written.redacted))

    def _read_text(self, access: Readable, call: tool.ReadTextTool) -> str:
        memory = self._memory(access, call.id)
        if call.query:
            return self._search(access, memory, call.query, call.limit)
        if call.offset and call.offset >= len(memory.text):
            raise InvalidError(
                f"offset is past the end: the text has {len(memory.text)} characters.",
                field="offset",
            )
        if call.grep:
            read = long_texts.grep(memory, call.grep, call.offset, call.limit)
            if not read.matches:
                return "No line holds that. grep is literal and case-sensitive; try query."
        else:
            read = long_texts.read_range(memory, call.offset, call.limit)
        more = "There is no more." if read.next is None else f"For more, give offset {read.next}."
        return _joined(read.context, more)

    def _search(self, access: Readable, memory: Memory, text: str, limit: int) -> str:
        query = Query(text=text, filter=Filter(memory=memory.id))
        with self.recall.database.read() as tx:
            scope = self.recall.read_scope(tx, access, ())
        [ranking] = self.recall.search(scope, [query])
        block = show(ranking.found, max_tokens=limit // _CHARACTERS_A_TOKEN + _FENCE_TOKENS).text
        return _joined(
            block or "No passage was found; try grep.", _caveat(scope.pending, ranking.degraded)
        )

    def _read_conversation(self, access: Readable, call: tool.ReadConversationTool) -> str:
        memory = self._memory(access, call.id)
        turns = self.memories.around(access, memory.id, call.before, call.after)
        starts = turn_starts(turns, max_tokens=_CONVERSATION_TOKENS)
        block = show_turns(self.recall.defuser.with_requests(starts, keep_users=True))
        if memory.kind != "message":
            return _joined(block, "This is a note, so it has no turns around it.")
        return _joined(block, "To read further, give the id of the first or the last turn.")

    def _read_scratchpad(
        self, access: Readable, call: tool.ReadScratchpadTool, session: str | None
    ) -> str:
        scopes = {"This conversation's blocks:": session} if session is not None else {}
        sections = []
        for heading, scope in (scopes | {"Shared blocks:": None}).items():
            blocks = self.scratchpad.blocks(access, scope)
            if call.name:
                blocks = [block for block in blocks if block.key == call.name]
            if blocks:
                sections += [heading, _shown(blocks)]
        if call.name and not sections:
            raise NotFoundError("No block has that name. Leave name out to see all.", field="name")
        return _joined(*sections) or "The scratchpad is empty."

    def _edit_scratchpad(
        self, access: Writable, call: tool.EditScratchpadTool, session: str | None
    ) -> str:
        ref, text = BlockRef(call.name, self._scope(access, call, session)), call.text or ""
        match call.action:
            case "delete":
                self.scratchpad.delete(access, ref)
                return "Deleted the block."
            case "append":
                block, redacted = self.scratchpad.append(access, ref, text)
            case "replace":
                block, redacted = self.scratchpad.replace(access, ref, call.old or "", text)
            case "write":
                block, redacted = self.scratchpad.put(access, ref, text)
        whose = "The shared" if ref.session is None else "This conversation's"
        return _joined(
            f"{whose} block now has {len(block.text)} characters.", _redactions(redacted)
        )

    def _scope(
        self, access: Readable, call: tool.EditScratchpadTool, session: str | None
    ) -> str | None:
        """Decide whose block to edit: as the model says, or else whoever has one of that name."""
        if call.scope is None:
            for scope in (session, None):
                if any(block.key == call.name for block in self.scratchpad.blocks(access, scope)):
                    return scope
        return None if call.scope == "shared" else session

    def _memory(self, access: Readable, memory_id: str) -> Memory:
        try:
            return self.memories.get(access, memory_id)
        except NotFoundError:
            raise NotFoundError(
                "No memory has that id. Copy one exactly from a preview or from recall.", field="id"
            ) from None


def _parsed(name: str, arguments: Mapping[str, Any]) -> tuple[Tool, str]:
    """Check a call's arguments, and name those that are ignored.

    Models give null for one that they mean to leave out, and workflow tools add some of their own.
    `forget` ignores none, since the caller may have meant it as a condition or a dry run.
    """
    given = storable({key: value for key, value in arguments.items() if value is not None})
    takes = TOOLS[name].model_fields
    unknown = [one_line(key[:60]) for key in given if key not in takes][:_MOST_NAMED]
    faults = []
    try:
        call = TOOLS[name].model_validate({key: given[key] for key in given if key in takes})
        if not (unknown and isinstance(call, tool.ForgetTool)):
            return call, ", ".join(unknown)
    except ValidationError as error:
        faults = [_fault(failure) for failure in error.errors()[:_MOST_NAMED]]
    faults += [f"{key} is not an argument" for key in unknown]
    raise InvalidError(f"{'; '.join(faults)}. {name} takes: {', '.join(takes)}.", field="arguments")


def _fault(failure: Mapping[str, Any]) -> str:
    plainly = {
        "missing": "is required",
        "string_pattern_mismatch": "cannot be blank",
    }
    words = plainly.get(failure["type"]) or failure["msg"].removeprefix("Value error, ")
    argument = one_line(str(failure["loc"][0])[:60]) if failure["loc"] else ""
    return f"{argument} {words.removeprefix('Input ')}".strip()


def _shown(blocks: Sequence[Memory]) -> str:
    """Fence the blocks whole, or the start of each if they are too long together."""
    whole = [Found(memory=block, span=Span(0, len(block.text)), score=1) for block in blocks]
    shown = show(whole, max_tokens=_BLOCK_TOKENS if len(blocks) == 1 else _SCRATCHPAD_TOKENS)
    if list(shown.quoted) == whole:
        return shown.text
    each = _SCRATCHPAD_TOKENS // len(blocks)
    starts = [Found(memory=b, span=Span(0, min(len(b.text), each)), score=1) for b in blocks]
    return _joined(show(starts, max_tokens=_BLOCK_TOKENS).text, "Give name to read a whole block.")


def _caveat(pending: int, degraded: Sequence[str]) -> str:
    if pending or degraded:
        return "Part of the memory could not be searched just now; more may be found later."
    return ""


def _redactions(count: int) -> str:
    return "Secrets or personal data in it were redacted." if count else ""


def _joined(*pieces: str) -> str:
    return "\n".join(filter(None, pieces))
