"""Turns the honoured settings into the project's folders and `RunSettings`."""

from __future__ import annotations

import re
import shlex
from pathlib import Path
from typing import Any

from provision.cli.ansible_config import AnsibleConfig
from provision.cli.ansible_settings import REFUSED
from provision.errors import InputError
from provision.source.project import usual_paths
from provision.source.run_settings import FactCacheSettings, RunSettings

_FOLDERS = {
    "collections_path": "COLLECTIONS_PATHS",
    "library": "DEFAULT_MODULE_PATH",
    "module_utils": "DEFAULT_MODULE_UTILS_PATH",
    **{f"{kind}_plugins": f"DEFAULT_{kind.upper()}_PLUGIN_PATH" for kind in ("action", "filter", "lookup", "test")},
}
_KEYWORDS = {
    "any_errors_fatal": "ANY_ERRORS_FATAL",
    "force_handlers": "DEFAULT_FORCE_HANDLERS",
    "no_log": "DEFAULT_NO_LOG",
    "poll": "DEFAULT_POLL_INTERVAL",
    "timeout": "TASK_TIMEOUT",
}
_SOPS = "community.sops.sops"
_FILE_CACHES = ("jsonfile", "yaml", "pickle")


def plugin_paths(config: AnsibleConfig) -> dict[str, list[Path]]:
    usual = usual_paths(config.path_of("ANSIBLE_HOME"))
    return {setting: config.paths(name) or usual[setting] for setting, name in _FOLDERS.items()}


def roles_path(config: AnsibleConfig) -> list[Path]:
    home = config.path_of("ANSIBLE_HOME")
    return [path.absolute() for path in config.paths("DEFAULT_ROLES_PATH") or ([home / "roles"] if home else [])]


def run_settings(config: AnsibleConfig, flushes_fact_cache: bool) -> RunSettings:
    refusals = {
        use: (f"{config.as_written(name)} is not supported; remove it, and {refusal.remedy}", config.origin(name))
        for use, table in REFUSED.items()
        for name, refusal in table.items()
        if config.is_changed(name)
        and _without_sops(config.value(name)) not in (*refusal.allowed, refusal.setting.default)
    }
    for plugin in (file for folder in config.paths("DEFAULT_VARS_PLUGIN_PATH") for file in folder.glob("[!_]*.py")):
        message = f"the vars plug-in {plugin.name} is not supported; put its variables in group_vars or host_vars"
        refusals["run"] = (message, config.origin("DEFAULT_VARS_PLUGIN_PATH"))
    return RunSettings(
        play_keywords=_play_keywords(config),
        shell=config.changed_value("DEFAULT_EXECUTABLE"),
        fails_on_missing_handler=config.value("ERROR_ON_MISSING_HANDLER"),
        jinja_extensions=tuple(name for name in config.value("DEFAULT_JINJA2_EXTENSIONS") if _imports(name, config)),
        merges_mappings=config.value("DEFAULT_HASH_BEHAVIOUR") == "merge",
        hides_role_variables=config.value("DEFAULT_PRIVATE_ROLE_VARS"),
        injects_facts=config.value("INJECT_FACTS_AS_VARS"),
        gathers_once=config.value("DEFAULT_GATHERING") == "smart",
        fact_cache=_fact_cache(config),
        flushes_fact_cache=flushes_fact_cache,
        ignored_inventories=_ignored_inventories(config),
        variable_file_endings=tuple(config.value("YAML_FILENAME_EXTENSIONS")),
        corrects_group_names=config.value("TRANSFORM_INVALID_GROUP_CHARS") in ("always", "silently"),
        connection=config.changed_value("DEFAULT_TRANSPORT"),
        port=config.value("DEFAULT_REMOTE_PORT"),
        python=config.changed_value("INTERPRETER_PYTHON"),
        ssh_args=_ssh_args(config),
        sudo_flags=config.value("DEFAULT_BECOME_FLAGS") or "",
        sudo_program=config.value("DEFAULT_BECOME_EXE") or "",
        expects_sops=_SOPS in config.value("VARIABLE_PLUGINS_ENABLED"),
        refusals=refusals,
    )


def _without_sops(value: Any) -> Any:
    """That vars plug-in changes nothing unless there is a file for it, which is refused where it is found."""
    return [name for name in value if name != _SOPS] if isinstance(value, list) else value


def _play_keywords(config: AnsibleConfig) -> dict[str, Any]:
    keywords = {keyword: config.value(name) for keyword, name in _KEYWORDS.items() if config.is_changed(name)}
    # Any other strategy gives the results of `linear`, as ours does without being told.
    is_free = config.value("DEFAULT_STRATEGY").endswith(("free", "host_pinned"))
    return {**keywords, "strategy": "free"} if is_free else keywords


def _imports(extension: str, config: AnsibleConfig) -> bool:
    from jinja2.utils import import_string

    if import_string(extension, silent=True):
        return True
    config.warn("DEFAULT_JINJA2_EXTENSIONS", f"there is no Jinja extension {extension}, so its tags will be errors")
    return False


def _fact_cache(config: AnsibleConfig) -> FactCacheSettings | None:
    kind, folder = config.value("CACHE_PLUGIN").rpartition(".")[2], config.path_of("CACHE_PLUGIN_CONNECTION")
    if kind in _FILE_CACHES and folder:
        prefix = config.value("CACHE_PLUGIN_PREFIX") or ""
        return FactCacheSettings(folder.absolute(), prefix, config.value("CACHE_PLUGIN_TIMEOUT"))
    if kind != "memory":
        remedy = "use jsonfile, with a folder as fact_caching_connection"
        config.warn("CACHE_PLUGIN", f"{config.as_written('CACHE_PLUGIN')} keeps no facts between runs; {remedy}")
    return None


def _ignored_inventories(config: AnsibleConfig) -> tuple[re.Pattern[str], ...]:
    endings = (re.escape(ending) + "$" for ending in config.value("INVENTORY_IGNORE_EXTS"))
    try:
        return tuple(map(re.compile, [*endings, *config.value("INVENTORY_IGNORE_PATTERNS")]))
    except re.error as error:
        message = f"{error.pattern!r} is not a regular expression: {error.msg}"
        raise InputError(message, config.origin("INVENTORY_IGNORE_PATTERNS")) from None


def _ssh_args(config: AnsibleConfig) -> str:
    provider = config.value("ssh.pkcs11_provider")
    words = ["-o", f"PKCS11Provider={provider}"] if provider else []
    return f"{config.value('ssh.ssh_args') or ''} {shlex.join(words)}".strip()
