"""The bundle of use cases that each transport is given."""

from dataclasses import dataclass

from memory_service.service.chat.exchanges import Chat
from memory_service.service.context import ContextBuilder
from memory_service.service.erasure import Eraser
from memory_service.service.exporting import Exporter
from memory_service.service.forgetting import Forgetting
from memory_service.service.health import Health
from memory_service.service.importing import ExportImporter
from memory_service.service.keys import Keys
from memory_service.service.memories import Memories
from memory_service.service.profile import Profile
from memory_service.service.recall import Recall
from memory_service.service.scratchpad import Scratchpad
from memory_service.service.sessions import Sessions
from memory_service.service.spaces import SpaceManager
from memory_service.service.tools import Tools
from memory_service.service.writer import Writer


@dataclass(frozen=True, slots=True, kw_only=True)
class Services:
    writer: Writer
    memories: Memories
    recall: Recall
    context: ContextBuilder
    chat: Chat
    profile: Profile
    scratchpad: Scratchpad
    tools: Tools
    spaces: SpaceManager
    eraser: Eraser
    forgetting: Forgetting
    sessions: Sessions
    exporter: Exporter
    importer: ExportImporter
    keys: Keys
    health: Health
