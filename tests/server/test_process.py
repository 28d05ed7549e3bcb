"""The service as a process of its own, driven as an operator would."""

import itertools
import json
import os
import random
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx2
import psutil
import pytest

from evals.faults.harness import is_dead
from evals.local import local_service
from memory_service.domain.access import Caller
from memory_service.domain.errors import SetupError, UnauthorizedError
from memory_service.server.backup import backup, restore
from memory_service.server.storage import open_database, open_storage
from memory_service.service.keys import ANYONE, Keys
from memory_service.settings import Settings
from tests.live import Space, eventually

pytestmark = pytest.mark.usefixtures("embedder")  # so that no process has to export it


def run(data_dir, *arguments, **settings):
    env = os.environ | {"MEMORY_DATA_DIR": str(data_dir)} | settings
    command = [sys.executable, "-m", "memory_service", *arguments]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)


def space_at(url):
    return Space(httpx2.Client(base_url=url, timeout=90, trust_env=False), "alex")


def keep_writing(space, prefix, acknowledged, going=lambda: True):
    """Write batches of five until told to stop, or until the service is gone."""
    for batch in itertools.takewhile(lambda _: going(), itertools.count()):
        ids = [f"{prefix}x{batch}x{number}" for number in range(5)]
        turns = [{"role": "user", "id": each, "content": f"Parcel {each} came."} for each in ids]
        try:
            acknowledged += space.say(*turns, session=prefix, wait=False)
        except httpx2.TransportError:
            return


def test_after_sigkills_in_mid_ingest_every_acknowledged_write_is_there_once_and_found(tmp_path):
    chance, acknowledged = random.Random(7), []
    for life in range(3):
        with local_service(tmp_path) as service, ThreadPoolExecutor() as pool:
            space, enough = space_at(service.url), len(acknowledged) + chance.randrange(30, 70)
            writers = [pool.submit(keep_writing, space, f"p{life}{w}", acknowledged) for w in "ab"]
            try:
                eventually(lambda s=space, n=enough: len(acknowledged) > n and s.get()["pending"])
            finally:
                children = service.process.children(recursive=True)
                service.process.kill()
            for writer in writers:
                writer.result()
            eventually(lambda family=children: all(map(is_dead, family)))

    with local_service(tmp_path) as service:
        space = space_at(service.url)
        eventually(lambda: space.get()["pending"] == 0, seconds=180)
        stored = [memory["id"] for memory in space.listed()]
        assert len(stored) == len(set(stored))
        assert len(stored) % 5 == 0
        assert set(acknowledged) <= set(stored)
        assert space.get()["failed"] == 0
        assert [each for each in acknowledged if each not in space.recalled(each)] == []


def test_sigterm_finishes_the_request_in_flight_and_leaves_no_child(tmp_path):
    body = b'{"text": "A heron.", "id": "n"}'
    head = (
        "POST /v1/spaces/alex/notes?wait=true HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue"
        f"\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
    )

    def refuses():
        with socket.socket() as probe:
            return probe.connect_ex(address)

    with local_service(tmp_path) as service:
        address = ("127.0.0.1", httpx2.URL(service.url).port)
        (child,) = service.process.children(recursive=True)
        with socket.create_connection(address, timeout=90) as sent, sent.makefile("rb") as answer:
            sent.sendall(head.encode())
            assert b"100 Continue" in answer.readline()
            service.process.terminate()
            eventually(refuses)
            sent.sendall(body)
            assert b"201 Created" in answer.read()  # so the worker, too, was still there
        assert service.process.wait(90) == 0
        assert is_dead(child)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_during_the_first_start_leaves_no_child(tmp_path, deaf, number):
    deaf.listen()  # a model hub that never answers, so the exporter would not end by itself
    hub = {"HF_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}", "HF_HUB_OFFLINE": "0"}
    hub |= {"HF_HUB_ETAG_TIMEOUT": "600", "HF_HUB_DOWNLOAD_TIMEOUT": "600"}
    env = os.environ | hub | {"MEMORY_CACHE_DIR": "cache", "MEMORY_EMBEDDING_MODEL": "some/model"}
    command = [sys.executable, "-m", "memory_service", "serve", "--port", "0"]

    def is_exporter(child):
        with suppress(psutil.NoSuchProcess):  # the search for CUDA runs programs that end at once
            return "embed" in child.cmdline()

    with psutil.Popen(command, env=env, cwd=tmp_path) as service:
        try:
            eventually(lambda: any(map(is_exporter, service.children())), seconds=120)
        finally:
            children = service.children(recursive=True)
            service.send_signal(number)
    eventually(lambda: all(map(is_dead, children)))
    if number == signal.SIGTERM:
        assert (service.returncode, list(tmp_path.glob("cache/onnx/*draft*"))) == (0, [])


def test_a_worker_alone_joins_an_api_and_stops_cleanly(start, postgres, deaf, tmp_path):
    database, qdrant = postgres.new_database(), f"http://127.0.0.1:{deaf.getsockname()[1]}"
    start(worker=False, database_url=database, qdrant_url=qdrant).space().note("Hi.", wait=False)
    env = os.environ | {"MEMORY_DATABASE_URL": database, "MEMORY_QDRANT_URL": qdrant}
    command = [sys.executable, "-m", "memory_service", "worker"]
    with subprocess.Popen(command, env=env, cwd=tmp_path, stderr=subprocess.PIPE) as worker:
        deadline = threading.Timer(120, worker.kill)
        deadline.start()
        try:
            for awaited in (b"the worker is running", b"a job must wait"):  # for Qdrant
                assert any(awaited in line for line in worker.stderr)
        finally:
            worker.terminate()
            worker.communicate()
            deadline.cancel()
    assert worker.returncode == 0


