"""Requests made from the spec, valid and not.

For a longer run, put Schemathesis's options in MEMORY_TEST_FUZZ. That one runs on both databases.
"""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from memory_service.domain.errors import SetupError
from memory_service.inference.reranker import Reranker
from tests.live import ok

HOOKS = Path(__file__).with_name("schemathesis_hooks.py")
OPTIONS = os.environ.get("MEMORY_TEST_FUZZ", "--seed 2 --phases coverage,fuzzing -n 4")
DATABASES = ["sqlite", "postgresql"] if "MEMORY_TEST_FUZZ" in os.environ else ["sqlite"]
CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
    "negative_data_rejection",
]


def no_reranker(_):
    raise SetupError("It would be loaded on first use, which takes longer than this test.")


@pytest.mark.parametrize("database_url", DATABASES, indirect=True)
def test_no_request_gets_a_500_or_an_answer_that_the_spec_does_not_allow(
    start, database_url, tmp_path, monkeypatch
):
    monkeypatch.setattr(Reranker, "load", no_reranker)
    live = start(api_key="k", database_url=database_url)
    alex = live.space("alex")
    alex.say({"role": "user", "content": "I moved to Porto.", "id": "m1"}, session="trip")
    ok(alex.request("PUT", "/scratchpad/goals", {"text": "See Braga."}))
    command = [
        *(sys.executable, "-m", "schemathesis.cli", "run", f"{live.url}/openapi.json"),
        *("--header", "Authorization: Bearer k", "--checks", ",".join(CHECKS)),
        *("--generation-database", "none", "--suppress-health-check", "all", "--no-shrink"),
        *("--request-timeout", "120", "--warnings", "off"),
        *shlex.split(OPTIONS),
    ]
    env = os.environ | {"NO_PROXY": "*", "SCHEMATHESIS_HOOKS": str(HOOKS)}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    print(done.stdout)
    assert done.returncode == 0, done.stderr
