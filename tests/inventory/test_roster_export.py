import re
from pathlib import Path

import pytest

from provision.errors import InputError
from provision.source.yaml_reader import SourceWarning
from provision.templating.scope import Scope
from tests.support.command import ROOT

PAGE = (ROOT / "docs/reference/inventory.md").read_text("utf-8").partition("### A registrar's export")[2]
USERS, CLEAN = (re.search(f"```{kind}\n(.*?)```", PAGE, re.DOTALL)[1] for kind in ("yaml", "csv"))
SITE = "clusters: {alpha: {login: a}}\n" + USERS


def read(load, data, site=SITE):
    Path("class.csv").write_bytes(data.encode() if isinstance(data, str) else data)
    inventory = load({"site.yml": site})
    return {
        name: (
            inventory.login(name),
            sorted(set(target.group_names) - {"alpha", target.user}),
            Scope([inventory.variables(name)]).value("email"),
        )
        for name, target in inventory.targets.items()
    }


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace(",", ";").replace("First", "Première").encode("cp1252"),
        "Class list by Username\nPrinted today,,,\n\n" + CLEAN + CLEAN.splitlines()[0],
        CLEAN.replace("Username,Team,E-mail", " USERNAME ,team,E mail"),
        CLEAN.replace(", First", ",\nFirst"),
        CLEAN.replace(",student1,", ",#student1,"),
        CLEAN + CLEAN.splitlines()[1],
    ],
)
def test_an_export_reads_the_same_however_it_was_saved(load, saved):
    assert read(load, saved) == {
        "student1@alpha": ("student1", ["Team 1"], "student1@example.org"),
        "student2@alpha": ("student2", ["Team 2"], "student2@example.org"),
    }


def test_cells_stay_text_and_a_second_row_adds_a_group(load):
    rows = "Username,Team,E-mail\n007,R&D,{{ 1 + 1 }}\n007,B,\nno,,\n"
    assert read(load, rows) == {"007@alpha": ("007", ["B", "R_D"], "{{ 1 + 1 }}"), "no@alpha": ("no", [], None)}


def test_logins_may_have_a_column_of_their_own(load):
    site = SITE.replace("name: Username", "name: Student").replace("[alpha]", "{alpha: Username}")
    assert read(load, CLEAN, site)["Student First@alpha"][0] == "student1"


def test_a_row_without_a_name_is_left_out_with_a_warning(load):
    with pytest.warns(SourceWarning, match="class.csv:4: the row 'Points Possible' is left out"):
        assert len(read(load, CLEAN + "Points Possible,,,\n")) == 2


def test_a_user_may_still_be_called_roster(load):
    assert list(read(load, "", "clusters: {alpha: {login: a}}\nusers: {roster: {accounts: [alpha]}}")) == [
        "roster@alpha"
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("name: Username", "name: Usernme", r"site.yml:4:19: .* no column 'Usernme' \(did you mean 'Username'"),
        ("email: E-mail", "email: Post", "no column 'Post'; its columns are Student, Username, Team, E-mail"),
        ("email: E-mail", "e-mail: E-mail", "'e-mail' can't be a variable's name"),
        ("columns:", "colums:", "did you mean 'columns'"),
        ("[alpha]", "[alpah]", "unknown cluster 'alpah'"),
        ("  accounts: [alpha]", "", "have no accounts"),
        ("class.csv", "none.csv", "there is no roster none.csv"),
        ("name: Username", "name: Student", "class.csv:2: 'Student, First' is not a login"),
        (",student2,", ",student1,", "class.csv:3: 'student1' is also on line 2, with another value for email"),
        ('"Student, Second"', "Student, Second", "class.csv:3: this row has 5 cells"),
        (",student2,", ",1.2E+10,", "class.csv:3: '1.2E.10' is not a login"),
    ],
)
def test_mistakes_have_a_place_and_a_remedy(load, old, new, message):
    with pytest.raises(InputError, match=message):
        read(load, CLEAN.replace(old, new), SITE.replace(old, new))


@pytest.mark.parametrize("team", ["all", "alpha"])
def test_a_team_may_have_a_name_that_the_inventory_uses(load, team):
    assert read(load, CLEAN.replace("Team 1", team))["student1@alpha"][1] == [f"{team}_team"]
