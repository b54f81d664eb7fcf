import json
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from provision.errors import InputError, Place
from provision.inventory.builder import InventoryBuilder
from provision.inventory.ini import read_ini
from provision.inventory.load import load_inventory
from provision.source.values import Text
from provision.source.yaml_reader import SourceWarning
from tests.support.inventories import CASES, INI, RECORDING, YAML


@pytest.mark.parametrize("case", CASES)
def test_reads_what_ansible_read(case, load):
    files, sources = CASES[case]
    inventory, recorded = load(files, *sources), json.loads(RECORDING.read_text())[case]
    if case == "folder":
        inventory.groups["all"].sort()
    assert inventory.groups == recorded["groups"]
    assert {name: target.group_names for name, target in inventory.targets.items()} == recorded["group_names"]
    variables = {name: inventory.variables(name, Path("play")) for name in inventory.targets}
    assert json.dumps(variables, sort_keys=True, indent=1) == json.dumps(
        recorded["variables"], sort_keys=True, indent=1
    )
    matches = {pattern: sorted(inventory.select(pattern, strict=False)) for pattern in recorded["patterns"]}
    assert matches == recorded["patterns"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("text", [INI + "josé city=Zürich\n", YAML + "  vars: {city: Zürich}\n"], ids=["ini", "yaml"])
def test_a_file_saved_on_windows_means_the_same(text, encoding, load):
    clean = load({"clean": text})
    Path("saved").write_bytes(text.replace("\n", "  \r\n").encode(encoding))
    os.chmod("saved", 0o777)
    saved = load({}, "saved")
    assert saved.groups == clean.groups
    assert [saved.variables(name) for name in saved.targets] == [clean.variables(name) for name in clean.targets]


def test_values_may_be_templates_and_numbers_keep_their_spelling(load):
    script = '#!/bin/sh\necho \'{"g": ["s"], "_meta": {"hostvars": {"s": {"path": ["{{ a }}"], "mode": 644}}}}\''
    inventory = load({"hosts": "h mode=644 python=3.10 path=\"['{{ a }}']\"", "dynamic": script}, "hosts", "dynamic")
    for name in ("h", "s"):
        assert isinstance(inventory.variables(name)["path"][0], Text)
        assert inventory.variables(name)["mode"].spelling == "644"
    assert inventory.variables("h")["python"].spelling == "3.10"
    assert inventory.variables("h")["mode"].place == Place("hosts", 1, 3)


def test_a_folder_gives_only_its_top_level_inventories(load):
    others = ["examples/site.yml", "README", "readme.md", "roster.csv", ".hidden", "hosts~", "id_ed25519", "ssh_config"]
    inventory = load({"inventory/hosts": "a", **{f"inventory/{name}": "[broken" for name in others}}, "inventory")
    assert list(inventory.targets) == ["a"]


def test_a_group_may_be_defined_by_a_later_source(load):
    inventory = load({"a.ini": "[web:vars]\nport=1\n[top:children]\nweb", "b.ini": "[web]\nw"}, "a.ini", "b.ini")
    assert inventory.groups["top"] == ["w"]
    assert inventory.variables("w") == {"port": 1}


def test_localhost_is_implicit_and_gets_only_the_variables_of_all(load):
    inventory = load({"hosts": "a\n[all:vars]\nx=1\n[ungrouped:vars]\nz=1", "host_vars/localhost.yml": "w: 2"})
    assert inventory.select("all") == ["a"]
    assert inventory.select("localhost") == ["localhost"]
    assert inventory.target("127.0.0.1").group_names == []
    assert inventory.variables("localhost") == {"x": 1, "ansible_connection": "local", "w": 2}
    assert load_inventory([]).variables("localhost") == {"ansible_connection": "local"}


def test_a_listed_localhost_answers_to_its_other_names(load):
    assert load({"hosts": "127.0.0.1 ansible_port=2222"}).select("localhost") == ["127.0.0.1"]


def test_me_goes_by_ansible_user(load):
    inventory = load({"hosts": "a ansible_user=1234\nb ansible_user=lead\nc", "host_vars/c": "ansible_user: lead"})
    assert inventory.me("lead") == ["b", "c"]
    assert inventory.me("1234") == ["a"]


def test_a_variables_file_that_another_hides_is_named(load):
    inventory = load({"hosts": "a", "host_vars/a.yml": "x: 1", "host_vars/a.yaml": "x: 2"})
    with pytest.warns(SourceWarning, match="host_vars/a.yaml: not read"):
        assert inventory.variables("a") == {"x": 1}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("hosts", "[web]\na\n[wbe:vars]\nx=1", "hosts:3:1: the group 'wbe' is not defined .did you mean 'web'"),
        ("hosts", "[top:children]\n  web", "hosts:2:3: the group 'web' is not defined"),
        ("hosts", "[web:var]", "hosts:1:1: .*did you mean 'vars'"),
        ("hosts", "[my group]", "hosts:1:1: .*no spaces"),
        ("hosts", "[web\na", "hosts:1:1: can't read the section"),
        ("hosts", "a x = 1", "hosts:1:3: expected name=value"),
        ("hosts", "a x='1", "hosts:1:1: a quote"),
        ("hosts", "[web]\nx=1", "hosts:2:1: expected a host"),
        ("hosts", "[all:vars]\nx", "hosts:2:1: expected name=value"),
        ("hosts", "-oProxyCommand", "hosts:1:1: .*can't be a host"),
        ("hosts", "a:ssh", "hosts:1:1: can't read 'a:ssh' as a host"),
        ("hosts", "a:99999", "hosts:1:1: .*port"),
        ("hosts", "n[1:999999999]", "hosts:1:1: .*limit"),
        ("hosts", "[a:children]\nb\n[b:children]\na", r"hosts:\d:1: groups contain each other \(a > b > a\)"),
        ("hosts", "".join(f"[g{n}:children]\ng{n + 1}\n" for n in range(200)) + "[g200]", "deeper than the limit"),
        ("a.yml", "web:\n  host: {a: }", "a.yml:2:3: group 'web': unknown key 'host' .did you mean 'hosts'"),
        ("a.yml", "web:\n  hosts: [a, b]", "a.yml:2:10: .*must be a mapping"),
        ("a.yml", "web:\n  hosts:\n    a\n    b", "a.yml:2:3: .*':' after each"),
        ("a.yml", "web:\n  vars: {no: 1}", "a.yml:2:9: no can't be a variable's name"),
        ("a.yml", "- a", "a.yml:1:1: an inventory must be a mapping"),
        ("a.yml", "plugin: aws_ec2", "a.yml:1:1: inventory plugins are not supported"),
        ("a.csv", "name,alpha", "users: a.csv"),
        ("a.sh", "#!/bin/sh\necho no token >&2; exit 3", "a.sh: .*exited with 3: no token"),
        ("a.sh", "#!/bin/sh\necho hello", "a.sh: the script must print only JSON"),
        ("a.sh", '#!/bin/sh\necho \'{"g": {"hosts": 1}}\'', "g.hosts must be a list"),
        ("a.sh", "#!/no/such/shell", "check its #! line"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_input_names_its_place_and_remedy(name, text, message, load):
    with pytest.raises(InputError, match=message):
        load({name: text})


@pytest.mark.parametrize(
    ("source", "message"),
    [("hots", "did you mean 'hosts'"), ("web1", "needs a comma"), ("empty", "holds no inventory"), ("", "-i is empty")],
)
def test_a_source_that_is_not_there_is_an_error(source, message, load):
    with pytest.raises(InputError, match=message):
        load({"hosts": "a", "empty/README.md": ""}, source)


def test_an_empty_inventory_is_named(load):
    with pytest.warns(SourceWarning, match="site.yml: this inventory is empty"):
        assert load({"site.yml": "\n"}).targets == {}


def test_a_script_that_hangs_is_stopped(load, monkeypatch):
    monkeypatch.setattr("provision.inventory.script.MAX_SECONDS", 0.1)
    with pytest.raises(InputError, match="took more than the limit"):
        load({"dynamic": "#!/bin/sh\nexec sleep 60"})


PIECES = [*"[]:=#;'\"\\ \n\n,-ab01{}(\u00a0\x0c", ":vars]", ":children]", "all", "[a]\n", "True", "1e999", "b'\\xff'"]


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_ini_text_loads_or_is_refused_with_its_line(text):
    draft = InventoryBuilder()
    try:
        read_ini(text, Path("hosts"), draft)
        inventory = draft.finish([])
    except InputError as error:
        assert 1 <= error.place.line <= text.count("\n") + 1
    else:
        assert sorted(inventory.groups["all"]) == sorted(inventory.targets)
