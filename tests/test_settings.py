from pathlib import Path

import pytest

from moodwatch.errors import MoodwatchError
from moodwatch.settings import load_settings


def test_flags_beat_variables_which_beat_the_file(monkeypatch):
    Path("moodwatch.toml").write_text('port = 1\nstore = "file.db"\ndevice = "cpu"\n')
    monkeypatch.setenv("MOODWATCH_PORT", "2")
    monkeypatch.setenv("MOODWATCH_STORE", "variable.db")
    settings = load_settings(store="flag.db", port=None)
    assert (settings.store, settings.port, settings.device) == ("flag.db", 2, "cpu")
    assert settings.public_url == "http://127.0.0.1:2"


def test_paths_in_a_settings_file_are_relative_to_it(tmp_path):
    (tmp_path / "etc").mkdir()
    (file := tmp_path / "etc/moodwatch.toml").write_text('store = "data.db"')
    assert Path(load_settings(file).store) == tmp_path / "etc/data.db"


@pytest.mark.parametrize(
    ("content", "named"), [("stor = 'a'", "stor"), ("device = 'gpu'", "device"), ("port = ", "line 1|end of")]
)
def test_a_bad_file_names_the_cause(content, named):
    Path("moodwatch.toml").write_text(content)
    with pytest.raises(MoodwatchError, match=named):
        load_settings()
