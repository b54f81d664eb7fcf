"""Words for what a new version changes, and for what the doctor finds in it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


def package_diff(differences: list[dict[str, Any]]) -> str:
    """Two versions always differ in some files that hold their paths, so files are left out."""
    shown = [one for one in differences if one["kind"] in ("python", "package", "clone") and not one["group"]]
    lines = [f"{one['kind']} {one['name']} {one['change']}: {one['detail']}" for one in shown]
    return "\n".join(lines) or "No package differs from the version in use."


def doctor_findings(findings: list[dict[str, Any]]) -> str:
    lines = [f"{one['kind']}: {one['cause']}\n  fix: {one['fix']}" for one in findings]
    return "\n".join(lines) or "No findings."


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"package_diff": package_diff, "doctor_findings": doctor_findings}
