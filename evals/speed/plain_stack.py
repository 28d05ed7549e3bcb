"""The plain stack: sentence-transformers and qdrant-client's local mode, dense only.

It runs as a program, so that its start can be timed and its threads end with it. It says "ready",
and then answers each line of JSON, a method and its inputs, with the seconds that each one took.
No call goes over HTTP.
"""

import json
import sys
import time
from uuid import uuid4

from qdrant_client import QdrantClient, models

from memory_service.inference.torch_model import TorchModel

_COLLECTION = "memories"


class PlainStack:
    def __init__(self, model: str, folder: str) -> None:
        self._model = TorchModel(model, "embed")
        self._client = QdrantClient(path=folder)
        if not self._client.collection_exists(_COLLECTION):
            vectors = models.VectorParams(
                size=self._model.info.width, distance=models.Distance.COSINE
            )
            self._client.create_collection(_COLLECTION, vectors)

    def add(self, text: str) -> None:
        vector = self._model.run_passages([text])[0].tolist()
        point = models.PointStruct(id=str(uuid4()), vector=vector, payload={"text": text})
        self._client.upsert(_COLLECTION, [point])

    def search(self, query: str) -> None:
        self._client.query_points(_COLLECTION, self._model.run([query])[0].tolist(), limit=10)

    def close(self) -> None:
        self._client.close()


def main(model: str, folder: str) -> None:
    stack = PlainStack(model, folder)
    print("ready", flush=True)
    for method, inputs in map(json.loads, sys.stdin):
        seconds = []
        for text in inputs:
            started = time.perf_counter()
            getattr(stack, method)(text)
            seconds.append(time.perf_counter() - started)
        print(json.dumps(seconds), flush=True)
    stack.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
