"""What the recording can't show: waiting for the run, limits, messages, and data that stays data."""

import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from provision.errors import Place, TemplateError
from provision.source.values import Text
from provision.source.yaml_reader import SourceWarning, parse_yaml
from provision.templating.base_scope import RunContext
from provision.templating.lookups import run_lookup
from provision.templating.markers import PathWithEmptyPart
from provision.templating.scope import Scope


def ask(expression, folder, run_context=None, **variables):
    return Scope([variables], [folder], run_context).render(Text("{{ " + expression + " }}", Place("play.yml", 3, 5)))


class UnfinishedTask(RunContext):
    """A task that writes its files only once it is waited for."""

    def __init__(self, folder):
        self.folder = folder

    def flush(self):
        (self.folder / "made").mkdir(exist_ok=True)
        (self.folder / "made" / "new").write_text("key=value")


@pytest.mark.parametrize(
    "expression",
    [
        "lookup('file', 'made/new') == 'key=value'",
        "lookup('template', 'made/new') == 'key=value'",
        "lookup('password', 'made/new') == 'key=value'",
        "lookup('pipe', 'cat made/new') == 'key=value'",
        "query('lines', 'cat made/new') == ['key=value']",
        "query('fileglob', 'made/*') == [new]",
        "query('first_found', 'made/new') == [new]",
        "query('filetree', 'made')[0].src == new",
        "lookup('ini', 'key', type='properties', file='made/new') == 'value'",
        "lookup('csvfile', 'key', delimiter='=', file='made/new') == 'value'",
        "new is exists",
        "[new] | select('file') == [new]",
        "new | fileglob == [new]",
        "[new] | map('fileglob') == [[new]]",
    ],
)
def test_looking_at_the_disk_waits_for_unfinished_tasks(expression, tmp_path):
    assert ask(expression, tmp_path, UnfinishedTask(tmp_path), new=str(tmp_path / "made" / "new")) is True


def test_pure_lookups_and_filters_do_not_wait(tmp_path):
    ask(
        "[query('items', [1]), query('sequence', '2'), lookup('env', 'A'), 'a' | basename]",
        tmp_path,
        UnfinishedTask(tmp_path),
    )
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("lookup('fiel', 'a')", r"unknown lookup 'fiel' \(did you mean 'file'"),
        ("lookup('etcd', 'a')", "unknown lookup 'etcd'"),
        ("lookup('file', 'a', rstirp=false)", "did you mean 'rstrip'"),
        ("lookup('file', 'absent')", "Could not find or access 'absent' on the controller"),
        ("lookup('pipe', 'echo broken >&2; exit 3')", "exited with 3: broken"),
        ("lookup('pipe', 'head -c 40000000 /dev/zero')", "more than the limit"),
        ("query('sequence', 'end=999999999999')", "more than the limit"),
        ("range(99) | permutations", "more than the limit"),
        ("query('nested', *[range(999) | list] * 4)", "more than the limit"),
        ("('[' * 200 + ']' * 200) | from_yaml", "over the limit"),
        ("bomb | from_yaml", "over the limit"),
        ("'a' | regex_replce('a')", "did you mean 'regex_replace'"),
        ("{} is suceeded", "did you mean 'succeeded'"),
        ("'a' | regex_search('(')", "not a valid regular expression"),
        ("missing | mandatory('set it with -e')", "set it with -e"),
    ],
)
def test_errors_say_where_and_why(expression, message, tmp_path):
    bomb = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
    with pytest.raises(TemplateError, match=f"^play.yml:3:5: .*{message}"):
        ask(expression, tmp_path, bomb=bomb)


def test_errors_warn_says_what_was_passed_over(tmp_path):
    with pytest.warns(SourceWarning, match="absent"):
        assert ask("query('file', 'absent', errors='warn')", tmp_path) == []


@pytest.mark.parametrize(
    "expression", ["lookup('file', 'data')", "lookup('pipe', 'cat data')", "(quoted | from_yaml)[0]"]
)
def test_what_is_read_is_never_a_template(expression, tmp_path):
    (tmp_path / "data").write_text("{{ 1 + 1 }}")
    assert Scope([]).render(ask(expression, tmp_path, quoted="['{{ 1 + 1 }}']")) == "{{ 1 + 1 }}"


def test_many_targets_get_the_one_private_password(tmp_path):
    with ThreadPoolExecutor(16) as pool:
        given = set(pool.map(lambda _: ask("lookup('password', 'secrets/db')", tmp_path), range(64)))
    kept = tmp_path / "secrets" / "db"
    assert given == {kept.read_text().removesuffix("\n")}
    assert stat.S_IMODE(kept.stat().st_mode) == 0o600


def test_a_passwords_salt_is_kept_so_its_hash_is_steady(tmp_path):
    clear = ask("lookup('password', 'db')", tmp_path)
    hashes = {ask("lookup('password', 'db', encrypt='md5_crypt')", tmp_path) for _ in range(2)}
    assert len(hashes) == 1
    assert ask("lookup('password', 'db')", tmp_path) == clear


def test_first_found_looks_where_the_looping_task_keeps_its_files(tmp_path):
    for folder in ("files", "templates"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "rc").touch()
    found = run_lookup(Scope([], [tmp_path]), "first_found", "rc", wantlist=True, subfolder="templates")
    assert found == [str(tmp_path / "templates" / "rc")]


def test_fileglob_works_in_a_folder_whose_name_looks_like_a_pattern(tmp_path):
    folder = tmp_path / "site [old]"
    folder.mkdir()
    (folder / "a.txt").touch()
    assert ask("query('fileglob', '*.txt')", folder) == [str(folder / "a.txt")]


def test_set_operations_keep_the_order_of_their_input(tmp_path):
    assert ask("'zyxw' | list | union(['a', 'z']) | difference(['x'])", tmp_path) == ["z", "y", "w", "a"]


def test_a_version_is_compared_as_it_was_typed(tmp_path):
    assert ask("python is version('3.9', '>')", tmp_path, **parse_yaml("python: 3.10", "vars.yml")) is True


def test_path_join_reports_an_empty_component(tmp_path):
    assert isinstance(ask("['/data', '', 'cache'] | path_join", tmp_path), PathWithEmptyPart)
    assert not isinstance(ask("['/data', 'a', 'cache'] | path_join", tmp_path), PathWithEmptyPart)


def test_only_the_family_in_use_is_imported():
    program = """
import sys
from provision.templating.scope import Scope
Scope([]).evaluate("'a' | basename")
print(*sorted(name for name in sys.modules if name.count(".") > 2 and name.startswith("provision.templating")))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["provision.templating.filters.paths"]
