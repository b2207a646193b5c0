"""Data that is older than it should be, and why: a pause, a stopped schedule, or a price list that nobody renews."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from ingestion_assets.operations.problems.model import (
    REPEAT,
    Alerting,
    Check,
    Ending,
    Job,
    Outage,
    Problem,
    Severity,
    if_marking,
    list_sweep_assets,
    name_asset,
    rule,
)
from ingestion_assets.operations.problems.overview import Overview
from ingestion_assets.runs.lateness import Lateness
from ingestion_assets.runs.pauses import CODES
from ingestion_assets.sweeps.status import AWAITING_CATALOG, PartitionStatus, Reason
from resources.config.loader import Config
from resources.settings.source import Partition
from resources.sources.file.settings import FileSettings
from resources.text import format_age, format_time

FRESHNESS = Check(
    "freshness",
    lambda config: list_sweep_assets(config) + if_marking(config, REPEAT),
    guards="Watches for data that is later than its `stale_threshold_seconds`, and shows pauses.",
    all_clear="Nothing is stale.",
    figure="late_seconds",
    combine=max,
    subjects="stale",
)
_THRESHOLD_RAISED = "Its stale_threshold_seconds was raised."


def _explain_end_of_staleness(problem: Problem, overview: Overview) -> Ending | None:
    status = overview.get_status(problem.subject)
    if status.completed_at and status.completed_at >= problem.since:
        return None
    if status.list_reasons():
        threshold = status.lateness.threshold_seconds if status.lateness else 0
        return Ending(_THRESHOLD_RAISED if threshold >= problem.figure else "Its sweep goes on.", is_recovery=False)
    if any(reason in problem.cause for reason in Reason):
        return Ending("No sweep of it is due any more.", is_recovery=False)
    if not overview.config.get_policy(status.partition).cron:
        return Ending("Its cron was taken out of the config.", is_recovery=False)
    return Ending(_THRESHOLD_RAISED if status.lateness else "Its schedule was switched off.", is_recovery=False)


@rule("stale", "stale", FRESHNESS, "{subject} is fresh again", _explain_end_of_staleness)
def find_stale_partitions(overview: Overview) -> Iterator[Problem]:
    for status in overview.configured:
        if not (status.lateness and status.is_stale):
            continue
        partition, pause, sweep = status.partition, status.pause, status.unfinished
        failure, reason = overview.find_failure([str(partition)]), status.list_reasons()[0]
        excuse = pause.cause if pause else None if failure else _excuse_after_pause(status, status.lateness)
        yield Problem(
            subject=str(partition),
            title=f"{partition} is stale",
            cause=f"{reason} " * (reason is not Reason.CRON)
            + f"It is {status.lateness}. {status.describe_age()} {_describe_sweep(status)}",
            remedy=pause.remedy if pause else _advise(status, overview),
            since=status.lateness.stale_since,
            assets=[name_asset(partition)],
            severity=Severity.WARNING if pause else Severity.ERROR,
            last_error=failure and failure.message,
            run_id=failure.run_id if failure else sweep.run_id if sweep else None,
            job=Job("unpause_source", {"source": partition.source}) if pause else None,
            figure=round(status.lateness.seconds),
            muted_because=excuse,
            outage=Outage(partition.source, status.lateness.due_at, status.completed_at, failure and failure.failed_at),
        )


def _excuse_after_pause(status: PartitionStatus, lateness: Lateness) -> str | None:
    """The sweep that a pause held up gets its threshold from the pause's end, before anyone is alerted."""
    ended_at = status.unpaused_at
    if ended_at and ended_at > lateness.due_at and not Lateness.measure(ended_at, lateness.threshold_seconds).is_stale:
        return f"It was paused until {format_time(ended_at)}, and is catching up."
    return None


def _describe_sweep(status: PartitionStatus) -> str:
    if status.is_paused:
        return "Its source is paused."
    if status.awaits_catalog:
        return AWAITING_CATALOG
    if sweep := status.unfinished:
        return f"The state of its sweep: {status.state}. {sweep.describe_progress()}"
    return "No sweep has started since it was due." if status.latest else "No sweep has ever started."


