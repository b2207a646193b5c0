import os

import pytest
from pyftpdlib.handlers import FTPHandler

from resources.errors import SignInError, SweepError
from tests.support.files import ACCOUNT, declare_file, make_list, serve_ftp
from tests.support.project import wait_for


@pytest.fixture
def folder(tmp_path):
    """The server's root. `/out` has three lists, of which `b` is the newest."""
    (tmp_path / "ftp" / "out").mkdir(parents=True)
    for number, (name, age) in enumerate({"a": 20, "b": 10, "c": 30}.items()):
        path = tmp_path / "ftp" / "out" / f"прайс {name}.csv"
        path.write_text(make_list([number]), encoding="cp1251")
        os.utime(path, (0, 1e9 - age))
    return tmp_path / "ftp"


def test_newest_match_is_fetched_once_and_nothing_is_changed(project, folder):
    with serve_ftp(folder) as (port, commands):
        declare_file(project, url=f"ftp://127.0.0.1:{port}/out/прайс*.csv", credentials=ACCOUNT)
        assert [project.sweep().records for _ in range(2)] == [1, 0]
    assert project.active_skus() == ["P0001"]
    assert commands.count("RETR") == 1
    assert set(commands) <= {"USER", "PASS", "TYPE", "PASV", "NLST", "SIZE", "MDTM", "RETR"}
    assert project.column("SELECT extract(epoch FROM renewed_at) FROM files") == [1e9 - 10] * 2


def test_file_that_changes_twice_in_a_second_is_seen_to(project, folder):
    with serve_ftp(folder) as (port, _):
        declare_file(project, url=f"ftp://buyer:s3cret-word@127.0.0.1:{port}/list.csv")
        for price in (10, 11):
            (folder / "list.csv").write_text(make_list([1], price))
            assert project.sweep("commerce").records == 1
    assert "s3cret-word" not in project.dump()


def test_transfer_that_ends_early_as_if_whole_stores_nothing(project, folder):
    class Overstating(FTPHandler):
        def ftp_SIZE(self, path):  # noqa: N802
            self.respond("213 9999")

    with serve_ftp(folder, Overstating) as (port, commands):
        declare_file(project, url=f"ftp://127.0.0.1:{port}/out/*", credentials=ACCOUNT, max_attempts=2)
        with pytest.raises(SweepError, match="cut off"):
            project.sweep()
    assert (project.active_skus(), commands.count("RETR")) == ([], 2)


@pytest.mark.parametrize(
    ("path", "password", "error", "cause"),
    [
        ("out/*.csv", "wrong-word", SignInError, "Check the credential"),
        ("out/*.xls", "s3cret-word", SweepError, "The folder has прайс a.csv"),
        ("out/list.csv", "s3cret-word", SweepError, "was refused: 550"),
    ],
)
def test_refusal_is_explained_and_not_retried(project, folder, path, password, error, cause):
    with serve_ftp(folder) as (port, commands):
        account = {"main": {"login": "buyer", "password": password}}
        declare_file(project, url=f"ftp://127.0.0.1:{port}/{path}", credentials=account, max_attempts=3)
        with pytest.raises(error, match=cause):
            project.sweep()
    assert commands.count("PASS") == 1


@pytest.mark.slow
def test_sweep_killed_in_mid_file_resumes_in_its_copy(project, folder):
    (folder / "list.csv").write_text(make_list(range(40_000)))
    with serve_ftp(folder) as (port, commands):
        declare_file(project, url=f"ftp://127.0.0.1:{port}/list.csv", credentials=ACCOUNT)
        with project.keep_running("sweep", "acme"):
            wait_for(lambda: (cursor := project.cursor(credential="main")) and cursor.offset)
        (folder / "list.csv").write_text(make_list(range(5)))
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
    assert (sweep.records, sweep.added, sweep.duplicates, commands.count("RETR")) == (40_000, 40_000, 0, 1)
