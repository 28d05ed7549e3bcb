import json
import random

import numpy as np
import pytest

from evals.errors import EvalError
from evals.heads.command import GROUPS
from evals.heads.groups import Corpus, Example, Group
from evals.heads.held_out import held_out_chances
from evals.heads.training import fit_heads
from memory_service.language.bearings import BEARINGS
from memory_service.language.heads import WEIGHTS_FOLDER, Heads, load_heads


def group(**options):
    return Group(name="g", thresholds={"yes": 0.5}, examples=None, **options)


def test_the_package_carries_the_weights_of_every_group_and_no_others():
    carried = {path.stem for path in WEIGHTS_FOLDER.iterdir()}
    assert carried == {BEARINGS, *(each.name for each in GROUPS)}
    for each in GROUPS:
        assert set(load_heads(each.name).names) == each.thresholds.keys() - each.derived.keys()


def test_saved_heads_tell_a_first_token_from_a_later_one(tmp_path):
    chance = np.random.default_rng(0)
    states = [chance.normal(size=(chance.integers(5, 9), 8)).astype(np.float32) for _ in range(300)]
    for row, tokens in enumerate(states):
        tokens[0 if row % 2 else 2, 0] = 9
    examples = [Example("", {"yes": row % 2 == 1}, "s") for row in range(300)]
    chosen = group(tokens=True, ngrams=False, hidden=8)
    fit_heads(chosen, examples[:200], states[:200]).save(tmp_path / "g.npz")
    chances = Heads.read(tmp_path / "g.npz").token_chances([""] * 100, states[200:])["yes"]
    assert np.mean((chances > 0.5) == [each.labels["yes"] for each in examples[200:]]) > 0.9


def test_a_source_is_scored_by_heads_that_never_saw_it():
    chance = random.Random(0)
    examples = [  # the two sources disagree, so a fit that saw both could not be always wrong
        Example(f"{word} {chance.random()}", {"yes": (word == "red") == (source == "a")}, source)
        for source in "ab"
        for word in ("red", "blue") * 20
    ]
    inputs = np.empty((len(examples), 0), np.float32)
    chances = held_out_chances(group(hidden=0), examples, inputs, folds=2)["yes"]
    assert (chances < 0.5).tolist() == [each.labels["yes"] for each in examples]


def test_a_sentence_without_a_source_is_named(tmp_path):
    path = tmp_path / "sentences.jsonl"
    path.write_text(json.dumps({"text": "Say hi.", "label": "request"}))
    with pytest.raises(EvalError, match="has no 'source'"):
        Corpus.read([path])
