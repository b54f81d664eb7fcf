import os
import stat
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from provision.agent.modes import Mode

actions = st.builds("{}{}".format, st.sampled_from("+-="), st.text("rwxXst", max_size=4) | st.sampled_from("ugo"))
clauses = st.builds("{}{}".format, st.text("ugoa", max_size=3), st.lists(actions, min_size=1, max_size=3).map("".join))


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    if b"GNU" not in subprocess.run(["chmod", "--version"], capture_output=True).stdout:
        pytest.skip("needs GNU chmod (Debian package coreutils)")
    folder = tmp_path_factory.mktemp("modes")
    (folder / "file").touch()
    (folder / "folder").mkdir()
    yield folder
    (folder / "folder").chmod(0o700)


@settings(max_examples=400)
@given(
    spec=st.lists(clauses, min_size=1, max_size=3).map(",".join),
    start=st.integers(0, 0o7777),
    umask=st.sampled_from([0, 0o007, 0o022, 0o027, 0o077]),
)
def test_symbolic_modes_mean_what_they_mean_to_gnu_chmod(scratch, spec, start, umask):
    paths = [scratch / "file", scratch / "folder"]
    for path in paths:
        os.chmod(path, start)
    subprocess.run(["chmod", "--", spec, *paths], umask=umask, capture_output=True)
    for path in paths:
        assert Mode(spec).apply(start, path.is_dir(), umask) == stat.S_IMODE(path.stat().st_mode), path.name


@pytest.mark.parametrize("spec", ["", "u", "u+q", "rw", "u+r,", "0888", "17777", "u=gr", " 644", "644\n", -1])
def test_what_is_no_mode_is_refused(spec):
    with pytest.raises(ValueError):
        Mode(spec)
