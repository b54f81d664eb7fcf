"""The commented inventory. Text from the target enters it only through `_scalar` and `_comment`."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator

import yaml

from provision.agent.modules._internal.survey.facts import PERSONAL_LINKS, Folder, SiteFacts
from provision.cli.site_init.access import Access
from provision.cli.site_init.choices import MAX_OPTIONS, Areas, Choices, is_usable, variable_for
from provision.team.engine_archive import oldest_minor

_COMMENT_COLUMN = 44
_CLUSTER, _VARS = " " * 4, " " * 6
_ABOUT = {
    "team_work": "becomes $PROD, and holds envs and caches",
    **{variable: f"~/{name} links to it" for variable, name in PERSONAL_LINKS.items()},
}
_Lines = Iterator[str]


def _scalar(text: str) -> str:
    """YAML that means exactly this text, with no template or variable in it."""
    if re.fullmatch(r"[A-Za-z_/~][\w/.@+-]*", text, re.ASCII) and yaml.safe_load(text) == text:
        return text
    quoted = yaml.safe_dump(text, default_style='"', allow_unicode=True, width=1 << 30).strip()
    return f"!unsafe {quoted}" if re.search(r"[{$]|^#", text) else quoted


def _comment(text: str) -> str:
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def _prose(indent: str, text: str) -> list[str]:
    lead = f"{indent}# "
    wrapper = textwrap.TextWrapper(118, lead, lead, break_long_words=False, break_on_hyphens=False)
    return wrapper.wrap(_comment(text))


def _setting(indent: str, key: str, value: str, about: str = "", is_on: bool = True) -> str:
    line = f"{indent}{'' if is_on else '# '}{key}: {value}"
    return f"{line:{_COMMENT_COLUMN - 2}}  # {_comment(about)}" if about else line


def login_only(access: Access) -> str:
    """What the first login needs. The whole inventory has the same lines, so it logs in the same way."""
    return "\n".join([*_cluster_head(access), "users:", *_user_head(access), *_key(access), ""])


def whole(access: Access, facts: SiteFacts, choices: Choices, command: str) -> str:
    lines = [
        *_prose(
            "", f"Written by `provision init --from`, from what the account {facts.account} found on {access.host}."
        ),
        "# Read it, correct what is wrong, and preview what onboarding would change:",
        "#",
        f"#   {_comment(command)}",
        "#",
        "# To use a setting that is a comment, remove its `# `. If that setting is there already, remove the old line.",
        *(line for note in notes(facts, choices) for line in ("#", *_prose("", f"Note: {note.rstrip('.')}."))),
        "",
        *_cluster_head(access),
        *_cluster_settings(facts, choices),
        f"{_CLUSTER}vars:",
    ]
    sections = [_team(choices), _doubtful(choices), _extras(facts), _nightly(facts, choices)]
    for index, section in enumerate(filter(None, map(list, sections))):
        lines += [""] * bool(index) + section
    return "\n".join([*lines, "", *_users(access, facts, choices), ""])


def notes(facts: SiteFacts, choices: Choices) -> list[str]:
    left_out = f"These were left out, since their names have special characters: {', '.join(choices.left_out)}"
    chosen = choices.teams.get(choices.group, {})
    unsure = [
        f"{variable} is not set. It may be {folders[0].path}, but {folders[0].doubt}"
        for group, areas in choices.doubtful.items()
        for variable, folders in areas.items()
        if choices.group in (group, "") and variable not in chosen
    ]
    return [*facts.notes, *([left_out] if choices.left_out else []), *unsure]


def _cluster_head(access: Access) -> _Lines:
    yield from ("clusters:", f"  {_scalar(access.cluster)}:")
    yield _setting(_CLUSTER, "login", f"[{_scalar(access.host)}]", "add other login nodes that share the home")
    if access.port:
        yield _setting(_CLUSTER, "port", str(access.port))
    for key, value in (("jump", access.jump), ("python", access.python), ("connection", access.connection)):
        if value:
            about = "remove this line to log in from another machine" if (key, value) == ("connection", "local") else ""
            yield _setting(_CLUSTER, key, _scalar(value), about)


def _cluster_settings(facts: SiteFacts, choices: Choices) -> _Lines:
    if facts.is_home_local:
        yield from _prose(
            _CLUSTER,
            "This home is on the machine's own disk. For several such machines, write `hosts` in place of `login`.",
        )
    yield _setting(_CLUSTER, "login_env", "true", "tasks see a login shell's variables", facts.has_login_env)
    yield from _prose(
        _CLUSTER, f"Tasks run on Python {facts.python.version}, at {facts.python.path}. {_for_members(facts)}"
    )
    if facts.slurm is None:
        yield from _prose(_CLUSTER, "Slurm's commands are not on the PATH.")
    elif choices.accounts or choices.partitions:
        yield f"{_CLUSTER + 'slurm:':{_COMMENT_COLUMN}}# for builds and nightly jobs"
        for index, account in enumerate(choices.accounts):
            about = "your default" if account == facts.slurm.default_account else ""
            yield _setting(_VARS, "account", _scalar(account), about, is_on=not index)
        for index, partition in enumerate(choices.partitions):
            traits = ["the default"] * partition.is_default + ["has GPUs"] * partition.has_gpus
            about = ", ".join([*traits, f"time limit {partition.time_limit}"])
            yield _setting(_VARS, "partition", _scalar(partition.name), about, is_on=not index)


def _for_members(facts: SiteFacts) -> str:
    need = f"`provision publish` needs Python 3.{oldest_minor()} or newer for the team"
    if facts.team_pythons:
        return f"{need}, and will try {facts.team_pythons[0].path}."
    if facts.conda:
        return (
            f"{need}. None was found, so it will make one with your conda, which a login shell must have on its PATH."
        )
    return f"{need}. None was found, so name one with its --python flag, or put conda or micromamba on your PATH there."


def _folder_line(indent: str, variable: str, folder: Folder, is_on: bool) -> str:
    """A team's folder is always a path: one login can't show what a variable means in another member's."""
    name, value = variable_for(folder), _scalar(folder.path)
    remarks = [folder.doubt, f"your ${name}" if name else ""]
    if name and not folder.group:
        value, remarks = f"${name}", [folder.path]
    about = "; ".join(filter(None, [*remarks, _ABOUT.get(variable, "") if is_on else ""]))
    return _setting(indent, variable, value, about, is_on)


