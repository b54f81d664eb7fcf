from __future__ import annotations

import time

from provision.agent.failure import Failure
from provision.agent.fields import default
from provision.agent.protocol import Result
from provision.playbook.action import Action
from provision.playbook.keywords import SECONDS
from provision.templating.scope import Scope


class WaitForConnection(Action):
    """Wait until the target can be logged in to. A login that the server refuses is not tried again.

    Example:
        - wait_for_connection: {delay: 10, timeout: 300}
    """

    delay = default(SECONDS, 0, "Seconds to wait before the first try.")
    sleep = default(SECONDS, 1, "Seconds between tries.")
    timeout = default(SECONDS, 600, "Seconds after which no further try starts.")

    idle = ("connect_timeout",)

    def run(self, scope: Scope) -> Result:
        scope.flush()
        started = time.monotonic()
        if self.delay:
            self.host.sleep(self.delay, "before connecting")
        while problem := self.host.try_login(scope):
            elapsed = time.monotonic() - started
            if elapsed + self.sleep >= self.delay + self.timeout:
                raise Failure(f"timed out waiting for a connection: {problem}", elapsed=int(elapsed))
            self.host.sleep(self.sleep, problem)
        return {"elapsed": int(time.monotonic() - started)}
