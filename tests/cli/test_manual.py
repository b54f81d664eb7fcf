"""The manual says what is so."""

import importlib
import re
import shlex

import click
import pytest

from provision.cli.main import cli
from tests.support.command import provision
from tests.support.manual import PAGES, PATHS, lines_in, lines_not_printed, run_page
from tests.support.packages import base_python


def commands(group=cli, words=()):
    for name in group.list_commands(click.Context(group)):
        command = group.get_command(click.Context(group), name)
        yield from commands(command, (*words, name)) if isinstance(command, click.Group) else [(*words, name)]


def parse(line):
    """Raises for a command or flag that we don't have."""
    command, words = cli, shlex.split(re.sub(r" >.*", "", line), comments=True)[1:]
    while isinstance(command, click.Group):
        command = command.get_command(click.Context(command), words.pop(0))
    command.make_context("provision", words)


def builds_an_env(page):
    return page.startswith(("environments", "broken-env"))


# tests/playbooks/test_examples.py runs team.md, and checks its outcome too.
@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[pytest.mark.thorough] * builds_an_env(page))
        for page in PAGES
        if lines_in(page, "sh") and page != "team.md"
    ],
)
def test_commands_work_on_the_sandbox(page, tmp_path):
    if builds_an_env(page):
        base_python()  # skips where no venv can be made
    printed = run_page(page, tmp_path)
    assert printed
    if PAGES[page].parent.name == "guide":
        assert lines_not_printed(page, printed) == []


def test_commands_for_real_sites_have_our_flags():
    lines = [line for page in PAGES for line in lines_in(page, "console") if line.startswith("provision ")]
    assert lines
    for line in lines:
        parse(line)
    assert [page for page in PAGES if any(line.startswith("provision ") for line in lines_in(page, ""))] == []


@pytest.mark.parametrize("words", list(commands()), ids=" ".join)
def test_help_has_an_example_that_parses(words, tmp_path):
    shown = provision(*words, "--help", cwd=tmp_path).out
    examples = [line.strip() for line in re.findall(rf"^ +provision {' '.join(words)}\b[^&\n]*", shown, re.MULTILINE)]
    assert examples
    for example in examples:
        parse(example)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", PAGES[page].read_text()):
        linked = PAGES[page].parent / name if name else PAGES[page]
        assert linked.is_file()
        headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w-]", "", text.lower().replace(" ", "-")) for text in headings]


def test_the_readme_lists_every_page():
    readme = PAGES["README.md"]
    listed = re.findall(r"\((docs/[^)#]+\.md)\)", readme.read_text().partition("\n## Manual\n")[2])
    assert sorted(readme.parent / name for name in listed) == [path for path in PATHS if path != readme]


def test_no_two_pages_have_one_name():
    """These tests know a page by its name, so they would miss one of the two."""
    assert [path for path in PATHS if PAGES[path.name] != path] == []


def test_the_stated_limits_are_the_real_ones():
    sources = """
        source.files:MAX_FILE_BYTES source.yaml_reader:MAX_DEPTH source.yaml_reader:MAX_VALUES source.ranges:MAX_NAMES
        inventory.builder:MAX_TARGETS inventory.builder:MAX_GROUP_DEPTH inventory.script:MAX_SECONDS
        playbook.loader:MAX_INCLUDE_DEPTH templating.filters.lists:MAX_ITEMS agent.runtime.frames:MAX_FRAME_BYTES
        agent.modules.slurp:MAX_BYTES agent.modules.uri:MAX_CONTENT_BYTES schedules.job:MAX_PINNED_BYTES
        team.release_files:MAX_FILES
        agent.envs.archive:MAX_BYTES agent.envs.restore.servers:ANSWER_SECONDS
        agent.tools.archives.decompression:MAX_DICTIONARY_BYTES
        agent.tools.archives.reading:MAX_NAME_BYTES agent.tools.archives.reading:MAX_LISTING_BYTES
        agent.tools.archives.reading:MAX_HEADER_BYTES
        agent.shared_walk.walk_file:MAX_FILE_BYTES agent.shared_walk.packing:MAX_RECORD_BYTES
        agent.system.process:MAX_OUTPUT_BYTES agent.journal.report:MAX_DIFF_BYTES
        agent.journal.report:MAX_LISTED_CHANGES agent.journal.retention:RESERVE_BYTES agent.journal.retention:RUN_BYTES
        agent.journal.recorder:MAX_UNDO_ENTRIES agent.upkeep.perms_log:MAX_BYTES
        agent.shared_walk.owner_lists:MAX_LINES agent.shared_walk.owner_lists:MAX_BYTES
        agent.shared_walk.owner_lists:MAX_TOTAL_BYTES agent.shared_walk.owner_lists:MAX_OWNERS
    """
    pairs = [source.split(":") for source in sources.split()]
    real = [getattr(importlib.import_module(f"provision.{module}"), name) for module, name in pairs]
    stated = re.findall(r"\| ([\d,]+) ?(\w*) \|$", PAGES["limits.md"].read_text(), re.MULTILINE)
    assert [int(number.replace(",", "")) << {"KB": 10, "MB": 20}.get(unit, 0) for number, unit in stated] == real
