import os
import signal

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.lab.fixtures", "tests.support.fixtures"]

# Started with `&` or nohup, we would hand on to every command that it ignores Ctrl-C and a hang-up.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)

# Without bytecode, each call of a test env's pip takes seconds.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("PROVISION_TEST_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"skips are forbidden here: {report.longrepr}"
    return report
