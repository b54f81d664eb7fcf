"""Which members are unpacked, and under what names: `include`, `exclude` and the options of tar and unzip."""

import fnmatch
import re
from typing import List, Optional, Pattern, Sequence, Tuple

from provision.agent.failure import BadArgument, Failure

# These options ask for what happens anyway.
_NO_EFFECT = (
    *("--no-same-owner", "--no-same-permissions", "--wildcards", "--overwrite", "--no-overwrite-dir"),
    *("--show-stored-names", "--show-transformed-names", "-z", "--gzip", "--bzip2", "-J", "--xz", "--zstd", "-o", "-q"),
    *("-v", "--verbose", "--warning", "--numeric-owner", "--no-xattrs", "--no-acls", "--no-selinux", "-x", "--extract"),
    *("--wildcards-match-slash", "--ungzip", "--gunzip", "-a", "--auto-compress", "-qq"),
    *("--owner", "--group", "--mode"),  # tar reads these only when it makes an archive
)
_WITH_VALUE = ("--strip-components", "--strip", "--exclude", "--add-file", "--transform", "--xform")
_SWITCHES = ("--no-anchored", "--skip-old-files", "--keep-newer-files", "-n")


class MemberSelection:
    def __init__(self, options: Sequence[str], include: Sequence[str] = (), exclude: Sequence[str] = ()) -> None:
        """Raises BadArgument for an option that we don't know."""
        self._include, self._exclude = [_plain(name) for name in include], [_plain(name) for name in exclude]
        self._unseen = set(self._include)
        self._strip, self._flatten, self._top = 0, False, ""
        self._is_anchored = "--no-anchored" not in options
        self.skips_existing = bool({"--skip-old-files", "-n"} & set(options))
        self.keeps_newer = "--keep-newer-files" in options
        self._transforms: List[Tuple[Pattern[str], str, int]] = []
        words = iter(options)
        for word in words:
            option, value = re.split("[= ]|$", word + "=", maxsplit=1)
            value = value[:-1] or (next(words, "") if option in _WITH_VALUE else "")
            if option in _WITH_VALUE[:2] and value.isdigit():
                self._strip = int(value)
            elif option == "--exclude":
                self._exclude.append(_plain(value))
            elif option in _WITH_VALUE[4:]:
                self._transforms.append(_substitution(value))
            elif word == "-j":
                self._flatten = True
            elif option == "--one-top-level" and value:
                self._top = _plain(value)
            elif option == "--add-file" or (word and not word.startswith("-")):
                self._include.append(_plain(value if option == "--add-file" else word))
                self._unseen.add(self._include[-1])
            elif word and option not in (*_NO_EFFECT, *_SWITCHES):
                known = ", ".join([*_WITH_VALUE, "--one-top-level=NAME", *_SWITCHES]) + " and unzip's -j"
                raise BadArgument(
                    f"extra_opts: '{word}' is not supported; the supported options are {known}", "extra_opts"
                )

    def includes(self, name: str) -> bool:
        parts = _plain(name).split("/")
        leading = ["/".join(parts[:end]) for end in range(1, len(parts) + 1)]
        starts = range(1 if self._is_anchored else len(parts))
        spans = ["/".join(parts[start:end]) for start in starts for end in range(start + 1, len(parts) + 1)]
        wanted = {pattern for pattern in self._include if pattern in spans or fnmatch.filter(spans, pattern)}
        self._unseen -= wanted
        if self._include and not wanted:
            return False
        # As in tar, a pattern that excludes may start at any folder.
        return not any(fnmatch.filter(leading, form) for text in self._exclude for form in (text, "*/" + text))

    def renamed(self, name: str, is_zip: bool) -> Optional[str]:
        """The path below dest, or None if nothing is left of it."""
        if self._flatten and is_zip:
            name = name.rpartition("/")[2]
        for pattern, replacement, count in self._transforms:
            name = pattern.sub(replacement, name, count)
        parts = [part for part in name.split("/") if part]
        if ".." in parts or ".." in self._top.split("/"):
            raise Failure(f"its member {name} leads out of the folder")
        path = "/".join(part for part in parts[self._strip :] if part != ".")
        is_outside_top = path and self._top and not f"{path}/".startswith(f"{self._top}/")
        return f"{self._top}/{path}" if is_outside_top else path or None

    def require_all_seen(self) -> None:
        if self._unseen:
            raise Failure(f"include: it holds no {', '.join(sorted(self._unseen))}")


def _plain(name: str) -> str:
    return "/".join(part for part in name.split("/") if part not in ("", "."))


def _substitution(expression: str) -> Tuple[Pattern[str], str, int]:
    """sed's s command, with a basic regular expression unless its flags hold x."""
    try:
        parts = re.split(r"(?<!\\)" + re.escape(expression[1]), expression)
        command, old, new, flags = (part.replace("\\" + expression[1], expression[1]) for part in parts)
        if command != "s" or set(flags) - set("gix") or "[[:" in old:
            raise ValueError(expression)
        if "x" not in flags:
            old = re.sub(
                r"\\([(){}+?|])|(\\.)|([(){}+?|])", lambda m: m.group(1) or m.group(2) or "\\" + m.group(3), old
            )
        new = re.sub(r"(\\&)|(\\.)|&", lambda m: "&" if m.group(1) else m.group(2) or r"\g<0>", new)
        pattern = re.compile(old, re.IGNORECASE if "i" in flags else 0)
        pattern.sub(new, "")
    except (ValueError, IndexError, re.error):
        raise BadArgument(f"extra_opts: expected --transform=s/OLD/NEW/, got '{expression}'", "extra_opts") from None
    return pattern, new, int("g" not in flags)
