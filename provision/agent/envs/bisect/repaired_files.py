"""Keeps copies of files as they are in the mixture that passes, for the commands that put them into the real env."""

import os
import tempfile
from typing import List, Optional

from provision.agent.apply.actions import StepContext
from provision.agent.envs.clones import CLONES_FOLDER
from provision.agent.envs.layout import read_bytes
from provision.agent.envs.model import MAX_FILE_BYTES, Snapshot
from provision.agent.envs.path_rewriting import PathRewriter
from provision.agent.system.disk import make_state_folder


class RepairedFiles:
    def __init__(self, scratch_prefix: str, bad: Snapshot, context: StepContext) -> None:
        self._prefix, self._context, self._folder = scratch_prefix, context, ""
        places = {os.path.join(scratch_prefix, CLONES_FOLDER, clone.name): clone.path[1:] for clone in bad.clones}
        self._places = PathRewriter({**places, scratch_prefix: bad.prefix[1:]})

    def exists(self, path: str) -> bool:
        return os.path.lexists(os.path.join(self._prefix, path))

    def copy_of(self, path: str) -> Optional[str]:
        """Of a file, link or folder. None if it is too large, or holds the scratch path where that can't be changed."""
        files = self._files(os.path.join(self._prefix, path))
        if sum(os.lstat(file).st_size for file in files) > MAX_FILE_BYTES:
            return None
        contents = {file: self._places.rewrite(read_bytes(file), "/") for file in files if not os.path.islink(file)}
        if any(map(self._places.occur_in, contents.values())):
            return None
        for file in files:
            copy = os.path.join(self._kept_in(), os.path.relpath(file, self._prefix))
            os.makedirs(os.path.dirname(copy), exist_ok=True)
            if file in contents:
                with open(os.open(copy, os.O_WRONLY | os.O_CREAT, os.stat(file).st_mode & 0o777), "wb") as written:
                    written.write(contents[file])
            elif not os.path.lexists(copy):
                os.symlink(self._places.rewrite_text(os.readlink(file), "/"), copy)
        return os.path.join(self._kept_in(), path)

    def _files(self, path: str) -> List[str]:
        if os.path.islink(path) or not os.path.isdir(path):
            return [path]
        return [file for name in os.listdir(path) if name != "__pycache__" for file in self._files(f"{path}/{name}")]

    def _kept_in(self) -> str:
        if not self._folder:
            view = self._context.view
            parent = os.path.join(view.resolve(view.state_dir, to_write=True), "good-files")
            make_state_folder(parent)
            self._folder = tempfile.mkdtemp(prefix="", dir=parent)
        return self._folder
