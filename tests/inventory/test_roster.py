from pathlib import Path

import pytest

from provision.errors import InputError
from provision.inventory.roster import read_roster
from provision.source.files import read_text
from provision.source.yaml_reader import SourceWarning

SITE = "clusters: {alpha: {login: a}, gpu-lab: {hosts: ml1}}\nusers: roster.csv"
CLEAN = "name,groups,alpha,gpu-lab\nélève,students staff,007,no\nlead,,ld,\nwaiting,students,,\n"


def read(load, data):
    Path("roster.csv").write_bytes(data.encode() if isinstance(data, str) else data)
    inventory = load({"site.yml": SITE})
    return {name: (inventory.variables(name)["ansible_user"], t.group_names) for name, t in inventory.targets.items()}


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("é", "e\u0301"),
        CLEAN.replace(",", ";").replace("students staff", "students, staff"),
        CLEAN.replace("students staff", '"students,staff"'),
        CLEAN.replace("students staff", "students;staff"),
        CLEAN.replace("students staff", '"students\nstaff"'),
        CLEAN.replace(",", " ,\u00a0"),
        CLEAN.replace("\n", ",,\n,,,\n\n"),
        CLEAN.replace("007", '="007"'),
        CLEAN.replace("name,groups,alpha,gpu-lab", "Name,GROUPS,Alpha,GPU Lab"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Class list, autumn term\n,,,\n" + CLEAN + "# left: old,,x,\n",
        "Name,Autumn class\n" + CLEAN,
        "".join(f",{line}\n" for line in CLEAN.splitlines()),
        "".join(f"#{number},{line}\n" for number, line in enumerate(CLEAN.splitlines())),
        CLEAN.replace("gpu-lab\n", "gpu-lab,#email\n").replace("no\n", "no,e@example.org\n"),
    ],
)
def test_every_way_of_saving_it_gives_the_same_targets(saved, load):
    assert read(load, saved) == {
        "élève@alpha": ("007", ["alpha", "staff", "students", "élève"]),
        "élève@ml1": ("no", ["gpu-lab", "staff", "students", "élève"]),
        "lead@alpha": ("ld", ["alpha", "lead"]),
    }


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ("", "1: the roster has no column 'name'"),
        (CLEAN.replace("alpha", "alpah"), "1: unknown column 'alpah' .did you mean 'alpha'"),
        ("name,alpha\n", "1: the roster lists nobody"),
        (CLEAN.replace("lead", '"lead\nguest"'), "3: .*can't have"),
        (CLEAN.replace("groups", "alpha"), "1: two columns"),
        ("name,groups\na,b", "1: no column holds logins"),
        (CLEAN.replace("students staff", "students,staff"), "2: 'no' is in column 5.*quote"),
        (CLEAN.replace("lead,", ","), "3: this row has no name"),
        (CLEAN.replace("waiting", "lead"), r"4: the user 'lead' is already defined \(roster.csv:3\)"),
        (CLEAN.replace("007", "1.2E+11"), "2: .*format the column as text"),
        (CLEAN.replace("lead", "#REF!"), "3: .*spreadsheet error"),
        (CLEAN.replace("ld", "l -d"), "3: .*can't be a login"),
        (CLEAN.replace("students staff", '"students'), "2: a quote in this row is not closed"),
        (CLEAN.replace("lead", '"Lead, The"'), "3: .*can't have ','"),
    ],
)
def test_an_ambiguous_roster_is_refused_with_the_cause(saved, message, load):
    with pytest.raises(InputError, match=f"^roster.csv:{message}"):
        read(load, saved)


def test_a_column_that_is_no_cluster_is_named_and_passed_over(load):
    with pytest.warns(SourceWarning, match="roster.csv:1: the column 'Email' is not read.*'#Email'"):
        assert list(read(load, "name,Email,alpha\nlead,lead@example.org,ld")) == ["lead@alpha"]


def with_groups(*cells):
    return "name,groups,alpha\n" + "".join(f'u{number},"{cell}",u{number}\n' for number, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "groups", "warning"),
    [
        (
            ["Project 1", "Lab 1"],
            {"Project", "Lab", "1"},
            "2: the cell 'Project 1' makes the groups 'Project' and '1', .*also on line 3.*Project_1",
        ),
        (["staff", "lab\u00a0b"], {"staff", "lab", "b"}, "3: the cell .*lab_b"),
        (["Deep Learning"], {"Deep", "Learning"}, "2: the cell 'Deep Learning'"),
        (["staff, deep learning"], {"staff", "deep", "learning"}, "2: the cell 'staff, deep learning' .*deep_learning"),
        (["staff", "STAFF", "STAFF"], {"staff", "STAFF"}, r"3: 'STAFF' and 'staff' \(roster.csv:2\) are two groups"),
    ],
)
def test_groups_that_may_not_be_what_was_meant_get_one_warning(cells, groups, warning, load):
    with pytest.warns(SourceWarning, match=f"^roster.csv:{warning}") as caught:
        targets = read(load, with_groups(*cells))
    assert len(caught) == 1
    assert {name for _, names in targets.values() for name in names} - {"alpha", "u0", "u1", "u2"} == groups


@pytest.mark.parametrize("cells", [["staff admins"], ["Project;1", "Lab_1"], ["Staff Admins", "Staff", "Admins"]])
def test_a_plain_list_of_groups_gets_no_warning(cells, load, recwarn):
    read(load, with_groups(*cells))
    assert not recwarn


def test_a_missing_roster_is_reported_where_it_is_named(load):
    with pytest.raises(InputError, match=r"site.yml:2:8: there is no roster roster.csv"):
        load({"site.yml": SITE})


def test_a_rosters_cells_are_never_templates(load):
    assert type(read(load, "name,alpha\na,{{1+1}}")["a@alpha"][0]) is str


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1251", ["Иван"]),
        ("cp1251", ["Мария", "Пётр", "Ольга"]),
        ("cp1251", ["Віктор", "Галина"]),
        ("cp1252", ["José"]),
        ("cp1252", ["Hélène", "Søren", "Šimon"]),
    ],
)
def test_a_roster_is_read_in_its_own_code_page(encoding, names, tmp_path):
    rows = "".join(f"{name},students,u{number}\n" for number, name in enumerate(names))
    (tmp_path / "roster.csv").write_text(f"name,groups,alpha\n{rows}", encoding)
    assert [user.name for user in read_roster(tmp_path / "roster.csv", tmp_path, ["alpha"])] == names


@pytest.mark.parametrize("text", ["name,alpha\nŠimon,u1\n", "name,login,note\nAnn,ann,à faire\n"])
def test_a_roster_with_one_accented_letter_is_windows_1252(text, tmp_path):
    (tmp_path / "roster.csv").write_text(text, "cp1252")
    assert read_text(tmp_path / "roster.csv", ("cp1252", "cp1251")) == text


def test_a_markdown_fence_is_not_a_user(tmp_path):
    (tmp_path / "roster.csv").write_text("```csv\nname,alpha\nlead,u1\n```\n")
    assert [user.name for user in read_roster(tmp_path / "roster.csv", tmp_path, ["alpha"])] == ["lead"]
