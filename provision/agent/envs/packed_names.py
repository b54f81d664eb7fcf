"""The names under which a snapshot file holds packages. Each says what it is, so two files' packages can be mixed."""

from provision.agent.envs.model import CapturedClone, CondaPackage, PipPackage


def pip_key(package: PipPackage) -> str:
    return f"{package.name}-{package.version}-{package.digest}{package.data_digest[:8]}"


def installed_name(package: PipPackage) -> str:
    return f"pip/{pip_key(package)}.zip"


def wheel_name(package: PipPackage) -> str:
    return f"pip/{pip_key(package)}.whl"


def conda_name(package: CondaPackage, ending: str) -> str:
    return f"conda/{'-'.join(package[:3])}{ending}"


def repacked_name(package: CondaPackage) -> str:
    """Made from an extracted package, so it has another hash than the channel's archive."""
    return f"conda/repacked/{'-'.join(package[:3])}-{package.sha256 or package.md5}.conda"


def commits_name(clone: CapturedClone) -> str:
    return f"git/{clone.commit}.pack"


def shallow_name(clone: CapturedClone) -> str:
    return f"git/{clone.commit}.shallow"