def _advise(status: PartitionStatus, overview: Overview) -> str:
    source = status.partition.source
    kinds = [str(s.partition) for s in overview.list_sharing(source, status.partition.credential)]
    if overview.find_failure(kinds, "rejection"):
        return "Its credential was rejected. Put the right secret in `.env`, and it goes on by itself."
    if status.awaits_catalog:
        return "See to the catalog's sweep first."
    if status.state == "running":
        return "If it is only slow, raise `rate_rps` and `concurrency` as the supplier allows, or else the threshold."
    if status.state in ("failed", "waiting", "interrupted"):
        return (
            "It is tried again by itself; to try now, materialize the partition. "
            f"For a known outage, launch the job `pause_source` or run `ingest pause {source}`."
        )
    by_hand = f"Materialize the partition, or run `ingest sweep {source} --kind {status.partition.kind}`."
    if Reason.ARRIVAL in status.due_times:
        return f"See that the sensor `sweep_arriving_files` is on, and that nothing is writing to the file. {by_hand}"
    return by_hand


def _explain_end_of_stale_codes(problem: Problem, overview: Overview) -> Ending | None:
    lateness = overview.codes.lateness
    is_no_better = lateness and 0 < problem.figure <= round(lateness.seconds)
    return Ending(_THRESHOLD_RAISED, is_recovery=False) if is_no_better else None


@rule("codes_stale", "stale", FRESHNESS, "marking codes are fresh again", _explain_end_of_stale_codes)
def find_stale_codes(overview: Overview) -> Iterator[Problem]:
    codes, failure = overview.codes, overview.find_failure([CODES])
    if not (codes.lateness and codes.is_stale):
        return
    backlog, pause = codes.backlog, codes.pause
    advice = (
        "To try the registry now, launch the job `retry_failed_codes` or run `ingest codes retry`."
        if failure
        else "See that the marking sensors are on. If a day is too short, raise `workers` or `recheck_days`."
    )
    yield Problem(
        subject=CODES,
        title="marking codes are stale",
        cause=f"The oldest check is {codes.lateness}. "
        f"Waiting: {backlog.new:,} new, {backlog.due:,} due again, {backlog.inbox:,} in the inbox.",
        remedy=pause.remedy if pause else advice,
        since=codes.lateness.stale_since,
        assets=[REPEAT],
        severity=Severity.WARNING if pause else Severity.ERROR,
        last_error=failure and failure.message,
        run_id=failure and failure.run_id,
        job=Job("unpause_codes") if pause else failure and Job("retry_failed_codes"),
        figure=round(codes.lateness.seconds),
        muted_because=pause.cause if pause else None,
    )


@rule("paused", "paused", FRESHNESS, "{subject} is no longer paused")
def find_paused_sources(overview: Overview) -> Iterator[Problem]:
    for name, statuses in overview.by_source.items():
        if pause := statuses[0].pause:
            oldest = min(statuses, key=lambda status: status.completed_at or datetime.now(UTC))
            age = f"Its oldest data is that of {oldest.partition}. " * (len(statuses) > 1 and bool(oldest.completed))
            yield Problem(
                subject=name,
                title=f"{name} is paused",
                cause=f"{pause.cause} {age}{oldest.describe_age()}",
                remedy=pause.remedy,
                since=pause.since,
                assets=list(dict.fromkeys(name_asset(status.partition) for status in statuses)),
                severity=Severity.NOTICE,
                job=Job("unpause_source", {"source": name}),
                alerting=Alerting.DAILY,
            )


@rule("codes_paused", "paused", FRESHNESS, "marking codes are no longer paused")
def find_paused_codes(overview: Overview) -> Iterator[Problem]:
    if overview.config.marking and (pause := overview.codes.pause):
        lateness = overview.codes.lateness
        waiting = f"The oldest check fell due at {format_time(lateness.due_at)}." if lateness else "No check is due."
        yield Problem(
            subject=CODES,
            title="marking codes are paused",
            cause=f"{pause.cause} {waiting}",
            remedy=pause.remedy,
            since=pause.since,
            assets=[REPEAT],
            severity=Severity.NOTICE,
            job=Job("unpause_codes"),
            alerting=Alerting.DAILY,
        )


@rule("unscheduled", "schedule off", FRESHNESS, "{subject} is no longer left out by its schedule")
def find_stopped_schedules(overview: Overview) -> Iterator[Problem]:
    for status in overview.configured:
        if status.is_schedule_off:
            yield Problem(
                subject=str(status.partition),
                title=f"{status.partition} has its schedule switched off",
                cause=f"It is neither swept nor judged by its cron. {status.describe_age()}",
                remedy="Switch the schedule on, under Automation in the UI.",
                since=datetime.now(UTC),
                assets=[name_asset(status.partition)],
                severity=Severity.NOTICE,
                alerting=Alerting.SILENT,
            )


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
    for source, statuses in overview.by_source.items():
        old = sorted((s.partition for s in statuses if expiries.get(s.partition, now) < now), key=expiries.__getitem__)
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
