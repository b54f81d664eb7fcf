"""The environment of a restore's programs. They fill one new folder, so the journal has one entry for them all."""

from typing import Dict, List, Optional

from provision.agent.apply.actions import StepContext
from provision.agent.steps import Ran
from provision.agent.system.process import run_process
from provision.agent.system.redact import redact_url
from provision.agent.view import View

# These would send an installer's writes, or git's, somewhere else.
_DROPPED = ("PYTHONHOME", "PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PIP_USER", "PIP_PYTHON", "PIP_REQUIRE_VIRTUALENV")
_DROPPED_GIT = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")


def installer_environment(view: View) -> Dict[str, str]:
    kept = {name: value for name, value in view.environment.items() if name not in (*_DROPPED, *_DROPPED_GIT)}
    return {**kept, "PIP_NO_CACHE_DIR": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1", "PIP_NO_INPUT": "1"}


def run_installer(context: StepContext, argv: List[str], cwd: str, variables: Optional[Dict[str, str]] = None) -> Ran:
    heartbeat, environment = context.heartbeat, {**installer_environment(context.view), **(variables or {})}
    return run_process(argv, cwd, environment, None, heartbeat, lambda line: heartbeat.show(redact_url(line)))
