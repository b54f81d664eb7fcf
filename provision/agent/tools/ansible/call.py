"""The action that runs a module written for Ansible."""

import os
from typing import Any, Dict, Mapping

from provision.agent.apply.actions import Action, EndOfPreview, PreviewContext, StepContext
from provision.agent.content import Content
from provision.agent.fields import FileTransfer
from provision.agent.protocol import Result
from provision.agent.system.process import run_process
from provision.agent.tools.ansible.launch import launch
from provision.agent.tools.ansible.program import Program, install
from provision.agent.tools.ansible.results import diffs_of, refuses_arguments, result_of

_SPECIAL_FILESYSTEMS = ["fuse", "nfs", "vboxsf", "ramfs", "9p", "vfat"]  # whose SELinux label is that of the mount


class CallModule(Action[Result]):
    """Undo lists the call, unless the module reports that it changed nothing."""

    def __init__(
        self, program: Program, arguments: Dict[str, Any], uploads: Mapping[str, Content], transfer: FileTransfer
    ) -> None:
        """`uploads` are the controller's files, by the argument that gets their path on the target."""
        self._program, self._arguments, self._uploads, self._transfer = program, arguments, uploads, transfer

    def preview(self, context: PreviewContext) -> Result:
        name = self._program.name
        if not self._program.previews:
            raise EndOfPreview(name, {"changed": False, "skipped": True, "msg": f"{name} does not support check mode"})
        result = self._call(context, is_check=True)
        context.has_missed_changes = context.follows_changes
        if result["failed"] and context.follows_changes and not refuses_arguments(result):
            context.report.warnings.append(
                f"{name} can't see what the earlier tasks would change, and without that it fails: {result['msg']}"
            )
            raise EndOfPreview(name)
        if not result["failed"] and (result["changed"] or result.get("skipped") is True or context.follows_changes):
            raise EndOfPreview(name, result)
        return result

    def apply(self, context: StepContext) -> Result:
        context.before_command()
        is_unchanged = False
        try:
            result = self._call(context, is_check=False)
            is_unchanged = not result["changed"] and not result["failed"]
        finally:
            if not is_unchanged:
                context.recorder.running(self._program.name)
        if result["changed"]:
            context.report.add("run", self._program.name)
        return result

    def _call(self, context: StepContext, is_check: bool) -> Result:
        view, report = context.view, context.report
        root = os.path.join(context.scratch.folder(view), "modules")
        install(self._program.parts, root, self._transfer)
        with context.scratch.subfolder(view) as folder:
            arguments = {**self._arguments, **self._upload(folder), **self._settings(context, is_check, folder)}
            argv, stdin = launch(self._program, arguments, root, folder, view)
            ran = run_process(argv, view.folder, {**view.environment, "PWD": view.folder}, stdin, context.heartbeat)
        result = result_of(self._program.name, ran)
        report.warnings += result.pop("warnings")
        for subject, text in diffs_of(result, report) if result["changed"] else ():
            report.add("update", subject, diff=text)
        return result

    def _upload(self, folder: str) -> Dict[str, str]:
        paths = {name: os.path.join(folder, f"upload-{name}") for name in self._uploads}
        for name, path in paths.items():
            with open(path, "wb") as file:
                file.writelines(self._uploads[name].chunks())
        return paths

    def _settings(self, context: StepContext, is_check: bool, folder: str) -> Dict[str, Any]:
        settings = {
            "check_mode": is_check,
            "diff": context.report.wants_diff,
            "no_log": context.recorder.is_hidden,
            "debug": False,
            "verbosity": 0,
            "version": self._program.ansible_version,
            "module_name": self._program.called,
            "syslog_facility": "LOG_USER",
            "selinux_special_fs": _SPECIAL_FILESYSTEMS,
            "shell_executable": "/bin/sh",
            "keep_remote_files": False,
            "tmpdir": folder + "/",
            "remote_tmp": folder,
        }
        return {f"_ansible_{name}": value for name, value in settings.items()}
