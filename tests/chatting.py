"""A service with a scripted model behind it, as OpenAI's SDK sees it."""

import re
from contextlib import contextmanager
from pathlib import Path

import httpx2
import openai

from memory_service.settings import Settings
from tests.live import running
from tests.scripted_llm import scripted_llm


def user(content, **fields):
    return {"role": "user", "content": content, **fields}


def assistant(content, **fields):
    return {"role": "assistant", "content": content, **fields}


def dialogue(*texts):
    """Turns that alternate, the user's first."""
    return [(assistant if n % 2 else user)(text) for n, text in enumerate(texts)]


def sessions_of(space):
    """The texts of each session, in the order begun."""
    sessions = {}
    for memory in space.listed(kinds="message"):
        sessions.setdefault(memory["session"], []).append(memory["text"])
    return list(sessions.values())


def sdk(live, space, api_key="unused", **options):
    return openai.OpenAI(
        base_url=live.url + space.path,
        api_key=api_key,
        http_client=httpx2.Client(trust_env=False, verify=False),  # plain HTTP: skip loading CAs
        **{"max_retries": 0, **options},
    )


def run_example(page, live):
    """Run the Python in a page of the manual. In this process, its SDK is loaded already."""
    text = (Path(__file__).parents[1] / "docs" / page).read_text()
    (code,) = re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    exec(code.replace("http://127.0.0.1:8700", live.url), {})


@contextmanager
def chat_service(data_dir, embedder, options=None, **values):
    with scripted_llm() as llm:
        settings = Settings(_env_file=None, data_dir=data_dir, port=0, **llm.settings, **values)
        with running(settings, embedder, **options or {}) as live:
            yield live, llm
