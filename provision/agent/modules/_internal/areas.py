"""The module with which `status` reads what the team's walks have measured."""

from provision.agent.fields import MAPPING, required
from provision.agent.module import Module
from provision.agent.shared_walk.reporting import AreaQuestion, ReadAreas
from provision.agent.steps import Steps
from provision.agent.system.typed_json import from_json, to_json
from provision.agent.view import View


class ReportAreas(Module):
    """Usage, growth and forecasts for each area that has a walk in the status folder."""

    question = required(MAPPING, "An AreaQuestion.")

    def run(self, view: View) -> Steps:
        return {"answer": to_json((yield from ReadAreas(from_json(AreaQuestion, self.question))))}
