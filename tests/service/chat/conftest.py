import pytest

from tests.chatting import chat_service
from tests.service.chat.talking import CLOCK, Talk


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def live(request, embedder, tmp_path_factory):
    url = request.param == "postgresql" and request.getfixturevalue("postgres").new_database()
    data, options = tmp_path_factory.mktemp("data"), {"worker": False, "clock": CLOCK}
    with chat_service(data, embedder, options, database_url=url or None) as (live, _):
        yield live


@pytest.fixture
def talk(live):
    return Talk(live)
