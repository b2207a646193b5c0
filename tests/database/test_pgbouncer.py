"""Behind PgBouncer, set up as docs/how-to/deploy.md says."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from psycopg import pq

from resources.database.embedded import AS_SERVER_USER
from tests.support.project import wait_for
from tests.support.ui import find_free_port

PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
pytestmark = pytest.mark.skipif(not PGBOUNCER, reason="pgbouncer is not installed.")


@contextmanager
def run_pgbouncer(project, mode):
    server_port, port = find_free_port(), find_free_port()
    project.server.set_reader_port(server_port)
    with (project.folder / "state home/postgres/data/pg_hba.conf").open("a") as access:
        access.write("host all postgres 127.0.0.1/32 trust\n")
    project.server.start("ingest")
    project.sql("ALTER ROLE postgres SET search_path = dagster; ALTER ROLE postgres SET timezone = UTC")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        Path(folder, "pgbouncer.ini").write_text(
            f"[databases]\ningest = host=127.0.0.1 port={server_port} user=postgres\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            f"pool_mode = {mode}\nignore_startup_parameters = options\n"
        )
        url = f"postgresql://postgres@127.0.0.1:{port}/ingest"
        with subprocess.Popen([PGBOUNCER, "--quiet", f"{folder}/pgbouncer.ini"], cwd="/", **AS_SERVER_USER) as process:
            try:
                wait_for(lambda: pq.PGconn.ping(url.encode()) == pq.Ping.OK)
                yield url
            finally:
                process.kill()


def test_session_mode_sweeps_and_frees_its_lock(embedded, supplier):
    supplier.serve("AB", "C")
    with run_pgbouncer(embedded, "session") as url:
        swept = embedded.run("sweep", "acme", INGEST_DATABASE_URL=url)
        assert swept.returncode == 0, swept.stderr
        assert embedded.sql("SELECT * FROM partition_locks()") == []
    assert embedded.active_skus() == ["A", "B", "C"]
    assert embedded.column("SELECT status FROM dagster.runs") == ["SUCCESS"]
