"""The heads that tell where an episode opens and how it ends, and what they are fitted on."""

from evals.heads.groups import Corpus, Example, Group, written_lines

_HEADS = ("problem", "outcome")


def episode_examples(corpus: Corpus) -> list[Example]:
    """Label the written lines. Any lasting facts that were given are further negatives."""
    facts = [line for line in corpus.sentences if line.kind == "lasting-fact"]
    return [
        Example(line.text, {head: line.kind == head for head in _HEADS}, line.source, weight)
        for lines, weight in ((written_lines("episodes"), 1.0), (facts, 0.2))
        for line in lines
    ]


EPISODES = Group(name="episodes", thresholds=dict.fromkeys(_HEADS, 0.5), examples=episode_examples)
