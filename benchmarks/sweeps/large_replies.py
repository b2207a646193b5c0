"""Peak resident memory of `ingest sweep` on the two largest replies that suppliers are known to send."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from benchmarks.harness import Report, Scratch, require
from benchmarks.sweeps.memory import LIMIT_MB
from ingestion_assets.demo.simulator import reply, serve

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


def measure(scratch: Scratch, report: Report) -> None:
    etm_file, iek_file = scratch.folder / "etm.json", scratch.folder / "iek.json"
    write_array(etm_file, "[", map(make_etm_record, range(ETM_RECORDS)), "]")
    write_array(iek_file, '{"stores":{},"shopItems":[', map(make_iek_record, range(IEK_SKUS)), "]}")
    cases = [
        ("etm", "catalog", etm_file, "products", ETM_RECORDS),
        ("iek", "commerce", iek_file, "stock", IEK_SKUS * 31 // 2),
    ]
    with serve(build_supplier(etm_file, iek_file)) as url, scratch.create_database("replies") as database:
        (scratch.folder / "ingest.yaml").write_text(CONFIG.format(url=url))
        for source, kind, file, view, rows in cases:
            for label in ("first load", "unchanged"):
                usage = database.ingest("sweep", source, "--kind", kind)
                require(f"Rows in {view}", database.execute(f"SELECT count(*) FROM ingest.{view}"), [(rows,)])
                work = f"memory, one {source} reply of {file.stat().st_size / 1e6:.0f} MB, {rows:,} rows, {label}"
                report.at_most(work, usage.peak_megabytes, LIMIT_MB, " MB")
