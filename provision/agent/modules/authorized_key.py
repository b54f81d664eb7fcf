import os
import pwd
import re
from typing import List, NamedTuple, Optional, Tuple

from provision.agent import steps
from provision.agent.failure import Failure
from provision.agent.fields import BOOL, PATH, TEXT, Choice, default, optional, required
from provision.agent.modes import Mode
from provision.agent.module import Module
from provision.agent.modules._shared.files import describe
from provision.agent.steps import Attrs, StepGenerator, Steps
from provision.agent.system.lines import Lines
from provision.agent.view import View, user_name

_QUOTED = r'"(?:\\.|[^"\\])*"'
_KEY = re.compile(
    rf'\s*(?:(?!#)((?:{_QUOTED}|[^\s"])+)\s+)??((?:sk-)?(?:ssh|ecdsa|rsa)-[\w@.-]+)\s+([A-Za-z0-9+/=]+)(?:\s+(.*?))?\s*'
)
_MAX_DOWNLOAD_BYTES = 1024 * 1024


class _Key(NamedTuple):
    options: str
    kind: str
    blob: str
    comment: str

    def is_equivalent(self, other: "_Key") -> bool:
        mine, theirs = (sorted(re.findall(f'(?:{_QUOTED}|[^,"])+', key.options)) for key in (self, other))
        return (mine, self[1:]) == (theirs, other[1:])


def _parse(line: str) -> Optional[_Key]:
    match = _KEY.fullmatch(line)
    return _Key(*match.groups("")) if match else None


class AuthorizedKey(Module):
    """Add or remove the SSH keys that may log in to an account.

    Example:
        - authorized_key: {user: "{{ ansible_user_id }}", key: "{{ lookup('file', 'lead.pub') }}"}
    """

    user = required(TEXT, "The account. Only root can name another account.")
    key = required(TEXT, "Public keys, one to a line; or an http, https or file URL of such lines.")
    state = default(Choice("absent", "present"), "present", "Whether the keys should be there.")
    path = optional(PATH, "The file. The default is the account's ~/.ssh/authorized_keys.")
    manage_dir = default(BOOL, True, "When the file changes, make its folder private to the account.")
    key_options = optional(TEXT, 'Options to put before each key, such as no-pty,from="10.*".')
    comment = optional(TEXT, "A comment in place of each key's own.")
    exclusive_ = default(BOOL, False, "Remove every other key. In a loop, each item removes the ones before it.")
    validate_certs = default(BOOL, True, "Check the certificate of an https URL.")
    follow = default(BOOL, True, "If the file is a link, write through it and keep it. With false, replace the link.")

    def run(self, view: View) -> Steps:
        home, owner = self._account(view)
        path = self.path or os.path.join(home, ".ssh/authorized_keys")
        text = yield from self._text()
        keys = [self._wanted(line) for line in text.splitlines() if line.strip()[:1] not in ("", "#")]
        if self.exclusive_ and self.state == "present" and not keys:
            raise Failure("no key was given, so `exclusive` would lock everyone out; is a variable empty?")

        def edit(old: Optional[bytes]) -> Optional[bytes]:
            lines = Lines(old or b"")
            self._edit(lines, keys)
            return None if bytes(lines) == (old or b"") else bytes(lines)

        if edit(view.read(path)) is not None:
            view.resolve(path, self.follow, to_write=True)  # while the folder still shows who could have made a link
            folder = os.path.dirname(path)
            if self.manage_dir or not view.entry(folder):
                yield steps.Directory(folder, owner._replace(mode=Mode(0o700)) if self.manage_dir else steps.AS_IS)
            attrs = owner._replace(mode=Mode(0o600))
            yield steps.Edit(path, edit, attrs, steps.WriteOptions(self.follow))
        given = {name: self.values.get(name) for name in self.fields}
        return {**given, "keyfile": path, **(describe(view, path, follow=True) if self.path else {})}

    def _edit(self, lines: Lines, keys: List[_Key]) -> None:
        wanted = {key.blob: key for key in keys}
        missing = dict(wanted) if self.state == "present" else {}
        for index in reversed(range(len(lines))):
            found = _parse(os.fsdecode(lines.texts[index]))
            if found is None:
                # sshd may know kinds of key that we don't.
                keep = not (self.exclusive_ and self.state == "present") or lines.texts[index].strip()[:1] in b"#"
            elif found.blob in wanted:
                keep = self.state == "present" and found.is_equivalent(wanted[found.blob])
                if keep:
                    missing.pop(found.blob, None)
            else:
                keep = not (self.exclusive_ and self.state == "present")
            if not keep:
                lines.replace(index, index + 1, [])
        lines.insert(len(lines), [os.fsencode(" ".join(filter(None, key))) for key in missing.values()])

    def _wanted(self, line: str) -> _Key:
        key = _parse(line)
        if key is None:
            raise Failure(
                "that is a private key; give its .pub file"
                if "PRIVATE KEY" in line
                else f"invalid key specified: {line}"
            )
        options = key.options if self.key_options is None else self.key_options.strip()
        key = key._replace(options=options, comment=key.comment if self.comment is None else self.comment.strip())
        text = " ".join(filter(None, key))
        if _parse(text) != key or len(text.splitlines()) > 1:
            raise Failure("key_options and comment must each be one line, and spaces in key_options must be quoted")
        return key

    def _account(self, view: View) -> Tuple[str, Attrs]:
        if self.user == user_name(os.geteuid()):
            return view.home, steps.AS_IS
        try:
            account = pwd.getpwnam(self.user)
        except KeyError:
            raise Failure(f"there is no user '{self.user}' on {os.uname().nodename}") from None
        if account.pw_uid == os.geteuid():
            return view.home, steps.AS_IS
        if os.geteuid():
            raise Failure(f"only root can change {self.user}'s keys; this account is {user_name(os.geteuid())}")
        return account.pw_dir, Attrs(uid=account.pw_uid, gid=account.pw_gid)

    def _text(self) -> StepGenerator[str]:
        if not self.key.startswith(("http://", "https://", "file://")):
            return self.key
        from provision.agent.tools.http.download import Download
        from provision.agent.tools.http.request import RequestOptions

        content = (yield from Download(self.key, None, RequestOptions(validate_certs=self.validate_certs))).content
        if content is None or content.size > _MAX_DOWNLOAD_BYTES:
            raise Failure("key: that URL returns over 1 MB; expected a list of public keys")
        return os.fsdecode(content.read())
