"""One version of a file to a sweep, and what the next sweep makes of it."""

import gzip
import os
import shutil
import zipfile
from io import BytesIO

import pytest

from resources.errors import LockLostError, SweepError
from resources.formats import archives
from resources.sources.file import connector
from tests.support.files import CATALOG, declare_file, list_prices, make_list
from tests.support.supplier import Answer


class StoppedError(BaseException):
    pass


@pytest.fixture(autouse=True)
def _small_pages(monkeypatch):
    monkeypatch.setattr(connector, "PAGE_RECORDS", 10)
    monkeypatch.setattr(connector, "LIGHT_PAGE_RECORDS", 10)


def stop_after_two_pages(project):
    def stop(sweep):
        if sweep.pages == 2:
            raise StoppedError

    with pytest.raises(StoppedError):
        project.sweep("commerce", on_page=stop)
    assert len(list_prices(project)) == 20


def lose_copies(project):
    shutil.rmtree(project.config.environment.home / "files")


def make_zip(**members):
    content = BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name.replace("_", "."), text)
    return content.getvalue()


def test_sweep_resumes_in_its_copy_though_the_file_has_changed(project):
    declare_file(project, make_list(range(35)))
    stop_after_two_pages(project)
    declare_file(project, make_list(range(5, 50), price=11))

    sweep = project.sweep("commerce")

    assert (sweep.records, sweep.restart_reason, set(list_prices(project).values())) == (35, None, {"10"})
    assert project.sweep("commerce").records == 45


def test_lost_lock_is_no_fault_of_the_copy(project):
    declare_file(project, make_list(range(35)))
    cut = "SELECT pg_terminate_backend(pid, 10000) FROM partition_locks()"
    with pytest.raises(LockLostError) as lost:
        project.sweep("commerce", on_page=lambda sweep: sweep.pages == 2 and project.sql(cut))
    declare_file(project, make_list(range(5, 50), price=11))

    sweep = project.sweep("commerce")

    assert (lost.value.is_in_file, sweep.records, sweep.restart_reason) == (False, 35, None)


def test_lost_copy_of_an_unchanged_file_is_fetched_again_and_resumed(project):
    declare_file(project, make_list(range(35)))
    stop_after_two_pages(project)
    lose_copies(project)
    sweep = project.sweep("commerce")
    assert (sweep.records, sweep.pages, sweep.restart_reason) == (35, 4, None)


def test_lost_copy_of_a_changed_file_restarts_and_says_so(project):
    declare_file(project, make_list(range(35)))
    stop_after_two_pages(project)
    lose_copies(project)
    declare_file(project, make_list(range(35), price=11))
    assert "has changed, and the copy" in project.sweep("commerce").restart_reason
    assert set(list_prices(project).values()) == {"11"}


def test_unchanged_file_is_not_read_again_but_is_confirmed(project):
    declare_file(project, make_list(range(15)))
    project.sweep()
    (confirmed,) = project.column("SELECT max(confirmed_at) FROM products")

    again = project.sweep()

    assert (again.state, again.records, again.is_full) == ("complete", 0, False)
    assert project.column("SELECT min(confirmed_at) FROM products")[0] > confirmed
    assert project.sweep(full=True).records == 15
    declare_file(project, catalog={"fields": CATALOG["fields"] | {"article": "Артикул"}})
    assert project.sweep().changed == 15


@pytest.mark.parametrize("kind", ["catalog", "commerce"])
def test_missing_product_retires_at_once_and_the_file_is_not_read_again(project, kind):
    declare_file(project, make_list(range(15)))
    project.sweep(kind)
    declare_file(project, make_list(range(14)))
    sweeps = [project.sweep(kind) for _ in range(3)]
    assert [(sweep.records, sweep.retired) for sweep in sweeps] == [(14, 1), (0, 0), (0, 0)]


def test_stock_that_a_complete_list_lacks_is_zero(project):
    commerce = {"fields": {"sku": "Артикул", "quantity": "Цена"}, "absent_stock": "zero"}
    declare_file(project, make_list(range(2)), catalog=None, commerce=commerce)
    project.sweep("commerce")
    declare_file(project, make_list(range(1)), catalog=None, commerce=commerce)
    project.sweep("commerce")
    assert project.column("SELECT quantity FROM stock ORDER BY sku") == [10, 0]
    assert project.sweep("commerce").records == 0


def test_first_of_a_repeated_key_wins_in_every_sweep_and_whole_pages_may_repeat(project):
    for price in (10, 11):
        declare_file(project, make_list([0], price) + make_list([*range(9), *range(10), *range(10), *range(10)], 99))
        sweep = project.sweep("commerce")
        assert (list_prices(project)["P0000"], sweep.shortfall, sweep.caveat) == (str(price), None, None)


