from provision.agent.failure import Failure
from provision.agent.fields import TEXT, default
from provision.agent.module import Query
from provision.agent.protocol import Result
from provision.agent.view import View


class Ping(Query):
    """Check that the target can be reached and runs the agent.

    Example:
        - ping:
    """

    data = default(TEXT, "pong", "What to answer. With `crash`, the task fails.")

    def read(self, view: View) -> Result:
        if self.data == "crash":
            raise Failure("boom")
        return {"ping": self.data}