def _area_lines(areas: Areas, is_on: bool) -> _Lines:
    for variable, folders in areas.items():
        for index, folder in enumerate(folders[: MAX_OPTIONS if is_on else 1]):
            yield _folder_line(_VARS, variable, folder, is_on and not index)


def _team(choices: Choices) -> _Lines:
    chosen, about = choices.teams.get(choices.group, {}), "new files are open to this group, and terminals switch to it"
    if choices.group:
        yield _setting(_VARS, "team_group", _scalar(choices.group), about)
        yield from _area_lines(chosen, is_on=True)
    elif not choices.teams:
        yield from _prose(_VARS, "No team group was found.")
        yield _setting(_VARS, "team_group", "GROUP", about, is_on=False)
    if not chosen:
        yield from _prose(_VARS, "No team folder is set. `provision publish` and nightly.yml need one.")
        if choices.group or not any(choices.teams.values()):
            yield _setting(_VARS, "team_work", "/PATH", _ABOUT["team_work"], is_on=False)
    others = {name: areas for name, areas in choices.teams.items() if name != choices.group}
    for name, areas in others.items():
        if areas:
            yield from _prose(_VARS, f"If your team is {name}, use all of these:")
            yield _setting(_VARS, "team_group", _scalar(name), is_on=False)
            yield from _area_lines(areas, is_on=False)
            # Or the nightly sync would give the first team's folders to this group.
            yield from (_setting(_VARS, variable, '""', is_on=False) for variable in chosen if variable not in areas)
    if bare := [name for name, areas in others.items() if not areas and not choices.doubtful[name]]:
        yield from _prose(_VARS, f"No folder was found for these groups of yours: {', '.join(bare)}.")
        yield from (_setting(_VARS, "team_group", _scalar(name), is_on=False) for name in bare if not chosen)


