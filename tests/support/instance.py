import asyncio

import dagster as dg
from dagster._core.loader import LoadingContextForTest

from ingestion_assets import build_definitions


class Dagster:
    """The product's definitions on an instance made from the shipped `dagster.yaml`."""

    def __init__(self, instance):
        self.instance = instance
        self._sensor_cursor = None
        self._resources = build_definitions().resources

    def materialize(self, job="acme_catalog_sweep", partition="default", **options):
        job = build_definitions().resolve_job_def(job)
        return job.execute_in_process(instance=self.instance, partition_key=partition, raise_on_error=False, **options)

    def tick(self, name="acme_catalog_schedule"):
        repository = build_definitions().get_repository_def()
        with dg.build_schedule_context(self.instance, resources=self._resources, repository_def=repository) as context:
            return repository.get_schedule_def(name).evaluate_tick(context).run_requests

    def evaluate_sensor(self, name, cursor=None, definitions=None):
        repository = (definitions or build_definitions()).get_repository_def()
        with dg.build_sensor_context(
            self.instance, cursor, resources=self._resources, repository_def=repository
        ) as context:
            return repository.get_sensor_def(name).evaluate_tick(context)

    def sense(self):
        """The partitions for which the sweeps' sensor asks for a run."""
        tick = self.evaluate_sensor("resume_sweeps", self._sensor_cursor)
        self._sensor_cursor = tick.cursor
        return [request.tags["ingest/scope"] for request in tick.run_requests]

    def add_run(self, status, job="acme_catalog_sweep", partition="default", tags=None, **options):
        job = build_definitions().resolve_job_def(job)
        tags = {"dagster/partition": partition, **(tags or {})}
        run = self.instance.create_run_for_job(job, status=status, tags=tags, **options)
        self.instance.report_engine_event("Added by a test.", run)
        return run

    def watch(self):
        """One tick of `watch_freshness`, recorded as the daemon records it. Returns its new `freshness` results."""
        evaluations = self.evaluate_sensor("watch_freshness").asset_events
        for evaluation in evaluations:
            self.instance.report_runless_asset_event(evaluation)
        return {each.asset_key.to_user_string(): each for each in evaluations if each.check_name == "freshness"}

    def get_check(self, name, asset="acme/catalog"):
        """The result that the UI shows, or None if its latest record has none."""
        key = dg.AssetCheckKey(dg.AssetKey.from_user_string(asset), name)
        shown = self.instance.get_latest_asset_check_evaluation_record(key).event.dagster_event.event_specific_data
        return shown if isinstance(shown, dg.AssetCheckEvaluation) else None

    def is_check_shown(self, name, asset="acme/catalog"):
        """By the UI's own rule. Otherwise it says "Not evaluated"."""
        key = dg.AssetCheckKey(dg.AssetKey.from_user_string(asset), name)
        record = self.instance.get_latest_asset_check_evaluation_record(key)
        return asyncio.run(record.targets_latest_materialization(LoadingContextForTest(self.instance)))

    def get_partition_status(self, asset="acme/catalog", partition="default"):
        """As the UI's catalog shows it."""
        key, partitions = dg.AssetKey.from_user_string(asset), dg.StaticPartitionsDefinition([partition])
        return self.instance.get_status_by_partition(key, [partition], partitions)[partition].value

    def list_red_checks(self):
        """As `asset:check`. One that a failed run left with no result is red too."""
        keys = build_definitions().resolve_asset_graph().asset_check_keys
        return sorted(
            key.to_user_string()
            for key in keys
            if self.instance.get_latest_asset_check_evaluation_record(key)
            and not getattr(self.get_check(key.name, key.asset_key.to_user_string()), "passed", False)
        )

    def launch(self, job, **config):
        run_config = {"ops": {job: {"config": config}}} if config else None
        return (
            build_definitions().resolve_job_def(job).execute_in_process(run_config, self.instance, raise_on_error=False)
        )
