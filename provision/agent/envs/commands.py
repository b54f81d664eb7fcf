"""The commands that we tell people to run on an env. They are only shown, and every value in them is quoted."""

import os
import re
import shlex

from provision.agent.envs.model import ARCHIVE, EDITABLE, FOLDER, VCS, CondaPackage, PipPackage, Snapshot
from provision.agent.system.redact import without_marks


class EnvCommands:
    def __init__(self, snapshot: Snapshot, name: str = "", conda: str = "conda") -> None:
        """`name` is the path by which people know the env, and `conda` the program that they have."""
        self._name, self._conda = name or snapshot.prefix, shlex.quote(os.path.basename(conda))
        self._python = shlex.quote(f"{self._name}/bin/python")
        self._conda_builds = {package[:3] for package in snapshot.conda}
        has_pip = "pip" in {package.name for package in snapshot.pip} | {package.name for package in snapshot.conda}
        self._uses_uv = not has_pip and any(package.installer == "uv" for package in snapshot.pip)

    def pip(self, verb: str, *words: str) -> str:
        quoted = " ".join(map(shlex.quote, words))
        if self._uses_uv:
            return f"uv pip {verb} --python {self._python} {quoted}"
        return f"{self._python} -m pip {verb} {quoted}"

    def pip_uninstall(self, name: str) -> str:
        return self.pip("uninstall", *[] if self._uses_uv else ["-y"], name)

    def pip_reinstall(self, package: PipPackage) -> str:
        """That very version, from where it came, and nothing else."""
        return self.pip(
            "install", "--force-reinstall", "--no-deps", *["-e"] * (package.origin == EDITABLE), source_of(package)
        )

    def pip_rebuild(self, package: PipPackage) -> str:
        """From its sources, against what the env has now."""
        source = ["-e"] if package.origin == EDITABLE else ["--no-binary", package.name]
        options = ["--force-reinstall", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
        return self.pip("install", *options, *source, source_of(package))

    def conda(self, verb: str, *words: str) -> str:
        return " ".join([self._conda, verb, "-p", *map(shlex.quote, [self._name, *words])])

    def conda_reinstall(self, *packages: CondaPackage) -> str:
        """Those very builds. With --force-reinstall, micromamba keeps the present version whatever it is asked for."""
        there = [package for package in packages if package[:3] in self._conda_builds]
        other = [package for package in packages if package not in there]
        channels = [word for name in dict.fromkeys(map(_channel_of, other)) if name for word in ("-c", name)]
        steps = ((channels, other), (["--force-reinstall"], there))
        return " && ".join(
            self.conda("install", *flags, *("=".join(one[:3]) for one in some)) for flags, some in steps if some
        )

    def bisect(self, revision: str, check: str) -> str:
        """Without a revision, the reader has to name a state that worked."""
        good = shlex.quote(f"{self._name}@{revision}") if revision else "GOOD"
        command = f"provision env bisect {good} {shlex.quote(self._name)} --check-with {shlex.quote(check)}"
        return command if revision else f"{command}  # GOOD is a snapshot, a copy that works, or PREFIX@DATE"


def _channel_of(package: CondaPackage) -> str:
    """conda's history has no URL, only the channel with its platform's folder."""
    folder = os.path.dirname(package.url) if "://" in package.url else package.channel
    return without_marks(re.sub(r"/(noarch|(linux|osx)-\w+)$", "", folder)).lstrip("-")


def source_of(package: PipPackage) -> str:
    """As pip takes it."""
    inner = f"#subdirectory={package.subdirectory}" * bool(package.subdirectory)
    if package.origin == VCS:
        return f"git+{package.url}@{package.revision}{inner}"
    if package.origin in (ARCHIVE, FOLDER, EDITABLE):
        return package.url + inner
    return f"{package.name}=={package.version}"
