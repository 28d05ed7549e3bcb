import json
import re
import socket
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import httpx
import pytest
from jsonschema import Draft202012Validator
from qdrant_client import QdrantClient, models
from qdrant_client.common.client_exceptions import ResourceExhaustedResponse
from qdrant_client.http.exceptions import ResponseHandlingException, UnexpectedResponse

from memory_service.domain.errors import SetupError, UnavailableError
from memory_service.domain.filter import Filter
from memory_service.domain.metadata import read_conditions
from memory_service.index import remote
from memory_service.index.protocol import Search
from memory_service.index.remote_calls import call
from tests.index.samples import NOON, STAMP, fill, held, point, vector
from tests.shared_data import DATA, needs_data

pytestmark = pytest.mark.filterwarnings("ignore:Payload indexes have no effect")


class Tapped:
    """The client's local mode, with a record of the HTTP request that each call would send.

    Local mode has no cluster, so the calls about one are only recorded.
    """

    def __init__(self):
        self.cluster = "enabled"
        self.requests = []
        self.local = QdrantClient(":memory:")
        self._rest = QdrantClient(
            transport=httpx.MockTransport(self._keep), check_compatibility=False
        )

    def __getattr__(self, name):
        def both(*args, **kwargs):
            with suppress(ResponseHandlingException):
                getattr(self._rest, name)(*args, **kwargs)
            if name in ("cluster_status", "create_shard_key"):
                return SimpleNamespace(status=self.cluster)
            return getattr(self.local, name)(*args, **kwargs)

        return both

    def bodies(self, method, ending):
        sent = [r for r in self.requests if r.method == method and re.search(ending, r.url.path)]
        return [json.loads(request.content) for request in sent]

    def _keep(self, request):
        self.requests.append(request)
        raise httpx.ConnectError("only recorded")


@pytest.fixture
def client(monkeypatch):
    tapped = Tapped()
    monkeypatch.setattr(remote, "QdrantClient", lambda *args, **kwargs: tapped)
    return tapped


def connect(url="unused", model=STAMP.model, shards=4):
    return remote.RemoteIndex(url, None, "memories", shards=shards, replicas=3, model=model)


def use_everything(index):
    fill(fill(index), [point(1, session="s", seq=1), point(2, embedded=False, space=3)])
    index.stamp()
    every_field = Filter(
        session="s",
        exclude_session="t",
        agent="a",
        kinds=("message", "semantic"),
        roles=(),
        memory="m",
        since=NOON,
        until=NOON,
        metadata=read_conditions({"topic": "home"}, "metadata"),
        window=("s", 3),
        blocks=("b",),
    )
    held(index, [1, 2], every_field)
    held(index)
    index.search([1], Filter(), [Search(vector(1), 9, only_statements=True)])
    index.remove([1, 2])
    index.remove_space(1)


