"""Changes that the audit has held. A source has one such problem, whatever is held and in however many partitions."""

from collections.abc import Iterator

from ingestion_assets.operations.links import to_source
from ingestion_assets.operations.problems.model import (
    PRICE_CHANGES,
    Check,
    Ending,
    Job,
    Problem,
    list_sweep_assets,
    name_asset,
    rule,
)
from ingestion_assets.operations.problems.overview import Overview
from resources.text import format_count


def _list_sorts(problem: Problem) -> set[object]:
    return {row["sort"] for row in problem.details}


HELD_CHANGES = Check(
    "held_changes",
    list_sweep_assets,
    guards="Watches for prices, stock or names that change all at once, which wait for approval.",
    all_clear="No changed value is held.",
    figure="held",
    table="findings",
    shows=lambda problem: _list_sorts(problem) != {"absence"},
)
HELD_RETIREMENTS = Check(
    "held_retirements",
    list_sweep_assets,
    guards="Watches for a mass of missing rows, which wait for approval instead of retiring.",
    all_clear="No missing row is held.",
    figure="held",
    table="findings",
    shows=lambda problem: "absence" in _list_sorts(problem),
)
MASS_PRICE_CHANGE = Check(
    "mass_price_change",
    lambda config: [PRICE_CHANGES] if config.sources else [],
    guards="Watches for a source whose prices jumped or went null all at once, and are held.",
    all_clear="No source has prices held.",
    table="findings",
    shows=lambda problem: "price" in _list_sorts(problem),
)


def _explain_end(problem: Problem, overview: Overview) -> Ending | None:
    verdicts = {
        sweep.verdict
        for partition, sweep in overview.list_completed()
        if partition.source == problem.subject and name_asset(partition) in problem.assets
    }
    if verdicts & {"rejected", "undone"}:
        return Ending("A person dropped the held changes. The old values stay, unconfirmed.", is_recovery=False)
    return Ending(f"the held changes of {problem.subject} were approved") if "approved" in verdicts else None


@rule(
    "held", "held", (HELD_CHANGES, HELD_RETIREMENTS, MASS_PRICE_CHANGE), "{subject} has nothing held now", _explain_end
)
def find_holds(overview: Overview) -> Iterator[Problem]:
    for source, statuses in overview.by_source.items():
        if not (holds := {status.partition: status.hold for status in statuses if status.hold}):
            continue
        findings = [(partition, finding) for partition, hold in holds.items() for finding in hold.findings]
        number, rows = max(hold.number for hold in holds.values()), sum(hold.rows for hold in holds.values())
        has_several = len({partition.credential for partition in holds}) > 1
        sentences = [f"{partition.credential}: " * has_several + finding.describe() for partition, finding in findings]
        if others := rows - sum(finding.rows for _, finding in findings):
            sentences.append(f"Held with them, as part of the same file or price: {others:,} more.")
        sweeps = [status.completed for status in statuses if status.hold and status.completed]
        assets = [name_asset(partition) for partition, _ in findings] + list(map(name_asset, holds))
        yield Problem(
            subject=source,
            title=f"{source} has {format_count(rows, 'held change')}",
            cause=f"{' '.join(sentences)} The old values stay, unconfirmed.",
            remedy="The view `ingest.held_changes` lists them. If they are right, launch the job `approve_changes` "
            f"with `hold: {number}`, or run `ingest approve {source} --hold {number}`. If not, sane data ends the hold "
            f"by itself, and the job `reject_changes` or `ingest reject {source} --hold {number}` drops them now.",
            since=min(hold.since for hold in holds.values()),
            assets=[*dict.fromkeys(assets), PRICE_CHANGES],
            run_id=max(sweeps, key=lambda sweep: sweep.sweep_id).run_id if sweeps else None,
            job=Job("approve_changes", {"source": source, "hold": number}),
            other_job=Job("reject_changes", {"source": source, "hold": number}),
            page=to_source(source, "held"),
            figure=rows,
            details=[
                {"partition": str(partition), "sort": each.sort, "what": each.noun, "rows": each.rows, "of": each.of}
                for partition, each in findings
            ],
            gravity=max(hold.alert_number for hold in holds.values()),
        )
