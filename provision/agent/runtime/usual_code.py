"""What nearly every playbook needs. An agent that has to wait for its first message imports this meanwhile."""

# ruff: noqa: F401 - they are imported in order to be loaded

from provision.agent.modules import file
from provision.agent.modules._internal import prune_record
from provision.agent.modules._shared import copying, editing
