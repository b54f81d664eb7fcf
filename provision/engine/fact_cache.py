"""Facts that are kept between runs, under `fact_caching`: one JSON file for each target."""

from __future__ import annotations

import contextlib
import json
import os
import time
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from provision.agent.protocol import plain_result
from provision.errors import ProvisionError
from provision.source.output_files import save
from provision.source.run_settings import FactCacheSettings
from provision.source.yaml_reader import SourceWarning

FORMAT = 1


class FactCache:
    def __init__(self, settings: FactCacheSettings) -> None:
        # Apart from Ansible's own files, whose format varies, and from other users': the setting is often /tmp/NAME.
        self._settings, self._folder = settings, settings.folder / f".provision-{os.geteuid()}"

    def _file(self, target: str) -> Path:
        return self._folder / quote(f"{self._settings.prefix}{target}.json", safe="@", errors="surrogateescape")

    def _require_private_folder(self) -> None:
        folder = self._folder.lstat()
        if folder.st_uid != os.geteuid() or folder.st_mode & 0o077 or self._folder.is_symlink():
            raise ProvisionError(f"{self._folder} is not a folder that only you can use; remove it")

    def read(self, target: str) -> dict[str, Any]:
        """Empty if nothing usable is kept."""
        with contextlib.suppress(OSError, ValueError, RecursionError, ProvisionError):
            self._require_private_folder()
            with open(self._file(target), "rb") as file:
                found = os.fstat(file.fileno())
                is_fresh = not self._settings.seconds or time.time() - found.st_mtime <= self._settings.seconds
                if is_fresh and found.st_uid == os.geteuid():
                    kept = plain_result(json.load(file))
                    return plain_result(kept.get("facts")) if kept.get("format") == FORMAT else {}
        return {}

    def write(self, target: str, facts: Mapping[str, Any]) -> None:
        try:
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            self._require_private_folder()
            save(
                str(self._file(target)),
                json.dumps({"format": FORMAT, "facts": facts}, default=str, skipkeys=True).encode(),
            )
        except (OSError, ProvisionError) as error:
            cause = f"can't make {self._folder}: {error.strerror}" if isinstance(error, OSError) else error
            warnings.warn(SourceWarning(f"fact_caching: facts are not kept: {cause}"), stacklevel=1)
