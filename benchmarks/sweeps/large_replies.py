"""Peak resident memory of `ingest sweep` on the two largest replies that suppliers are known to send.

Run it with `make bench`. It exits with 1 if a sweep stores the wrong number of rows or passes the limit.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import psycopg
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from ingestion_assets.demo.web import reply, serve
from resources.database.embedded import EmbeddedServer

LIMIT_MB = 300
ETM_RECORDS = 140_000
IEK_SKUS = 75_000
IEK_WAREHOUSES = [f"00000000-0000-1000-8000-{number:012}" for number in range(16)]
CONFIG = """
sources:
  etm: &source
    connector: etm
    base_url: "{url}"
    rate_rps: 100
    credentials: {{main: {{login: bench, password: bench-secret}}}}
  iek: {{<<: *source, connector: iek}}
"""


def make_etm_record(number: int) -> dict[str, Any]:
    name = f"Выключатель автоматический модульный {number % 4 + 1}P {number % 63}А, серия {number % 97}"
    known = {"id": str(7_000_000 + number), "name": name, "brand": "Примерэлектро", "article": f"PX-{number}"}
    return known | {f"field_{index}": f"Значение {number * index % 1009}" for index in range(20)}


def make_iek_record(number: int) -> dict[str, Any]:
    residues = {guid: number * index % 500 for index, guid in enumerate(IEK_WAREHOUSES[: 15 + number % 2])}
    return {"sku": f"PX10-{number:06}", "zakaz": 0, "residues": residues}


def write_array(path: Path, opening: str, records: Iterator[dict[str, Any]], closing: str) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write(opening)
        for index, record in enumerate(records):
            file.write("," * bool(index) + json.dumps(record, ensure_ascii=False, separators=(",", ":")))
        file.write(closing)


def build_supplier(etm_file: Path, iek_file: Path) -> Starlette:
    def answer(make: Callable[[], Response]) -> Callable[[Request], Response]:
        return lambda request: make()

    etm_data = {"session": "bench-session", "uuid": "job", "rows": [{"state": "1", "urls": ["/export.json"]}]}
    return Starlette(
        routes=[
            Route("/export.json", answer(lambda: FileResponse(etm_file))),
            Route("/residues/json/", answer(lambda: FileResponse(iek_file))),
            Route("/products", answer(lambda: reply([]))),
            Route("/{other:path}", answer(lambda: reply({"data": etm_data})), methods=["GET", "POST"]),
        ]
    )


def measure_sweep(folder: Path, *arguments: str) -> tuple[float, float]:
    """Seconds and peak megabytes of the whole command, Dagster included."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith("INGEST_")}
    started_at = time.monotonic()
    process = subprocess.Popen(
        [Path(sys.executable).with_name("ingest"), "sweep", *arguments],
        cwd=folder,
        env=variables | {"INGEST_HOME": str(folder)},
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The sweep failed.")
    return time.monotonic() - started_at, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        etm_file, iek_file = folder / "etm.json", folder / "iek.json"
        write_array(etm_file, "[", map(make_etm_record, range(ETM_RECORDS)), "]")
        write_array(iek_file, '{"stores":{},"shopItems":[', map(make_iek_record, range(IEK_SKUS)), "]}")
        cases = [
            ("etm", "catalog", etm_file, "products", ETM_RECORDS),
            ("iek", "commerce", iek_file, "stock", IEK_SKUS * 31 // 2),
        ]
        server, passed = EmbeddedServer(folder), True
        try:
            with (
                serve(build_supplier(etm_file, iek_file)) as url,
                psycopg.connect(server.start("ingest"), autocommit=True) as database,
            ):
                (folder / "ingest.yaml").write_text(CONFIG.format(url=url))
                for source, kind, file, view, expected in cases:
                    for label in ("first load", "unchanged"):
                        seconds, megabytes = measure_sweep(folder, source, "--kind", kind)
                        (rows,) = database.execute(f"SELECT count(*) FROM ingest.{view}").fetchall()[0]
                        passed &= rows == expected and megabytes < LIMIT_MB
                        size = file.stat().st_size / 1e6
                        print(
                            f"{source}, {size:.0f} MB, {label}: {rows:,} rows, {seconds:.0f} s, {megabytes:.0f} MB peak"
                        )
        finally:
            server.stop()
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
