from provision.agent.fields import BOOL, TEXT, default, required
from provision.agent.module import Module
from provision.agent.steps import Notice as NoticeStep
from provision.agent.steps import Steps
from provision.agent.view import View


class Notice(Module):
    """Show a warning, and go on. It changes nothing.

    Example:
        - notice: {msg: The scratch space is nearly full., attention: true}
    """

    msg = required(TEXT, "What to say. Each line is a warning of its own.")
    attention = default(BOOL, False, "The run also exits with 3.")

    def run(self, view: View) -> Steps:
        for line in filter(None, self.msg.split("\n")):
            yield NoticeStep(line, self.attention)
        return {}
