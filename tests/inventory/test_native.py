from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from provision.errors import InputError
from provision.inventory import vars_folders
from provision.source.values import LoginText

SITE = """\
clusters:
  alpha:
    login: alpha[1-2]
    login_env: true
    slurm: {account: 007, time: 20:00:00, cpus: 4, partition: [compil, 1]}
    vars: {work: $TEAM_WORK, nested: {paths: [$WORK/a, b]}, ansible_password: pa$s}
  lab:
    hosts: ml[01-02]
    vars: {work: $HOME/work}
users:
  new_user:
    accounts: {alpha: 007, lab: no}
    groups: [students]
  lead:
    accounts: [alpha]
"""


def test_a_target_is_one_account_on_one_home(load):
    inventory = load({"site.yml": SITE})
    assert list(inventory.targets) == ["new_user@alpha", "new_user@ml01", "new_user@ml02", "lead@alpha"]
    target = inventory.target("new_user@ml02")
    assert (target.user, target.cluster, target.source) == ("new_user", "lab", Path("site.yml").absolute())
    assert target.group_names == ["lab", "new_user", "students"]
    assert inventory.variables("new_user@ml02") == {
        "ansible_host": "ml02",
        "ansible_user": "no",
        "provision_cluster": "lab",
        "provision_user": "new_user",
        "work": "$HOME/work",
    }
    on_alpha = inventory.variables("new_user@alpha")
    assert (on_alpha["ansible_user"], on_alpha["ansible_host"]) == ("007", "alpha1")
    assert on_alpha["provision_logins"] == ["alpha1", "alpha2"]
    assert on_alpha["provision_slurm"] == {
        "account": "007",
        "time": "20:00:00",
        "cpus": 4,
        "partition": ["compil", "1"],
    }
    assert inventory.variables("lead@alpha")["ansible_user"] == "lead"


@pytest.mark.parametrize(
    ("setting", "variable", "value"),
    [
        ("port: 2222", "ansible_port", 2222),
        ("port: '{{ p }}'", "ansible_port", "{{ p }}"),
        ("jump: me@gate:22", "provision_jump", "me@gate:22"),
        ("identity: /keys/id", "ansible_ssh_private_key_file", "/keys/id"),
        ("connection: fabric", "ansible_connection", "fabric"),
        ("python: 3.10", "ansible_python_interpreter", "python3.10"),
        ("python: /usr/bin/python3", "ansible_python_interpreter", "/usr/bin/python3"),
        ("umask: 0027", "provision_umask", "0027"),
        ("umask: 27", "provision_umask", "27"),
        ("state_dir: ~/state", "provision_state_dir", "~/state"),
        ("via: admin", "provision_via", "admin"),
    ],
)
def test_settings_become_variables(setting, variable, value, load):
    inventory = load({"a.yml": f"clusters: {{c: {{login: h, {setting}}}}}\nusers: {{u: {{accounts: c}}}}"})
    assert inventory.variables("u@c")[variable] == value


def test_an_identity_is_found_beside_the_inventory(load):
    inventory = load({"site/a.yml": "clusters: {c: {login: h, identity: keys/id}}\nusers: {u: {accounts: c}}"})
    assert inventory.variables("u@c")["ansible_ssh_private_key_file"] == str(Path("site/keys/id").absolute())


def test_the_sandbox_key_is_handed_on(load):
    clusters = load({"a.yml": "clusters: {a: {sandbox: true}, b: {sandbox: {x: 1}}, c: {login: h}}"}).clusters
    assert [cluster.sandbox for cluster in clusters.values()] == [{}, {"x": 1}, None]


def test_user_beats_group_beats_cluster_wherever_each_is_set(load):
    site = "clusters: {z: {hosts: m, vars: {a: 1}}}\nusers: {a: {accounts: z, groups: g, vars: {a: 1}}}"
    files = [
        "group_vars/all.yml",
        "play/group_vars/all.yml",
        "group_vars/z.yml",
        "play/group_vars/z.yml",
        "host_vars/m.yml",
        "group_vars/g.yml",
        "play/group_vars/g.yml",
        "group_vars/a.yml",
        "play/group_vars/a.yml",
        "host_vars/a@m.yml",
    ]
    inventory = load({"site.yml": site, **dict.fromkeys(files, "a: 1")})
    origins = [layer.origin for layer in inventory.layers("a@m", Path("play")) if "a" in layer.values]
    assert origins == [*files[:2], "site.yml [z]", *files[2:7], "site.yml [a]", *files[7:]]


def test_login_variables_are_marked_only_with_login_env(load):
    inventory = load({"site.yml": SITE, "group_vars/all.yml": "shared: $STORE\nraw: !unsafe $RAW"})
    marked, unmarked = inventory.variables("new_user@alpha"), inventory.variables("new_user@ml01")
    for value in (marked["work"], marked["shared"], marked["nested"]["paths"][0]):
        assert isinstance(value, LoginText)
    for value in (marked["nested"]["paths"][1], marked["raw"], marked["ansible_password"], unmarked["shared"]):
        assert not isinstance(value, LoginText)


def test_users_clusters_and_ansible_groups_may_be_in_separate_files(load):
    files = {
        "i/a.yml": "users: {u: {accounts: [c]}}",
        "i/b.ini": "[prod:children]\nc\n[prod:vars]\nx=prod\nz=prod\n[c:vars]\nw=ini",
        "i/c.yaml": "clusters: {c: {login: h, vars: {x: cluster}}}",
    }
    inventory = load(files, "i")
    assert inventory.select("prod") == ["u@c"]
    assert [inventory.variables("u@c")[name] for name in "xzw"] == ["cluster", "prod", "ini"]


