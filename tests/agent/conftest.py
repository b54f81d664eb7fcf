import pytest

from tests.support.agent_driver import Agent, current_python
from tests.support.needs import need_python36
from tests.support.world import World


@pytest.fixture(scope="module")
def world():
    world = World()
    yield world
    world.close()


@pytest.fixture(scope="module")
def agent(world):
    agent = Agent(world, current_python(), "C.UTF-8")
    yield agent
    agent.close()


@pytest.fixture(scope="module")
def old_agent(world):
    """Python 3.6 in the C locale, where every name and argument is ASCII to it."""
    agent = Agent(world, need_python36(), "C")
    yield agent
    agent.close()


@pytest.fixture(params=["agent", "old_agent"], ids=["current", "3.6"])
def any_agent(request):
    return request.getfixturevalue(request.param)