@pytest.mark.parametrize("on_a_server", [(), ("first",), ("second",)])
def test_a_database_is_not_shared_with_an_embedded_index(postgres, deaf, tmp_path, on_a_server):
    url = postgres.new_database()

    def settings(name):
        qdrant = f"http://127.0.0.1:{deaf.getsockname()[1]}" if name in on_a_server else None
        given = {"data_dir": tmp_path / name, "database_url": url, "qdrant_url": qdrant}
        return Settings(_env_file=None, **given)

    refused = pytest.raises(SetupError, match="same MEMORY_QDRANT_URL")
    with open_storage(settings("first")), refused, open_storage(settings("second")):
        pass


def test_a_second_process_says_why_it_cannot_start_and_the_first_is_unharmed(start):
    live = start()
    second = run(live.settings.data_dir, "serve", "--port", "0")
    assert second.returncode == 2
    assert "already using" in second.stderr
    space = live.space()
    assert [space.note("A heron.")] == space.recalled("heron")


@pytest.mark.parametrize(
    ("arguments", "settings", "cause"),
    [
        (["serve", "--host", "0.0.0.0", "--port", "0"], {}, "needs a key"),
        (["serve", "--no-worker", "--port", "0"], {}, "Set MEMORY_QDRANT_URL"),
        (["serve", "--port", "0"], {"MEMORY_CORS_ORIGINS": "*"}, "MEMORY_CORS_ORIGINS"),
        (["worker"], {}, "Set MEMORY_QDRANT_URL"),
        (["serve"], {"MEMORY_PORT": "many"}, "MEMORY_PORT"),
        (["serve"], {"MEMORY_DATABASE_URL": "mysql://ann:hunter2@db/x"}, "postgresql://"),
    ],
)
def test_a_bad_start_is_one_clear_line(tmp_path, arguments, settings, cause):
    refused = run(tmp_path, *arguments, **settings)
    (line,) = refused.stderr.splitlines()
    assert (refused.returncode, cause in line, "hunter2" in line) == (2, True, False)


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert f"port {port}" in run(tmp_path, "serve", "--port", port).stderr


def test_keys_are_made_and_revoked_beside_a_running_service(start):
    live = start()
    folder = live.settings.data_dir
    (key,) = run(folder, "keys", "create", "--spaces", "a*").stdout.splitlines()
    headers = {"Authorization": f"Bearer {key}"}
    assert live.http.get("/v1/spaces/ann", headers=headers).status_code == 200
    (listed,) = json.loads(run(folder, "keys", "list", "--json").stdout)
    assert run(folder, "keys", "revoke", listed["id"]).returncode == 0
    assert live.http.get("/v1/spaces/ann", headers=headers).status_code == 401


def test_a_backup_taken_under_writes_restores_whole_and_is_reindexed(start, tmp_path):
    live, file = start(worker=False), tmp_path / "backup.db"
    acknowledged, going = [], [True]
    with ThreadPoolExecutor() as pool:
        pool.submit(keep_writing, live.space("s"), "p", acknowledged, lambda: going)
        try:
            before = list(eventually(lambda: acknowledged))
            assert run(live.settings.data_dir, "backup", file).returncode == 0
        finally:
            going.clear()
    assert "already using" in run(live.settings.data_dir, "restore", file, "--force").stderr
    assert run(tmp_path / "other", "restore", file).returncode == 0

    restored = start(data_dir=tmp_path / "other").space("s")
    stored = [memory["id"] for memory in restored.listed(limit=1000)]
    assert stored == acknowledged[: len(stored)]
    assert len(stored) >= len(before)
    assert len(stored) % 5 == 0
    eventually(lambda: stored[-1] in restored.recalled(stored[-1]))


def test_a_restore_keeps_the_keys_as_they_are_and_says_when_there_are_none(tmp_path):
    settings = Settings(_env_file=None, data_dir=tmp_path / "data")
    keyless, keyed, owner = tmp_path / "keyless.db", tmp_path / "keyed.db", ANYONE.administering()
    with open_database(settings) as database:
        backup(settings, keyless)
        leaked, leaked_secret = Keys(database).create(owner, "*", False)
        backup(settings, keyed)
        Keys(database).revoke(owner, leaked.id)
        later, later_secret = Keys(database).create(owner, "a*", True)

    for file in (keyed, keyless):
        assert restore(settings, file, overwrite=True).needs_key
        with open_database(settings) as database:
            assert Keys(database).authenticate(later_secret) == Caller(later.id, "a*", True)
            for refused in (None, leaked_secret):
                with pytest.raises(UnauthorizedError):
                    Keys(database).authenticate(refused)

    (settings.data_dir / "memory.db").write_text("damaged beyond reading" * 50)
    over_damage = run(settings.data_dir, "restore", keyless, "--force")
    assert (over_damage.returncode, "holds no key" in over_damage.stderr) == (0, True)


def test_restore_replaces_data_only_when_forced_and_never_with_a_bad_file(start, tmp_path):
    live, file = start(), tmp_path / "backup.db"
    folder, note = live.settings.data_dir, live.space("s").note("A heron.")
    start.stop_all()
    file.write_text("not a database, though long enough to look like one" * 50)
    assert "--force" in run(folder, "restore", file).stderr
    assert "not a whole backup" in run(folder, "restore", file, "--force").stderr
    assert start().space("s").recalled("heron") == [note]
