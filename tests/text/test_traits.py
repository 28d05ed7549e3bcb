import pytest

from memory_service.text.traits import Trait, traits


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Where do we meet?", Trait.ASKS | Trait.ONLY_ASKS),
        ("The ferry is never late. Is it?", Trait.ASKS),
        ("毎日どこを散歩しますか？", Trait.ASKS | Trait.ONLY_ASKS),
        ("Your garden does you credit, I think.", Trait.ABOUT_LISTENER),
        ("I’m really into jazz.", Trait.TASTE),
        ("We sold the boat.", Trait.EVENT | Trait.CHANGE),
        ("The parcel came yesterday.", Trait.TELLS_TIME | Trait.LAST_DAYS),
        ("Der Zug fährt um acht.", 0),
    ],
)
def test_a_text_has_its_own_traits_and_no_others(text, expected):
    assert traits(text) == expected
