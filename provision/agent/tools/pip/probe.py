"""Runs as a script in the Python that pip serves, and says which requirements its installed packages don't meet.

Only that Python knows its own path and markers, and its pip brings the library that compares versions. This is
several times quicker than starting pip, and writes nothing.
"""

import glob
import importlib
import importlib.util
import json
import os
import re
import sys
from typing import Any, Dict, List, Optional, Set, Tuple
from urllib.parse import unquote, urlsplit

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_NOT_SOURCE = re.compile(r"\..*|__pycache__|build|dist|.*\.egg-info")


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _text(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


class Distribution:
    def __init__(self, info: str) -> None:
        self.info = info
        text = _text(os.path.join(info, "METADATA")) or _text(os.path.join(info, "PKG-INFO")) or _text(info)
        self._head = text.partition("\n\n")[0]
        self.name, self.version = canonical("".join(self.values("Name")[:1])), "".join(self.values("Version")[:1])
        try:
            self.origin = json.loads(_text(os.path.join(info, "direct_url.json")) or "{}")
        except ValueError:
            self.origin = {}
        url = self.origin.get("url", "")
        is_local = url.startswith("file:") and "vcs_info" not in self.origin
        self.path = os.path.realpath(unquote(urlsplit(url).path)) if is_local else ""
        self.editable = bool(self.origin.get("dir_info", {}).get("editable"))

    def values(self, field: str) -> List[str]:
        return [value.strip() for value in re.findall(f"(?m)^{field}:(.*)", self._head)]

    def requirements(self) -> List[str]:
        found, condition = self.values("Requires-Dist"), ""
        for line in [] if found else filter(None, _text(os.path.join(self.info, "requires.txt")).splitlines()):
            if line.startswith("["):
                extra, _, marker = line.strip("[]").partition(":")
                condition = " and ".join(filter(None, [extra and f'extra == "{extra}"', marker and f"({marker})"]))
            else:
                found.append(f"{line}; {condition}" if condition else line)
        return found


def distributions() -> Dict[str, Distribution]:
    found: Dict[str, Distribution] = {}
    projects = {}
    for folder in sys.path:
        for name in sorted(os.listdir(folder)) if os.path.isdir(folder) and os.access(folder, os.R_OK) else []:
            if name.endswith(".egg-link"):
                base, _, up = _text(os.path.join(folder, name)).partition("\n")
                projects[os.path.realpath(base)] = os.path.realpath(os.path.join(base, up.strip()))
            elif name.endswith((".dist-info", ".egg-info")):
                distribution = Distribution(os.path.join(folder, name))
                if os.path.realpath(folder) in projects:
                    distribution.path, distribution.editable = projects[os.path.realpath(folder)], True
                found.setdefault(distribution.name, distribution)
    return found


def _last_change(path: str) -> float:
    latest = os.stat(path).st_ctime if os.path.isfile(path) else 0.0
    for folder, inner, names in os.walk(path):
        inner[:] = [name for name in inner if not _NOT_SOURCE.fullmatch(name)]
        latest = max([latest, *(os.lstat(os.path.join(folder, name)).st_ctime for name in names)])
    return latest


def bundled_wheels() -> List[str]:
    """Those that come with the interpreter, and so with a new venv."""
    import sysconfig

    ensurepip: Any = importlib.import_module("ensurepip") if importlib.util.find_spec("ensurepip") else None
    folders = [sysconfig.get_config_var("WHEEL_PKG_DIR") or getattr(ensurepip, "_WHEEL_DIR", "")]
    folders += [os.path.join(folder, "_bundled") for folder in getattr(ensurepip, "__path__", [])]
    return [path for folder in folders if folder for path in sorted(glob.glob(f"{glob.escape(folder)}/*.whl"))]


def _bundled_pip() -> str:
    """For an env without pip, as uv makes them: the interpreter's wheel of it, which can be imported and run."""
    wheels = [path for path in bundled_wheels() if os.path.basename(path).startswith("pip-")][-1:]
    sys.path += wheels
    return "".join(wheels)


class RequirementChecker:
    def __init__(self, with_dependencies: bool) -> None:
        self.installed = distributions()
        self.borrowed = None if importlib.util.find_spec("pip") else _bundled_pip()
        self._with_dependencies = with_dependencies
        self._seen: Set[Tuple[str, str]] = set()
        self.stale = False  # a project changed since it was installed

    def _parse(self, text: str) -> Any:
        return importlib.import_module("pip._vendor.packaging.requirements").Requirement(text)

    def find(self, item: Dict[str, Any]) -> Optional[Distribution]:
        if item["path"]:
            return next((found for found in self.installed.values() if found.path == item["path"]), None)
        if not item["url"]:
            return self.installed.get(canonical(self._parse(item["requirement"]).name))
        url, _, fragment = item["url"].partition("#")
        for found in self.installed.values():
            origin, commit = found.origin, found.origin.get("vcs_info", {}).get("commit_id")
            is_pinned = url == (
                f"{origin['vcs_info']['vcs']}+{origin['url']}@{commit}" if commit else origin.get("url")
            )
            if is_pinned and origin.get("subdirectory", "") == "".join(re.findall("subdirectory=([^&]*)", fragment)):
                return found
        return None

    def is_met(self, item: Dict[str, Any]) -> bool:
        found = self.find(item)
        if item["requirement"]:
            return bool(item["constrains"] and found is None) or self._meets(item["requirement"], "")
        if found is None or found.editable != item["editable"] or (item["path"] and not os.path.exists(item["path"])):
            return False
        sources = [os.path.join(item["path"], name) for name in _PROJECT_FILES] if found.editable else [item["path"]]
        installed_at = _last_change(found.info)
        if item["path"] and max(map(_last_change, sources)) > installed_at:
            self.stale |= os.path.isdir(item["path"])
            return False
        return self._has_dependencies(found, item["extras"])

    def _meets(self, text: str, extra: str) -> bool:
        requirement = self._parse(text)
        if requirement.marker and not requirement.marker.evaluate({"extra": extra}):
            return True
        found = self.installed.get(canonical(requirement.name))
        if found is None or (requirement.specifier and not requirement.specifier.contains(found.version, True)):
            return False
        return self._has_dependencies(found, requirement.extras)

    def _has_dependencies(self, found: Distribution, extras: List[str]) -> bool:
        declared = {canonical(extra): extra for extra in found.values("Provides-Extra")}
        wanted = ["", *(declared.get(canonical(extra), extra) for extra in extras)]
        for extra in wanted if self._with_dependencies else []:
            if (found.name, extra) not in self._seen:
                self._seen.add((found.name, extra))
                if not all(self._meets(text, extra) for text in found.requirements()):
                    return False
        return True


def answer(question: Dict[str, Any]) -> Dict[str, Any]:
    checker, met, present = RequirementChecker(question["with_dependencies"]), True, []
    for item in question["items"]:
        try:
            found = checker.find(item)
            present += [found.name] if found else []
            met &= checker.is_met(item)
        except (ValueError, OSError):  # pip will say what is wrong with it
            met = False
        except ImportError:  # there is no pip to compare versions with
            met = False
            name = canonical(re.split(r"[^\w.-]", item["requirement"])[0])
            present += [name] if name in checker.installed and name not in present else []
    state = {name: [found.version, found.origin] for name, found in checker.installed.items()}
    return {"met": met, "stale": checker.stale, "present": present, "installed": state, "borrowed": checker.borrowed}


if __name__ == "__main__":
    sys.stdout.write("\n" + json.dumps(bundled_wheels() if "wheels" in sys.argv else answer(json.load(sys.stdin))))
