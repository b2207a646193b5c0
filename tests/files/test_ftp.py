"""Against vsftpd."""

import os
import socket
import threading

import pytest

from resources.errors import SignInError, SupplierUnavailableError, SweepError
from resources.files.ftp import FtpTransport
from tests.support.files import ACCOUNT, declare_file, make_list
from tests.support.project import wait_for
from tests.support.servers import Vsftpd


@pytest.fixture
def ftp():
    """`/out` has three lists, of which `b` is the newest."""
    with Vsftpd.run() as server:
        (server.root / "out").mkdir()
        for number, (name, age) in enumerate({"a": 20, "b": 10, "c": 30}.items()):
            path = server.root / "out" / f"прайс {name}.csv"
            path.write_text(make_list([number]), encoding="cp1251")
            os.utime(path, (0, 1e9 - age))
        yield server


def declare(project, ftp, path, scheme="ftp", **settings):
    declare_file(project, url=f"{scheme}://127.0.0.1:{ftp.port}/{path}", **{"credentials": ftp.account} | settings)


def test_newest_match_is_fetched_once_and_nothing_is_changed(project, ftp):
    declare(project, ftp, "out/прайс*.csv", encoding="cp1251", files="newest")
    assert [project.sweep().records for _ in range(2)] == [1, 0]
    assert project.active_skus() == ["P0001"]
    assert ftp.commands.count("RETR") == 1
    assert set(ftp.commands) <= {"USER", "PASS", "TYPE", "PASV", "NLST", "SIZE", "MDTM", "RETR"}
    assert project.column("SELECT extract(epoch FROM renewed_at) FROM files") == [1e9 - 10] * 2


def test_ftps_checks_the_certificate_and_resumes_its_session(project, ftp):
    declare(project, ftp, "out/*.csv", "ftps")
    with pytest.raises(SweepError, match="CERTIFICATE_VERIFY_FAILED"):
        project.sweep()
    assert "PASS" not in ftp.commands

    declare(project, ftp, "out/*.csv", "ftps", ca_file=ftp.ca_file, files="newest")
    project.sweep()
    assert project.active_skus() == ["P0001"]


@pytest.mark.parametrize(
    ("name", "code_page", "encoding"),
    [("для вас.csv", "cp1251", None), ("для*", "cp1251", "cp1251"), ("для*", "cp866", "cp866")],
)
def test_greeting_and_names_may_be_in_a_code_page(project, name, code_page, encoding):
    def spell(text):
        return os.fsdecode(text.encode(code_page))

    with Vsftpd.run(spell("ftpd_banner=Добро пожаловать")) as ftp:
        (ftp.root / spell("Прайсы")).mkdir()
        (ftp.root / spell("Прайсы/для вас.csv")).write_text(make_list([1]), encoding=code_page)
        declare(project, ftp, f"Прайсы/{name}", encoding=encoding)
        project.sweep()
    assert project.active_skus() == ["P0001"]
    assert project.column("SELECT DISTINCT name FROM files") == [f"ftp://127.0.0.1:{ftp.port}/Прайсы/для вас.csv"]


def test_file_that_changes_twice_in_a_second_is_seen_to(project, ftp):
    declare_file(project, url=f"ftp://anonymous:s3cret-word@127.0.0.1:{ftp.port}/list.csv")
    for price in (10, 11):
        (ftp.root / "list.csv").write_text(make_list([1], price))
        assert project.sweep("commerce").records == 1
    assert "s3cret-word" not in project.dump()


def test_transfer_that_ends_early_as_if_whole_stores_nothing(project, ftp, monkeypatch):
    download = FtpTransport._download
    monkeypatch.setattr(
        FtpTransport, "_download", lambda self, path, write: download(self, path, lambda chunk: write(chunk[:-2]))
    )
    declare(project, ftp, "out/прайс a.csv", max_attempts=2)
    with pytest.raises(SweepError, match="cut off"):
        project.sweep()
    assert (project.active_skus(), ftp.commands.count("RETR")) == ([], 2)


@pytest.mark.parametrize(
    ("path", "password", "error", "cause"),
    [
        ("out/*.csv", "wrong-word", SignInError, "Check the credential"),
        ("out/*.xls", "s3cret-word", SweepError, "The folder has прайс a.csv"),
        ("out/list.csv", "s3cret-word", SweepError, "was refused: 550"),
    ],
)
def test_refusal_is_explained_and_not_retried(project, ftp, path, password, error, cause):
    declare(project, ftp, path, credentials={"main": {"login": "anonymous", "password": password}}, max_attempts=3)
    with pytest.raises(error, match=cause):
        project.sweep()
    assert ftp.commands.count("PASS") == 1


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        ("530 Sorry, the maximum number of clients (2) for this user are already connected.", SupplierUnavailableError),
        (
            "530 Sorry, the maximum number of connections (2) for your host are already connected.",
            SupplierUnavailableError,
        ),
        ("530 Maximum login attempts exceeded.", SignInError),
    ],
)
def test_full_server_is_no_rejection(project, reply, error):
    """ProFTPD's words. vsftpd says it with 421."""

    def answer():
        with listener.accept()[0] as connection:
            for line in ("220 Ready", "331 Password required", reply):
                connection.sendall(f"{line}\r\n".encode())
                connection.recv(1000)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer, daemon=True).start()
        declare_file(project, url=f"ftp://127.0.0.1:{listener.getsockname()[1]}/list.csv", credentials=ACCOUNT)
        with pytest.raises(error, match="530"):
            project.sweep()


@pytest.mark.slow
def test_sweep_killed_in_mid_file_resumes_in_its_copy(project, ftp):
    (ftp.root / "list.csv").write_text(make_list(range(40_000)))
    declare(project, ftp, "list.csv")
    with project.keep_running("sweep", "acme"):
        wait_for(lambda: (cursor := project.cursor(credential="main")) and cursor.offset)
    (ftp.root / "list.csv").write_text(make_list(range(5)))
    wait_for(
        lambda: (
            not project.sql(
                "SELECT FROM pg_locks WHERE locktype = 'advisory' AND database = "
                "(SELECT oid FROM pg_database WHERE datname = current_database())"
            )
        )
    )
    sweep = project.sweep()
    assert sweep.resumed_from > 1
    assert (sweep.records, sweep.added, sweep.duplicates, ftp.commands.count("RETR")) == (40_000, 40_000, 0, 1)