@pytest.mark.parametrize(
    ("pattern", "selected"),
    [
        ("students:&alpha", ["new_user@alpha"]),
        ("all:!new_user", ["lead@alpha"]),
        ("lead, ml02", ["lead@alpha", "new_user@ml02"]),
        ("*@alpha", ["new_user@alpha", "lead@alpha"]),
        ("new_user@ml[01-02]", ["new_user@ml01", "new_user@ml02"]),
        ("@limit", ["new_user@ml01"]),
    ],
)
def test_patterns(pattern, selected, load):
    assert load({"site.yml": SITE, "limit": "# retry\nlab\n\n!ml02\n"}).select(pattern) == selected


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("new_usr", "did you mean 'new_user'"),
        ("all:!laed", "did you mean 'lead'"),
        ("all:&alpah", "did you mean 'alpha'"),
        ("lead,x*", "'x\\*' matches nothing"),
        ("ml[01-03]", "matches nothing"),
        ("@limit", "limit:2: 'nobody' matches nothing"),
        ("@absent", "absent: can't read it"),
        ("~(", "not a valid regular expression"),
        (" , ", "the pattern is empty"),
    ],
)
def test_a_name_that_matches_nothing_is_an_error(pattern, message, load):
    with pytest.raises(InputError, match=message):
        load({"site.yml": SITE, "limit": "lead\nnobody"}).select(pattern)


def test_me_is_the_user_with_that_name_or_account(load):
    inventory = load({"site.yml": SITE})
    assert inventory.me("007") == inventory.me("new_user") == inventory.select("new_user")
    with pytest.raises(InputError, match=r"did you mean 'lead'.*PROVISION_USER"):
        inventory.me("laed")
    with pytest.raises(InputError, match="could be any of new_user, lead"):
        load({"site.yml": SITE.replace("lab: no", "lab: lead")}).me("lead")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("clusters:", "cluster:", "1:1: .*did you mean 'clusters'"),
        ("users:", "Users:", "10:1: .*did you mean 'users'"),
        ("login_env", "loginenv", "4:5: cluster 'alpha': unknown key 'loginenv' .did you mean 'login_env'"),
        ("login_env: true", "login_env: maybe", "4:5: .*true or false"),
        ("login_env: true", "hosts: a", "4:5: .*not both"),
        ("login_env: true", "port: 70000", "4:11: .*from 1 to 65535"),
        ("login_env: true", "umask: 0089", "4:12: .*octal"),
        ("login_env: true", "connection: shh", "4:17: .*did you mean 'ssh'"),
        ("login_env: true", "jump: -oX", "4:11: .*can't be a jump host"),
        ("login_env: true", "python:", "4:5: .*set it or remove it"),
        ("cpus", "cpu", "5:43: .*did you mean 'cpus'"),
        ("alpha[1-2]", "me@alpha1", "3:12: .*logins go in a user's accounts"),
        ("alpha[1-2]", "alpha1:22", "3:12: .*`port:`"),
        ("alpha[1-2]", "-oX", "3:12: .*can't be a host"),
        ("    hosts: ml[01-02]\n", "", "7:3: cluster 'lab': set login"),
        ("ml[01-02]", "ml[1-999999999]", "8:12: .*limit"),
        ("ml[01-02]", "alpha", "7:3: new_user@alpha would be on both"),
        ("[alpha]", "[alpah]", "15:16: user 'lead': unknown cluster 'alpah' .did you mean 'alpha'"),
        ("[alpha]", "[example]", "15:16: .*unknown cluster 'example'; use one of alpha, lab, or define it"),
        ("accounts: [alpha]", "account: [alpha]", "15:5: .*did you mean 'accounts'"),
        ("accounts: [alpha]", "groups: [staff]", "14:3: user 'lead' has no accounts"),
        ("lab: no", "lab: [a, b]", "12:28: .*one login"),
        ("lab: no", "lab: -oX", "12:28: .*can't be a login"),
        ("  lead:", "  lab:", r"14:3: 'lab' can't be a user: it is a cluster \(site.yml:7:3\)"),
        ("  lead:", "  all:", "14:3: a user can't be named 'all'"),
        ("  lead:", "  a@b:", "14:3: .*can't have '@'"),
        ("  lead:", "  ml01:", "14:3: 'ml01' can't be a user: it is a machine"),
        ("  lead:", "  new_user:", "14:3: 'new_user' is also on line 11"),
        ("[students]", "[lead]", "14:3: 'lead' can't be a user: it is a group"),
    ],
)
@pytest.mark.filterwarnings("ignore::provision.source.yaml_reader.SourceWarning")
def test_bad_input_names_its_place_and_remedy(old, new, message, load):
    with pytest.raises(InputError, match=f"^site.yml:{message}"):
        load({"site.yml": SITE.replace(old, new)})


def test_ten_thousand_targets_read_each_variables_file_once(load, mocker):
    users = "".join(f"  user{number}: {{accounts: [lab], groups: [g]}}\n" for number in range(1000))
    inventory = load({"site.yml": f"clusters: {{lab: {{hosts: 'n[0-9]'}}}}\nusers:\n{users}", "group_vars/g": "x: 1"})
    reads, listings = mocker.spy(vars_folders, "load_yaml"), mocker.spy(vars_folders, "list_folder")
    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(lambda name: inventory.variables(name, Path())["x"], inventory.targets)) == 10_000
    assert (reads.call_count, listings.call_count) == (1, 1)
