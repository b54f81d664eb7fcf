import pytest

from provision.inventory.load import load_inventory
from tests.support.files import write_files


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Write files into the current folder, and load the given sources or else the first file."""
    monkeypatch.chdir(tmp_path)

    def load(files, *sources):
        write_files(tmp_path, files)
        return load_inventory(sources or list(files)[:1])

    return load
