"""What `workspace.yaml` loads: the user's config or, if nothing is configured, the labelled demo."""

import dagster as dg

from ingestion_assets.name_clash import refuse_name_clash


@dg.definitions
def defs() -> dg.Definitions:
    refuse_name_clash()  # Before anything imports `resources`.
    from resources.threads import collect_garbage_seldom

    collect_garbage_seldom()
    from ingestion_assets.definitions import build_definitions
    from ingestion_assets.demo.hosting import host_demo
    from ingestion_assets.demo.jobs import build_demo_jobs
    from ingestion_assets.runs.defs import EXECUTOR
    from resources.settings.environment import Environment

    environment = Environment.load()
    if environment.is_unconfigured or environment.is_demo:
        built = dg.Definitions.merge(build_definitions(host_demo(environment).config_path), build_demo_jobs())
    else:
        built = build_definitions(environment.config_path)
    return built if built.executor else dg.Definitions.merge(built, dg.Definitions(executor=EXECUTOR))
