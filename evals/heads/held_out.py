"""Measuring each head on sources that it was not fitted on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from evals.heads.groups import Example, Group
from evals.heads.training import Inputs, fit_heads
from memory_service.language.heads import Floats


@dataclass(frozen=True, slots=True)
class Score:
    """Of a source's examples, how many with each right answer there are and how many got it."""

    head: str
    source: str
    yes: int
    yes_right: int
    no: int
    no_right: int


def held_out_chances(
    group: Group, examples: Sequence[Example], inputs: Inputs, folds: int
) -> dict[str, Floats]:
    """Each head's chance for each example, from a fit that saw nothing of the example's source.

    The sources are dealt into `folds` sets, the largest first, and each set is left out in turn.
    """
    sizes = Counter(each.source for each in examples)
    fold_of = {source: place % folds for place, (source, _) in enumerate(sizes.most_common())}
    chances = {head: np.zeros(len(examples), np.float32) for head in group.thresholds}
    for fold in set(fold_of.values()):
        left_out = [row for row, each in enumerate(examples) if fold_of[each.source] == fold]
        kept = [row for row, each in enumerate(examples) if fold_of[each.source] != fold]
        heads = fit_heads(group, [examples[row] for row in kept], [inputs[row] for row in kept])
        texts, read = [examples[row].text for row in left_out], [inputs[row] for row in left_out]
        if group.tokens:
            by_head = heads.token_chances(texts, read)
        else:
            by_head = heads.chances(texts, np.array(read))
        by_head |= {name: derive(by_head) for name, derive in group.derived.items()}
        for head, values in by_head.items():
            chances[head][left_out] = values
    return chances


def scores(
    group: Group, examples: Sequence[Example], chances: dict[str, Floats]
) -> Iterator[Score]:
    for head, threshold in group.thresholds.items():
        counts = Counter(
            (each.source, each.labels[head], bool(chance >= threshold))
            for each, chance in zip(examples, chances[head], strict=True)
            if head in each.labels
        )
        for source in sorted({source for source, _, _ in counts}):
            yes_right, no_right = counts[source, True, True], counts[source, False, False]
            yes, no = (
                yes_right + counts[source, True, False],
                no_right + counts[source, False, True],
            )
            yield Score(head, source, yes, yes_right, no, no_right)
