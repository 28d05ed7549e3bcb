"""The TypeScript client: packed, installed elsewhere, and run there by Node beside the service."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from memory_client import Client

SOURCE = Path(__file__).parents[2] / "clients" / "typescript"
BORROWED = ("ai", "@ai-sdk", "@types", "zod")


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A user's project, with the tarball installed and the tests compiled against its types."""
    project = tmp_path_factory.mktemp("project")
    run("npm", "pack", "--pack-destination", project, cwd=SOURCE)
    (project / "package.json").write_text(json.dumps({"type": "module"}))
    run("npm", "install", "--offline", "--no-audit", *project.glob("*.tgz"), cwd=project)
    installed = project / "node_modules"
    assert [package.name for package in installed.glob("[!.]*")] == ["memory-client"]
    for name in BORROWED:
        (installed / name).symlink_to(SOURCE / "node_modules" / name)
    for folder in ("test", "examples"):
        shutil.copytree(SOURCE / folder, project / folder)
    run(SOURCE / "node_modules" / ".bin" / "tsc", "--project", "test", cwd=project)
    return project


@pytest.mark.parametrize("name", sorted(path.stem for path in SOURCE.glob("test/*.test.ts")))
@pytest.mark.usefixtures("patient_remember")
def test_nodes_tests_pass(project, live, llm, name):
    report = run("node", "--test-reporter=tap", f"test/{name}.js", cwd=project)
    assert re.search(r"^# pass [1-9]", report, re.MULTILINE)


def test_the_example_remembers(project, llm, space):
    space.say("I live in Porto.")
    options = "--model", "scripted", "--space", space.name
    printed = run("node", "examples/ai-sdk.js", *options, "Where do I live?", cwd=project)
    assert (printed, space.get()["memories"]) == ("In Porto.\n", 3)


def test_it_has_every_method_of_the_python_client(project):
    code = "import('memory-client').then(m => console.log(...Reflect.ownKeys(m.Client.prototype)))"
    methods = re.sub(r"[A-Z]", r"_\g<0>", run("node", "--eval", code, cwd=project)).lower().split()
    assert {name for name in dir(Client) if not name.startswith("_")} - set(methods) == {"close"}
