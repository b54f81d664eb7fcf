from __future__ import annotations

import datetime

from provision.agent.fields import BOOL, TEXT, default, optional
from provision.agent.protocol import Result
from provision.playbook.action import Action
from provision.playbook.keywords import SECONDS
from provision.templating.scope import Scope


class Pause(Action):
    """Wait for a while, or for an answer from the person who runs the playbook.

    The task runs once, and not once for each target. Without a terminal, a question is skipped and its answer is empty.

    Example:
        - pause: {prompt: Is the job queue empty?}
          register: answer
    """

    seconds = optional(SECONDS, "How long to wait; at least one second.")
    minutes = optional(SECONDS, "How long to wait.")
    prompt = optional(TEXT, "What to ask, if no time is given.")
    echo = default(BOOL, True, "Show the answer as it is typed.")

    exclusive = (("seconds", "minutes"),)
    runs_once = True

    def run(self, scope: Scope) -> Result:
        scope.flush()
        start, answer = datetime.datetime.now(), None
        if self.seconds is None and self.minutes is None:
            answer = self.host.ask(f"{self.prompt or 'Press Enter to continue, or Ctrl-C to stop'}: ", self.echo)
        else:
            self.host.sleep(max(1, int(self.seconds or (self.minutes or 0) * 60)), self.prompt or "")
        stop = datetime.datetime.now()
        seconds = (stop - start).total_seconds()
        spent = f"{round(seconds / 60, 2)} minutes" if self.seconds is None else f"{round(seconds, 2)} seconds"
        times = {"start": str(start), "stop": str(stop), "delta": int(seconds)}
        return {
            **times,
            "echo": self.echo,
            "rc": 0,
            "stderr": "",
            "stdout": f"Paused for {spent}",
            "user_input": answer or "",
        }
