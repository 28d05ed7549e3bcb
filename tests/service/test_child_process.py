import pytest

from memory_service.domain.errors import UnavailableError
from memory_service.domain.memory import Draft, Part, Span
from memory_service.service import intake
from memory_service.service.child_process import in_child_process
from memory_service.text.redaction import Redactor


def test_a_large_text_is_redacted_in_a_child_just_as_a_small_one_is_here(monkeypatch):
    text = 'Größe ✓ {"password": "hunter2-Xy9"}'
    parts = Part("text", Span(0, 7)), Part("tool_call", Span(8, len(text)), "c1", "login")
    draft = Draft(kind="message", session="s", role="assistant", text=text, parts=parts)
    admit = intake.Intake(Redactor(secrets=True, pii=False), 1000, 1000).admit
    here = admit(draft, "")
    monkeypatch.setattr(intake, "_LARGE", 0)
    monkeypatch.setattr(Redactor, "arguments", None)  # so only a child can do it
    assert (admit(draft, ""), here[1]) == (here, 1)


def test_a_child_that_fails_is_an_error_that_quotes_no_text():
    with pytest.raises(UnavailableError, match="helper process failed") as failure:
        in_child_process(int, "private words")
    assert "private" not in failure.value.detail
