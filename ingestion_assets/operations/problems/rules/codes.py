"""Marking codes that failed or vanished, and dropped files that gave none."""

from collections.abc import Iterator
from datetime import UTC, datetime

from ingestion_assets.marking.failed_files import select_failed_files
from ingestion_assets.operations.problems.assets import IMPORTED, NEW, REPEAT, if_marking
from ingestion_assets.operations.problems.model import Job, Problem, Severity
from ingestion_assets.operations.problems.overview import Overview
from ingestion_assets.operations.problems.rule import Check, rule
from ingestion_assets.runs.failures import name_codes
from ingestion_assets.runs.pauses import CODES
from ingestion_assets.runs.words import format_count

VANISHED_CODES = Check(
    "vanished_codes",
    lambda config: if_marking(config, REPEAT),
    guards="Watches for a mass of known codes that the registry no longer finds, which wait for approval.",
    all_clear="No code is held.",
    figure="held",
)
FAILED_CODES = Check(
    "failed_codes",
    lambda config: if_marking(config, NEW, REPEAT),
    guards="Watches for this flow's codes in ERROR, which `ingest.marking_errors` lists.",
    all_clear="No code of this flow is in ERROR.",
    figure="errors",
)
FAILED_FILES = Check(
    "failed_files",
    lambda config: if_marking(config, IMPORTED),
    guards="Watches for files in the drop folder that cannot be read, or that hold only refused lines.",
    all_clear="No dropped file is waiting to be seen to.",
    figure="files",
    table="reasons",
)
_NEVER_BULK = 10
_BULK_SHARE = 0.05
_FILES_SHOWN = 20


@rule("codes_vanished", "vanishing", VANISHED_CODES, "marking codes are no longer held")
def find_vanished_codes(overview: Overview) -> Iterator[Problem]:
    if overview.config.marking and (held := overview.codes.backlog.held):
        yield Problem(
            subject=CODES,
            title="marking codes are vanishing from the registry",
            cause=f"The registry no longer finds {format_count(held, 'known code')}. Each is held with its last state.",
            remedy="Check `pg` and whose token it is, then launch the job `retry_failed_codes`. If they are really "
            "gone, launch the job `approve_vanished_codes` or run `ingest codes approve`.",
            since=datetime.now(UTC),
            assets=[REPEAT],
            run_id=_find_run(overview, "held"),
            job=Job("approve_vanished_codes"),
            figure=held,
        )


@rule("codes_failed", "in ERROR", FAILED_CODES, "marking codes pass the failed_codes check")
def find_failed_codes(overview: Overview) -> Iterator[Problem]:
    backlog = overview.codes.backlog
    if not (overview.config.marking and backlog.errors):
        return
    by_flow = {NEW: backlog.new_errors, REPEAT: backlog.errors - backlog.new_errors}
    is_bulk = backlog.errors > max(_NEVER_BULK, _BULK_SHARE * backlog.codes)
    yield Problem(
        subject=CODES,
        title=f"marking codes failed the failed_codes check{' in bulk' * is_bulk}",
        cause=f"Codes in ERROR: {backlog.errors:,} of {backlog.codes:,}; "
        f"{by_flow[NEW]:,} in New and {by_flow[REPEAT]:,} in Repeat.",
        remedy="The view `ingest.marking_errors` gives each one's reason. They are retried with backoff; "
        "to try now, launch the job `retry_failed_codes` or run `ingest codes retry`.",
        since=datetime.now(UTC),
        assets=sorted((flow for flow, errors in by_flow.items() if errors), key=lambda flow: -by_flow[flow]),
        severity=Severity.ERROR if is_bulk else Severity.WARNING,
        last_error=overview.codes.sample_error,
        run_id=_find_run(overview, "failed"),
        job=Job("retry_failed_codes"),
        figure=backlog.errors,
        gravity=int(is_bulk),
    )


@rule("files_failed", "bad file", FAILED_FILES, "every dropped file that failed has been seen to")
def find_failed_files(overview: Overview) -> Iterator[Problem]:
    """One problem for them all, so that a hundred bad files are not a hundred alerts. A later one alerts again."""
    failed = list(select_failed_files(overview.failures).items())
    if not (overview.config.marking and failed):
        return
    name, newest = failed[0]
    others = f" and {format_count(len(failed) - 1, 'other')}" if len(failed) > 1 else ""
    yield Problem(
        subject=CODES,
        title=f"{format_count(len(failed), 'dropped file')} could not be imported",
        cause=f"Moved to the folder failed, inside the drop folder: {name}{others}.",
        remedy="Drop a mended file under the same name. If none will come, launch the job `dismiss_failed_files`, "
        "run `ingest codes dismiss`, or take the file out of `failed`.",
        since=min(failure.first_failed_at for _, failure in failed),
        assets=[IMPORTED],
        last_error=newest.message,
        run_id=newest.run_id,
        job=Job("dismiss_failed_files"),
        figure=len(failed),
        details=[{"file": file, "reason": failure.message} for file, failure in failed[:_FILES_SHOWN]],
        gravity=round(newest.failed_at.timestamp() * 1000),
    )


def _find_run(overview: Overview, outcome: str) -> str | None:
    failure = overview.find_failure([name_codes(outcome)])
    return failure.run_id if failure else None