BROKEN = {
    "cut CSV": (make_list(range(25))[:-8], "cut off"),
    "cut gzip": (gzip.compress(make_list(range(30)).encode())[:-9], "cut off"),
    "cut ZIP": (make_zip(a_csv=make_list(range(30)))[:-30], "cut off"),
    "login page": ("<!doctype html><title>Вход</title>", "login page"),
    "error": ('{"error": "expired"}', "it is JSON"),
    "nothing": ("", "is empty"),
    "header alone": (make_list([]), "lists no products"),
    "two lists": (make_zip(a_csv="a", b_csv="b"), "a.csv, b.csv. Name one with `member`"),
    "bomb": (gzip.compress(b"\n" * 20_000_000), "times its size"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_broken_file_fails_and_retires_nothing_and_a_mended_one_is_read(project, name):
    declare_file(project, make_list(range(30)))
    project.sweep()
    declare_file(project, BROKEN[name][0])
    for _ in range(2):
        with pytest.raises(SweepError, match=BROKEN[name][1]):
            project.sweep()
    assert len(project.active_skus()) == 30
    declare_file(project, make_list(range(31)))
    assert (project.sweep().state, len(project.active_skus())) == ("complete", 31)


def test_file_with_too_many_bad_rows_does_not_hold_up_the_next(project):
    declare_file(project, make_list(range(15)) + "B;x;-5\n", max_bad_ratio=0)
    with pytest.raises(SweepError, match="max_bad_ratio"):
        project.sweep("commerce")
    declare_file(project, make_list(range(16)), max_bad_ratio=0)
    assert project.sweep("commerce").records == 16


@pytest.mark.parametrize(
    ("content", "member"),
    [
        (gzip.compress(make_list([1]).encode("cp1251")), None),
        (make_zip(readme_txt="Read me", list_csv=make_list([1])), None),
        (make_zip(msk_csv=make_list([1]), spb_csv=make_list([2])), "MSK*"),
    ],
    ids=range(3),
)
def test_packed_file(project, content, member):
    declare_file(project, content, member=member)
    project.sweep()
    assert project.active_skus() == ["P0001"]


def test_limits_on_unpacked_size_and_records(project, monkeypatch):
    declare_file(project, gzip.compress(make_list(range(30)).encode()))
    monkeypatch.setattr(connector, "MAX_RECORDS", 15)
    with pytest.raises(SweepError, match="limit of 15 records"):
        project.sweep()
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(SweepError, match="GiB, unpacked"):
        project.sweep()


def test_newest_match_is_read_but_not_an_upload_under_way(project):
    for age, name in enumerate(["list-c.csv.part", "list-a.csv", "list-b.csv"]):
        (project.folder / name).write_text(make_list([age]))
        os.utime(project.folder / name, (0, 1e9 - age))
    declare_file(project, url="./list-*", files="newest")
    project.sweep()
    assert project.active_skus() == ["P0001"]


def test_file_that_is_open_for_writing_is_not_swept(project):
    declare_file(project)
    with (project.folder / "list.csv").open("w") as half_written:
        print(make_list([1]), file=half_written, flush=True)
        with pytest.raises(SweepError, match="still being written"):
            project.sweep()


@pytest.mark.slow
def test_http_is_signed_and_asks_only_whether_the_file_has_changed(project, supplier):
    def answer(request):
        is_same = request.headers.get("If-None-Match") == '"v1"'
        return Answer("" if is_same else make_list(range(25)), 304 if is_same else 200, {"ETag": '"v1"'})

    supplier.answer = answer
    account = {"auth": {"type": "bearer"}, "credentials": {"main": {"token": "the-token"}}}
    declare_file(project, url=f"{supplier.url}/list?key=url-secret", **account)

    assert [project.sweep().records for _ in range(2)] == [25, 0]
    assert [request.headers.get("If-None-Match") for request in supplier.requests] == [None, '"v1"']
    assert {(r.headers["Authorization"], r.params["key"]) for r in supplier.requests} == {
        ("Bearer the-token", "url-secret")
    }
    assert "url-secret" not in project.dump()


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (Answer(make_list(range(5)), headers={"Content-Length": 9999}), "failed"),
        (Answer(make_list(range(5)), 206), "not with the whole file"),
        (Answer(status=404), "404"),
    ],
)
def test_download_that_is_not_whole_stores_nothing(project, supplier, answer, cause):
    supplier.answer = lambda request: answer
    declare_file(project, url=f"{supplier.url}/list")
    with pytest.raises(SweepError, match=cause):
        project.sweep()
    assert project.active_skus() == []


@pytest.mark.slow
def test_old_copies_are_deleted(project):
    for price in range(1, 7):
        declare_file(project, make_list([1], price))
        project.sweep("commerce")
    assert len(list(project.config.environment.home.glob("files/*/*.copy"))) == 3
