"""A private authority, a client certificate and proxies, against real TLS and a real proxy on loopback."""

import base64
import os
import ssl
from contextlib import ExitStack, closing

import pytest
import trustme

from resources.errors import ConfigError, SupplierError
from tests.support.proxy import Proxy
from tests.support.supplier import Answer, Supplier, make_records


@pytest.fixture(autouse=True)
def _forget_the_machines_settings(_isolate, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy") or name.startswith("SSL_CERT_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def authority(project):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(project.folder / "ca.pem")
    return authority


@pytest.fixture
def start(authority):
    """Starts a supplier, and a proxy that leads to it."""
    with ExitStack() as stack:

        def start(scheme="https", *, asks_for_certificate=False, name="127.0.0.1"):
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            authority.issue_cert(name).configure_cert(context)
            authority.configure_trust(context)
            context.verify_mode = ssl.CERT_REQUIRED if asks_for_certificate else ssl.CERT_NONE
            supplier = stack.enter_context(closing(Supplier(context if scheme == "https" else None)))
            supplier.serve("AB")
            return supplier, stack.enter_context(closing(Proxy(int(supplier.url.rpartition(":")[2]))))

        yield start


@pytest.mark.slow
def test_private_authority_is_trusted_only_when_named(project, start):
    supplier, _ = start()
    project.declare(base_url=supplier.url)
    with pytest.raises(SupplierError, match=r"CERTIFICATE_VERIFY_FAILED.*ca_file"):
        project.sweep()
    project.declare(base_url=supplier.url, ca_file="ca.pem")
    assert project.sweep().records == 2


def test_certificate_for_another_name_is_refused(project, start):
    supplier, _ = start(name="other.test")
    project.declare(base_url=supplier.url, ca_file="ca.pem")
    with pytest.raises(SupplierError, match="CERTIFICATE_VERIFY_FAILED"):
        project.sweep()
    assert supplier.requests == []


def test_ssl_cert_file_in_dot_env_is_honoured(project, start):
    supplier, _ = start()
    (project.folder / ".env").write_text("SSL_CERT_FILE=ca.pem\n")
    project.declare(base_url=supplier.url)
    assert project.sweep().records == 2


@pytest.mark.parametrize("files", ["both.pem", ["cert.pem", "key.pem"]])
def test_client_certificate_is_shown(project, start, authority, files):
    supplier, _ = start(asks_for_certificate=True)
    issued = authority.issue_cert("client.test")
    issued.private_key_and_cert_chain_pem.write_to_path(project.folder / "both.pem")
    issued.cert_chain_pems[0].write_to_path(project.folder / "cert.pem")
    issued.private_key_pem.write_to_path(project.folder / "key.pem")
    project.declare(base_url=supplier.url, ca_file="ca.pem")
    with pytest.raises(SupplierError):
        project.sweep()
    project.declare(base_url=supplier.url, ca_file="ca.pem", client_cert=files)
    assert project.sweep().records == 2


@pytest.mark.parametrize("key", ["ca_file", "client_cert"])
@pytest.mark.parametrize("file", ["missing.pem", "ingest.yaml"])
def test_file_that_is_no_certificate_is_named(project, start, key, file):
    project.declare(base_url=start()[0].url, **{key: file})
    with pytest.raises(ConfigError, match=f"{file} cannot be read"):
        project.sweep()


@pytest.mark.parametrize(
    ("scheme", "key", "protocol", "opening"),
    [
        ("http", "proxy", "http://", "GET http://127.0.0.1"),
        ("https", "proxy", "http://", "CONNECT 127.0.0.1"),
        ("https", "proxy", "socks5://", "SOCKS5"),
        ("http", "HTTP_PROXY", "", "GET http://127.0.0.1"),
        ("https", "https_proxy", "http://", "CONNECT 127.0.0.1"),
        ("https", "ALL_PROXY", "socks5://", "SOCKS5"),
        ("http", "ALL_PROXY", "socks5h://", "SOCKS5"),
    ],
)
def test_proxy_in_the_config_or_in_dot_env_carries_every_request(project, start, scheme, key, protocol, opening):
    supplier, proxy = start(scheme)
    if key != "proxy":
        (project.folder / ".env").write_text(f"{key}={protocol}{proxy.address}\n")
    own = {"proxy": protocol + proxy.address} if key == "proxy" else {}
    project.declare(base_url=supplier.url, ca_file="ca.pem", **own)
    assert project.sweep().records == 2
    assert [text.startswith(opening) for text in proxy.openings] == [True] * len(supplier.requests)


def test_no_proxy_in_dot_env_is_honoured(project, start):
    supplier, proxy = start("http")
    (project.folder / ".env").write_text(f"HTTP_PROXY={proxy.address}\nNO_PROXY=127.0.0.1\n")
    project.declare(base_url=supplier.url)
    assert (project.sweep().records, proxy.openings) == (2, [])


def test_proxys_password_goes_to_the_proxy_alone(project, start):
    supplier, proxy = start()
    project.declare(base_url=supplier.url, ca_file="ca.pem", proxy=f"http://me:hunter22@{proxy.address}")
    project.sweep()
    assert base64.b64encode(b"me:hunter22").decode() in proxy.openings[0]
    assert "Proxy-Authorization" not in supplier.requests[0].headers
    assert "hunter22" not in project.dump()


def test_proxy_of_an_unknown_kind_is_refused_without_its_password(project, start):
    supplier, proxy = start("http")
    (project.folder / ".env").write_text(f"ALL_PROXY=socks4://me:hunter22@{proxy.address}\n")
    project.declare(base_url=supplier.url)
    with pytest.raises(ConfigError, match="write it like") as raised:
        project.sweep()
    assert "hunter22" not in str(raised.value)


def test_proxy_that_does_not_speak_socks_is_a_plain_failure(project, start):
    supplier, proxy = start("http")
    proxy.RequestHandlerClass = lambda client, *rest: (client.recv(65536), client.sendall(b"HTTP/1.1 400 No\r\n\r\n"))
    project.declare(base_url=supplier.url, proxy=f"socks5://{proxy.address}")
    with pytest.raises(SupplierError, match="ca_file and proxy"):
        project.sweep()


def test_link_with_the_other_scheme_is_asked_for_over_tls(project, start):
    supplier, _ = start()
    link = f'<{supplier.url.replace("https", "http")}/products?page=2>; rel="next"'
    supplier.serve(Answer({"items": make_records("AB")}, headers={"Link": link}), "CDE")
    project.declare(base_url=supplier.url, ca_file="ca.pem", catalog={"cursor": {"kind": "opaque"}})
    assert project.sweep().records == 5
