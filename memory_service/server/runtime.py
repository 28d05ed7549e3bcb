"""Building the use cases and the worker from the database, the index and the models."""

from dataclasses import dataclass
from datetime import timedelta

import structlog

from memory_service.domain.errors import UnavailableError
from memory_service.domain.times import Clock, utc_now
from memory_service.index.protocol import Index
from memory_service.inference.cpu import release_freed_memory
from memory_service.inference.embedder import Embedder
from memory_service.inference.llm import Llm
from memory_service.inference.reranker import Reranker
from memory_service.language.embedders import Embedders
from memory_service.retrieval.query_vector import QueryEmbedder
from memory_service.retrieval.scorer import load_scorer
from memory_service.server.storage import claim_renewal_task
from memory_service.service.chat.exchanges import Chat
from memory_service.service.context import ContextBuilder
from memory_service.service.defusing import Defuser
from memory_service.service.erasure import Eraser
from memory_service.service.exporting import Exporter
from memory_service.service.forgetting import Forgetting
from memory_service.service.health import Health
from memory_service.service.importing import ExportImporter
from memory_service.service.intake import Intake
from memory_service.service.keys import Keys, RateLimiter
from memory_service.service.memories import Memories
from memory_service.service.profile import Profile
from memory_service.service.recall import Recall
from memory_service.service.scratchpad import Scratchpad
from memory_service.service.services import Services
from memory_service.service.sessions import Sessions
from memory_service.service.spaces import SpaceManager
from memory_service.service.tools import Tools
from memory_service.service.writer import Writer
from memory_service.settings import Settings
from memory_service.store.database import Database
from memory_service.store.spaces import Spaces
from memory_service.text.redaction import Redactor
from memory_service.worker.block_vectors import BlockVectors
from memory_service.worker.erasing import ErasureJobs
from memory_service.worker.indexing import IndexJobs
from memory_service.worker.labelling import Labeller
from memory_service.worker.llm_calls import LlmCaller
from memory_service.worker.rebuild import Rebuilder
from memory_service.worker.reviewing import Reviewer
from memory_service.worker.runner import PeriodicTask, RetryPolicy, Worker
from memory_service.worker.summarizing import Summarizer

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Runtime:
    """The use cases, and a worker that has not been started."""

    services: Services
    worker: Worker


def assemble(
    settings: Settings,
    database: Database,
    index: Index,
    embedder: Embedder,
    *,
    clock: Clock = utc_now,
    policy: RetryPolicy | None = None,
) -> Runtime:
    """Build the use cases and the worker.

    It refuses an index that another model built, and queues a rebuild of a missing one.
    """
    embedders = Embedders.beside(embedder, settings.cache_dir)
    rebuilder = Rebuilder(database, index, embedders)
    try:
        rebuilder.ensure()
    except UnavailableError as error:
        if settings.qdrant_url is None:
            raise
        # Writes need no index, the server refuses another model, and a worker checks again soon.
        log.warning("starting without the index", cause=error.detail)

    spaces = Spaces(settings.retention_days, clock)
    redactor = Redactor(secrets="secrets" in settings.redact, pii="pii" in settings.redact)
    intake = Intake(redactor, settings.max_text_bytes, settings.max_metadata_bytes)
    reranker = Reranker(settings.rerank_model, settings.cache_dir)
    scorer = load_scorer(settings.ranker_weights)
    erasing = ErasureJobs(database, index, spaces)
    writer = Writer(database, spaces, intake, settings.max_messages, settings.max_pending)
    defuser = Defuser(embedders.multilingual, database)
    labeller = Labeller(database, embedders.multilingual)
    query_embedder = QueryEmbedder(embedders)
    recall = Recall(database, spaces, index, query_embedder, scorer, reranker, defuser)
    memories, scratchpad = Memories(database, spaces, intake), Scratchpad(database, spaces, intake)
    context = ContextBuilder(database, spaces, recall, redactor, bool(settings.llm_model))
    services = Services(
        writer=writer,
        memories=memories,
        recall=recall,
        context=context,
        chat=Chat(database, spaces, writer, context, settings.context_tokens),
        profile=Profile(database, spaces),
        scratchpad=scratchpad,
        tools=Tools(writer, memories, recall, scratchpad),
        spaces=SpaceManager(database, spaces, bool(settings.llm_model)),
        eraser=Eraser(database, spaces, erasing),
        forgetting=Forgetting(database, spaces),
        sessions=Sessions(database, spaces, intake),
        exporter=Exporter(database, spaces),
        importer=ExportImporter(database, spaces, writer, bool(settings.llm_model)),
        keys=build_keys(settings, database),
        health=Health(database, index),
    )
    llm_caller = LlmCaller(Llm.of(settings), intake.admit)
    llm_lane = [job(database, spaces, llm_caller).step() for job in (Summarizer, Reviewer)]
    vectors = BlockVectors(embedders)
    lanes = [
        *IndexJobs(database, index, embedders, vectors, labeller).lanes(),
        *erasing.lanes(),
        llm_lane,
    ]
    periodic_tasks = [
        *erasing.periodic_tasks(),
        *rebuilder.periodic_tasks(),
        *labeller.periodic_tasks(),
        *vectors.periodic_tasks(),
        PeriodicTask("freed memory", timedelta(seconds=10), release_freed_memory),
        claim_renewal_task(settings, database),
    ]
    return Runtime(services, Worker(database, lanes, periodic_tasks, policy))


def build_keys(settings: Settings, database: Database) -> Keys:
    """Build the use case that checks and manages keys."""
    api_key = settings.api_key.get_secret_value() if settings.api_key else None
    return Keys(database, api_key, RateLimiter(settings.rate_limit))
