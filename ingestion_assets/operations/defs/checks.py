"""Every asset check. Each shows the stored problems, whether a run evaluates it or the sensor does."""

import time
from collections.abc import Iterator
from typing import NamedTuple

import dagster as dg

from ingestion_assets.operations.defs.verdicts import judge
from ingestion_assets.operations.problems.review import Review, review_problems
from ingestion_assets.operations.problems.rule import Check
from ingestion_assets.operations.problems.rules import list_checks
from resources.config.loaded import Config
from resources.config.loader import reload_config
from resources.database.resource import IngestDatabase
from resources.runtime.private_api import add_check_to_run, read_last_check
from resources.settings.source import make_identifier

_REFRESH_SECONDS = 300
_TELLING_KEYS = ("problems", "run")
"""If these metadata are as they were, only the times and figures in a description can have changed."""


def build_checks(config: Config) -> list[dg.AssetChecksDefinition]:
    return [_build_asset_checks(config, asset, checks) for asset, checks in list_checks(config).items()]


def _build_asset_checks(config: Config, asset: str, checks: list[Check]) -> dg.AssetChecksDefinition:
    key = dg.AssetKey.from_user_string(asset)
    specs = [dg.AssetCheckSpec(check.name, asset=key, description=check.guards) for check in checks]

    @dg.multi_asset_check(name=f"{'__'.join(map(make_identifier, key.path))}_checks", specs=specs, can_subset=True)
    def evaluate(
        context: dg.AssetCheckExecutionContext, ingest_database: IngestDatabase
    ) -> Iterator[dg.AssetCheckResult]:
        review = review_problems(ingest_database.engine, reload_config(config))  # The run may be hours old.
        for check in checks:
            if dg.AssetCheckKey(key, check.name) in context.selected_asset_check_keys:
                yield dg.AssetCheckResult(check_name=check.name, **judge(review, asset, check)._asdict())

    return evaluate


def build_failure_hook(config: Config) -> dg.HookDefinition:
    @dg.failure_hook(required_resource_keys={"ingest_database"})
    def evaluate_checks(context: dg.HookContext) -> None:
        """A failed run skips its checks, and the UI would show every one of them as failed, with no reason."""
        review = review_problems(context.resources.ingest_database.engine, reload_config(config))
        run = context.instance.get_run_by_id(context.run_id)
        for evaluation, shown in _compare(context.instance, review, config):
            if run and shown.planned_by == run.run_id:
                _fill_in(context.instance, run, evaluation)

    return evaluate_checks


def refresh_checks(instance: dg.DagsterInstance, review: Review, loaded: Config) -> list[dg.AssetCheckEvaluation]:
    """The results that the UI does not show yet. Those that a finished run still owes are recorded as that run's."""
    news = []
    for evaluation, shown in _compare(instance, review, loaded):
        run = instance.get_run_by_id(shown.planned_by) if shown.planned_by else None
        if run and run.is_finished:
            _fill_in(instance, run, evaluation)
        elif shown.is_outdated_by(evaluation):
            news.append(evaluation)
    return news


class _Shown(NamedTuple):
    """A check's latest record, which is the one that the UI shows."""

    evaluation: dg.AssetCheckEvaluation | None = None
    planned_by: str | None = None
    """The run that has announced a result and given none."""
    age_seconds: float = 0

    def is_outdated_by(self, new: dg.AssetCheckEvaluation) -> bool:
        old = self.evaluation
        if old is None:  # A sweep may run for hours, and its promise of a result must not hide a problem.
            return not self.planned_by or "problems" in new.metadata
        if (old.passed, old.severity) != (new.passed, new.severity):
            return True
        if any(old.metadata.get(key) != new.metadata.get(key) for key in _TELLING_KEYS):
            return True
        return old.description != new.description and self.age_seconds > _REFRESH_SECONDS


def _compare(
    instance: dg.DagsterInstance, review: Review, loaded: Config
) -> Iterator[tuple[dg.AssetCheckEvaluation, _Shown]]:
    for asset, checks in list_checks(loaded).items():
        key = dg.AssetKey.from_user_string(asset)
        for check in checks:
            evaluation = dg.AssetCheckEvaluation(key, check.name, **judge(review, asset, check)._asdict())
            yield evaluation, _read_shown(instance, evaluation.asset_check_key)


def _read_shown(instance: dg.DagsterInstance, key: dg.AssetCheckKey) -> _Shown:
    record = read_last_check(instance, key)
    if record is None:
        return _Shown()
    if record.evaluation:
        return _Shown(record.evaluation, age_seconds=time.time() - record.timestamp)
    return _Shown(planned_by=record.run_id)


def _fill_in(instance: dg.DagsterInstance, run: dg.DagsterRun, evaluation: dg.AssetCheckEvaluation) -> None:
    message = f"Asset check '{evaluation.check_name}' {'passed' if evaluation.passed else 'did not pass'}."
    add_check_to_run(instance, run, evaluation, message)
