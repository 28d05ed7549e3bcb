"""The service as a process of its own, driven as an operator would."""

import itertools
import json
import os
import random
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx2
import psutil
import pytest

from evals.local import local_service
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


def is_dead(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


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
        (["--host", "0.0.0.0", "--port", "0"], {}, "needs a key"),
        ([], {"MEMORY_PORT": "many"}, "MEMORY_PORT"),
        ([], {"MEMORY_DATABASE_URL": "mysql://ann:hunter2@db/x"}, "postgresql://"),
    ],
)
def test_a_bad_start_is_one_clear_line(tmp_path, arguments, settings, cause):
    refused = run(tmp_path, "serve", *arguments, **settings)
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


def test_restore_replaces_data_only_when_forced_and_never_with_a_bad_file(start, tmp_path):
    live, file = start(), tmp_path / "backup.db"
    folder, note = live.settings.data_dir, live.space("s").note("A heron.")
    start.stop_all()
    file.write_text("not a database, though long enough to look like one" * 50)
    assert "--force" in run(folder, "restore", file).stderr
    assert "not a whole backup" in run(folder, "restore", file, "--force").stderr
    assert start().space("s").recalled("heron") == [note]
