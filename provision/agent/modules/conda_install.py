import os
from typing import Any

from provision.agent.apply.new_folder import NewFolder, ScratchFile, is_unfinished, lock_new_folder, require_empty
from provision.agent.apply.programs import missing, run_tool
from provision.agent.content import Content
from provision.agent.failure import Failure
from provision.agent.fields import PATH, FileTransfer, Kind, optional, required
from provision.agent.filesystem import FILE, beside
from provision.agent.module import Module
from provision.agent.protocol import Result
from provision.agent.steps import Notice, StepGenerator, Steps
from provision.agent.tools.conda.locations import TOOLS, is_conda_env
from provision.agent.tools.conda.terms import awaits_acceptance, terms_message
from provision.agent.tools.http.checksums import CHECKSUM
from provision.agent.view import View


class _UrlOrPath(Kind[str]):
    name = "text"

    def parse(self, value: Any) -> str:
        return PATH.parse(value)

    def load(self, value: Any, view: View, transfer: FileTransfer) -> str:
        return str(value) if "://" in value else view.expand(value)


class CondaInstall(Module):
    """Install Miniforge or Miniconda in batch mode, which accepts its licence and edits no shell file.

    Example:
        - conda_install:
            prefix: ~/miniforge3
            installer: https://example.org/Miniforge3-Linux-x86_64.sh
            checksum: sha256:https://example.org/Miniforge3-Linux-x86_64.sh.sha256
    """

    prefix = required(PATH, "The folder to install in. If conda is there already, nothing happens.")
    installer = required(_UrlOrPath(), "The installer: a URL, or a path on the target.")
    checksum = optional(CHECKSUM, "ALGORITHM:DIGEST or ALGORITHM:URL. An installer with another checksum is not run.")

    def run(self, view: View) -> Steps:
        if not self._is_installed(view):
            require_empty(view, self.prefix, "a conda installation")
            yield from lock_new_folder(view, self.prefix)
        if self._is_installed(view):
            return self._result(view)
        prefix = view.resolve(self.prefix)
        content = yield from self._verified(view, os.path.dirname(prefix))
        # Installers insist on a name that ends in .sh, and warn that a PYTHONPATH breaks them.
        installer = ScratchFile(beside(prefix, "installer.sh"), content)
        with (yield from installer) as script, (yield from NewFolder(self.prefix)):
            argv = [view.which("bash") or "sh", script, "-b", "-f", "-p", prefix]
            yield from run_tool("the installer", argv, None, {"PYTHONPATH": ""}, {"prefix": prefix})
            if not self._result(view)["executable"]:
                raise Failure(f"the installer succeeded, but put none of {', '.join(TOOLS)} in {prefix}/bin")
        if awaits_acceptance(view, f"{prefix}/bin/conda"):
            yield Notice(terms_message(f"{prefix}/bin/conda"))
        return self._result(view)

    def _verified(self, view: View, folder: str) -> StepGenerator[Content]:
        # Here, since HTTP and TLS are slow to import, and most runs find conda installed.
        from provision.agent.tools.http.checksum_lists import resolve_checksum
        from provision.agent.tools.http.download import DEFAULT_OPTIONS, Download, NotDownloaded

        checksum = yield from resolve_checksum(self.checksum, self.installer, DEFAULT_OPTIONS)
        if "://" in self.installer:
            content = (yield from Download(self.installer, folder)).content or NotDownloaded(None)
        elif view.kind(self.installer) == FILE:
            content = view.content(self.installer)
        else:
            raise (yield from missing(f"there is no installer {self.installer} on the target", "bash", self.installer))
        if checksum and not isinstance(content, NotDownloaded):
            checksum.require(content, self.installer)
        return content

    def _result(self, view: View) -> Result:
        prefix = view.resolve(self.prefix)
        programs = (view.which(os.path.join(prefix, "bin", tool)) for tool in TOOLS)
        return {"prefix": prefix, "executable": next(filter(None, programs), None)}

    def _is_installed(self, view: View) -> bool:
        is_whole = is_conda_env(view, self.prefix) and not is_unfinished(view, self.prefix)
        return is_whole and bool(self._result(view)["executable"])
