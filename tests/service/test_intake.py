"""A write that other redaction rules stored is still recognised when it is sent again."""

import pytest

from memory_service.domain.memory import Draft
from memory_service.store import writes
from memory_service.store.spaces import Spaces

LABEL = '"forgot_password": "{}"'
BOTH = "DB_PASSWORD={} mysql -p{}"
GONE = "[REDACTED:password]"


@pytest.mark.parametrize(
    ("stored", "sent", "is_same"),
    [
        ("sshpass -p hunter2 ssh pi", "sshpass -p hunter2 ssh pi", True),
        (BOTH.format(GONE, "hunter2"), BOTH.format("hunter1", "hunter2"), True),
        (LABEL.format(GONE), LABEL.format("Forgot your password?"), True),
        ("sshpass -p hunter2 ssh pi", "sshpass -p hunter2 ssh web", False),
        (GONE, "Hello", False),
    ],
)
@pytest.mark.parametrize("in_metadata", [False, True])
def test_a_retry_adds_nothing_and_other_words_conflict(
    service, space, stored, sent, is_same, in_metadata
):
    def fields(words):
        return {"text": "Hi", "metadata": {"a": [words]}} if in_metadata else {"text": words}

    with service.database.write() as tx:
        draft = Draft(kind="semantic", id="n1", **fields(stored))
        writes.add(tx, Spaces().find_or_create(tx, space.name), [draft])
    answer = space.request("POST", "/notes", json={"id": "n1", **fields(sent)})
    assert answer.status_code == (202 if is_same else 409), answer.text
    assert space.request("GET", "/memories/n1").json()["text"] == draft.text
