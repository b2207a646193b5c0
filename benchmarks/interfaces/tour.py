"""Does what a user would, through each interface in turn, and notes how long each step took."""

import os
import shlex
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from unittest.mock import patch

import httpx
import yaml

from benchmarks.codes.goods import STATES, find_state, make_code, write_codes
from benchmarks.codes.registry import run_registry
from benchmarks.harness import INGEST, Database, Scratch, require
from benchmarks.interfaces.goods import FORMATS, WAREHOUSES, make_goods, name_article, write_csv
from benchmarks.sweeps.catalog import Edition, run_supplier
from ingestion_assets.demo.registry import Row, write_upd
from ingestion_assets.web.server import serve_health
from resources.settings.environment import Environment
from tests.support.project import wait_for
from tests.support.ui import LOCATION, Ui, run_ui

CODES_FOR_A_PRODUCT = 10

_OWNER = STATES[0][2]
_UP = ("sh", "-c", 'exec "$@" > up.log 2>&1', "sh", INGEST, "up")
_LIST_VIEWS = "SELECT viewname FROM pg_views WHERE schemaname = 'ingest' AND viewname !~ '^_' ORDER BY 1"
_LAUNCH = "mutation($p: ExecutionParams!) { launchRun(executionParams: $p) { ... on LaunchRunSuccess { run { id } } } }"


@dataclass
class Tour:
    database: Database
    products: int
    """Of each source."""
    seconds: dict[str, float] = field(default_factory=dict)
    floors: dict[str, float] = field(default_factory=dict)

    def run(self, command: str, note: str = "") -> None:
        self.seconds[f"ingest {command}{note and f' ({note})'}"] = self.database.ingest(*shlex.split(command)).seconds

    def time(self, name: str, work: Callable[[], object]) -> None:
        self.seconds[name] = _time(work)

    def send(self, source: str, **change: int) -> None:
        (self.database.folder / f"{source}.csv").write_bytes(write_csv(make_goods(source, self.products, **change)))

    def find_import(self, name: str) -> int:
        return int(self.database.execute("SELECT import_id FROM ingest.marking_imports WHERE name ~ %s", [name])[0][0])

    def count(self, what: str) -> int:
        return int(self.database.execute(f"SELECT count(*) FROM ingest.{what}")[0][0])


def _time(work: Callable[[], object]) -> float:
    started_at = time.monotonic()
    work()
    return time.monotonic() - started_at


def tour_formats(scratch: Scratch, products: int) -> Tour:
    """The floor of each is the same step on CSV."""
    with scratch.create_database("formats") as database:
        tour, config = Tour(database, products), scratch.folder / "ingest.yaml"
        database.ingest("db", "shell", "-c", "SELECT")  # It sets the database up.
        for number, (name, write) in enumerate(FORMATS.items()):
            config.unlink(missing_ok=True)
            source, path, steps = f"s{number}", scratch.folder / name, {}
            # With articles of its own, no list pays for matching those before it.
            for step, change in {"add": {}, "first sweep": {}, "1% changed": {"factor": 2, "every": 100}}.items():
                if step != "first sweep":
                    goods = make_goods(source, products, **change)
                    path.write_bytes(write([[sku, f"{source}{article}", *rest] for sku, article, *rest in goods]))
                command = ("add", source, name, "--write") if step == "add" else ("sweep", source, "--kind", "all")
                steps[step] = database.ingest(*command).seconds
            require(f"Products of {name}", tour.count(f"products WHERE source = '{source}'"), products)
            require(f"Changes of {name}", tour.count(f"price_changes WHERE source = '{source}'") > 0, True)
            for step, seconds in steps.items():
                tour.seconds[f"{name}, {step}"] = seconds
                tour.floors[f"{name}, {step}"] = tour.seconds[f"list.csv, {step}"]
        return tour


