"""Price lists that their suppliers have stopped renewing. Sweeps of such a file succeed, so nothing else shows it."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from ingestion_assets.operations.problems.assets import name_asset
from ingestion_assets.operations.problems.model import Ending, Problem
from ingestion_assets.operations.problems.overview import Overview
from ingestion_assets.operations.problems.rule import Check, rule
from ingestion_assets.runs.words import format_age, format_time
from resources.config.loaded import Config
from resources.settings.source import Partition
from resources.sources.file.settings import FileSettings


def _list_limits(config: Config) -> dict[Partition, float]:
    limits = {}
    for partition in config.partitions:
        settings = config.sources[partition.source].settings
        if isinstance(settings, FileSettings) and (days := settings.get_options(partition.kind).max_file_age_days):
            limits[partition] = days
    return limits


FILE_AGE = Check(
    "file_age",
    lambda config: list(dict.fromkeys(map(name_asset, _list_limits(config)))),
    guards="Watches for a file that is older than `max_file_age_days`.",
    all_clear="No sweep has found a file that is too old.",
    figure="age_days",
    combine=max,
)


def _explain_end(problem: Problem, overview: Overview) -> Ending | None:
    renewals = [file.renewed_at for partition, file in overview.files.items() if partition.source == problem.subject]
    is_renewed = any(renewed_at > problem.since for renewed_at in renewals)
    return None if is_renewed else Ending("Its file is within max_file_age_days again.", is_recovery=False)


@rule("old_file", "old file", FILE_AGE, "{subject} has a renewed file", _explain_end)
def find_old_files(overview: Overview) -> Iterator[Problem]:
    """One problem for a source, since its kinds mostly share their file."""
    now = datetime.now(UTC)
    expiries = {
        partition: overview.files[partition].renewed_at + timedelta(days=days)
        for partition, days in _list_limits(overview.config).items()
        if partition in overview.files
    }
    for source in overview.config.sources:
        old = sorted((p for p in expiries if p.source == source and expiries[p] < now), key=expiries.__getitem__)
        if not old:
            continue
        file = overview.files[old[0]]
        pause = overview.get_status(str(old[0])).pause
        yield Problem(
            subject=source,
            title=f"{source} has an old file",
            cause=f"{file.name} was last renewed at {format_time(file.renewed_at)}, {format_age(file.renewed_at)}. "
            f"The last sweep looked at {format_time(file.swept_at)}.",
            remedy="Ask the supplier whether the file has moved, and correct `url` if so. "
            "If it is meant to change so seldom, raise `max_file_age_days`.",
            since=expiries[old[0]],
            assets=list(dict.fromkeys(map(name_asset, old))),
            figure=(now - file.renewed_at).days,
            muted_because=pause.cause if pause else None,
        )
