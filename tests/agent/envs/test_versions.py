"""The agent's reading of requirements, held to the `packaging` library's."""

import itertools

import pytest
from packaging.markers import Marker, default_environment
from packaging.specifiers import SpecifierSet

from provision.agent.envs.versions import applies, parse_requirement, satisfies

VERSIONS = ["0.9", "1", "1.0.0", "1.2", "1.2.3", "1.10", "2.0", "2.0rc1", "2.0.post1", "2.0.dev1", "2.1+cu118", "1!0.5"]
SPECIFIERS = [
    sign + bound for sign in ("==", "!=", "<", "<=", ">", ">=", "~=") for bound in ("1.0", "1.2.0", "2.0", "2.1")
]
SPECIFIERS += ["==1.*", "!=1.2.*", "==2.1+cu118", "==2.1+cpu", ">=2.0a1", "<2.0rc2", ">=1,<2,!=1.10", "===1.2", ""]


def test_specifiers():
    for version, specifier in itertools.product(VERSIONS, SPECIFIERS):
        expected = SpecifierSet(specifier).contains(version, prereleases=True)
        assert satisfies(version, specifier) == expected, (version, specifier)


@pytest.mark.parametrize(
    "marker",
    [
        'python_version < "3.9"',
        "python_version >= '3.9' and (sys_platform == 'win32' or os_name == 'posix')",
        'extra == "fast"',
        '"linux" in sys_platform and python_full_version != "3.10.*"',
        "platform_python_implementation != 'CPython'",
    ],
)
def test_markers(marker):
    facts = {**default_environment(), "extra": ""}
    assert applies(marker, facts) == Marker(marker).evaluate(facts)


def test_requirements():
    assert parse_requirement("numpy[all] (>=1.2,<2) ; extra == 'x'") == ("numpy", ">=1.2,<2", "extra == 'x'")
    assert parse_requirement("lib @ https://example.org/lib.whl") == ("lib", "", "")