def tour_product(scratch: Scratch, products: int) -> Tour:
    with (
        scratch.create_database("tour") as database,
        run_supplier(scratch.folder) as supplier,
        run_registry() as registry,
    ):
        tour, config = Tour(database, products), scratch.folder / "ingest.yaml"
        supplier.publish(Edition.write(scratch.folder, 500, day=0).folder)
        marking = {"base_url": f"{registry.url}/0", "auth": {"type": "token", "token": "benchmark-token"}}
        marking |= {"rate_rps": 100_000, "untrack_after_days": 30}
        database.ingest("sweep", "bench", "--kind", "all")
        _sweep_and_read(tour)
        config.write_text(config.read_text() + yaml.safe_dump({"marking": marking}))
        _check_codes(tour)
        database.settle()
        _read_views(tour)
        _open_pages(tour)
        _launch_jobs(tour)
        _repair(tour)
        with scratch.create_database("restored") as restored:
            tour.seconds["ingest db restore"] = restored.ingest("db", "restore", "backup.dump").seconds
        return tour


def _sweep_and_read(tour: Tour) -> None:
    folder = tour.database.folder
    for source in ("a", "b"):
        tour.send(source)
        tour.run(f"add {source} {source}.csv --write")
    tour.run("preview a")
    tour.run("sweep a --dry-run", "first")
    tour.run("sweep a", "first")
    tour.run("sweep b", "first, with rivals")
    tour.run("sweep a", "unchanged")
    tour.send("a", factor=2, every=100)
    tour.run("sweep a --dry-run", "1% changed")
    tour.run("sweep a", "1% changed")
    require("Stock", tour.count("stock WHERE source <> 'bench'"), 2 * tour.products * WAREHOUSES)
    tour.database.settle()
    lines = "".join(f"{name_article(number)},3\n" for number in range(200))
    (folder / "order.csv").write_text(f"Артикул,Количество\n{lines}", encoding="utf-8")
    for command in (
        *("--version", "schema", "doctor", "status", f"show {name_article(10)}", "quote order.csv --out quote.xlsx"),
        *("export offers out.csv", "export offers out.csv --as-of 2099-01-01", "export stock out.jsonl"),
        *("export prices out.parquet", "export products out.xlsx", "changes --after 0", "changes --snapshot"),
    ):
        tour.run(command)


