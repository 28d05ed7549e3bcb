import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.docs import layers_table, settings_table

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "examples" / "README.md", *sorted(ROOT.glob("docs/*.md"))]
RUNNABLE = [
    "README.md",
    "docs/guide.md",
    "docs/api.md",
    "docs/cli.md",
    "docs/client.md",
    "docs/context.md",
    "docs/erasure.md",
    "docs/messages.md",
    "docs/profile.md",
    "docs/tools.md",
]


def test_the_settings_table_is_current():
    assert settings_table.PAGE.read_text() == settings_table.render()


def test_the_table_of_layers_is_current():
    stale = "Run `python -m tests.docs.layers_table`."
    assert layers_table.PAGE.read_text() == layers_table.render(), stale


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_within_the_project_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [p.name for p in ROOT.glob("docs/*.md") if f"(docs/{p.name}" not in readme] == []


@pytest.mark.parametrize("page", RUNNABLE)
def test_the_examples_run(start, tmp_path, page):
    live = start()
    text = re.sub(r"(http://)?(localhost|127\.0\.0\.1):8700", live.url, (ROOT / page).read_text())
    blocks = re.findall(r"^```(sh|python)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    shell = 'curl() { command curl --silent --fail-with-body --noproxy "*" "$@"; }\n'
    scripts = {
        kind: "".join(code for language, code in blocks if language == kind)
        for kind in ("sh", "python")
    }
    env = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "MEMORY_URL": live.url,
        "MEMORY_DATA_DIR": str(live.settings.data_dir),
    }
    printed = ""
    for command in (
        ["bash", "-ec", shell + scripts["sh"]],
        [sys.executable, "-c", scripts["python"]],
    ):
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        printed += done.stdout
    assert blocks
    for shown in re.findall(r"^```text\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        assert shown in printed
