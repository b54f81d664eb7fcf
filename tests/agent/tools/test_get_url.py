import gzip
import hashlib
import os
import ssl
import subprocess
import sys

import pytest

from tests.support.http_server import Answer, Server
from tests.support.needs import need_program, need_python36

LARGE = bytes(range(256)) * 40_000
GZIP = (("Content-Encoding", "gzip"),)


@pytest.fixture(params=["current", "3.6"])
def target(request, make_target):
    return make_target(sys.executable if request.param == "current" else need_python36())


def test_it_retries_and_resumes(target, server):
    tag = (("ETag", '"1"'),)
    url = server.serve("/f", Answer(status=503), Answer(LARGE, 200, tag, cut=9_000_000), Answer(LARGE, 200, tag))
    sums = server.serve("/sums", f"{'0' * 64}  g\nSHA256 (f) = {hashlib.sha256(LARGE).hexdigest()}\n".encode())
    result = target.does("get_url", url=url, dest="f", checksum=f"sha256:{sums}").result
    assert (target.home / "f").read_bytes() == LARGE
    assert (result["status_code"], result["size"], result["md5sum"]) == (
        200,
        len(LARGE),
        hashlib.md5(LARGE).hexdigest(),
    )
    assert [headers["Range"] for path, headers in server.requests if path == "/f"] == [None, None, "bytes=9000000-"]
    target.undo(target.last_run)
    assert os.listdir(target.home) == []


def test_a_file_that_changed_meanwhile_is_not_spliced(target, server):
    url = server.serve(
        "/f", Answer(b"old old", 200, (("ETag", '"1"'),), cut=4), Answer(b"new new", 200, (("ETag", '"2"'),))
    )
    target.does("get_url", url=url, dest="f")
    assert (target.home / "f").read_text() == "new new"


def test_a_download_that_never_ends_leaves_the_old_file(make_target, server):
    target = make_target()
    (target.home / "f").write_text("old")
    message = target.fails("get_url", url=server.serve("/f", Answer(b"new text", cut=3)), dest="f", force=True)
    assert "tried 4 times" in message
    assert [(path.name, path.read_text()) for path in target.home.iterdir()] == [("f", "old")]


def test_a_refusal_is_not_retried_and_shows_no_password(target, server):
    result = target.task("get_url", url=server.url.replace("//", "//me:hunter2@") + "/gone", dest="f").result
    assert (result["failed"], result["status_code"], len(server.requests)) == (True, 404, 1)
    assert "hunter2" not in repr(result)


def test_the_server_names_no_path(target, server):
    (target.home / "d").mkdir()
    url = server.serve("/f", Answer(b"x", 200, (("Content-Disposition", 'attachment; filename="../.bashrc"'),)))
    assert target.does("get_url", url=url, dest="d").result["dest"] == "d/.bashrc"
    assert os.listdir(target.home) == ["d"]
    moved = server.serve("/moved", Answer(b"", 302, (("Location", (target.home / "d/.bashrc").as_uri()),)))
    assert target.fails("get_url", url=moved, dest="f")


def test_credentials_stay_with_the_named_server(target, server):
    with Server() as other:
        asking = Answer(b"", 401, (("WWW-Authenticate", 'Basic realm="x"'),))
        url = server.serve("/f", asking, Answer(b"", 302, (("Location", other.serve("/g", b"x")),)))
        headers = {"cookie": "c", "X-Kept": "1", "X-Once": "1"}
        target.does(
            "get_url", url=url, dest="f", username="me", password="pw", headers=headers, unredirected_headers="x-once"
        )
    assert [headers["Authorization"] for _, headers in server.requests] == [None, "Basic bWU6cHc="]
    [(_, sent)] = other.requests
    assert [sent[name] for name in ("Authorization", "Cookie", "X-Once", "X-Kept")] == [None, None, None, "1"]


def test_netrc_and_gzip(target, server):
    (target.home / ".netrc").write_text("machine 127.0.0.1 login me password pw\n")
    url = server.serve("/f", Answer(gzip.compress(b"text"), 200, GZIP))
    target.does("get_url", url=url, dest="f")
    target.does("get_url", url=url, dest="g", use_netrc=False, decompress=False)
    assert (target.home / "f").read_bytes() == gzip.decompress((target.home / "g").read_bytes()) == b"text"
    assert [headers["Authorization"] for _, headers in server.requests] == ["Basic bWU6cHc=", None]


@pytest.mark.parametrize("module", ["get_url", "uri"])
def test_every_member_of_a_gzip_body_is_saved(target, server, module):
    body = gzip.compress(LARGE, 1) + gzip.compress(b"second")
    target.does(module, url=server.serve("/f", Answer(body, 200, GZIP)), dest="f")
    assert (target.home / "f").read_bytes() == LARGE + b"second"


@pytest.mark.parametrize("module", ["get_url", "uri"])
def test_a_damaged_gzip_body_is_not_saved(make_target, server, module):
    target, whole = make_target(), gzip.compress(b"text")
    for body in (whole + whole[:-3], whole[:10] + b"\xff" * 20, b"not gzip"):
        assert "not valid gzip" in target.fails(module, url=server.serve("/f", Answer(body, 200, GZIP)), dest="f")
    assert not (target.home / "f").exists()


def test_uri_fails_on_a_body_that_ends_early(make_target, server):
    assert "closed after 3 of 8 bytes" in make_target().fails("uri", url=server.serve("/f", Answer(b"new text", cut=3)))


@pytest.mark.parametrize("module", ["get_url", "uri"])
def test_an_unusable_name_from_the_server_gives_way_to_the_urls(make_target, server, module):
    target = make_target()
    (target.home / "d").mkdir()
    url = server.serve("/f", Answer(b"text", 200, (("Content-Disposition", 'attachment; filename=".."'),)))
    target.does(module, url=url, dest="d")
    assert os.listdir(target.home / "d") == ["f"]


def test_the_tasks_proxy_is_used(target, server):
    with Server() as proxy:
        url = server.serve("/f", b"direct")
        proxy.serve(url, b"proxied")
        tasks = [
            {
                "get_url": {"url": url, "dest": dest, **more},
                "environment": {"http_proxy": proxy.url, "no_proxy": bypass},
            }
            for dest, more, bypass in (("a", {}, ""), ("b", {"use_proxy": False}, ""), ("c", {}, "127.0.0.1"))
        ]
        target.play(tasks)
    assert [(target.home / name).read_text() for name in "abc"] == ["proxied", "direct", "direct"]


def test_certificates_are_checked(make_target, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    argv = [need_program("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    argv += ["-subj", "/CN=lab", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(argv, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    target = make_target()
    with Server(context) as server:
        url = server.serve("/f", b"x")
        assert "CERTIFICATE_VERIFY_FAILED" in target.fails("get_url", url=url, dest="f")
        target.does("get_url", url=url, dest="f", validate_certs=False)
        target.play([{"get_url": {"url": url, "dest": "g"}, "environment": {"SSL_CERT_FILE": str(certificate)}}])
    assert (target.home / "g").read_text() == "x"


def test_a_preview_leaves_a_large_file_on_the_server_and_goes_on(target, server):
    tasks = [
        {"get_url": {"url": server.serve("/a.tar", LARGE), "dest": "a.tar"}},
        {"file": {"path": "a.tar", "mode": "0600"}},
        {"unarchive": {"src": "a.tar", "dest": "~", "remote_src": True}},
    ]
    replies = target.run(tasks, check=True, diff=True)
    assert [[change.verb for change in reply.changes] for reply in replies] == [["create"], ["set"], ["run"]]
    assert os.listdir(target.home) == []
