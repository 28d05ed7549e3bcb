import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from structlog.testing import capture_logs

from memory_service.domain.errors import SetupError
from memory_service.inference.embedder import load_embedder
from memory_service.inference.loading import export_folder
from memory_service.settings import Settings

TEXTS = ["I moved to Porto in March.", "The build is broken again. " * 8, "Ok"]


@pytest.fixture(scope="module")
def tiny_model(tmp_path_factory, embedder):
    """A random one-layer model in a folder, with its own prefixes, pooling and projection."""
    import torch
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.base.modules import Dense, Transformer
    from sentence_transformers.sentence_transformer.modules import Pooling
    from transformers import AutoTokenizer, BertConfig, BertModel

    torch.manual_seed(0)
    base, folder = tmp_path_factory.mktemp("base"), tmp_path_factory.mktemp("tiny")
    sizes = {"hidden_size": 32, "num_attention_heads": 2, "intermediate_size": 64}
    BertModel(BertConfig(num_hidden_layers=1, **sizes)).save_pretrained(base)
    AutoTokenizer.from_pretrained(embedder.name, local_files_only=True).save_pretrained(base)
    modules = [Transformer(str(base), max_seq_length=64), Pooling(32, "max"), Dense(32, 16)]
    model = SentenceTransformer(modules=modules, prompts={"query": "ask: ", "document": "tell: "})
    model.save(str(folder), create_model_card=False)
    return str(folder), model


def agreement(embedder, model, query_prefix, passage_prefix):
    ours = np.vstack([embedder.passages(TEXTS), embedder.query("Where?")])
    inputs = [*(passage_prefix + text for text in TEXTS), f"{query_prefix}Where?"]
    return (ours * model.encode(inputs, normalize_embeddings=True)).sum(axis=1).min()


def test_the_export_agrees_with_the_full_model_given_its_prefixes(embedder):
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(embedder.name, local_files_only=True)
    right = agreement(embedder, model, "query: ", "passage: ")
    assert right > 0.98
    assert right > agreement(embedder, model, "", "")


def test_vectors_have_unit_length_and_a_long_query_is_cut(embedder):
    vectors = np.vstack([embedder.passages(TEXTS), embedder.query("字 a" * 100_000)])
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert embedder.passages([]).shape == (0, embedder.dimensions)


def test_a_warm_start_is_offline_and_imports_no_torch(embedder):
    program = (
        "import sys; from memory_service.settings import Settings;"
        "from memory_service.inference.embedder import load_embedder;"
        "s = Settings(_env_file=None); load_embedder(s.embedding_model, s.cache_dir).query('hi');"
        "assert not {'torch', 'huggingface_hub'} & sys.modules.keys()"
    )
    done = subprocess.run([sys.executable, "-c", program], env=os.environ | {"HF_HUB_OFFLINE": "1"})
    assert done.returncode == 0


def test_a_folder_is_exported_once_although_two_ask_at_once(tiny_model, tmp_path):
    folder, model = tiny_model
    with capture_logs() as logs, ThreadPoolExecutor(2) as pool:
        loaded = list(pool.map(load_embedder, [folder] * 2, [tmp_path] * 2))
    assert [entry.get("runtime") for entry in logs] == [None] + ["ONNX Runtime, int8"] * 2
    assert loaded[0].dimensions == 16
    assert loaded[0].chunker.max_tokens < 64
    assert all(agreement(embedder, model, "ask: ", "tell: ") > 0.999 for embedder in loaded)

    (export_folder(folder, "embed", tmp_path) / "model.onnx").write_bytes(b"damaged")
    with pytest.raises(SetupError, match="Delete"):
        load_embedder(folder, tmp_path)


def test_without_an_export_it_runs_on_sentence_transformers_and_says_so(tiny_model, tmp_path):
    folder, model = tiny_model
    (tmp_path / "file").touch()
    with capture_logs() as logs:
        embedder = load_embedder(folder, tmp_path / "file")
    assert logs[-1]["runtime"] == "sentence-transformers"
    assert agreement(embedder, model, "ask: ", "tell: ") > 0.9999


def test_without_torch_an_export_loads_and_a_missing_one_names_the_fix(
    embedder, tmp_path, monkeypatch
):
    monkeypatch.setitem(sys.modules, "torch", None)
    cache_dir = Settings(_env_file=None).cache_dir
    assert load_embedder(embedder.name, cache_dir).dimensions == embedder.dimensions
    with pytest.raises(SetupError, match="full image"):
        load_embedder(embedder.name, tmp_path)


def test_a_folder_that_holds_no_model_is_named_and_leaves_no_export(tmp_path):
    (empty := tmp_path / "empty").mkdir()
    with pytest.raises(SetupError, match="empty could not be loaded"):
        load_embedder(str(empty), tmp_path)
    assert not export_folder(str(empty), "embed", tmp_path).exists()
