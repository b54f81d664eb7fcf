"""A maintainer's key, and the two files that it vouches for: a release, and the script `join`."""

from __future__ import annotations

import stat
from collections.abc import Mapping

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from provision.agent.schedules.job_file import job_file
from provision.agent.schedules.schedule import dumps
from provision.agent.system.imports import closure
from provision.agent.system.typed_json import to_json
from provision.agent.team import stored
from provision.agent.team.manifest import Manifest
from provision.agent.team.release import FIRST_LINE, MANIFEST, PROJECT
from provision.agent.team.signature import EXPONENT, KEY_BITS
from provision.agent.team.trust import Trust
from provision.errors import ProvisionError
from provision.team.engine_archive import zipped
from provision.team.release_files import ProjectFile
from provision.transport import bundle

_JOIN = "provision.agent.member.join"
# The system's Pythons come first, since the one on PATH may be a teammate's.
_JOIN_START = b"""\
#!/bin/sh
# Sets up your account from the team's newest release, after a preview and a question. Try --help.
# The rest of this file is a zip archive of Python source; `unzip -l` lists it.
for python in /usr/bin/python3 /usr/libexec/platform-python python3 python; do
    if "$python" -I -S -c 'import sys, zlib; sys.exit(sys.version_info < (3, 6))' 2>/dev/null; then
        exec "$python" -I -S "$0" "$@"
    fi
done
echo "join needs Python 3.6 or newer; load its module, and try again" >&2
exit 1
"""


class SigningKey:
    def __init__(self, pem: bytes) -> None:
        """Makes a new one if `pem` is empty."""
        try:
            key = serialization.load_pem_private_key(pem, None) if pem else rsa.generate_private_key(EXPONENT, KEY_BITS)
        except (ValueError, TypeError):
            key = None
        if not isinstance(key, rsa.RSAPrivateKey) or key.key_size != KEY_BITS:
            raise ProvisionError("publishing/key.pem in your state folder is damaged; remove it, and add --new-key")
        self._key, self.public = key, f"{key.public_key().public_numbers().n:x}"
        form = (serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        self.pem = pem or key.private_bytes(*form)

    def signed(self, archive: bytes) -> bytes:
        signature = self._key.sign(FIRST_LINE + archive, padding.PKCS1v15(), hashes.SHA256())
        return FIRST_LINE + f"{self.public}\n{signature.hex()}\n".encode() + archive


def release_archive(manifest: Manifest, files: Mapping[str, ProjectFile]) -> bytes:
    members = [(f"{PROJECT}/{name}", file.mode, file.data) for name, file in files.items()]
    return zipped([(MANIFEST, stat.S_IFREG | 0o644, dumps(to_json(manifest))), *members])


def join_script(trust: Trust) -> bytes:
    code = bundle.pack(closure([bundle.IMPORTER, _JOIN]))
    return _JOIN_START + job_file(
        code, stored.encode(trust), _JOIN, "Joins a team. `plan` holds the maintainers' keys."
    )