def _check_codes(tour: Tour) -> None:
    folder, count = tour.database.folder, tour.products * CODES_FOR_A_PRODUCT
    write_codes(folder / "codes.txt", range(count))
    write_codes(folder / "more.txt", range(2 * count, 3 * count))
    sound = [code for code in map(make_code, range(count, count * 11 // 10)) if not find_state(int(code[19:24], 16), 0)]
    (folder / "upd.xml").write_bytes(write_upd([Row("Светильник", 1, [code]) for code in sound]))
    for command in ("import codes.txt", "check", f"verify upd.xml --owner {_OWNER}", "import more.txt"):
        tour.run(f"codes {command}")
    tour.seconds["ingest codes show"] = tour.database.ingest("codes", "show", make_code(7)).seconds
    require("Verdicts", tour.count("marking_verdicts"), len(sound))


def _read_views(tour: Tour) -> None:
    """The floor of each is a plain table of the same rows."""
    with tour.database.connect() as connection:

        def copy(name: str) -> None:
            connection.execute(f"COPY (TABLE {name}) TO '/dev/null'")

        for (view,) in tour.database.execute(_LIST_VIEWS):
            connection.execute(f"CREATE TABLE plain AS TABLE ingest.{view}")
            tour.time(f"view {view}", partial(copy, f"ingest.{view}"))
            tour.floors[f"view {view}"] = _time(partial(copy, "plain"))
            connection.execute("DROP TABLE plain")


def _open_pages(tour: Tour) -> None:
    folder, article = tour.database.folder, name_article(10)
    [(sku,)] = tour.database.execute("SELECT sku FROM ingest.products WHERE source = 'a' AND article = %s", [article])
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        serve_health(Environment(folder / "ingest.yaml", folder, tour.database.variables), listener),
        httpx.Client(base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=600, trust_env=False) as site,
    ):
        for path in (
            *("/", "/metrics", "/sources", "/sources/a", "/sources/a/changes.xlsx", f"/products/a/{sku}"),
            *(f"/products?q={article}", "/products?q=медный кабель 77", "/products?q=щит лоток 12", "/quote"),
            *("/deliveries", "/deliveries/ID", "/deliveries/ID/report.xlsx", f"/codes?q={make_code(7)}"),
        ):
            url = path.replace("/ID", f"/{tour.find_import('upd.xml')}")
            tour.time(f"page {path}", lambda url=url: site.get(url, follow_redirects=True).raise_for_status())
        lines = "\n".join(f"{name_article(number)} 1" for number in range(50))
        tour.time("page /quote of 50 lines", lambda: site.post("/quote", data={"lines": lines}).raise_for_status())


def _launch_jobs(tour: Tour) -> None:
    """From the request that the UI's button sends. The floor of each is a job that only writes one row."""
    with patch.dict(os.environ, tour.database.variables), run_ui(*_UP, cwd=tour.database.folder) as ui:
        wait_for(lambda: not tour.count("marking_codes WHERE checked_at IS NULL"))
        _await_calm(tour)
        launch = partial(_launch, tour, ui)
        launch("pause_codes")
        pages, started_at = tour.count("sweeps WHERE pages > 0"), time.monotonic()
        ui.materialize("bench/catalog", "default")
        wait_for(lambda: tour.count("sweeps WHERE pages > 0") > pages)
        tour.seconds["job: from the button to the first saved page"] = time.monotonic() - started_at
        for job in ("pause_source", "unpause_source", "reset_sweep", "replay_quarantine"):
            launch(job, source="a")
        for factor, job in ((100, "reject_changes"), (200, "approve_changes")):
            tour.send("b", factor=factor)
            launch("b_catalog_sweep")
            launch(job, source="b")
        launch("undo_sweeps", source="b", confirm=True)
        for job in ("unpause_codes", "retry_failed_codes", "approve_vanished_codes", "dismiss_failed_files"):
            launch(job)
        for job in ("dismiss_failed_deliveries", "untrack_old_codes", "prune_old_records"):
            launch(job)
        launch("verify_delivery", import_id=tour.find_import("upd.xml"), owner=_OWNER)
        launch("untrack_codes", import_id=tour.find_import("more.txt"))
        launch("undo_import", import_id=tour.find_import("more.txt"), confirm=True)
        _await_calm(tour)
    tour.floors |= {name: tour.seconds["job pause_codes"] for name in tour.seconds if name.startswith("job")}


def _await_calm(tour: Tour) -> None:
    busy = "SELECT FROM dagster.runs WHERE status NOT IN ('SUCCESS', 'FAILURE', 'CANCELED')"
    wait_for(lambda: not tour.database.execute(busy))


def _launch(tour: Tour, ui: Ui, job: str, **config: Any) -> None:
    _await_calm(tour)
    given = {
        "selector": LOCATION | {"jobName": job},
        "runConfigData": {"ops": {job: {"config": config}}} if config else {},
    }
    if job.endswith("catalog_sweep"):
        given["executionMetadata"] = {"tags": [{"key": "dagster/partition", "value": "default"}]}
    started_at, run_id = time.monotonic(), ui.ask(_LAUNCH, p=given)["run"]["id"]
    ended = "SELECT status FROM dagster.runs WHERE run_id = %s AND status IN ('SUCCESS', 'FAILURE')"
    require(f"The run of {job}", wait_for(lambda: tour.database.execute(ended, [run_id])), [("SUCCESS",)])
    tour.seconds[f"job {job}"] = time.monotonic() - started_at


def _repair(tour: Tour) -> None:
    for factor, verdict in ((300, "reject"), (400, "approve")):
        tour.send("a", factor=factor)
        tour.run("sweep a", "every price held")
        require("Held prices", tour.count("held_changes"), 2 * tour.products)
        tour.run(f"{verdict} a")
    for command in (
        *("undo a --yes", "replay a", "reset a", "pause a", "unpause a", "prune", "db backup backup.dump"),
        *("codes pause", "codes unpause", "codes retry", "codes approve", "codes dismiss"),
        "codes untrack codes.txt",
    ):
        tour.run(command)
    undo = tour.database.ingest("codes", "undo", str(tour.find_import("codes.txt")), "--yes")
    tour.seconds["ingest codes undo"] = undo.seconds
    path = tour.database.folder / "ingest.yaml"
    config = yaml.safe_load(path.read_bytes())
    del config["sources"]["b"]
    path.write_text(yaml.safe_dump(config))
    for command in ("rename b c", "remove c --yes", "remove c --purge --yes"):
        tour.run(f"sources {command}")
