"""What a completed sweep has left to be looked at: records that are missing, held, quarantined or suspect."""

import shlex
from collections.abc import Iterator

from ingestion_assets.operations.problems.assets import PRICE_CHANGES, list_sweep_assets, name_asset
from ingestion_assets.operations.problems.model import Alerting, Ending, Job, Problem, Severity
from ingestion_assets.operations.problems.overview import Overview
from ingestion_assets.operations.problems.rule import Check, rule
from ingestion_assets.runs.failures import name_prices
from ingestion_assets.runs.words import spell_count
from resources.settings.source import Partition

COMPLETE_LISTING = Check(
    "complete_listing",
    list_sweep_assets,
    guards="Compares what the last sweep received with what the supplier's own figures promised.",
    all_clear="Nothing shows that a record was missed.",
)
HELD_RETIREMENTS = Check(
    "held_retirements",
    list_sweep_assets,
    guards="Watches for a mass of missing rows, which wait for approval instead of retiring.",
    all_clear="No row is held.",
    figure="held",
)
QUARANTINE = Check(
    "quarantine",
    list_sweep_assets,
    guards="Watches for records that the last completed sweep could not store.",
    all_clear="No record of the last completed sweep is in quarantine.",
    figure="quarantined",
    table="reasons",
)
MASS_PRICE_CHANGE = Check(
    "mass_price_change",
    lambda config: [PRICE_CHANGES] if config.sources else [],
    guards="Watches for a source whose prices jumped or went null all at once in its last completed sweep.",
    all_clear="No source's prices moved all at once.",
    table="by_price_type",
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
                f"If it repeats, check `cursor` with `{_spell_command('preview', partition)}`.",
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


@rule("held", "held retirements", HELD_RETIREMENTS, "{subject} has no held retirements now")
def find_held_retirements(overview: Overview) -> Iterator[Problem]:
    for status in overview.configured:
        if status.held and (sweep := status.completed):
            partition = status.partition
            yield Problem(
                subject=str(partition),
                title=f"{partition} has {spell_count(status.held, 'held retirement')}",
                cause="More rows are missing than max_retire_ratio allows, so they stay active.",
                remedy="If the list was cut short, the next whole sweep clears this. If they are really gone, "
                f"launch the job `approve_retirements` or run `{_spell_command('approve', partition)}`.",
                since=sweep.updated_at,
                assets=[name_asset(partition)],
                run_id=sweep.run_id,
                job=Job("approve_retirements", dict(vars(partition))),
                figure=status.held,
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
        sentences = [f"Its last sweep could not store {spell_count(sweep.quarantined, 'record')}."]
        if causes.commonest:
            sentences.append(f"For example: {str(causes.commonest[0]['reason']).rstrip('.')}.")
        if causes.others:
            others = f"{spell_count(causes.others, 'rarer cause')}, with {spell_count(causes.other_records, 'record')}"
            sentences.append(f"The table of reasons leaves out {others}.")
        yield Problem(
            subject=str(partition),
            title=f"{partition} failed the quarantine check",
            cause=" ".join(sentences),
            remedy="They are in the view `ingest.quarantine`. If the mapping is at fault, mend it, then "
            f"launch the job `replay_quarantine` or run `{_spell_command('replay', partition)}`.",
            since=sweep.updated_at,
            assets=[name_asset(partition)],
            severity=Severity.WARNING,
            run_id=sweep.run_id,
            sweep_id=sweep.sweep_id,
            job=Job("replay_quarantine", dict(vars(partition))),
            figure=sweep.quarantined,
            details=[{"credential": partition.credential, **cause} for cause in causes.commonest],
        )


@rule("prices", "price jump", MASS_PRICE_CHANGE, "{subject} passes the mass_price_change check")
def find_mass_price_changes(overview: Overview) -> Iterator[Problem]:
    for partition in overview.config.partitions:
        failure = overview.find_failure([name_prices(partition.source, partition.credential)])
        if failure and partition.kind == "commerce":
            subject = f"{partition.source}/{partition.credential}"
            yield Problem(
                subject=subject,
                title=f"{subject} failed the mass_price_change check",
                cause=f"{failure.message} The new prices are stored.",
                remedy="Look in the view `ingest.price_changes` for a common factor, which means a changed unit, "
                "currency or VAT basis, and warn those who use the prices.",
                since=failure.first_failed_at,
                assets=[PRICE_CHANGES],
                run_id=failure.run_id,
                details=failure.details,
            )


def _spell_command(verb: str, partition: Partition) -> str:
    credential = f" --credential {shlex.quote(partition.credential)}" * (partition.credential != "default")
    return f"ingest {verb} {partition.source} --kind {partition.kind}{credential}"
