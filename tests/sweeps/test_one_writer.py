import pytest

from resources.cursors.boundary import PageBoundary
from resources.cursors.store import Cursor
from resources.errors import LockLostError, PartitionBusyError, SweepError
from resources.settings.source import Partition
from tests.support.project import wait_for
from tests.support.supplier import Answer

PARTITION = Partition("acme", "catalog", "default")


def cut_off_the_holder(project):
    project.sql("SELECT pg_terminate_backend(pid) FROM partition_locks()")
    wait_for(lambda: not project.sql("SELECT pid FROM partition_locks()"))


@pytest.mark.slow
def test_second_run_names_the_holder_and_other_partitions_go_on(project, supplier):
    supplier.serve([{"art": "A"}])
    with project.cursors.lock(PARTITION, "run-one"):
        with pytest.raises(PartitionBusyError, match="held by run run-one"):
            project.sweep()
        assert supplier.requests == []
        assert project.sweep("commerce").state == "complete"
    assert project.sweep().state == "complete"


def test_holder_that_lost_its_lock_cannot_commit(project, supplier):
    supplier.serve("A", [{"art": "B", "title": "from the old holder"}])
    project.declare(concurrency=1)

    def be_superseded(sweep):
        cut_off_the_holder(project)
        answer = supplier.answer
        supplier.serve("A", [{"art": "B", "title": "from the new holder"}])
        project.sweep(holder="new")
        supplier.answer = answer

    with pytest.raises(LockLostError):
        project.sweep(holder="old", on_page=be_superseded)

    assert project.column("SELECT name FROM product_history WHERE sku = 'B'") == ["from the new holder"]
    assert project.sql("SELECT state, run_id FROM sweeps") == [("complete", "new")]
    assert project.cursor() is None


def test_reconnecting_does_not_bring_the_lock_back(project):
    with project.cursors.lock(PARTITION, "old") as lock:
        cut_off_the_holder(project)
        for _ in range(2):
            with pytest.raises(LockLostError), lock.transaction() as connection:
                connection.exec_driver_sql("SELECT 1")


def test_connection_that_is_cut_while_rows_are_streamed_logs_no_traceback(project, caplog):
    def stream(connection):
        rows = connection.exec_driver_sql("SELECT generate_series(1, 9)", execution_options={"yield_per": 2})
        cut_off_the_holder(project)
        rows.close()

    with project.cursors.lock(PARTITION, "old") as lock, pytest.raises(LockLostError), lock.transaction() as connection:
        stream(connection)
    assert caplog.text == ""


def test_cursor_is_saved_and_deleted_with_the_transaction(project, supplier):
    supplier.serve(Answer(status=500))
    with pytest.raises(SweepError):
        project.sweep()
    cursor = Cursor(project.cursors.get(PARTITION).sweep_id, PageBoundary(kind="opaque", token="t", extra={"job": "7"}))
    with project.cursors.lock(PARTITION, "test") as lock:
        with lock.transaction():
            project.cursors.save(lock, cursor)
        with lock.transaction() as connection:
            project.cursors.delete(lock)
            connection.rollback()
        assert project.cursors.get(PARTITION) == cursor
        with lock.transaction():
            project.cursors.delete(lock)
    assert project.cursors.get(PARTITION) is None


def test_page_whose_cursor_cannot_be_saved_leaves_nothing(project, supplier):
    supplier.serve("A")
    project.sweep()
    project.sql("ALTER TABLE incremental_sync_cursor ADD CHECK (boundary ->> 'page_number' = '1')")
    before = project.snapshot("acme")
    supplier.serve([{"art": "A", "title": "changed"}, "B", {"title": "bad"}])
    with pytest.raises(SweepError, match="PostgreSQL could not save it"):
        project.sweep()
    assert project.snapshot("acme") == before
