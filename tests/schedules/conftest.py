import pytest

from tests.support.needs import need_program
from tests.support.schedule_site import Site


@pytest.fixture
def site(lab, sshd, tmp_path):
    need_program("crontab", "cron")
    return Site(lab, sshd, tmp_path)
