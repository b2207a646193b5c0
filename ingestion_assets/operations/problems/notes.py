"""What is worth knowing of a partition or of the codes, besides their problems."""

from dataclasses import replace
from datetime import UTC, datetime

from ingestion_assets.operations.problems.model import Problem
from ingestion_assets.operations.problems.overview import Overview
from ingestion_assets.operations.problems.review import Review
from ingestion_assets.runs.words import format_time
from ingestion_assets.sweeps.status import AWAITING_CATALOG, PartitionStatus
from resources.escapes import unescape_letters
from resources.settings.source import Partition


def list_problems_of(partition: Partition, review: Review) -> list[Problem]:
    """The open ones: its own, its credential's and its source's."""
    asset = f"{partition.source}/{partition.kind}"
    shared = (partition.source, f"{partition.source}/{partition.credential}", str(replace(partition, kind="catalog")))
    return [
        problem
        for problem in review.open_problems
        if problem.subject == str(partition) or (problem.subject in shared and asset in problem.assets)
    ]


def list_progress_notes(status: PartitionStatus, overview: Overview) -> list[str]:
    """How far its sweep is, and what that waits for."""
    if status.awaits_catalog:
        return [AWAITING_CATALOG]
    if not (sweep := status.unfinished):
        missing = status.completed and not status.held and status.completed.describe_missing()
        return [missing] if missing else []
    notes = [replace(sweep, waiting_for=None).describe_progress() if sweep.message else sweep.describe_progress()]
    if sweep.not_before and sweep.not_before > datetime.now(UTC):
        notes.append(f"It waits until {format_time(sweep.not_before)}.")
    is_told_by_a_problem = status.is_paused or (
        sweep.state == "failed" and overview.find_failure([str(status.partition)])
    )
    if sweep.message and not is_told_by_a_problem:
        notes.append(sweep.message.removeprefix(f"{status.partition}, "))
    return [unescape_letters(note) for note in notes]
