import pytest

from tests.support.files import write_files


@pytest.fixture
def team(tmp_path, monkeypatch):
    """Writes files into a project, which is the current folder. Its local targets share a throwaway home."""
    for name in ("project", "home"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "CARGO_HOME", "ZDOTDIR"):
        monkeypatch.delenv(name, raising=False)
    return lambda files: write_files(tmp_path / "project", files)
