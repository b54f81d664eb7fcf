"""What `provision init --from` makes of what it found, and what it refuses before any login."""

import re
import subprocess
import sys
import warnings

import pytest

from provision.agent.modules._internal.survey.facts import Folder, Group, Partition, Python, SiteFacts, Slurm, Trigger
from provision.agent.modules._internal.survey.storage import path_variables
from provision.cli.site_init.access import Access, cluster_name
from provision.cli.site_init.choices import choose
from provision.cli.site_init.inventory_text import whole
from provision.cli.site_init.project_folder import ProjectFolder
from provision.inventory.load import load_inventory
from provision.source.yaml_reader import SourceWarning
from provision.templating.markers import is_template
from tests.support.command import in_process

ACCESS = Access("login.example.org", "ual42", "lead", "alpha")
BARE = SiteFacts("ual42", Python("/usr/bin/python3", "3.6"), True, False, [], [], {}, False, None, [], "", "", [], [])
MAIN = Partition("main", True, False, "1:00:00")
TWO_TEAMS = BARE._replace(
    groups=[Group("seven", False), Group("six", False), Group("matlab", False), Group("users", True)],
    folders=[
        Folder("/work/six/commun", "six", ["ALL_WORK", "six_ALL_WORK"]),
        Folder("/scratch/six/commun", "six", ["six_ALL_SCRATCH"]),
        Folder("/work/seven", "seven", []),
        Folder("/work/six/ual42", "", ["WORK", "six_WORK"]),
        Folder("/scratch/ual42", "", []),
    ],
    slurm=Slurm(["seven@cpu", "six@cpu", "six@gpu"], "six@gpu", [Partition("gpu", False, True, "2:00"), MAIN]),
    triggers=[Trigger("cron", "not allowed"), Trigger("scrontab", "")],
)


def text_of(facts):
    return whole(ACCESS, facts, choose(facts), "provision run onboarding.yml --me --check")


@pytest.fixture
def variables(tmp_path):
    def read(text, target="lead@alpha"):
        (tmp_path / "alpha.yml").write_text(text)
        return load_inventory([str(tmp_path / "alpha.yml")]).variables(target)

    return read


def questions(facts, *answers):
    asked, left = [], list(answers)
    choices = choose(facts, lambda question, options: asked.append(list(options)) or left.pop(0))
    return choices, asked


def test_the_best_guess(variables):
    found = variables(text_of(TWO_TEAMS))
    assert {name: value for name, value in found.items() if name.startswith(("team", "personal", "nightly"))} == {
        "team_group": "six",
        "team_work": "/work/six/commun",
        "team_scratch": "/scratch/six/commun",
        "personal_work": "$WORK",
        "personal_scratch": "/scratch/ual42",
        "nightly_via": "sbatch",
    }
    assert found["provision_slurm"] == {"account": "six@cpu", "partition": "main"}


def test_a_teammate_gets_none_of_the_leads_personal_folders(variables):
    found = variables(text_of(TWO_TEAMS).replace("# teammate:", "teammate:"), "teammate@alpha")
    assert found["ansible_user"] == "LOGIN" and not [name for name in found if name.startswith("personal")]


def test_a_doubtful_folder_is_set_only_by_an_answer(variables):
    doubtful = Folder("/scratch/x", "six", ["SCRATCH"], False, "it belongs to ual01")
    facts = BARE._replace(groups=[Group("six", False)], folders=[Folder("/work/six", "six", []), doubtful])
    assert "team_scratch" not in variables(text_of(facts)) and "# team_scratch: /scratch/x " in text_of(facts)
    choices, asked = questions(facts, 1)
    assert asked == [["none", "/scratch/x  (it belongs to ual01)"]]
    assert variables(whole(ACCESS, facts, choices, ""))["team_scratch"] == "/scratch/x"
    alone = text_of(facts._replace(folders=[doubtful]))
    assert not [name for name in variables(alone) if name.startswith("team")] and "# team_group: six" in alone


@pytest.mark.parametrize("facts", [BARE, TWO_TEAMS._replace(has_backups=True, conda="/c/bin/conda", conda_prefix="/c")])
def test_each_commented_setting_takes_effect(variables, facts):
    lines = text_of(facts).splitlines()
    settings = {at: found for at, line in enumerate(lines) if (found := re.match(r" {4,}# (\w+): (\S+)", line))}
    assert settings
    for at, setting in settings.items():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", SourceWarning)  # of the line that it replaces
            found = variables("\n".join([*lines[:at], lines[at].replace("# ", "", 1), *lines[at + 1 :]]))
        value = {**found, **found.get("provision_slurm", {})}[setting[1]]
        assert str(value).lower() == setting[2].strip('"').lower()


def test_the_other_teams_lines_leave_none_of_the_first_teams_folders(variables):
    before, block, after = re.split(r"(?s)(?<=use all of these:\n)(.*?)(?=      # No folder)", text_of(TWO_TEAMS))
    with pytest.warns(SourceWarning):
        found = variables(before + block.replace("# ", "") + after)
    assert (found["team_group"], found["team_work"], found["team_scratch"]) == ("seven", "/work/seven", "")


def test_only_real_choices_are_asked():
    one_team = TWO_TEAMS._replace(folders=TWO_TEAMS.folders[:2], slurm=Slurm(["other", "six"], "other", [MAIN]))
    assert questions(BARE)[1] == questions(one_team)[1] == []
    choices, [groups] = questions(TWO_TEAMS, 1)
    assert [label.split("  ")[0] for label in groups] == ["six", "seven", "no team", "matlab"]
    assert (choices.group, choices.accounts[0]) == ("seven", "seven@cpu")
    equals = BARE._replace(groups=[Group("six", False)], folders=[Folder(path, "six", []) for path in ("/a", "/b")])
    choices, asked = questions(equals, 1)
    assert asked == [["/a", "/b"]] and choices.teams["six"]["team_work"][0].path == "/b"


