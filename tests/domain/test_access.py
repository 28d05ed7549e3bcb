import re

from hypothesis import given, settings
from hypothesis import strategies as st

from memory_service.domain.access import Caller


@settings(max_examples=1000)
@given(st.text("ab*?[%", max_size=6), st.text("abA?[%", max_size=6))
def test_a_star_is_the_only_wildcard(pattern, space):
    expected = re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), space)
    assert Caller("k", pattern).may_read(space) == bool(expected)
