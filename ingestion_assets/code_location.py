"""What `workspace.yaml` loads: the user's config or, if nothing is configured, the labelled demo."""

import dagster as dg

from ingestion_assets.definitions import build_definitions
from ingestion_assets.demo.hosting import host_demo
from ingestion_assets.demo.jobs import build_demo_jobs
from ingestion_assets.runs.defs.helpers import EXECUTOR
from resources.settings.environment import Environment


@dg.definitions
def defs() -> dg.Definitions:
    environment = Environment.load()
    default = dg.Definitions(executor=EXECUTOR)
    if environment.is_unconfigured or environment.is_demo:
        return dg.Definitions.merge(default, build_definitions(host_demo(environment).config_path), build_demo_jobs())
    return dg.Definitions.merge(default, build_definitions(environment.config_path))