@pytest.mark.parametrize(
    "facts",
    [
        BARE._replace(groups=[Group("matlab", False)]),
        BARE._replace(groups=[Group("users", True)], folders=[Folder("/data", "users", [])]),
    ],
)
def test_a_doubtful_group_is_only_offered(variables, facts):
    text = text_of(facts)
    assert "team_group" not in variables(text) and f"# team_group: {facts.groups[0].name}" in text


@pytest.mark.parametrize(
    "name", ["{{ 7 * 7 }}", "{% x", "a #b", "'\"\\", "no", "007", "1e3", "1_0", "~", "x, [y]", "é ü", "$$", "#jinja2"]
)
def test_the_targets_text_stays_text(variables, name):
    facts = BARE._replace(groups=[Group(name, False)], folders=[Folder(f"/work/{name}", name, [])])
    found = variables(text_of(facts))
    assert (found["team_group"], found["team_work"]) == (name, f"/work/{name}")
    assert not is_template(found["team_group"]) and not is_template(found["team_work"])


@pytest.mark.parametrize("text", ["\nvia: root", "\x85via: root", "\u2028via: root", "\x1b[2J", "\udcff", "$HOME"])
def test_text_that_an_inventory_cannot_hold_is_only_mentioned(variables, text):
    facts = BARE._replace(
        account=text,
        groups=[Group("six", False)],
        folders=[Folder(f"/work/{text}", "six", ["WORK"])],
        slurm=Slurm([text, "{{x}}"], text, [MAIN._replace(time_limit=text), MAIN._replace(name=text)]),
        triggers=[Trigger("cron", text)],
        conda=text,
        conda_prefix=text,
        notes=[text],
    )
    written = text_of(facts)
    assert written.replace("\n", "").isprintable() and "were left out" in written
    expected = variables(text_of(BARE._replace(slurm=Slurm([], "", [MAIN]))))
    assert variables(written) == expected


def test_a_link_of_ones_own_is_kept(variables):
    assert "personal_links" not in variables(text_of(TWO_TEAMS._replace(personal_links={"user": "/work/six/ual42"})))
    assert variables(text_of(TWO_TEAMS._replace(personal_links={"user": ""})))["personal_links"] is False


def test_it_says_what_publish_will_need():
    def said(**found):
        return " ".join(text_of(BARE._replace(**found)).replace("#", "").split())

    assert "Tasks run on Python 3.6" in said() and "name one with its --python flag" in said()
    assert "make one with your conda" in said(conda="/opt/conda/bin/conda")
    assert "will try /usr/bin/python3.11" in said(team_pythons=[Python("/usr/bin/python3.11", "3.11")])


def test_variables_that_may_be_secrets_are_not_even_looked_at():
    given = {"WORK": "/work", "AWS_SECRET": "/abc", "API_KEY": "/abc", "X": "abc", "PATH": "/a:/b", "TMPDIR": "/t"}
    assert path_variables(given) == {"WORK": "/work"}


@pytest.mark.parametrize(
    ("host", "name"),
    [
        ("login1.alpha.example.org", "alpha"),
        ("Big-Iron.example.org", "big-iron"),
        ("alpha1", "alpha1"),
        ("127.0.0.1", "cluster"),
        ("localhost", "cluster"),
        ("lead", "cluster-lead"),
        ("desktop", "cluster-desktop"),
    ],
)
def test_the_clusters_name(host, name):
    assert cluster_name(host, "lead") == name


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr("provision.cli.site_init.command.CommandContext", lambda *given: pytest.fail("it went on"))
    return tmp_path


@pytest.mark.parametrize(
    ("words", "files", "message"),
    [
        ("--from alpha", ["inventory/alpha.yml"], "inventory/alpha.yml exists already"),
        ("--from alpha", ["inventory/beta.yml"], "beta.yml is an inventory already; name another folder"),
        ("--from alpha", ["inventory/sandbox.yml"], "has changes of yours"),
        ("--from alpha", ["inventory"], "inventory is not a folder"),
        ("--from alpha:2222", [], "--from alpha --port 2222"),
        ("--from ml[01-04]", [], "expected one host"),
        ("--from=-oProxyCommand=x", [], "expected one host"),
        ("--from=", [], "expected one host"),
        ("--from {{x}}@alpha", [], "can't be a user name"),
        ("--from one@alpha -u two", [], "give only one"),
        ("new", [], "--connection is for a login; add --from HOST"),
    ],
)
def test_refusals_come_before_the_login(folder, words, files, message):
    for name in files:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("ours")
    before = set(folder.rglob("*"))
    assert message in in_process("init", *words.split(), "-c", "local", expect=1).err
    assert set(folder.rglob("*")) == before and all((folder / name).read_text() == "ours" for name in files)


def test_an_untouched_sandbox_moves_aside(folder):
    in_process("init")
    starter = (folder / "inventory/sandbox.yml").read_bytes()
    assert ProjectFolder(folder, "alpha").write(text_of(BARE))
    assert list(load_inventory(["inventory"]).targets) == ["lead@alpha"]
    assert (folder / "inventory/examples/sandbox.yml").read_bytes() == starter


def test_plain_init_loads_nothing_for_a_login(tmp_path):
    code = "import sys; from provision.cli.main import invoke; invoke(['init']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert "provision.cli.commands.init" in loaded and not re.search(
        r"provision\.(engine|transport|cli\.(site|flags))", loaded
    )
