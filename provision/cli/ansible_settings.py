"""Every setting of Ansible, by the name that `ansible-config list` gives it: honoured, refused, or without effect.

The settings of the ssh, local, sh and sudo plug-ins have the plug-in's name in front.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from provision.agent.fields import BOOL, INT, TEXT, Choice, Kind, ListOf

NAMES = ListOf(TEXT, commas=True)


class Setting(NamedTuple):
    """Of several keys or variables, the last that is set counts. Any variable outranks the file."""

    keys: str  # `key` in [defaults], or `section.key`
    variables: str  # without ANSIBLE_
    kind: Kind[Any] = TEXT
    default: Any = None


class Refusal(NamedTuple):
    setting: Setting
    allowed: tuple[Any, ...]  # beside the default
    remedy: str


HONOURED: Mapping[str, Setting] = {
    # Where things are.
    "ANSIBLE_HOME": Setting("home", "HOME"),
    "DEFAULT_HOST_LIST": Setting("inventory", "INVENTORY"),
    "DEFAULT_ROLES_PATH": Setting("roles_path", "ROLES_PATH"),
    "COLLECTIONS_PATHS": Setting("collections_paths collections_path", "COLLECTIONS_PATHS COLLECTIONS_PATH"),
    "COLLECTIONS_SCAN_SYS_PATH": Setting("collections_scan_sys_path", "COLLECTIONS_SCAN_SYS_PATH", BOOL, True),
    "DEFAULT_MODULE_PATH": Setting("library", "LIBRARY"),
    "DEFAULT_MODULE_UTILS_PATH": Setting("module_utils", "MODULE_UTILS"),
    "DEFAULT_ACTION_PLUGIN_PATH": Setting("action_plugins", "ACTION_PLUGINS"),
    "DEFAULT_FILTER_PLUGIN_PATH": Setting("filter_plugins", "FILTER_PLUGINS"),
    "DEFAULT_LOOKUP_PLUGIN_PATH": Setting("lookup_plugins", "LOOKUP_PLUGINS"),
    "DEFAULT_TEST_PLUGIN_PATH": Setting("test_plugins", "TEST_PLUGINS"),
    # Plays and tasks.
    "ANY_ERRORS_FATAL": Setting("any_errors_fatal", "ANY_ERRORS_FATAL", BOOL, False),
    "DEFAULT_EXECUTABLE": Setting("executable", "EXECUTABLE", TEXT, "/bin/sh"),
    "DEFAULT_FORCE_HANDLERS": Setting("force_handlers", "FORCE_HANDLERS", BOOL, False),
    "DEFAULT_FORKS": Setting("forks", "FORKS", INT),
    "DEFAULT_NO_LOG": Setting("no_log", "NO_LOG", BOOL, False),
    "DEFAULT_POLL_INTERVAL": Setting("poll_interval", "POLL_INTERVAL", INT, 15),
    "DEFAULT_STRATEGY": Setting("strategy", "STRATEGY", TEXT, "linear"),
    "DEFAULT_VERBOSITY": Setting("verbosity", "VERBOSITY", INT, 0),
    "DIFF_ALWAYS": Setting("diff.always", "DIFF_ALWAYS", BOOL, False),
    "ERROR_ON_MISSING_HANDLER": Setting("error_on_missing_handler", "ERROR_ON_MISSING_HANDLER", BOOL, True),
    "TAGS_RUN": Setting("tags.run", "RUN_TAGS", NAMES, []),
    "TAGS_SKIP": Setting("tags.skip", "SKIP_TAGS", NAMES, []),
    "TASK_TIMEOUT": Setting("task_timeout", "TASK_TIMEOUT", INT, 0),
    # Variables, facts and templates.
    "CACHE_PLUGIN": Setting("fact_caching", "CACHE_PLUGIN", TEXT, "memory"),
    "CACHE_PLUGIN_CONNECTION": Setting("fact_caching_connection", "CACHE_PLUGIN_CONNECTION"),
    "CACHE_PLUGIN_PREFIX": Setting("fact_caching_prefix", "CACHE_PLUGIN_PREFIX"),
    "CACHE_PLUGIN_TIMEOUT": Setting("fact_caching_timeout", "CACHE_PLUGIN_TIMEOUT", INT, 86400),
    "DEFAULT_GATHERING": Setting("gathering", "GATHERING", Choice("implicit", "smart", "explicit"), "implicit"),
    "DEFAULT_HASH_BEHAVIOUR": Setting("hash_behaviour", "HASH_BEHAVIOUR", Choice("replace", "merge"), "replace"),
    "DEFAULT_JINJA2_EXTENSIONS": Setting("jinja2_extensions", "JINJA2_EXTENSIONS", NAMES, []),
    "DEFAULT_MANAGED_STR": Setting("ansible_managed", "ANSIBLE_MANAGED", TEXT, "Ansible managed"),
    "DEFAULT_PRIVATE_ROLE_VARS": Setting("private_role_vars", "PRIVATE_ROLE_VARS", BOOL, False),
    "INJECT_FACTS_AS_VARS": Setting("inject_facts_as_vars", "INJECT_FACT_VARS", BOOL, True),
    # Inventories.
    "INVENTORY_IGNORE_EXTS": Setting(
        "inventory_ignore_extensions inventory.ignore_extensions", "INVENTORY_IGNORE", NAMES, []
    ),
    "INVENTORY_IGNORE_PATTERNS": Setting(
        "inventory_ignore_patterns inventory.ignore_patterns", "INVENTORY_IGNORE_REGEX", NAMES, []
    ),
    "TRANSFORM_INVALID_GROUP_CHARS": Setting("force_valid_group_names", "TRANSFORM_INVALID_GROUP_CHARS", TEXT, "never"),
    "YAML_FILENAME_EXTENSIONS": Setting(
        "yaml_valid_extensions", "YAML_FILENAME_EXT", NAMES, [".yml", ".yaml", ".json"]
    ),
    # Vaults.
    "DEFAULT_ASK_VAULT_PASS": Setting("ask_vault_pass", "ASK_VAULT_PASS", BOOL, False),
    "DEFAULT_VAULT_IDENTITY_LIST": Setting("vault_identity_list", "VAULT_IDENTITY_LIST", NAMES, []),
    "DEFAULT_VAULT_PASSWORD_FILE": Setting("vault_password_file", "VAULT_PASSWORD_FILE"),
    # Logging in.
    "CONNECTION_PASSWORD_FILE": Setting("connection_password_file", "CONNECTION_PASSWORD_FILE"),
    "DEFAULT_ASK_PASS": Setting("ask_pass", "ASK_PASS", BOOL, False),
    "DEFAULT_PRIVATE_KEY_FILE": Setting("private_key_file", "PRIVATE_KEY_FILE"),
    "DEFAULT_REMOTE_PORT": Setting("remote_port", "REMOTE_PORT", INT),
    "DEFAULT_REMOTE_USER": Setting("remote_user", "REMOTE_USER"),
    "DEFAULT_TIMEOUT": Setting("timeout ssh_connection.timeout", "TIMEOUT SSH_TIMEOUT", INT),
    "DEFAULT_TRANSPORT": Setting("transport", "TRANSPORT", TEXT, "ssh"),
    "INTERPRETER_PYTHON": Setting("interpreter_python", "PYTHON_INTERPRETER", TEXT, "auto"),
    "ssh.pkcs11_provider": Setting("ssh_connection.pkcs11_provider", "PKCS11_PROVIDER"),
    "ssh.ssh_args": Setting("ssh_connection.ssh_args", "SSH_ARGS"),
    "ssh.ssh_common_args": Setting("ssh_connection.ssh_common_args", "SSH_COMMON_ARGS"),
    "ssh.ssh_extra_args": Setting("ssh_connection.ssh_extra_args", "SSH_EXTRA_ARGS"),
    # sudo.
    "BECOME_PASSWORD_FILE": Setting("become_password_file", "BECOME_PASSWORD_FILE"),
    "DEFAULT_BECOME": Setting("privilege_escalation.become", "BECOME", BOOL, False),
    "DEFAULT_BECOME_ASK_PASS": Setting("privilege_escalation.become_ask_pass", "BECOME_ASK_PASS", BOOL, False),
    "DEFAULT_BECOME_EXE": Setting(
        "privilege_escalation.become_exe sudo_become_plugin.executable", "BECOME_EXE SUDO_EXE"
    ),
    "DEFAULT_BECOME_FLAGS": Setting(
        "privilege_escalation.become_flags sudo_become_plugin.flags", "BECOME_FLAGS SUDO_FLAGS"
    ),
    "DEFAULT_BECOME_USER": Setting("privilege_escalation.become_user sudo_become_plugin.user", "BECOME_USER SUDO_USER"),
    "sudo.become_pass": Setting("sudo_become_plugin.password", "BECOME_PASS SUDO_PASS"),
}

_INVENTORY_FIRST = ["all_inventory", "groups_inventory", "all_plugins_inventory", "all_plugins_play"]

# By what each stops: reading a playbook, a task that uses sudo, or a login over SSH.
REFUSED: Mapping[str, Mapping[str, Refusal]] = {
    "run": {
        "FACTS_MODULES": Refusal(
            Setting("facts_modules", "FACTS_MODULES", NAMES, ["smart"]),
            (["setup"], ["ansible.builtin.setup"], ["ansible.legacy.setup"]),
            "call the other modules in tasks",
        ),
        "PLAYBOOK_VARS_ROOT": Refusal(
            Setting("playbook_vars_root", "PLAYBOOK_VARS_ROOT", TEXT, "top"),
            (),
            "keep group_vars and host_vars beside the inventory",
        ),
        "PLUGIN_FILTERS_CFG": Refusal(Setting("plugin_filters_cfg", ""), (), "check the modules with a linter"),
        "VARIABLE_PLUGINS_ENABLED": Refusal(
            Setting("vars_plugins_enabled", "VARS_ENABLED", NAMES, ["host_group_vars"]),
            (["ansible.builtin.host_group_vars"],),
            "put the variables in group_vars, host_vars or a vault",
        ),
        "VARIABLE_PRECEDENCE": Refusal(
            Setting(
                "precedence",
                "PRECEDENCE",
                NAMES,
                [*_INVENTORY_FIRST, "groups_plugins_inventory", "groups_plugins_play"],
            ),
            (),
            "rank groups with ansible_group_priority",
        ),
    },
    "sudo": {
        "sudo.sudo_chdir": Refusal(Setting("sudo_become_plugin.chdir", "SUDO_CHDIR"), (), "give commands a `chdir`"),
    },
    "sudo by default": {
        "DEFAULT_BECOME_METHOD": Refusal(
            Setting("privilege_escalation.become_method", "BECOME_METHOD", TEXT, "sudo"),
            ("ansible.builtin.sudo",),
            "use sudo",
        ),
    },
    "ssh": {
        "ssh.private_key": Refusal(Setting("", "PRIVATE_KEY"), (), "add the key to ssh-agent"),
        "ssh.ssh_executable": Refusal(
            Setting("ssh_connection.ssh_executable", "SSH_EXECUTABLE", TEXT, "ssh"),
            ("/usr/bin/ssh", "/bin/ssh"),
            "put the ssh to use first on PATH",
        ),
    },
}
# Honoured as far as it is empty: a plug-in in one of its folders would set variables, and is refused.
VARS_PLUGINS = {"DEFAULT_VARS_PLUGIN_PATH": Setting("vars_plugins", "VARS_PLUGINS")}

# Globs, by the reason.
WITHOUT_EFFECT: Mapping[str, str] = {
    "output and logs": """
        *_WARNING *_WARNINGS AGNOSTIC_BECOME_PROMPT ANSIBLE_COW_* ANSIBLE_FORCE_COLOR ANSIBLE_NOCOLOR ANSIBLE_NOCOWS
        CALLBACKS_ENABLED COLOR_* DEFAULT_CALLBACK_PLUGIN_PATH DEFAULT_DEBUG DEFAULT_LOAD_CALLBACK_PLUGINS DEFAULT_LOG_*
        DEFAULT_NO_TARGET_SYSLOG DEFAULT_STDOUT_CALLBACK DEFAULT_SYSLOG_FACILITY DIFF_CONTEXT DISPLAY_* LOG_VERBOSITY
        MAX_FILE_SIZE_FOR_DIFF RETRY_FILES_* SHOW_CUSTOM_STATS TARGET_LOG_INFO VERBOSE_TO_STDERR ssh.verbosity
    """,
    "speed, and how Ansible itself works": """
        _* *PIPELINING *.pipelining ANSIBLE_CONNECTION_PATH BECOME_ALLOW_SAME_USER CONFIG_FILE COVERAGE_*
        DEFAULT_INTERNAL_POLL_INTERVAL DEFAULT_KEEP_REMOTE_FILES DEFAULT_LOCAL_TMP DEFAULT_MODULE_COMPRESSION
        DEFAULT_SELINUX_SPECIAL_FS ENABLE_TASK_DEBUGGER INTERPRETER_PYTHON_FALLBACK MODULE_IGNORE_EXTS
        OLD_PLUGIN_CACHE_CLEARING PARAMIKO_LOOK_FOR_KEYS PYTHON_MODULE_RLIMIT_NOFILE RUN_VARS_PLUGINS SSH_AGENT*
        TASK_DEBUGGER_IGNORE_ERRORS USE_PERSISTENT_CONNECTIONS WORKER_* local.become_* sh.admin_users sh.async_dir
        sh.common_remote_group sh.remote_tmp sh.system_tmpdirs sh.world_readable_temp ssh.control_path*
        ssh.password_mechanism ssh.private_key_passphrase ssh.reconnection_retries ssh.scp_* ssh.sftp_*
        ssh.ssh_transfer_method ssh.sshpass_prompt ssh.use_tty
    """,
    "Ansible's other commands": """
        DEFAULT_MODULE_ARGS DEFAULT_MODULE_NAME DEFAULT_VAULT_ENCRYPT_IDENTITY DEFAULT_VAULT_IDENTITY DOCSITE_ROOT_URL
        DOC_FRAGMENT_PLUGIN_PATH EDITOR GALAXY_* INVENTORY_EXPORT PAGER PLAYBOOK_DIR VAULT_ENCRYPT_SALT
    """,
    "plug-ins and kinds of target that are refused where they are named": """
        BECOME_PLUGIN_PATH CONNECTION_FACTS_MODULES DEFAULT_CACHE_PLUGIN_PATH DEFAULT_CLICONF_PLUGIN_PATH
        DEFAULT_CONNECTION_PLUGIN_PATH DEFAULT_HTTPAPI_PLUGIN_PATH DEFAULT_INVENTORY_PLUGIN_PATH
        DEFAULT_LIBVIRT_LXC_NOSECLABEL DEFAULT_NETCONF_PLUGIN_PATH DEFAULT_STRATEGY_PLUGIN_PATH
        DEFAULT_TERMINAL_PLUGIN_PATH INVENTORY_ENABLED NETCONF_SSH_CONFIG NETWORK_GROUP_MODULES PERSISTENT_* WIN_*
    """,
    "whether doubtful input is an error or a warning": """
        ALLOW_BROKEN_CONDITIONALS ALLOW_EMBEDDED_TEMPLATES COLLECTIONS_ON_ANSIBLE_VERSION_MISMATCH
        DEFAULT_VAULT_ID_MATCH DUPLICATE_YAML_DICT_KEY HOST_PATTERN_MISMATCH INVALID_TASK_ATTRIBUTE_FAILED
        INVENTORY_*UNPARSED_IS_FAILED MODULE_STRICT_UTF8_RESPONSE VALIDATE_ACTION_GROUP_METADATA
    """,
    "what ansible-core 2.19 ignores too": """
        DEFAULT_ALLOW_UNSAFE_LOOKUPS DEFAULT_JINJA2_NATIVE DEFAULT_NULL_REPRESENTATION DEFAULT_SU
        DEFAULT_UNDEFINED_VAR_BEHAVIOR STRING_TYPE_FILTERS
    """,
    "host keys, which the user's ssh config decides": """
        HOST_KEY_CHECKING PARAMIKO_HOST_KEY_AUTO_ADD ssh.host_key_checking
    """,
}
