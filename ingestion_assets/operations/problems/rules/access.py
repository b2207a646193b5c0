"""Runs that fail, at a supplier or at the registry."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from ingestion_assets.operations.problems.model import (
    NEW,
    REPEAT,
    Alerting,
    Check,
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
from ingestion_assets.runs.failures import IN_FILE, NO_NEW_TRY, Failure, name_poll
from ingestion_assets.runs.pauses import CODES
from ingestion_assets.sweeps.status import PartitionStatus, Reason
from resources.text import format_count, format_time

RUN_ERRORS = Check(
    "run_errors",
    lambda config: list_sweep_assets(config) + if_marking(config, NEW, REPEAT),
    guards="Watches for runs that fail, as in an outage or with a rejected credential, until one saves work again.",
    all_clear="No run has failed since work was last saved.",
)
_OUTAGE_RUNS = 2
_OUTAGE_AFTER = timedelta(minutes=5)
_NEW_SECRET = "Put the right secret in `.env`, and it is tried by itself."


@rule("failing", "failed", RUN_ERRORS, "{subject} saves pages again")
def find_failing_sweeps(overview: Overview) -> Iterator[Problem]:
    for status in overview.configured:
        partition = status.partition
        twins = overview.config.list_twins(partition)
        failures = {twin: overview.find_failure([str(twin)], "error") for twin in twins}
        if (failure := failures[partition]) and partition == next(filter(failures.get, twins)):
            is_in_file = IN_FILE in failure.details
            is_grave = is_in_file or _is_past_patience(failure, status, overview)
            retry = "It is tried again by itself, at least every 30 minutes; to try now, materialize the partition."
            remedy = f"Mend the mapping, or ask the supplier for a sound file. {retry}" if is_in_file else retry
            yield Problem(
                subject=str(partition),
                title=f"the file of {partition.source} cannot be read" if is_in_file else f"{partition} is failing",
                cause=f"{_count_runs(failure)} {status.describe_age()}",
                remedy=status.pause.remedy if status.pause else remedy,
                since=failure.first_failed_at,
                assets=list(map(name_asset, twins)),
                severity=Severity.ERROR if is_grave else Severity.WARNING,
                last_error=failure.message,
                run_id=failure.run_id,
                alerting=Alerting.AT_ONCE if is_grave else Alerting.SILENT,
                muted_because=status.pause.cause if status.pause else None,
                outage=Outage(partition.source, failure.first_failed_at, status.completed_at, failure.failed_at),
            )


def _is_past_patience(failure: Failure, status: PartitionStatus, overview: Overview) -> bool:
    """How long a scheduled supplier may be down is for its threshold to say. If it is stale, that problem tells."""
    if status.is_paused or status.is_stale:
        return False
    if Reason.CRON not in status.due_times:
        return _is_lasting(failure)
    threshold = timedelta(seconds=overview.config.get_policy(status.partition).stale_threshold_seconds)
    return datetime.now(UTC) - failure.first_failed_at > threshold


@rule("unwatched", "not polled", RUN_ERRORS, "{subject} is watched for new files again")
def find_failing_polls(overview: Overview) -> Iterator[Problem]:
    for status in overview.configured:
        if status.is_watched and (failure := overview.find_failure([name_poll(status.partition)])):
            is_lasting = _is_lasting(failure)
            yield Problem(
                subject=str(status.partition),
                title=f"{status.partition.source} cannot be checked for new files",
                cause=f"{format_count(failure.times, 'look')} failed, the last at {format_time(failure.failed_at)}.",
                remedy="It is tried again by itself. If it lasts, check `url` and the server.",
                since=failure.first_failed_at,
                assets=list(map(name_asset, overview.config.list_twins(status.partition))),
                severity=Severity.ERROR if is_lasting else Severity.WARNING,
                last_error=failure.message,
                alerting=Alerting.AT_ONCE if is_lasting else Alerting.SILENT,
                muted_because=status.pause.cause if status.pause else None,
                outage=Outage(status.partition.source, failure.first_failed_at, status.completed_at, failure.failed_at),
            )


@rule("rejected", "rejected", RUN_ERRORS, "the credential of {subject} is accepted again")
def find_rejected_credentials(overview: Overview) -> Iterator[Problem]:
    for source in overview.config.sources.values():
        for credential in source.settings.credentials:
            partitions = {str(s.partition): s.partition for s in overview.list_sharing(source.name, credential)}
            if failure := overview.find_failure(partitions, "rejection"):
                assets = map(name_asset, [partitions[failure.subject], *partitions.values()])
                yield Problem(
                    subject=f"{source.name}/{credential}",
                    title=f"the credential of {source.name}/{credential} was rejected",
                    cause=f"The supplier refused it. {NO_NEW_TRY}",
                    remedy=f"{_NEW_SECRET} To try the same one, materialize the partition.",
                    since=failure.first_failed_at,
                    assets=list(dict.fromkeys(assets)),
                    last_error=failure.message,
                    run_id=failure.run_id,
                )


@rule("registry_failing", "registry failing", RUN_ERRORS, "marking codes are being checked again")
def find_registry_outage(overview: Overview) -> Iterator[Problem]:
    """Codes go stale only after a day, which is too long to stay silent."""
    failure, pause = overview.find_failure([CODES]), overview.codes.pause
    if overview.config.marking and failure and failure.kind == "error":
        is_outage = _is_lasting(failure)
        retry = (
            "It is tried again by itself, at least every 10 minutes. "
            "To try now, launch the job `retry_failed_codes` or run `ingest codes retry`."
        )
        yield Problem(
            subject=CODES,
            title="marking codes cannot be checked: requests to the registry fail",
            cause=f"{_count_runs(failure)} No code is blamed: each keeps its last state, and stays due.",
            remedy=pause.remedy if pause else retry,
            since=failure.first_failed_at,
            assets=_list_held_up_flows(overview),
            severity=Severity.ERROR if is_outage else Severity.WARNING,
            last_error=failure.message,
            run_id=failure.run_id,
            job=Job("unpause_codes" if pause else "retry_failed_codes"),
            alerting=Alerting.AT_ONCE if is_outage else Alerting.SILENT,
            muted_because=pause.cause if pause else None,
        )


@rule("registry_rejected", "rejected", RUN_ERRORS, "the credential of the marking registry is accepted again")
def find_registry_rejection(overview: Overview) -> Iterator[Problem]:
    if overview.config.marking and (failure := overview.find_failure([CODES], "rejection")):
        yield Problem(
            subject=CODES,
            title="the credential of the marking registry was rejected",
            cause=f"No code is being checked. {NO_NEW_TRY}",
            remedy=f"{_NEW_SECRET} "
            "To try the same one, launch the job `retry_failed_codes` or run `ingest codes retry`.",
            since=failure.first_failed_at,
            assets=_list_held_up_flows(overview),
            last_error=failure.message,
            run_id=failure.run_id,
            job=Job("retry_failed_codes"),
        )


def _list_held_up_flows(overview: Overview) -> list[str]:
    backlog = overview.codes.backlog
    return [flow for flow, waiting in ((NEW, backlog.new), (REPEAT, backlog.due)) if waiting] or [NEW, REPEAT]


def _is_lasting(failure: Failure) -> bool:
    """One failure alone may be a blip."""
    return failure.times >= _OUTAGE_RUNS or datetime.now(UTC) - failure.first_failed_at > _OUTAGE_AFTER


def _count_runs(failure: Failure) -> str:
    runs = format_count(failure.times, "run")
    return f"{runs} failed since work was last saved, the last at {format_time(failure.failed_at)}."
