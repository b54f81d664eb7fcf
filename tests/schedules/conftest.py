import pytest

from tests.schedules.site import Site
from tests.support.needs import need_program


@pytest.fixture
def site(lab, sshd, tmp_path):
    need_program("crontab", "cron")
    return Site(lab, sshd, tmp_path)
