"""The client as a package of its own, and under the name that the first release gave it."""

import pickle
import subprocess
import sys
from typing import get_args

import pytest

import memory_client
import memory_service
from memory_client import results
from memory_service.domain import memory, recall

RELEASED_MODULES = "binding calls clients managing remembering results routes scratchpad tools"


def test_the_old_name_exports_the_same_objects():
    exported = {}
    exec("from memory_service.client import *", exported)
    del exported["__builtins__"]
    assert exported == {name: getattr(memory_client, name) for name in memory_client.__all__}
    assert memory_client.__version__ == memory_service.__version__


def test_the_first_releases_modules_still_import():
    code = "".join(f"import memory_service.client.{name}\n" for name in RELEASED_MODULES.split())
    code += "from memory_service.client.clients import Client\n"
    code += "assert memory_service.client.results.Memory is memory_service.client.Memory"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_class_that_the_first_release_pickled_loads():
    assert pickle.loads(b"cmemory_service.client.results\nRecall\n.") is memory_client.Recall


@pytest.mark.parametrize("name", ["Effort", "Kind", "Mode", "NoteKind", "Origin", "Role"])
def test_the_client_knows_the_values_that_the_service_does(name):
    theirs = getattr(memory, name, None) or getattr(recall, name)
    assert get_args(getattr(results, name)) == get_args(theirs)


def test_an_unknown_name_is_an_attribute_error():
    assert not hasattr(memory_client, "Clint")


@pytest.mark.parametrize(
    ("statement", "unwanted"),
    [
        ("from memory_client import Client", {"memory_service", "pydantic", "numpy"}),
        ("import memory_service.client", {"fastapi", "pydantic", "sqlalchemy", "numpy"}),
        ("import memory_service.domain.errors", {"httpx2"}),
    ],
)
def test_an_import_loads_only_what_it_needs(statement, unwanted):
    code = f"import sys; {statement}; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "memory_client" in loaded
    assert not loaded & unwanted
