"""What a completed sweep has left to be looked at: records that are missing or quarantined."""

import shlex
from collections.abc import Iterator

from ingestion_assets.operations.links import to_source
from ingestion_assets.operations.problems.model import (
    Alerting,
    Check,
    Ending,
    Job,
    Problem,
    Severity,
    list_sweep_assets,
    name_asset,
    rule,
)
from ingestion_assets.operations.problems.overview import Overview
from resources.settings.source import Partition
from resources.text import format_count

COMPLETE_LISTING = Check(
    "complete_listing",
    list_sweep_assets,
    guards="Compares what the last sweep received with what the supplier's own figures promised.",
    all_clear="Nothing shows that a record was missed.",
)
QUARANTINE = Check(
    "quarantine",
    list_sweep_assets,
    guards="Watches for records that the last completed sweep could not store.",
    all_clear="No record of the last completed sweep is in quarantine.",
    figure="quarantined",
    table="reasons",
)
QUARANTINE_SETTLE_SECONDS = 36 * 3600
"""Longer than the gap between nightly sweeps."""


@rule("shortfall", "records missing", COMPLETE_LISTING, "{subject} was swept with no shortfall")
def find_shortfalls(overview: Overview) -> Iterator[Problem]:
    for partition, sweep in overview.list_completed():
        if sweep.shortfall:
            yield Problem(
                subject=str(partition),
                title=f"{partition} has records missing",
                cause=f"{sweep.shortfall} What arrived is stored. Nothing was retired, and no stock was set to 0.",
                remedy="Materialize the partition again. "
                f"If it repeats, check `cursor` with `{_format_command('preview', partition)}`.",
                since=sweep.updated_at,
                assets=[name_asset(partition)],
                run_id=sweep.run_id,
            )


@rule("caveat", "caveat", COMPLETE_LISTING, "{subject} has no caveat now")
def find_caveats(overview: Overview) -> Iterator[Problem]:
    for partition, sweep in overview.list_completed():
        if sweep.caveat and not sweep.shortfall:
            yield Problem(
                subject=str(partition),
                title=f"{partition} may have missed a record",
                cause=sweep.caveat,
                remedy="Nothing needs doing: the next sweep asks again.",
                since=sweep.updated_at,
                assets=[name_asset(partition)],
                severity=Severity.NOTICE,
                run_id=sweep.run_id,
                alerting=Alerting.SILENT,
            )


def _explain_end_of_quarantine(problem: Problem, overview: Overview) -> Ending | None:
    """A replay is a repair. One clean sweep proves less, since the bad record may be back in the next."""
    sweep = overview.get_status(problem.subject).completed
    is_replayed = sweep and sweep.sweep_id == problem.sweep_id
    recovery = f"{problem.subject} passes the quarantine check"
    return None if is_replayed else Ending(recovery, settle_seconds=QUARANTINE_SETTLE_SECONDS)


@rule("quarantine", "quarantine", QUARANTINE, "{subject} passes the quarantine check", _explain_end_of_quarantine)
def find_quarantined_records(overview: Overview) -> Iterator[Problem]:
    for partition, sweep in overview.list_completed():
        if not sweep.quarantined:
            continue
        causes = overview.quarantine[partition]
        sentences = [f"Its last sweep could not store {format_count(sweep.quarantined, 'record')}."]
        if causes.commonest:
            sentences.append(f"For example: {str(causes.commonest[0]['reason']).rstrip('.')}.")
        if causes.others:
            others = (
                f"{format_count(causes.others, 'rarer cause')}, with {format_count(causes.other_records, 'record')}"
            )
            sentences.append(f"The table of reasons leaves out {others}.")
        yield Problem(
            subject=str(partition),
            title=f"{partition} failed the quarantine check",
            cause=" ".join(sentences),
            remedy="They are in the view `ingest.quarantine`. If the mapping is at fault, mend it, then "
            f"launch the job `replay_quarantine` or run `{_format_command('replay', partition)}`.",
            since=sweep.updated_at,
            assets=[name_asset(partition)],
            severity=Severity.WARNING,
            run_id=sweep.run_id,
            sweep_id=sweep.sweep_id,
            job=Job("replay_quarantine", dict(vars(partition))),
            page=to_source(partition.source, "quarantine"),
            figure=sweep.quarantined,
            gravity=len(str(sweep.quarantined)) - 1,
            causes=[str(cause["cause"]) for cause in causes.commonest],
            details=[{"credential": partition.credential, **cause} for cause in causes.commonest],
        )


def _format_command(verb: str, partition: Partition) -> str:
    credential = f" --credential {shlex.quote(partition.credential)}" * (partition.credential != "default")
    return f"ingest {verb} {partition.source} --kind {partition.kind}{credential}"
