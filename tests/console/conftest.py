import pytest

pytest.register_assert_rewrite("tests.console.visitor")


@pytest.fixture
def visit():
    """Opens a service's console as a browser would, signing in if given a key."""
    from tests.console.visitor import Visitor

    opened = []

    def visit(live, key=None, **options):
        opened.append(visitor := Visitor(live.url, **options))
        if key:
            assert visitor.post("/console/sign-in", key=key).status_code == 200
        return visitor

    yield visit
    for visitor in opened:
        visitor.http.close()
