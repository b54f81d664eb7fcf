import atexit
import os
import signal
import tempfile
from collections import Counter

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.lab.fixtures", "tests.support.fixtures"]

# Started with `&` or nohup, we would hand on to every command that it ignores Ctrl-C and a hang-up.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)

# Without bytecode, each call of a test env's pip takes seconds.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

# Kept logins and the record of logins go here, and not among those of whoever runs the tests.
_RUNTIME = tempfile.TemporaryDirectory(prefix="run-", dir="/tmp")
os.environ["XDG_RUNTIME_DIR"] = _RUNTIME.name
atexit.register(_RUNTIME.cleanup)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    seen = Counter()
    for item in items:
        if sampled := item.get_closest_marker("one_in"):
            if seen[item.function] % sampled.args[0]:
                item.add_marker("thorough")
            seen[item.function] += 1


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("PROVISION_TEST_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"skips are forbidden here: {report.longrepr}"
    return report
