"""`ingest prune`."""

from ingestion_assets.cli.console import connect, find_environment, stdout
from ingestion_assets.cli.foreground import open_instance, run_job
from ingestion_assets.operations.defs.retention import JOB_NAME


def prune_now() -> None:
    environment = find_environment()
    with connect(environment), open_instance(environment) as instance:
        stdout.print(run_job(instance, JOB_NAME, {}).output_for_node(JOB_NAME))
