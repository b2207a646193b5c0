"""`ingest add` fetches from any address, and its secrets go to `.env` alone."""

from email.message import EmailMessage

import pytest

from ingestion_assets.cli.add import add_source
from resources.errors import IngestError
from tests.support.files import make_list
from tests.support.servers import PASSWORD, Dovecot, Vsftpd
from tests.support.supplier import Answer


def check_kept_apart(project, capsys, secret):
    assert secret not in project.config_path.read_text() + "".join(capsys.readouterr())
    assert secret in (project.folder / ".env").read_text()
    assert (project.folder / ".env").stat().st_mode & 0o077 == 0
    assert project.sweep(source="new").added == 1


@pytest.mark.parametrize(
    ("rest", "secret"),
    [
        ("/list?X-Amz-Credential=AK%2F2027&X-Amz-Signature={}", "abcdef"),
        ("/list?lang=ru&sig={}", "a%2Bb'c"),
        ("/list?auth={}", "opensesame"),
        ("/list?user=bob&pwd={}", "hunter22"),
        ("/list?k={}", "9f8a7c6e5d4b3a21"),
        ("/export/{}/list.csv", "1BxiMVs0XRA5nFMdKvBd_BZjg"),
        ("/export/{}.csv", "3f2504e0-4f89-11d3-9a0c-0305e82c3301"),
        ("/token/{}/list.csv", "opensesame"),
    ],
)
def test_key_in_a_url_goes_to_the_env_file(project, supplier, capsys, rest, secret):
    supplier.answer = lambda request: Answer(make_list([1]))
    assert add_source("new", supplier.url + rest.format(secret), None, write=True)
    check_kept_apart(project, capsys, secret.partition("'")[0])
    first, *later = [(request.path, request.params) for request in supplier.requests]
    assert later[-1] == first
    assert "${" not in str(first)


def test_ordinary_address_stays_whole(project, supplier):
    supplier.answer = lambda request: Answer(make_list([1]))
    url = f"{supplier.url}/files/PriceList_2027-01-02/price2027.csv?format=csv&warehouse=14"
    assert add_source("new", url, None, write=True)
    assert (url in project.config_path.read_text(), (project.folder / ".env").exists()) == (True, False)


def test_key_is_not_shown_in_an_error_or_saved_unasked(project, supplier, capsys):
    url = f"{supplier.url}/9f8a7c6e5d4b3a21/list?sig=opensesame"
    supplier.answer = lambda request: Answer(make_list([1]))
    assert add_source("new", url, None)
    supplier.answer = lambda request: Answer("", status=403)
    with pytest.raises(IngestError) as raised:
        add_source("new", url, None, write=True)
    shown = str(raised.value) + capsys.readouterr().out
    assert ("9f8a7c" in shown, "sesame" in shown, (project.folder / ".env").exists()) == (False, False, False)


def test_login_in_an_http_url_becomes_basic_auth(project, supplier, capsys):
    supplier.answer = lambda request: Answer(make_list([1]))
    assert add_source("new", supplier.url.replace("://", "://bob:hunter22@") + "/list", None, write=True)
    check_kept_apart(project, capsys, "hunter22")
    assert {request.headers["Authorization"] for request in supplier.requests} == {"Basic Ym9iOmh1bnRlcjIy"}


def test_password_for_ftp(project, capsys):
    with Vsftpd.run() as ftp:
        (ftp.root / "list.csv").write_text(make_list([1]))
        assert add_source("new", f"ftp://anonymous:{PASSWORD}@127.0.0.1:{ftp.port}/list.csv", None, write=True)
        check_kept_apart(project, capsys, PASSWORD)


@pytest.mark.slow
def test_list_that_comes_by_mail(project, capsys, monkeypatch):
    message = EmailMessage()
    message["From"], message["Subject"] = "prices@supplier.example", "Прайс"
    message.add_attachment(make_list([1]).encode(), maintype="text", subtype="csv", filename="Прайс.csv")
    with Dovecot.run() as server:
        monkeypatch.setenv("SSL_CERT_FILE", server.ca_file)
        with server.sign_in("me@firm.example") as client:
            client.append("INBOX", message.as_bytes())
        url = f"imaps://me@firm.example:{PASSWORD}@127.0.0.1:{server.tls_port}/INBOX"
        with pytest.raises(IngestError, match="--from"):
            add_source("new", url, None)
        assert add_source("new", url, None, write=True, sender="prices@supplier.example")
        check_kept_apart(project, capsys, PASSWORD)
