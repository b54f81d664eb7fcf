"""What pip is told to install, on each kind of controller."""

import re
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parent.parent
# The last release with a wheel for an Intel Mac, and the first without.
INTEL_MAC_WHEELS = {"cryptography": ("48.0.1", "49.0.0"), "bcrypt": ("5.0.0", "5.1.0")}


def allows(lines, machine, name, version):
    platform = dict(zip(("sys_platform", "platform_machine"), machine.split(), strict=True))
    wanted = (one for one in map(Requirement, lines) if one.name == name)
    return all(version in one.specifier for one in wanted if not one.marker or one.marker.evaluate(platform))


@pytest.mark.parametrize("name", INTEL_MAC_WHEELS)
def test_only_an_intel_mac_is_held_to_the_releases_that_have_a_wheel_for_it(name):
    listed = re.search(r"^dependencies = \[(.*?)^\]", (ROOT / "pyproject.toml").read_text(), re.M | re.S)[1]
    declared, (last, later) = re.findall(r'"(.*)",', listed), INTEL_MAC_WHEELS[name]
    assert allows(declared, "darwin x86_64", name, last) and not allows(declared, "darwin x86_64", name, later)
    assert allows(declared, "darwin arm64", name, later) and allows(declared, "linux x86_64", name, later)
    assert allows((ROOT / "requirements.lock").read_text().splitlines(), "darwin x86_64", name, last)
