"""One life of the service inside its image: `python - write|recall CONFIG`. See `check-image`."""

import json
import os
import socket
import subprocess
import sys
import time

import httpx2

KEY = "only-for-this-check"
SAID = "I moved to Porto last spring."


def wait_until_healthy(service, health_check):
    deadline = time.monotonic() + 180
    while subprocess.run(health_check, stderr=subprocess.DEVNULL).returncode:
        assert service.poll() is None, "The service ended before it was ready."
        assert time.monotonic() < deadline, "The image's health check never passed."
        time.sleep(1)


def write(http):
    messages = [{"role": "user", "content": text} for text in ("The printer jams.", SAID)]
    http.post("sessions/first/messages?wait=true", json={"messages": messages}).raise_for_status()


def recall(http):
    def first_found(effort):
        asked = {"query": "Which city is home?", "effort": effort, "raw": True}
        found = http.post("recall", json=asked).raise_for_status().json()
        return None if found["degraded"] else found["snippets"][0]["text"]

    assert first_found("fast") == SAID
    assert any(first_found("thorough") == SAID for _ in range(10))  # it loads the reranker
    tools = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    assert "remember" in http.post("mcp", json=tools, headers={"Accept": "application/json"}).text
    assert "<form" in http.get("http://127.0.0.1:8700/console").text


def main(step, config):
    assert os.getuid() == 10001, "This is not the image's own user."
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "There is a network."
    assert os.access(os.environ["MEMORY_CACHE_DIR"], os.W_OK), "No model could be exported."
    address, headers = "http://127.0.0.1:8700/v1/spaces/alex/", {"Authorization": f"Bearer {KEY}"}
    with subprocess.Popen(config["Cmd"], env=os.environ | {"MEMORY_API_KEY": KEY}) as service:
        try:
            wait_until_healthy(service, config["Healthcheck"]["Test"][1:])
            with httpx2.Client(base_url=address, headers=headers, timeout=60) as http:
                {"write": write, "recall": recall}[step](http)
        finally:
            service.terminate()
    assert service.returncode == 0, "The service did not stop cleanly."


main(sys.argv[1], json.loads(sys.argv[2]))
