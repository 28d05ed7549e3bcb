"""Fitting one group of heads, by gradient descent with dropout."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from evals.heads.groups import Example, Group
from memory_service.language.heads import END_TOKENS, POOLS, Floats, Heads
from memory_service.language.ngrams import BUCKETS, hashed_ngrams

# What the heads read of each example: a vector, or a matrix with the states of its tokens.
Inputs = Floats | Sequence[Floats]

_BATCH = 128
_EPOCHS, _LEAST_STEPS = 12, 400
_NETWORK_RATE, _NETWORK_DECAY = 3e-3, 0.3
_NGRAM_RATE, _NGRAM_DECAY = 3e-2, 0.02
_VECTOR_DROPOUT, _HIDDEN_DROPOUT = 0.2, 0.2
# The share of rows that lose their n-grams. The network must do without them, as it has to in a
# language that the examples lack.
_WITHOUT_NGRAMS = 0.3
_NGRAM_STEP = 1 / 16  # weights are rounded to this, so that their file compresses


def fit_heads(group: Group, examples: Sequence[Example], inputs: Inputs) -> Heads:
    """Fit the group's heads. The same examples give the same heads."""
    import torch
    from torch.nn import functional

    torch.manual_seed(0)
    torch.set_num_threads(1)
    names = tuple(name for name in group.thresholds if name not in group.derived)
    targets = torch.tensor([[float(e.labels.get(name, 0)) for name in names] for e in examples])
    shares = torch.tensor([[e.weight * (name in e.labels) for name in names] for e in examples])
    vectors = np.concatenate(list(inputs)) if group.tokens else np.asarray(inputs)
    mean, spread = vectors.mean(axis=0), vectors.std(axis=0) + 1e-6
    lengths = [len(each) if group.tokens else 1 for each in inputs]
    standard = torch.from_numpy((vectors - mean) / spread).split(lengths)
    ngrams = [hashed_ngrams(each.text) for each in examples]

    hidden = (torch.randn(vectors.shape[1], group.hidden) * 0.02).requires_grad_()
    units = group.hidden * (POOLS if group.tokens else 1)
    output = (torch.randn(units, len(names)) * 0.1).requires_grad_()
    hidden_bias = torch.zeros(group.hidden, requires_grad=True)
    bias = torch.zeros(len(names), requires_grad=True)
    table = torch.zeros(BUCKETS * group.ngrams, len(names), requires_grad=True)
    batches = _batches(len(examples))
    optimiser, schedule = _optimiser([hidden, hidden_bias, output, bias], table, len(batches))
    for rows in batches:
        read = torch.cat([standard[row] for row in rows])
        if group.tokens:  # one mask for the batch, since one for each token is slow
            layer = (read @ (_mask(len(hidden)) * hidden) + hidden_bias).relu()
            layer = _pooled(layer, [lengths[row] for row in rows])
        else:
            layer = (functional.dropout(read, _VECTOR_DROPOUT) @ hidden + hidden_bias).relu()
        odds = functional.dropout(layer, _HIDDEN_DROPOUT) @ output + bias
        if group.ngrams:
            kept = torch.rand(len(rows), 1) >= (_WITHOUT_NGRAMS if group.hidden else 0)
            odds = odds + kept * _ngram_odds(table, [ngrams[row] for row in rows])
        optimiser.zero_grad()
        functional.binary_cross_entropy_with_logits(odds, targets[rows], shares[rows]).backward()
        optimiser.step()
        schedule.step()

    scaled = hidden.detach().numpy() / spread[:, None]  # so that plain vectors can be given
    return Heads(
        names=names,
        hidden=scaled,
        hidden_bias=hidden_bias.detach().numpy() - mean @ scaled,
        output=output.detach().numpy(),
        bias=bias.detach().numpy(),
        ngrams=np.round(table.detach().numpy() / _NGRAM_STEP) * _NGRAM_STEP + 0,
    )


def _mask(rows: int) -> Any:
    import torch

    return torch.nn.functional.dropout(torch.ones(rows, 1), _VECTOR_DROPOUT)


def _pooled(layer: Any, lengths: list[int]) -> Any:
    """Pool the rows of each text's tokens, as `Heads.token_chances` does."""
    import torch

    counts = torch.tensor(lengths)
    owners, ends = torch.repeat_interleave(counts), counts.cumsum(0)
    starts, zeros = ends - counts, torch.zeros(len(lengths), layer.shape[1])
    mean = zeros.index_add(0, owners, layer) / counts[:, None]
    most = zeros.scatter_reduce(0, owners[:, None].expand_as(layer), layer, "amax")
    first = sum(layer[torch.minimum(starts + n, ends - 1)] for n in range(END_TOKENS))
    last = sum(layer[torch.maximum(ends - 1 - n, starts)] for n in range(END_TOKENS))
    return torch.cat([mean, most, first / END_TOKENS, last / END_TOKENS], dim=1)


def _batches(count: int) -> list[list[int]]:
    """Shuffled rows, for a number of passes that grows when there are few of them."""
    chance = np.random.default_rng(0)
    passes = max(_EPOCHS, _LEAST_STEPS * _BATCH // count)
    order = np.concatenate([chance.permutation(count) for _ in range(passes)]).tolist()
    return [order[start : start + _BATCH] for start in range(0, len(order), _BATCH)]


def _optimiser(network: list[Any], table: Any, steps: int) -> tuple[Any, Any]:
    import torch

    parts = [
        {"params": network, "lr": _NETWORK_RATE, "weight_decay": _NETWORK_DECAY},
        {"params": [table], "lr": _NGRAM_RATE, "weight_decay": _NGRAM_DECAY},
    ]
    optimiser = torch.optim.AdamW(parts, fused=True)
    return optimiser, torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: 1 - step / steps)


def _ngram_odds(table: Any, texts: Sequence[tuple[Any, Floats]]) -> Any:
    import torch

    buckets, weights = (torch.from_numpy(np.concatenate(part)) for part in zip(*texts, strict=True))
    owners = torch.from_numpy(np.repeat(np.arange(len(texts)), [len(each) for each, _ in texts]))
    terms = table.index_select(0, buckets) * weights[:, None]
    return torch.zeros(len(texts), table.shape[1]).index_add(0, owners, terms)
