"""Format 1's chats, which `record_chats.py` kept, opened in each of the four ways they can come."""

import json
import lzma
import re
import signal
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from memory_service.server.backup import restore
from memory_service.service.keys import ANYONE
from memory_service.settings import Settings
from memory_service.store import memories
from memory_service.store.database import Database
from memory_service.store.migrations import migrate
from tests.chatting import assistant, user
from tests.compatibility.record_chats import CHATS, CORRECTED, ERASED, READ_BACK
from tests.live import ok, running

WRITTEN = Path(__file__).with_name("format-1") / "chats"
HASHED_ID = re.compile(r"[0-9a-f]{24}-[0-9]+")


def unpack_backup(path):
    path.write_bytes(lzma.decompress((WRITTEN / "backup.db.xz").read_bytes()))
    return path


def load_dump(url):
    lines = lzma.decompress((WRITTEN / "postgresql.sql.xz").read_bytes()).decode().splitlines()
    # Commands for psql, and settings that another version of the server may not know.
    statements = "\n".join(line for line in lines if not line.startswith(("\\", "SET ")))
    with psycopg.connect(url) as connection:
        connection.execute(statements)
    return url


class Upgraded:
    def __init__(self, live, source):
        self.live, self.source, self.space = live, source, live.space("sam")
        written = "postgresql.json" if source == "postgresql" else "sqlite.json"
        self.before = json.loads((WRITTEN / written).read_bytes())
        self.after = {path: self.space.listed(path) for path in READ_BACK}

    def send(self, history, answer, session):
        """Send a request, and give the texts that it added."""
        chat, held = self.live.runtime.services.chat, len(self.space.listed())
        exchange = chat.begin(ANYONE.reading("sam"), history, session=session)
        if exchange.slot:
            chat.finish(exchange.slot, answer)
        return [memory["text"] for memory in self.space.listed()[held:]]


@pytest.fixture(scope="module", params=["data folder", "backup", "export", "postgresql"])
def upgraded(request, embedder, tmp_path_factory):
    source, folder = request.param, tmp_path_factory.mktemp("upgrade")
    url = source == "postgresql" and load_dump(request.getfixturevalue("postgres").new_database())
    settings = Settings(_env_file=None, port=0, data_dir=folder / "data", database_url=url or None)
    if source == "data folder":
        with tarfile.open(WRITTEN / "data.tar.xz") as archive:
            archive.extractall(settings.data_dir, filter="data")
    elif source == "backup":
        restore(settings, unpack_backup(folder / "backup.db"), overwrite=False)
    with running(settings, embedder, worker=False) as live:
        if source == "export":
            lines = (WRITTEN / "export.jsonl").read_bytes()
            ok(live.space("sam").request("POST", "/import", content=lines))
        yield Upgraded(live, source)


def test_all_that_it_held_is_there_as_it_was(upgraded):
    ids = {memory["id"] for memory in upgraded.before["/memories"]}
    for path in READ_BACK:
        for before, after in zip(upgraded.before[path], upgraded.after[path], strict=True):
            before.pop("etag", None)  # an installation's own
            if before.get("metadata", {}).get("follows", next(iter(ids))) not in ids:
                del before["metadata"]  # it named an erased turn by a hash of its words
            assert after.items() >= before.items()
    assert [m["text"] for m in upgraded.after["/memories"] if m["superseded"]] == [
        "Answer briefly."
    ]


def test_each_memory_is_given_its_origin(upgraded):
    origins = {memory["text"]: memory["origin"] for memory in upgraded.after["/memories"]}
    other = "import" if upgraded.source == "export" else "api"
    texts = "Plan my garden.", "Has a cat.", "Pay the rent."
    assert [origins[text] for text in texts] == ["chat", "reviewer", other]


def test_nothing_names_an_erased_turn_by_a_hash_of_its_words(upgraded):
    [turn] = (m for m in upgraded.after["/memories"] if m["text"] == "Will do.")
    upgraded.space.erase(f"/memories/{turn['id']}", wait=False)
    export, audit = upgraded.space.request("GET", "/export"), upgraded.live.http.get("/v1/audit")
    live_ids = {memory["id"] for memory in upgraded.space.listed()}
    assert set(HASHED_ID.findall(export.text)) <= live_ids
    assert HASHED_ID.findall(audit.text) == []
    assert '"keyed":false' not in export.text


