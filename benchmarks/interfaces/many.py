"""What grows with the number of sources: the definitions, a tick of each sensor, and the commands that load them."""

import os
from functools import partial
from unittest.mock import patch

import dagster as dg
import yaml

from benchmarks.harness import Scratch, require
from benchmarks.interfaces.tour import Tour
from ingestion_assets import build_definitions
from ingestion_assets.cli.foreground import open_instance
from ingestion_assets.sweeps.loop import RunOptions, run_sweep
from resources.config.loader import load_config
from resources.cursors.store import CursorStore
from resources.database.engine import open_database
from resources.settings.environment import Environment
from resources.threads import collect_garbage_seldom

_BLOCKS = {
    "catalog": {"fields": {"sku": "sku", "name": "name"}},
    "commerce": {"fields": {"sku": "sku", "price": "price"}},
}


def tour_sources(scratch: Scratch, count: int) -> Tour:
    collect_garbage_seldom()  # As the code location does.
    sources = {f"s{number}": {"connector": "file", "url": f"s{number}.csv", **_BLOCKS} for number in range(count)}
    for name in sources:
        (scratch.folder / f"{name}.csv").write_text(f"sku,name,price\n{name},Lamp,10\n")
    path = scratch.folder / "ingest.yaml"
    path.write_text(yaml.safe_dump({"sources": sources}))
    with (
        scratch.create_database("many") as database,
        patch.dict(os.environ, database.variables | {"INGEST_CONFIG": str(path)}),
        open_database(environment := Environment.load()) as engine,
        open_instance(environment) as instance,
    ):
        tour = Tour(database, 1)
        for source in load_config(environment).sources.values():
            run_sweep(source, source.list_partitions("catalog")[0], engine, CursorStore(engine), RunOptions("bench"))
        require("Prices", tour.count("prices"), count)
        build_definitions().get_repository_def().load_all_definitions()  # The first pays for imports.
        tour.time("definitions", lambda: build_definitions().get_repository_def().load_all_definitions())
        definitions = build_definitions()
        repository = definitions.get_repository_def()
        for sensor in repository.sensor_defs:
            if sensor.sensor_type.name != "STANDARD":  # Dagster's own daemon evaluates those.
                continue
            cursor = None
            for _ in range(2):  # The first tick has everything to report.
                with dg.build_sensor_context(
                    instance, cursor, resources=definitions.resources, repository_def=repository
                ) as context:
                    tour.time(f"sensor {sensor.name}", partial(sensor.evaluate_tick, context))
                    cursor = context.cursor
        for command in ("doctor", "status", "sweep s0"):
            tour.run(command)
        return tour
