import copy
from concurrent.futures import ThreadPoolExecutor

from tests.live import ok

PLAN = "/scratchpad/plan"


def test_a_block_is_put_appended_to_edited_and_deleted(space):
    ok(space.request("PUT", PLAN, {"text": "- book train"}))
    ok(space.request("PATCH", PLAN, {"append": "- book hotel"}))
    ok(space.request("PATCH", PLAN, {"old": "train", "new": "bus"}))
    assert space.get(PLAN)["text"] == "- book bus\n- book hotel"
    for passage in ("book", "plane"):
        assert space.request("PATCH", PLAN, {"old": passage, "new": ""}).status_code == 409
    assert (space.listed(), space.recalled("book"), space.get()["memories"]) == ([], [], 0)
    space.erase(PLAN)
    assert space.request("GET", PLAN).status_code == 404
    ok(space.request("PUT", PLAN, {"text": "anew"}))


def test_an_append_embeds_only_the_end_of_a_block(start, embedder):
    own, embedded = copy.copy(embedder), []  # the shared services use the original meanwhile
    own.passages = lambda texts: embedded.extend(texts) or embedder.passages(texts)
    live = start(worker=False, embedder=own)
    space, steps = live.space(), "\n".join(f"Step {n}: check the valve." for n in range(100))
    ok(space.request("PUT", PLAN, {"text": steps}))
    live.runtime.worker.drain()
    at_first = len(embedded)
    ok(space.request("PATCH", PLAN, {"append": "Then ring the plumber."}))
    live.runtime.worker.drain()
    assert at_first > 2 >= len(embedded) - at_first
    assert embedded[-1].endswith("plumber.")


def test_a_sessions_blocks_are_its_own(space):
    for name, session in (("a", None), ("b", None), ("a", "s")):
        params = {"session": session} if session else {}
        ok(space.request("PUT", f"/scratchpad/{name}", {"text": str(session)}, params=params))
    assert [block["name"] for block in space.listed("/scratchpad", limit=1)] == ["a", "b"]
    assert [block["text"] for block in space.listed("/scratchpad", session="s")] == ["s"]


def test_a_stale_etag_is_refused(space):
    first = space.request("PUT", PLAN, {"text": "one"}, headers={"If-None-Match": "*"})
    seen = {"If-Match": first.headers["ETag"]}
    ok(space.request("PUT", PLAN, {"text": "two"}, headers=seen))
    for method, body in (("PUT", {"text": "x"}), ("PATCH", {"append": "x"}), ("DELETE", None)):
        assert space.request(method, PLAN, body, headers=seen).status_code == 412
    assert (
        space.request("PUT", PLAN, {"text": ""}, headers={"If-None-Match": "*"}).status_code == 412
    )
    assert space.get(PLAN)["text"] == "two"


def test_racing_appends_lose_nothing(space):
    lines = [f"line {number}" for number in range(16)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda line: ok(space.request("PATCH", PLAN, {"append": line})), lines))
    assert sorted(space.get(PLAN)["text"].splitlines()) == sorted(lines)


def test_a_block_cannot_outgrow_its_limit(space):
    ok(space.request("PUT", PLAN, {"text": "x" * 16_000}))
    assert space.request("PATCH", PLAN, {"append": "more"}).status_code == 413
    assert len(space.get(PLAN)["text"]) == 16_000