def with_nulls(schema):
    """OpenAPI 3.0's `nullable` in JSON Schema's terms. Left as it is, it would admit anything."""
    if isinstance(schema, list):
        return [with_nulls(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    rest = {key: with_nulls(value) for key, value in schema.items() if key != "nullable"}
    if not schema.get("nullable"):
        return rest
    return {"anyOf": [rest, {"type": "null"}]} if rest else {"type": "null"}


@needs_data
def test_every_request_fits_qdrants_openapi_spec(client):
    spec = with_nulls(json.loads((DATA / "qdrant-openapi-1.19.json").read_text()))
    for schema in spec["components"]["schemas"].values():
        if "properties" in schema:
            schema.setdefault("additionalProperties", False)  # the server ignores unknown fields
    use_everything(connect())

    assert len(client.requests) > 20
    for request in client.requests:
        path = re.sub(r"memories(-\w+)?", "{collection_name}", request.url.path)
        operation = spec["paths"][path][request.method.lower()]
        assert set(request.url.params) <= {each["name"] for each in operation.get("parameters", [])}
        if request.content:
            schema = operation["requestBody"]["content"]["application/json"]["schema"]
            validator = Draft202012Validator({**schema, "components": spec["components"]})
            validator.validate(json.loads(request.content))


def test_every_field_that_is_filtered_on_has_an_index(client):
    use_everything(connect())

    filtered = set(re.findall(r'"key": "(\w+)"', json.dumps(client.bodies("POST", "/points/"))))
    assert filtered == {body["field_name"] for body in client.bodies("PUT", "/index$")}


def test_a_write_needs_most_of_the_replicas(client):
    fill(connect())

    [body] = client.bodies("PUT", "^/collections/[^/]+$")
    assert (body["replication_factor"], body["write_consistency_factor"]) == (3, 2)


def test_on_a_cluster_a_space_keeps_to_one_shard(client):
    fill(connect(), [point(pk, space=pk % 3 + 3) for pk in range(9)])
    index = connect(shards=2)  # the collection decides, and not this process's setting
    index.upsert([point(9, space=3), point(10, space=7)])
    held(index, [3])
    index.remove([1])

    [made] = client.bodies("PUT", "^/collections/[^/]+$")
    assert (made["sharding_method"], made["shard_number"]) == ("custom", 1)
    assert [body["shard_key"] for body in client.bodies("PUT", "/shards$")] == [0, 1, 2, 3]
    writes = client.bodies("PUT", "/points$")
    placed = {
        (p["payload"]["tenant"], body["shard_key"]) for body in writes for p in body["points"]
    }
    assert placed == {("3", 3), ("4", 0), ("5", 1), ("7", 3)}
    searches = [each for body in client.bodies("POST", "/batch$") for each in body["searches"]]
    assert {tuple(each["shard_key"]) for each in searches} == {(3,)}
    assert [body["shard_key"] for body in client.bodies("POST", "/delete$")] == [[0, 1, 2, 3]]


def test_a_lone_server_gets_one_shard_and_no_shard_keys(client):
    client.cluster = "disabled"
    use_everything(connect())

    assert {body["shard_number"] for body in client.bodies("PUT", "^/collections/[^/]+$")} == {1}
    assert not any(re.search(rb'"shard_key"|"custom"', sent.content) for sent in client.requests)


def test_a_process_that_missed_a_change_of_shards_is_turned_away(client):
    stale = fill(connect(shards=2), [point(1)])
    fill(connect(shards=4), [point(1)])

    for use in (lambda: stale.upsert([point(2)]), lambda: held(stale), lambda: stale.remove([1])):
        with pytest.raises(ValueError, match="not found"):  # a server answers 404
            use()
    stale.stamp()
    assert held(stale) == {1}


def test_a_large_batch_is_cut_to_fit_the_servers_limit(client, monkeypatch):
    index = fill(connect(), stamp=replace(STAMP, dimensions=8192))
    monkeypatch.setattr(client.local, "upsert", lambda *args, **kwargs: None)  # only slow
    index.upsert([replace(point(pk), dense=vector(pk, 8192)) for pk in range(200)])

    sizes = [len(r.content) for r in client.requests if r.url.path.endswith("/points")]
    assert max(sizes) < 32 * 2**20 < sum(sizes)


def test_a_replacement_drops_what_it_replaces_and_what_a_crash_left(client):
    for name in ("memories-" + "0" * 32, "memories-of-another-program"):
        client.local.create_collection(name, {})
    fill(fill(connect()))

    [aliased] = {alias.collection_name for alias in client.local.get_aliases().aliases}
    left = {each.name for each in client.local.get_collections().collections}
    assert left == {aliased, "memories-of-another-program"}


def test_another_process_sees_the_index_and_its_replacement(client):
    first, second = fill(connect(), [point(1)]), connect()
    assert held(second) == {1}

    fill(first, [point(2)], replace(STAMP, epoch="second"))

    assert (second.stamp().epoch, held(second)) == ("second", {2})


def test_a_process_on_the_old_model_can_neither_write_nor_search_but_can_erase(client):
    old = fill(connect(), [point(1)])
    new = fill(connect(model="another"), [point(1), point(2)], replace(STAMP, model="another"))
    uses = (lambda: old.upsert([point(3)]), lambda: held(old))

    for use in uses:  # it has not yet heard of the change; a server answers 404
        with pytest.raises(ValueError, match="not found"):
            use()
    old.stamp()
    for use in uses:
        with pytest.raises(UnavailableError, match="built with another"):
            use()
    old.remove([1])
    assert held(new) == {2}


def test_a_server_without_scoped_idf_is_refused(client, monkeypatch):
    monkeypatch.setattr(client.local, "info", lambda: models.VersionInfo(title="", version="1.9.7"))

    with pytest.raises(SetupError, match=r"1\.9\.7; 1\.19 or later"):
        connect().stamp()


def test_a_key_for_one_collection_stops_the_start(client, monkeypatch):
    def forbid(*args, **kwargs):
        raise status(403, b'{"status": {"error": "Forbidden: Global access is required"}}')

    monkeypatch.setattr(client.local, "create_collection", forbid)
    with pytest.raises(SetupError, match=r"Global access.*MEMORY_QDRANT_API_KEY.*single"):
        fill(connect())


@pytest.mark.parametrize(
    ("code", "page"), [(200, b"<html>"), (200, b""), (200, b"\xe9t\xe9"), (200, b"{}"), (302, b"")]
)
def test_a_proxys_page_stops_the_start_and_is_later_an_outage(monkeypatch, code, page):
    proxy = httpx.MockTransport(lambda request: httpx.Response(code, content=page))
    monkeypatch.setattr(remote, "QdrantClient", partial(QdrantClient, transport=proxy))
    index = connect("http://127.0.0.1:6333")

    for kind in (SetupError, UnavailableError):
        with pytest.raises(kind, match="MEMORY_QDRANT_URL is not Qdrant"):
            index.stamp()


def test_a_url_of_another_kind_is_refused():
    with pytest.raises(SetupError, match="MEMORY_QDRANT_URL"):
        connect("grpc://127.0.0.1:6334")


def test_a_server_that_is_down_is_not_taken_for_a_missing_index():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with (
            closing(connect(f"http://127.0.0.1:{deaf.getsockname()[1]}")) as index,
            pytest.raises(UnavailableError, match="cannot be reached"),
        ):
            index.stamp()


def status(code, content=b""):
    return UnexpectedResponse(code, "Phrase", content, httpx.Headers())


@pytest.mark.parametrize(
    ("error", "attempts", "message"),
    [
        (status(503, b"<html>"), 3, "503: Phrase"),
        (status(400, b'{"status": {"error": "Index required"}}'), 1, "400: Index required"),
        (status(401), 1, "MEMORY_QDRANT_API_KEY"),
        (ResourceExhaustedResponse("", 7), 1, "limiting"),
        (ResponseHandlingException(httpx.ReadTimeout("")), 1, "ReadTimeout"),
        (ResponseHandlingException(httpx.RemoteProtocolError("")), 3, "cannot be reached"),
    ],
)
def test_only_a_fault_that_may_pass_is_retried(error, attempts, message):
    made = []

    def request():
        made.append(error)
        raise error

    with pytest.raises(UnavailableError, match=message):
        call(request)
    assert len(made) == attempts
