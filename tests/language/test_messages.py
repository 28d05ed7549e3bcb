"""The packaged heads for messages and passages, on texts that they were not fitted on."""

import pytest

from evals.cases import CHATS, load
from evals.heads.groups import written_lines
from memory_service.language.messages import read_message
from memory_service.language.traits import judge_passages
from tests.live import heads_embedder

MESSAGES = {
    "small_talk": ["Lovely, cheers for that", "Muchas gracias, hasta pronto", "好的，谢谢啦"],
    "general": ["How deep is Lake Baikal?", "Was ist 19 mal 21?", "土星有几颗卫星？"],
    "leans_back": ["And the other one?", "¿Y eso cuánto cuesta?", "那另一个呢？"],
    "broad": ["Sum up all we have done on the shop.", "总结一下我们为婚礼做过的所有准备"],
    "last_time": ["Where did we stop last time?", "Worüber sprachen wir beim letzten Mal?"],
    "asks_assistant": ["Which tent did you recommend?", "¿Qué hotel me recomendaste?"],
    "asks_request": ["What had I asked you to draft?", "Qu'est-ce que je t'ai demandé d'écrire ?"],
    "asks_when": ["When did I sell the bike?", "Когда я купил велосипед?"],
    "asks_present": ["Which gym do I go to now?", "¿Dónde vivo ahora?"],
    "asks_past": ["What did I buy in Ghent?", "Was habe ich in Gent gekauft?"],
    "asks_advice": ["Where should we eat on Friday?", "週末に読む本をすすめて"],
}
PASSAGES = {
    "event": ["We climbed Snowdon and got soaked.", "Fuimos a una boda en Cádiz."],
    "taste": ["I adore Korean food.", "Ich liebe alte Filme."],
    "tells_time": ["I saw her last Tuesday.", "我上周去了南京。"],
    "about_listener": ["You must be so pleased! How did you do it?"],
}


@pytest.fixture(scope="module")
def embed():
    return heads_embedder().passages


@pytest.mark.parametrize("head", MESSAGES)
def test_a_head_says_yes_to_its_own_kind_of_message(embed, head):
    texts = ["My neighbour has a key to the flat.", *MESSAGES[head]]
    other, *own = (getattr(chances, head) for chances in map(read_message, texts, embed(texts)))
    assert other < 0.25 < min(own)


@pytest.mark.parametrize("head", PASSAGES)
def test_a_head_says_yes_to_its_own_kind_of_passage(embed, head):
    texts = ["Copper conducts heat well.", *PASSAGES[head]]
    other, *own = (chances[head] for chances in judge_passages(texts, embed(texts)))
    assert other < 0.08 < min(own)


@pytest.mark.parametrize(("folder", "texts"), [("messages", MESSAGES), ("passages", PASSAGES)])
def test_those_texts_are_not_among_the_examples(folder, texts):
    fitted = {line.text for line in written_lines(folder)}
    assert fitted
    assert not fitted.intersection(text for some in texts.values() for text in some)


def test_a_message_of_the_built_in_chats_that_has_evidence_needs_memory(embed):
    questions = [each for path in CHATS for history in load(path) for each in history.questions]
    texts = [each.question for each in questions if each.evidence]
    assert max(each.needs_no_memory for each in map(read_message, texts, embed(texts))) < 0.5
