import subprocess
import sys

import pytest

from provision.errors import InputError
from provision.source import files
from provision.source.files import read_text


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_text_is_the_same_however_it_was_saved(encoding, newline, tmp_path):
    (tmp_path / "a").write_bytes(f"café: €5{newline}b{newline}".encode(encoding))
    assert read_text(tmp_path / "a") == "café: €5\nb\n"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"PK\x03\x04\x14\0\x06\x08" + bytes(range(128, 160)), "not a text file"),
        ("a: 1\nb: 2\n".encode("utf-16")[:-1], "not a text file"),
        (b"a: \x81\n", "not a text file"),
        (b"a: 1\0\n", "not a text file"),
        (b"[web]\nhost1\0\nhost2 x=12\n", "not a text file"),
        (b"a" * 101, "larger than the limit"),
        ("a: é\n".encode() + "b: é\n".encode("cp1252"), "a:2: .*UTF-8"),
        (b"\xef\xbb\xbfa: \xe9\n", "a:1: .*UTF-8"),
    ],
)
def test_what_cannot_be_read_for_sure_is_refused(data, message, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 100)
    (tmp_path / "a").write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_text(tmp_path / "a")


def test_a_missing_file_is_named_from_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=r"^absent: can't read it: No such file"):
        read_text(tmp_path / "absent")


@pytest.mark.parametrize(
    "text", ["", "a: 1", "é", "a: José\n", "a: à\n", "é \x1b[1m\x1b[0m\n", "a: £5\n", '# <meta charset="koi8-r"> ü\n']
)
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be", "cp1252"]
)
def test_short_files_are_read_exactly(encoding, text, tmp_path):
    (tmp_path / "a").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "a") == text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_without_a_mark_may_start_with_any_letter(encoding, tmp_path):
    (tmp_path / "a").write_bytes("Имя \nname,alpha\nbob,u1\n".encode(encoding))
    assert read_text(tmp_path / "a") == "Имя \nname,alpha\nbob,u1\n"


def test_a_unicode_file_is_read_without_loading_chardet(tmp_path):
    (tmp_path / "a").write_text("a: é\n", "utf-8")
    program = "import sys, provision.source.files as f; print(ascii(f.read_text('a')), 'chardet' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True) == "'a: \\xe9\\n' False\n"