def _doubtful(choices: Choices) -> _Lines:
    for name, areas in choices.doubtful.items():
        if any(areas.values()):
            yield from _prose(
                _VARS,
                f"The group {name} can write these too. Use one only with that team_group, and only if the whole team "
                "shares it: every member's nightly job opens their files there to the group.",
            )
        if areas and not choices.group and not choices.teams[name]:
            yield _setting(_VARS, "team_group", _scalar(name), is_on=False)
        for variable, folders in areas.items():
            yield from (_folder_line(_VARS, variable, folder, is_on=False) for folder in folders[:MAX_OPTIONS])


def _personal(choices: Choices) -> _Lines:
    """Only the person's own, since a member who lacks the folder or the variable could not join."""
    if choices.personal:
        yield from _prose(
            _VARS,
            "These folders are set only for you. To give everybody theirs, move a line to the cluster's vars, with a "
            "value such as $SCRATCH or /scratch/$USER. A member who lacks that folder or variable then can't join.",
        )
    for variable, folders in choices.personal.items():
        for index, folder in enumerate(folders[:MAX_OPTIONS]):
            yield _folder_line(_VARS, variable, folder, is_on=not index)
    if "personal_work" in choices.personal:
        yield _setting(_VARS, "move_conda", "true", "moves ~/.conda off the home, to personal_work", is_on=False)


def _extras(facts: SiteFacts) -> _Lines:
    if facts.slurm:
        yield _setting(_VARS, "slurm_helpers", "true", "the commands myjobs, makehostfile and first_node")
    if facts.has_backups:
        yield _setting(_VARS, "backups", "~/Backups", "moves dotfiles to this shared folder", is_on=False)
    yield from _prose(_VARS, f"conda is at {facts.conda}." if facts.conda else "No conda was found.")
    if not facts.conda:
        yield from _prose(_VARS, "To have onboarding install one, see `provision doc conda`.")


def _nightly(facts: SiteFacts, choices: Choices) -> _Lines:
    usable = [trigger.name for trigger in facts.triggers if not trigger.problem]
    ways = [way for way in ("cron", "sbatch", "scrontab") if way in usable or (way == "sbatch" and facts.slurm)]
    for trigger in facts.triggers:
        verdict = f"can't be used: {trigger.problem.rstrip('.')}" if trigger.problem else "can be used"
        yield from _prose(_VARS, f"{trigger.name} {verdict}.")
    if ways:
        yield _setting(_VARS, "nightly_at", '"03:00"', "onboarding schedules the upkeep of the team's folders", False)
    for way in ways:
        # Without the variable, a schedule takes any crontab that works, even with no daemon behind it.
        yield _setting(_VARS, "nightly_via", way, is_on=way == ways[0] != "cron")


def _user_head(access: Access) -> _Lines:
    yield f"{'  ' + _scalar(access.user) + ':':{_COMMENT_COLUMN - 2}}  # --me looks for your local name, or a login"
    yield _setting(_CLUSTER, "accounts", f"{{{_scalar(access.cluster)}: {_scalar(access.login)}}}")
    yield f"{_CLUSTER}vars:"


def _key(access: Access) -> _Lines:
    if access.identity:
        yield _setting(_VARS, "ansible_ssh_private_key_file", _scalar(access.identity))


def _users(access: Access, facts: SiteFacts, choices: Choices) -> _Lines:
    own = [*_key(access), *_personal(choices)]
    wanted = {PERSONAL_LINKS[variable]: folders[0].path for variable, folders in choices.personal.items()}
    if taken := [name for name, path in wanted.items() if facts.personal_links.get(name, path).rstrip("/") != path]:
        own.append(_setting(_VARS, "personal_links", "false", f"you have another ~/{taken[0]} already"))
    if facts.conda_prefix and is_usable(facts.conda_prefix):
        own.append(_setting(_VARS, "conda_prefix", _scalar(facts.conda_prefix), "terminals activate it", is_on=False))
    head = list(_user_head(access))
    yield from ("users:", *(head if own else head[:-1]), *own)
    yield "  # Add a line like this for each teammate, with their name and their login. Then run `provision publish`."
    name = next(name for name in ("teammate", "colleague", "member") if name not in (access.user, access.cluster))
    yield f"  # {name}: {{accounts: {{{_scalar(access.cluster)}: LOGIN}}}}"
