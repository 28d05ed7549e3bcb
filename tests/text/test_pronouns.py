import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_service.text.pronouns import in_first_person, in_third_person

SPEAKERS = ["Ines Sousa", "tom", "Will", "user"]


@pytest.mark.parametrize(
    ("query", "spoken"),
    [
        ("Where does Ines keep her tools?", "Where do I keep my tools?"),
        ("what is ines sousa's job?", "what is my job?"),
        ("What did Tom say of Ines's dog?", "What did I say of your dog?"),
        ("Where did Tom and Will meet?", "Where did we meet?"),
    ],
)
def test_a_speaker_is_asked_about_in_their_own_words(query, spoken):
    assert in_first_person(query, SPEAKERS) == spoken


@pytest.mark.parametrize(
    "query", ["Who will fix the user table?", "Is Tomas in his office?", "Open Tom.txt", "Ines?"]
)
def test_other_queries_are_left_alone(query):
    assert in_first_person(query, SPEAKERS) == query


@pytest.mark.parametrize(
    ("text", "speaker", "told"),
    [
        ("I’m sure my aunt saw me.", "Ines Sousa", "Ines is sure Ines's aunt saw Ines."),
        ("I have a cold, so i stayed in", r"\1", r"\1 has a cold, so \1 stayed in"),
        ("I moved.", "Dr. Ana Silva", "Ana moved."),
        ("I moved.", " ", None),
        ("Myrtle ran sed -i on /srv/my-app, i.e. for me@x.org", "Ines", None),
    ],
)
def test_a_speaker_is_told_of_by_name(text, speaker, told):
    assert in_third_person(text, speaker) == told


@given(st.text(), st.lists(st.text(max_size=5)))
def test_no_name_breaks_it(query, speakers):
    assert isinstance(in_first_person(query + " ".join(speakers), speakers), str)
