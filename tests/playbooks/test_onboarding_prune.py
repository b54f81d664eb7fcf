"""Dropping things from what onboarding sets up."""

from tests.support.project import changed, picture
from tests.support.sandboxed import ALPHA, ML01, Sandboxed


def test_a_dropped_link_alias_and_setting_go_and_nothing_else_does(tmp_path):
    project, who = Sandboxed(tmp_path).lay_out(), ("-l", f"{ALPHA},{ML01}")
    links, aliases = {"data": "/tmp", "old": "/var"}, {"hello": "echo hello", "bye": "echo bye"}
    git = {"pull.ff": "only", "push.default": "current"}  # ml01 has the first already
    settings = {"home_links": links, "shell_aliases": aliases, "git_settings": git, "tmux": True}
    settings["shell_zsh"] = True
    project.onboard(*who, **settings)
    done = picture(project.sandbox)
    again = project.onboard(*who, "--prune", **settings)
    assert changed(again) == {}
    assert not [task for target in again.values() for task in target["tasks"] if task["name"].startswith("Prune")]
    assert "bye" in project.login(ALPHA, "alias", "-ic")

    del links["old"], aliases["bye"], git["pull.ff"], git["push.default"]
    project.onboard(*who, "--prune", **{**settings, "tmux": False, "shell_zsh": False})
    gone = sorted(set(done) - set(picture(project.sandbox)))
    assert [name.rpartition("/")[2] for name in gone] == [
        ".gitconfig",
        *[".tmux.conf", ".zlogin", ".zshenv", ".zshrc", "old"] * 2,
    ]
    left = project.login(ALPHA, "alias", "-ic")
    assert "hello" in left and "bye" not in left
    assert (project.ml01 / ".gitconfig").read_text() == "[pull]\n\tff = only\n"
