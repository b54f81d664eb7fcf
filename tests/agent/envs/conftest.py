import pytest

from tests.support.env_sites import CHECK, Site


def _built(tmp_path_factory, build):
    site = Site(tmp_path_factory.mktemp("site"))
    build(site)
    site.env("snapshot", site.prefix, "--check-with", CHECK)
    site.remember()
    return site


@pytest.fixture(scope="session")
def _conda_site(tmp_path_factory):
    return _built(tmp_path_factory, Site.build_conda_env)


@pytest.fixture(scope="session")
def _venv_site(tmp_path_factory):
    return _built(tmp_path_factory, Site.build_venv)


@pytest.fixture
def conda_site(_conda_site):
    """A healthy env with conda packages, pip packages and a patched editable clone, and one good snapshot of it."""
    _conda_site.reset()
    return _conda_site


@pytest.fixture
def venv_site(_venv_site):
    """The same as a venv."""
    _venv_site.reset()
    return _venv_site


@pytest.fixture
def site(tmp_path):
    """With no env yet."""
    return Site(tmp_path)
