"""What is wrong with the data, in words for the person on call. Each kind has an entry in the runbook."""

from collections.abc import Iterator
from typing import NamedTuple

from ingestion_assets.operations.problems.overview import Overview
from ingestion_assets.runs.failures import name_prices
from ingestion_assets.runs.pauses import CODES
from ingestion_assets.sweeps.status import AWAITING_CATALOG, PartitionStatus
from resources.redaction import shorten
from resources.settings.source import Source

_QUOTED_CHARACTERS = 700
_FAILED_CODES_NEVER_BULK = 10
_BULK_SHARE = 0.05


class Condition(NamedTuple):
    """Something that is watched. It is an incident for as long as it is not met."""

    key: str
    subject: str
    recovery: str
    path: str
    """Of its page in the UI."""
    problem: str | None = None
    details: str = ""
    is_grave: bool = False
    """An incident that turns grave is told of again, so that a small, lasting one cannot hide it."""


def list_conditions(overview: Overview) -> list[Condition]:
    conditions: list[Condition] = []
    for status in overview.partitions:
        if status.is_configured:
            conditions += _watch_partition(status, overview)
    for source in overview.config.sources.values():
        conditions += _watch_credentials(source, overview)
    if overview.config.marking:
        conditions += _watch_codes(overview)
    return conditions


def explain_lateness(status: PartitionStatus, overview: Overview) -> str:
    sweep = status.unfinished
    if status.awaits_catalog:
        state = AWAITING_CATALOG
    elif sweep:
        state = f"Its sweep is {sweep.state}. {sweep.describe_progress()}"
    else:
        state = "No sweep has started since it was due." if status.latest else "No sweep has ever started."
    return f"{_quote(state)}\nLast error: {_quote(overview.find_failure([str(status.partition)]) or 'none.')}"


def _watch_partition(status: PartitionStatus, overview: Overview) -> Iterator[Condition]:
    partition = status.partition
    name, path = str(partition), f"/assets/{partition.source}/{partition.kind}?view=checks"
    # A new cron or a pause restarts the clock, which is no recovery.
    if status.is_stale or (status.lateness and status.has_completed_while_watched):
        who = f"Source {partition.source}, kind {partition.kind}, credential {partition.credential}"
        details = f"{who}: {status.lateness}.\n{explain_lateness(status, overview)}"
        yield Condition(f"stale {name}", name, "is fresh again", path, "is stale" if status.is_stale else None, details)
    yield Condition(
        f"held {name}",
        name,
        "has no held retirements now",
        path,
        f"has {status.held:,} held retirements" if status.held else None,
        "More rows are missing than max_retire_ratio allows, and they stay active. "
        "If they are really gone, launch the approve_retirements job.",
    )
    quarantined = status.completed.quarantined if status.completed else 0
    yield Condition(
        f"quarantine {name}",
        name,
        "passes the quarantine check",
        path,
        "failed the quarantine check" if quarantined else None,
        f"Records quarantined in its last sweep: {quarantined:,}. The view ingest.quarantine gives the reasons.",
    )


def _watch_credentials(source: Source, overview: Overview) -> Iterator[Condition]:
    for credential in source.settings.credentials:
        name = f"{source.name}/{credential}"
        partitions = [str(partition) for kind in source.kinds for partition in source.list_partitions(kind, credential)]
        yield _watch_sign_in(name, f"/assets/{source.name}", overview.find_failure(partitions, "rejection"))
        jumps = overview.find_failure([name_prices(source.name, credential)])
        problem = jumps and "failed the mass_price_change check"
        path = "/assets/price_changes?view=checks"
        yield Condition(
            f"prices {name}", name, "passes the mass_price_change check", path, problem, _quote(jumps or "")
        )


def _watch_codes(overview: Overview) -> Iterator[Condition]:
    codes, path = overview.codes, "/assets/marking/repeat?view=checks"
    backlog = codes.backlog
    if not codes.is_paused:
        details = (
            f"The oldest check is {codes.lateness}. Waiting: {backlog.new:,} new, {backlog.due:,} due again, "
            f"{backlog.inbox:,} in the inbox.\nLast error: {_quote(overview.find_failure([CODES]) or 'none.')}"
        )
        yield Condition("stale codes", CODES, "are fresh again", path, "are stale" if codes.is_stale else None, details)
    yield Condition(
        "vanished codes",
        CODES,
        "are no longer held",
        path,
        "are vanishing from the registry" if backlog.held else None,
        f"{backlog.held:,} known codes were not found, and are held with their last state. "
        "Check pg. If they are really gone, launch the approve_vanished_codes job.",
    )
    is_bulk = backlog.errors > max(_FAILED_CODES_NEVER_BULK, _BULK_SHARE * backlog.codes)
    yield Condition(
        "failed codes",
        CODES,
        "pass the failed_codes check",
        path,
        f"failed the failed_codes check{' in bulk' * is_bulk}" if backlog.errors else None,
        f"Codes in ERROR: {backlog.errors:,} of {backlog.codes:,}. The view ingest.marking_errors gives the reasons.",
        is_grave=is_bulk,
    )
    yield _watch_sign_in("the marking registry", "/assets/marking", overview.find_failure([CODES], "rejection"))


def _watch_sign_in(name: str, path: str, rejection: str | None) -> Condition:
    subject, problem = f"the credential of {name}", rejection and "was rejected"
    return Condition(f"rejected {name}", subject, "is accepted again", path, problem, _quote(rejection or ""))


def _quote(text: str) -> str:
    """A supplier's words must not become a link, a mention or markup in someone's chat."""
    return shorten(text, _QUOTED_CHARACTERS).translate(
        {ord("@"): "＠", ord("<"): "‹", ord(">"): "›", ord("]"): "］", ord("["): "［"}
    )
