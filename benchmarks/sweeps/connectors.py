"""A full sweep in which nothing has changed, by each named connector and of a file, beside an earlier commit.

The simulators are slower than the sweeps, so the figure is the CPU time of the `ingest sweep` process alone.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any

import yaml

from benchmarks.harness import INGEST, REPOSITORY, Database, Report, Scratch, require, run_process
from ingestion_assets.demo.dkc import Dkc
from ingestion_assets.demo.etm import Etm
from ingestion_assets.demo.goods import Shop
from ingestion_assets.demo.iek import Iek
from ingestion_assets.demo.russvet import Russvet
from ingestion_assets.demo.simulator import RateLimit, serve
from ingestion_assets.demo.systeme import Systeme

_KINDS = ("catalog", "commerce")
_ACCOUNT = {"main": {"login": "demo-login", "password": "demo-secret"}}
_KEY = {"main": {"token": "demo-secret"}}
_NO_LIMIT = RateLimit(1, 0)
_SIMULATORS: dict[str, tuple[Any, dict[str, Any], dict[str, Any]]] = {
    "etm": (
        Etm,
        {"limit": _NO_LIMIT, "login_limit": _NO_LIMIT, "job_seconds": 0},
        {"credentials": _ACCOUNT, "warehouses": [14, 12, 16]},
    ),
    "iek": (Iek, {}, {"credentials": _ACCOUNT}),
    "systeme": (Systeme, {}, {"credentials": _KEY}),
    "russvet": (Russvet, {"limit": _NO_LIMIT}, {"credentials": _ACCOUNT}),
    "dkc": (Dkc, {}, {"credentials": _KEY}),
}
_FILE = {
    "catalog": {"fields": {"sku": "Артикул", "name": "Наименование", "brand": "Бренд", "unit": "Ед. изм."}},
    "commerce": {"fields": {"sku": "Артикул", "price": "Цена", "quantity": "Остаток"}},
}
_LAST_SWEEP = "SELECT is_full, records > 0, added + changed + retired FROM ingest.sweeps ORDER BY sweep_id DESC LIMIT 1"


def measure(scratch: Scratch, report: Report, records: int, runs: int, baseline: str) -> None:
    earlier = scratch.install(baseline)
    for connector in (*_SIMULATORS, "file"):
        goods = records // (5 if connector == "file" else 50)
        sides = {"now": INGEST, f"at {baseline}": earlier}
        seconds: dict[str, dict[str, float]] = defaultdict(dict)
        with _declare(scratch.folder, connector, goods):
            for side, command in sides.items():
                with scratch.create_database("connector") as database:
                    for kind in _KINDS:
                        seconds[kind][side] = _sweep_unchanged(database, kind, command, runs)
        for kind, sides_seconds in seconds.items():
            figure = ", ".join(f"{cpu:.1f} s of CPU {side}" for side, cpu in sides_seconds.items())
            report.note(f"{connector}, {kind} of {goods:,} goods, unchanged", figure)


def _sweep_unchanged(database: Database, kind: str, command: Path, runs: int) -> float:
    arguments = "sweep", "bench", "--kind", kind, "--full"
    _, *usages = (database.ingest(*arguments, command=command) for _ in range(runs + 1))
    require("The last sweep: is full, has records, and its changes", database.execute(_LAST_SWEEP), [(True, True, 0)])
    return median(usage.cpu_seconds for usage in usages)


@contextmanager
def _declare(folder: Path, connector: str, goods: int) -> Iterator[None]:
    def write_config(**settings: Any) -> None:
        sources = {"sources": {"bench": {"connector": connector, **settings}}}
        (folder / "ingest.yaml").write_text(yaml.safe_dump(sources))

    if connector == "file":
        run_process(
            [sys.executable, "-m", "benchmarks.files.price_list", folder / "list.csv", str(goods), "0"], REPOSITORY
        )
        write_config(url="list.csv", **_FILE)
        yield
        return
    simulator, variants, settings = _SIMULATORS[connector]
    with serve(simulator(Shop(connector, range(1, goods + 1), lambda: 1_790_000_000), **variants)) as url:
        write_config(base_url=url, rate_rps=10_000, **settings)
        yield
