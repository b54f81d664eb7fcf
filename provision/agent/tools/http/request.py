"""One request, through its redirects, with the task's proxies, certificates and credentials."""

import base64
import http.client
import os
import socket
import urllib.error
import urllib.request
from typing import Any, Dict, Iterator, List, Mapping, NamedTuple, Optional, Sequence, Tuple
from urllib.parse import quote, unquote, urljoin, urlsplit

from provision.agent.content import Content
from provision.agent.failure import Failure
from provision.agent.view import View

MAX_REDIRECTS = 10
_SCHEMES = ("http", "https", "ftp")


class RequestOptions(NamedTuple):
    timeout: float = 30
    headers: Optional[Mapping[str, str]] = None
    unredirected_headers: Sequence[str] = ()
    username: Optional[str] = None
    password: Optional[str] = None
    force_basic_auth: bool = False
    use_netrc: bool = True
    use_proxy: bool = True
    validate_certs: bool = True
    client_cert: Optional[str] = None
    client_key: Optional[str] = None
    ciphers: Sequence[str] = ()
    decompress: bool = True
    method: str = "GET"
    body: Optional[Content] = None
    follows: bool = True  # redirects
    ca_path: Optional[str] = None
    unix_socket: Optional[str] = None


class _Upload:
    """Can be read again, as it must be after a server asks for authentication."""

    def __init__(self, content: Content) -> None:
        self._content = content

    def __iter__(self) -> Iterator[bytes]:
        return self._content.chunks()


class _UnixSocketHandler(urllib.request.HTTPHandler):
    def __init__(self, path: str) -> None:
        super().__init__()
        self._path = path

    def http_open(self, request: urllib.request.Request) -> Any:
        path = self._path

        class Connection(http.client.HTTPConnection):
            def connect(self) -> None:
                self.sock = socket.socket(socket.AF_UNIX)
                self.sock.settimeout(self.timeout)
                self.sock.connect(path)

        return self.do_open(Connection, request)


class _NoFollow(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *arguments: Any, **named: Any) -> None:
        return None


def open_url(view: View, url: str, options: RequestOptions, extra_headers: Mapping[str, str]) -> Any:
    """The response. Credentials go only to the server that the task names. Raises what urllib does."""
    headers = {"User-Agent": "provision", **{name.title(): value for name, value in (options.headers or {}).items()}}
    origin, login = _origin(url), _login(url, options)
    for _ in range(MAX_REDIRECTS + 1):
        if urlsplit(url).scheme not in _SCHEMES:
            raise Failure(f"expected a URL that starts with http://, https://, ftp:// or file://, got {url}")
        if _origin(url) != origin:
            headers = {name: value for name, value in headers.items() if name not in ("Authorization", "Cookie")}
            login = None
        try:
            return _open_once(view, url, options, {**headers, **extra_headers}, login)
        except urllib.error.HTTPError as error:
            if error.code not in (301, 302, 303, 307, 308) or "Location" not in error.headers or not options.follows:
                raise
            if error.code < 307 and options.method not in ("GET", "HEAD"):
                options = options._replace(method="GET", body=None)
                headers.pop("Content-Type", None)
            url = urljoin(url, quote(error.headers["Location"].encode("latin-1"), safe="%/:=&?~#+!$,;'@()*[]"))
            error.close()
        dropped = {name.title() for name in options.unredirected_headers}
        headers = {name: value for name, value in headers.items() if name not in dropped}
    raise Failure(f"it redirects more than {MAX_REDIRECTS} times")


def _origin(url: str) -> Tuple[str, Optional[str], Optional[int]]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port


def _login(url: str, options: RequestOptions) -> Optional[Tuple[str, str]]:
    parts = urlsplit(url)
    if options.username:
        return options.username, options.password or ""
    return (unquote(parts.username), unquote(parts.password or "")) if parts.username else None


def _from_netrc(view: View, host: str) -> Optional[Tuple[str, str]]:
    import netrc

    try:
        found = netrc.netrc(view.environment.get("NETRC") or os.path.join(view.home, ".netrc")).authenticators(host)
    except (OSError, ValueError, netrc.NetrcParseError):
        return None
    return (found[0], found[2] or "") if found else None


def _open_once(
    view: View, url: str, options: RequestOptions, headers: Dict[str, str], login: Optional[Tuple[str, str]]
) -> Any:
    parts = urlsplit(url)
    place = parts.netloc.rpartition("@")[2]
    handlers: List[Any] = [_NoFollow(), urllib.request.ProxyHandler(_proxies(view, place) if options.use_proxy else {})]
    is_preemptive = options.force_basic_auth
    if login is None and options.use_netrc and "Authorization" not in headers:
        login, is_preemptive = _from_netrc(view, parts.hostname or ""), True
    if login and parts.scheme == "ftp":
        place = f"{quote(login[0], safe='')}:{quote(login[1], safe='')}@{place}"
    path, query = (quote(os.fsencode(text), safe="%/:=&?~+!$,;'@()*[]") for text in (parts.path, parts.query))
    url = parts._replace(netloc=place, path=path, query=query).geturl()
    if login and is_preemptive:
        headers["Authorization"] = "Basic " + base64.b64encode(os.fsencode(":".join(login))).decode("ascii")
    elif login:
        known = urllib.request.HTTPPasswordMgrWithDefaultRealm()
        known.add_password(None, f"{parts.scheme}://{place}/", *login)
        handlers += [urllib.request.HTTPBasicAuthHandler(known), urllib.request.HTTPDigestAuthHandler(known)]
    if parts.scheme == "https":
        handlers.append(urllib.request.HTTPSHandler(context=_tls(view, options)))
    if options.unix_socket:
        handlers.append(_UnixSocketHandler(view.resolve(options.unix_socket)))
    body = options.body
    length = {"Content-Length": str(body.size)} if body else {}
    request = urllib.request.Request(url, _Upload(body) if body else None, {**headers, **length}, method=options.method)
    return urllib.request.build_opener(*handlers).open(request, timeout=options.timeout)


def _proxies(view: View, place: str) -> Dict[str, str]:
    """From the task's environment, which isn't the agent's. Lower case wins."""
    names = sorted(name for name in view.environment if name.lower().endswith("_proxy"))
    proxies = {name.lower()[: -len("_proxy")]: view.environment[name] for name in names}
    is_direct = getattr(urllib.request, "proxy_bypass_environment")(place, proxies)  # noqa: B009
    return {} if is_direct else {scheme: proxies[scheme] for scheme in _SCHEMES if proxies.get(scheme)}


def _tls(view: View, options: RequestOptions) -> Any:
    import ssl

    try:
        trusted = (view.environment.get(name) or None for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"))
        if options.ca_path:
            context = ssl.create_default_context(cafile=view.resolve(options.ca_path))
        else:
            context = ssl.create_default_context(cafile=next(trusted), capath=next(trusted))
        if not options.validate_certs:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if options.ciphers:
            context.set_ciphers(":".join(options.ciphers))
        if options.client_cert:
            key = options.client_key and view.resolve(options.client_key)
            context.load_cert_chain(view.resolve(options.client_cert), key, lambda: b"")
    except OSError as error:
        raise Failure(f"TLS can't be set up; check SSL_CERT_FILE, client_cert and ciphers ({error})") from None
    return context
