"""env_doctor for `provision env doctor`: it defaults to the env's last check, and can say what surrounds the env."""

from provision.agent.envs.diagnosis.examination import Examine
from provision.agent.fields import BOOL, default
from provision.agent.modules.env_doctor import EnvDoctor, result_of
from provision.agent.steps import Steps
from provision.agent.system.typed_json import to_json
from provision.agent.view import View


class ExamineEnv(EnvDoctor):
    describe = default(BOOL, False, "Also send the snapshot, to compare with another machine's.")

    def run(self, view: View) -> Steps:
        examination = yield from Examine(self.prefix, self.store, self.check_with, self.since, or_last_check=True)
        return {**result_of(examination), "snapshot": to_json(examination.snapshot) if self.describe else None}
