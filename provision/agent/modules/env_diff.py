from provision.agent.envs.diff import differences
from provision.agent.envs.references import LoadSnapshot
from provision.agent.fields import PATH, optional, required
from provision.agent.module import Module
from provision.agent.modules._shared.env_arguments import REFERENCE, REFERENCE_HELP, STORE_HELP
from provision.agent.steps import Steps
from provision.agent.view import View


class EnvDiff(Module):
    """List what differs between two states of an env, likeliest causes first. It changes nothing.

    Returns `differences`, each with `kind`, `name`, `change` and `detail`.

    Example:
        - env_diff: {old: $TEAM_WORK/conda/prod@last-good, new: $TEAM_WORK/conda/prod}
          register: drift
    """

    old = required(REFERENCE, f"The earlier state: {REFERENCE_HELP}.")
    new = required(REFERENCE, "The later state, written as for `old`.")
    store = optional(PATH, STORE_HELP)

    def run(self, view: View) -> Steps:
        old = (yield from LoadSnapshot(self.old, self.store)).snapshot
        new = (yield from LoadSnapshot(self.new, self.store)).snapshot
        return {"differences": [dict(found._asdict()) for found in differences(old, new)]}
