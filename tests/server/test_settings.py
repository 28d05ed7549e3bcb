import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from memory_service.domain.errors import SetupError
from memory_service.settings import Settings, load_settings, unknown_names

EXAMPLE = Path(__file__).parents[2] / ".env.example"


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Loads the settings from a `.env` with this content."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))

    def load(content):
        Path(".env").write_bytes(content.encode() if isinstance(content, str) else content)
        return load_settings()

    return load


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ('# Ours\n\n\nMEMORY_API_KEY="hunter2\nMEMORY_PORT=1\n', "Line 4 .*MEMORY_API_KEY"),
        ("A=1\r\nMEMORY_API_KEY='hunter2\r\n# the users'\r\n", "Line 2 .*MEMORY_API_KEY"),
        ('OTHER="open\nMEMORY_API_KEY=hunter2\nLAST=shut"\n', "Line 1 .*MEMORY_API_KEY"),
        ("MEMORY_API_KEY: hunter2", "Line 1 .*MEMORY_API_KEY"),
        ("set MEMORY_API_KEY=hunter2", "Line 1 .*MEMORY_API_KEY"),
        ('$env:MEMORY_API_KEY="hunter2"', "Line 1 .*MEMORY_API_KEY"),
        ("A=1\n\ufeffMEMORY_API_KEY=hunter2", "Line 2 .*MEMORY_API_KEY"),
        ("MEMORY_API_KEY=hunter2\nMEMORY_API_KEY=\n", "Line 1 .*MEMORY_API_KEY.*empty"),
        ("MEMORY_API_KEY=${NOT_SET_ANYWHERE}", "Line 1 .*MEMORY_API_KEY.*empty"),
        ("MEMORY_API_KEY=hunter2".encode("utf-16"), r"\.env .*UTF-16"),
        (b"A=1\n" + "MEMORY_API_KEY=hunter2".encode("utf-16-le"), r"\.env .*UTF-16"),
        ("A=1\n# Clé\nMEMORY_API_KEY=hunter2".encode("cp1252"), "Line 2 .*UTF-8"),
        ("MEMORY_API_KEY=“hunter2”", "MEMORY_API_KEY"),
        ('MEMORY_API_KEY=" "', "MEMORY_API_KEY"),
        ("MEMORY_RETENTION_DAYS=30d", "MEMORY_RETENTION_DAYS"),
        ("MEMORY_LLM_API_BASE=localhost:11434", "MEMORY_LLM_API_BASE"),
        ("MEMORY_ROOT_PATH=https://example.com/memory", "MEMORY_ROOT_PATH"),
        ("MEMORY_ROOT_PATH=/a/../b", "MEMORY_ROOT_PATH"),
        ("MEMORY_ROOT_PATH=/v1", "MEMORY_ROOT_PATH"),
        ("MEMORY_CORS_ORIGINS=example.com", "MEMORY_CORS_ORIGINS"),
        ("MEMORY_CORS_ORIGINS=https://example.com/app", "MEMORY_CORS_ORIGINS"),
        ("MEMORY_CORS_ORIGINS=https://*.example.com", "MEMORY_CORS_ORIGINS"),
        ("MEMORY_CORS_ORIGINS=null", "MEMORY_CORS_ORIGINS"),
    ],
)
def test_a_wrong_setting_is_one_line_that_names_it_and_quotes_no_key(load, content, named):
    with pytest.raises(SetupError, match=named) as raised:
        load(content)
    assert "hunter2" not in raised.value.detail
    assert "\n" not in raised.value.detail


@pytest.mark.parametrize(
    "content",
    [
        '\ufeffexport MEMORY_API_KEY = "hunter2"  # ours\r\n',
        'memory_api_key=" hunter2\\n"',
        "BROKEN=\"another program's\nMEMORY_API_KEY=hunter2",
        'JSON=\'{\n"memory_size": 1}\'\n# MEMORY_PORT="\nMEMORY_API_KEY=\nMEMORY_API_KEY=hunter2',
        "OTHER=hunter2\nMEMORY_API_KEY=${OTHER}",
    ],
)
def test_the_key_is_read_as_people_write_it(load, content):
    assert load(content).api_key.get_secret_value() == "hunter2"


_STRAYS = st.text("\"'\\ \n:=x", max_size=3)


@hypothesis_settings(suppress_health_check=list(HealthCheck))
@given(_STRAYS, _STRAYS, _STRAYS, _STRAYS)
def test_whatever_strays_into_the_file_the_service_never_starts_without_its_key(load, a, b, c, d):
    try:
        settings = load(f"OTHER={a}\nMEMORY_API_KEY{b.replace('x', '')}={c.strip()}hunter2{d}\nZ=1")
    except SetupError:
        return
    assert "hunter2" in settings.api_key.get_secret_value()


def test_the_example_changes_nothing_and_names_only_real_settings(load):
    assert load(EXAMPLE.read_text()) == Settings(_env_file=None)
    load(EXAMPLE.read_text().replace("# MEMORY_", "MEMORY_"))
    assert unknown_names() == []


def test_an_unknown_name_only_warns_and_suggests_a_near_one(load, monkeypatch, caplog):
    monkeypatch.setenv("MEMORY_SERVICE_PORT_8700_TCP", "tcp://10.0.0.1:8700")
    assert load("MEMORY_RETENSION_DAYS=30").retention_days is None
    mistyped, injected = caplog.messages
    assert "MEMORY_RETENSION_DAYS" in mistyped
    assert "Did you mean MEMORY_RETENTION_DAYS?" in mistyped
    assert injected.endswith("MEMORY_SERVICE_PORT_8700_TCP is not a setting, and is ignored.")


def test_a_tilde_is_the_home_folder_unless_the_data_are_in_a_folder_of_that_name(load, caplog):
    names = ("data_dir", "cache_dir", "ranker_weights", "embedding_model", "rerank_model")
    content = "".join(f"MEMORY_{name.upper()}=~/kept\n" for name in names)
    settings = load(content)
    assert {str(getattr(settings, name)) for name in names} == {os.environ["HOME"] + "/kept"}

    Path("~/kept").mkdir(parents=True)
    Path("~/kept/memory.db").touch()
    assert load(content).data_dir == Path("~/kept")
    assert "Move it" in caplog.text


def test_a_prefix_and_origins_are_spelt_as_they_will_arrive(load):
    for written in ("memory/", "/memory"):
        assert load(f"MEMORY_ROOT_PATH={written}").root_path == "/memory"
    assert load("MEMORY_ROOT_PATH=/").root_path == ""
    for written in (
        '["https://a.example","http://[::1]:3"]',
        "HTTPS://A.example:443/, http://[::1]:3",
    ):
        origins = load(f"MEMORY_CORS_ORIGINS={written}").cors_origins
        assert origins == ("https://a.example", "http://[::1]:3")
