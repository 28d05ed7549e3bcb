import hashlib
from itertools import islice, pairwise

from hypothesis import given
from hypothesis import strategies as st

from memory_service.text.chunking import Chunker
from memory_service.text.fence_tags import CLOSE, LABEL, OPEN, without_blocks

BLOCK = f"{OPEN}\n{LABEL}\n- Alex said: I live in Porto.\n{CLOSE}"
PIECES = ["A short one. ", "word " * 50, "\n\n", "\n", "x" * 300, "杭州出差。", '{"a":1},', BLOCK]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=20), max_size=20).map("".join)


@given(texts)
def test_passages_hold_all_but_white_space_and_blocks_once_and_in_order(embedder, text):
    spans = list(embedder.chunker.spans(text))
    assert all(a.end <= b.start for a, b in pairwise(spans))
    assert all(span.of(text) == span.of(text).strip() != "" for span in spans)
    kept = "".join(span.of(text) for span in spans)
    assert "".join(kept.split()) == "".join(without_blocks(text).split())


@given(texts)
def test_an_outline_holds_the_same_words_and_begins_where_passages_do(embedder, text):
    outline, spans = list(embedder.chunker.keyword_spans(text)), list(embedder.chunker.spans(text))
    assert {span.start for span in outline} <= {span.start for span in spans}
    whole, cut = ("".join(span.of(text) for span in some).split() for some in (outline, spans))
    assert "".join(whole) == "".join(cut)


@given(texts)
def test_it_resumes_from_the_end_of_any_passage(embedder, text):
    spans = list(embedder.chunker.spans(text))
    for done in range(0, len(spans), 5):
        assert list(embedder.chunker.spans(text, spans[done].end)) == spans[done + 1 :]


@given(st.text(alphabet="ab .,\n", max_size=300), st.integers(1, 30))
def test_no_passage_has_more_tokens_than_the_model_takes(text, most):
    chunker = Chunker(lambda piece: range(len(piece)), most)
    assert all(span.end - span.start <= most for span in chunker.spans(text))


def test_a_turn_is_cut_between_its_sentences(embedder):
    first = "Can you recommend a few good films for a long and rainy Sunday afternoon at home?"
    second = "By the way, my sister has just moved to Tromsø with her twins and their elderly cat."
    text = f"{first} {second}"
    assert [span.of(text) for span in embedder.chunker.spans(text)] == [first, second]


def test_a_long_identifier_is_not_cut(embedder):
    digest = hashlib.sha256(b"release").hexdigest()
    text = f"The image is {digest} and it went out on Monday after the tests had all passed."
    assert any(digest in span.of(text) for span in embedder.chunker.spans(text))


def test_only_what_is_consumed_is_tokenised():
    seen = []
    chunker = Chunker(lambda piece: seen.append(piece) or range(0, len(piece), 4), 500)
    assert len(list(islice(chunker.spans("Many words here. " * 100_000), 3))) == 3
    assert sum(map(len, seen)) < 5000
