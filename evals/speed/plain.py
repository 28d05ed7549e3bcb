"""The plain stack: sentence-transformers and qdrant-client's local mode, dense only.

It runs as a program, so that its start can be timed and its threads end with it. It says "ready",
reads a task as JSON, and answers with its times. No call goes over HTTP.
"""

import json
import sys
import time

from qdrant_client import QdrantClient, models

from memory_service.inference.torch_model import TorchModel

_COLLECTION = "memories"


class PlainStack:
    def __init__(self, model: str, folder: str) -> None:
        self._model = TorchModel(model, "embed")
        self._client = QdrantClient(path=folder)
        if not self._client.collection_exists(_COLLECTION):
            vectors = models.VectorParams(
                size=self._model.card.width, distance=models.Distance.COSINE
            )
            self._client.create_collection(_COLLECTION, vectors)

    def add(self, place: int, text: str) -> None:
        vector = self._model.run_passages([text])[0].tolist()
        point = models.PointStruct(id=place, vector=vector, payload={"text": text})
        self._client.upsert(_COLLECTION, [point])

    def search_milliseconds(self, query: str) -> float:
        started = time.perf_counter()
        self._client.query_points(_COLLECTION, self._model.run([query])[0].tolist(), limit=10)
        return 1000 * (time.perf_counter() - started)

    def close(self) -> None:
        self._client.close()


def main(model: str, folder: str) -> None:
    stack = PlainStack(model, folder)
    print("ready", flush=True)
    task = json.load(sys.stdin)
    for query in task["warm_up"]:
        stack.search_milliseconds(query)
    started = time.perf_counter()
    for place, text in enumerate(task["texts"]):
        stack.add(place, text)
    seconds = time.perf_counter() - started
    times = [stack.search_milliseconds(query) for query in task["queries"]]
    stack.close()
    json.dump({"ingest_seconds": seconds, "search_ms": times}, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
