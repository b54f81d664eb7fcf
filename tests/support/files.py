"""Writing a project's files, and archives."""

import io
import tarfile


def write_files(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, "utf-8")
        (root / name).chmod(0o755 if text.startswith("#!") else 0o644)


def tar(path, *members):
    """Each member is a name with its bytes, or with a type and a link's target."""
    with tarfile.open(path, "w") as archive:
        for name, *rest in members:
            info, data = tarfile.TarInfo(name), rest[0] if len(rest) == 1 else b""
            info.size, info.mode = len(data), 0o6755
            if len(rest) == 2:
                info.type, info.linkname = rest
            archive.addfile(info, io.BytesIO(data))
    return path