@pytest.mark.parametrize("session", CHATS)
def test_a_chat_goes_on_without_doubling_or_bringing_back_what_was_erased(upgraded, session):
    history, question = CHATS[session], f"And now, {session}?"
    if (upgraded.source, session) == ("export", "by-api"):
        # Format 1's export does not say that a turn with its writer's own id was corrected.
        history = [t | {"content": CORRECTED.get(t["content"], t["content"])} for t in history]
    # Format 1's export does not say where a session ended, so erased words there seem said anew.
    if (upgraded.source, session) != ("export", "erased-last"):
        assert upgraded.send(history[:-1], history[-1], session) == []
    for added in ([question, "Fine."], []):
        assert upgraded.send([*history, user(question)], assistant("Fine."), session) == added
    more = [*history, user(question), assistant("Fine."), user("Bye.")]
    assert upgraded.send(more, assistant("Bye!"), None) == ["Bye.", "Bye!"]

    held = upgraded.space.listed()
    assert not {*ERASED, *CORRECTED, "My locker is 7733."} & {memory["text"] for memory in held}
    assert held[-1]["session"] == held[-4]["session"]
    assert held[-1]["session"] == (session or held[0]["session"])


def test_words_that_format_1_erased_can_be_said_anew(upgraded):
    assert upgraded.send([user("Yes please.")], assistant("OK"), "new") == ["Yes please.", "OK"]


def test_the_reviewers_note_goes_with_its_source_and_an_edited_block_stays(upgraded):
    upgraded.space.erase("/memories/told", wait=False)
    assert "Has a cat." not in [memory["text"] for memory in upgraded.space.listed()]
    assert [block["text"] for block in upgraded.space.listed("/scratchpad")] == ["Trains.\nBoats."]


DIE_HALFWAY = """
import os, signal, sys, pathlib, sqlalchemy
from memory_service.store.database import Database
from memory_service.store.migrations import migrate

@sqlalchemy.event.listens_for(sqlalchemy.Engine, "after_cursor_execute")
def die(connection, cursor, statement, *_):
    if statement == "BEGIN IMMEDIATE":
        cursor.execute("PRAGMA cache_size = 1")  # so that its changes reach the disk
    if "SET updated_at" in statement:
        os.kill(os.getpid(), signal.SIGKILL)

where = sys.argv[1]
migrate(Database.postgresql(where) if "://" in where else Database.sqlite(pathlib.Path(where)))
"""


def test_a_killed_migration_finishes_at_the_next_start_and_copies_no_text(database_url, tmp_path):
    where = load_dump(database_url) if database_url else unpack_backup(tmp_path / "memory.db")
    killed = subprocess.run([sys.executable, "-c", DIE_HALFWAY, where])
    assert killed.returncode == -signal.SIGKILL

    with closing(
        Database.postgresql(where) if database_url else Database.sqlite(where)
    ) as database:
        with database.read() as tx:
            # PostgreSQL gives a row a new `ctid` whenever it writes a copy of it.
            query = f"SELECT {'ctid' if database_url else 'rowid'}, * FROM bodies ORDER BY pk"
            bodies = tx.connection.exec_driver_sql(query).all()
        migrate(database)
        with database.read() as tx:
            assert tx.connection.exec_driver_sql(query).all() == bodies
            held = memories.by_pks(tx, [pk for pk, _ in memories.across_spaces(tx, 0, 1000)])
        if not database_url:
            command = ["grep", "-raoF", "Plan my garden.", tmp_path]
            assert len(subprocess.run(command, capture_output=True).stdout.splitlines()) == 1
    before = json.loads((WRITTEN / "sqlite.json").read_bytes())["/memories"]
    assert [
        m.text for m in sorted(held.values(), key=lambda m: m.text) if m.kind != "scratchpad"
    ] == sorted(m["text"] for m in before)
    assert all(memory.updated_at >= memory.created_at for memory in held.values())
