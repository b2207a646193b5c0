"""Real Dagster runs, killed with SIGKILL around a page's commit."""

import threading
from collections import Counter

import pytest

from tests.support.project import wait_for

pytestmark = pytest.mark.slow

PAGES = 7
CONCURRENCY = 2
CURSORS = {
    "page_offset": {"kind": "page_offset", "param": "page", "total_pages": "pages"},
    "opaque": {"kind": "opaque", "next": "next", "param": "cursor"},
    "iso_date": {"kind": "iso_date", "param": "since", "field": "at", "page_param": "page", "total_pages": "pages"},
    "revision": {"kind": "revision", "param": "revision", "revision": "revision", "removed": "gone"},
}

# A commit stops at its very end for as long as the test holds advisory lock (1, the page's number).
GATE = """
    CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql AS
        $$ BEGIN PERFORM pg_advisory_xact_lock(1, NEW.page); RETURN NULL; END $$;
    CREATE CONSTRAINT TRIGGER gate AFTER INSERT ON sweep_page INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION gate()
"""


class Catalog:
    """Each edition renames some products, adds some, drops one, repeats one and has a bad record."""

    def __init__(self):
        self.edition = 0
        self.requested = Counter()
        self.stall_from = None
        self.released = threading.Event()

    def answer(self, request):
        position = request.params.get("cursor") or request.page
        if "revision" in request.params:
            position = int(request.params["revision"]) - self.edition * PAGES + 1
        page = int(position)
        self.requested[page] += 1
        if self.stall_from and page >= self.stall_from:
            self.released.wait(120)
        return {
            "items": self.list_records(page) if page <= PAGES else [],
            "gone": ["P1-0"] if self.edition and page == 3 else [],
            "pages": PAGES,
            "next": page + 1 if page < PAGES else None,
            "revision": self.edition * PAGES + min(page, PAGES),
        }

    def list_records(self, page):
        at = f"2026-03-0{self.edition + 1}T10:00:00Z"
        numbers = range(self.edition, 4 + 2 * self.edition)
        records = [{"art": f"P{page}-{n}", "title": f"edition {self.edition * (n % 2)}", "at": at} for n in numbers]
        return [*records, {"art": "P1-2", "title": f"repeated on {page}", "at": at}, {"title": f"bad on {page}"}]


@pytest.mark.parametrize("kind", CURSORS)
def test_killed_sweep_ends_like_an_undisturbed_one(project, supplier, kind):
    catalog = Catalog()
    supplier.answer = catalog.answer
    for source in ("killed", "calm"):
        project.declare(source, catalog={"cursor": CURSORS[kind]}, concurrency=CONCURRENCY)
        project.sweep(source=source)
    catalog.edition = 1
    undisturbed = project.sweep(source="calm")
    project.sql(GATE)
    catalog.requested.clear()

    def count_saved():
        return project.column("SELECT pages FROM sweeps WHERE finished_at IS NULL")

    def kill_when(condition):
        before = catalog.requested.copy()
        with project.start("sweep", "killed") as run:
            try:
                wait_for(lambda: condition() or run.poll() is not None)
                assert run.poll() is None, run.stdout.read()
            finally:
                run.kill()
        check_refetches(before)

    def check_refetches(before):
        assert len((catalog.requested - before).keys() & before.keys()) <= CONCURRENCY

    catalog.stall_from = 2  # Before page 2's commit: its reply is still on the way.
    kill_when(lambda: catalog.requested[2] and count_saved() == [1])

    catalog.stall_from = None  # During page 3's commit: everything is written, and nothing is visible.
    with project.engine.begin() as gate:
        gate.exec_driver_sql("SELECT pg_advisory_xact_lock(1, 3)")
        kill_when(lambda: project.sql("SELECT 1 FROM pg_locks WHERE (classid, objid, granted) = (1, 3, false)"))
        assert count_saved() == [2]

    catalog.stall_from = 6  # After page 5's commit.
    kill_when(lambda: count_saved() == [5])

    catalog.stall_from = None
    catalog.released.set()
    before = catalog.requested.copy()
    last = project.run("sweep", "killed")

    assert last.returncode == 0, last.stderr
    assert "resumed from page 6" in last.stdout
    check_refetches(before)
    assert project.snapshot("killed") == project.snapshot("calm")
    assert undisturbed.changed > 0
    counts = "SELECT records, added, changed, retired, quarantined, duplicates, watermark FROM sweeps WHERE source = :s"
    assert set(project.sql(counts, s="killed")) == set(project.sql(counts, s="calm"))
    assert project.column("SELECT status FROM dagster.runs ORDER BY id") == ["FAILURE"] * 3 + ["SUCCESS"]
    assert project.column("SELECT count(*) FROM incremental_sync_cursor") == [0]
