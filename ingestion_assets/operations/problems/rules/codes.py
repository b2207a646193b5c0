"""Problems of marking codes: codes that failed or vanished, unreadable files, bad deliveries and watched goods."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import groupby

from ingestion_assets.marking.deliveries.acceptance import OverdueDelivery
from ingestion_assets.marking.deliveries.verification import FailedDelivery
from ingestion_assets.marking.imports.drop_folder import select_failed_files, select_flawed_files
from ingestion_assets.marking.warnings import DigestRow
from ingestion_assets.operations import links
from ingestion_assets.operations.problems.model import (
    IMPORTED,
    NEW,
    REPEAT,
    Check,
    Ending,
    Job,
    Problem,
    Severity,
    if_marking,
    rule,
)
from ingestion_assets.operations.problems.overview import Overview
from ingestion_assets.runs.failures import TableRow, name_codes
from ingestion_assets.runs.pauses import CODES
from resources.redaction import printable, shorten
from resources.text import format_count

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
    guards="Watches for files in the drop folder that cannot be read, or many of whose lines are refused.",
    all_clear="No dropped file is waiting to be seen to.",
    figure="files",
    table="reasons",
)
_NEVER_BULK = 10
_BULK_SHARE = 0.05
_FILES_SHOWN = 20

DELIVERIES = Check(
    "deliveries",
    lambda config: if_marking(config, IMPORTED),
    guards="Watches the verdicts on dropped UPDs, and whether each delivery's codes become the buyer's in time.",
    all_clear="No dropped UPD with a bad verdict is waiting to be seen to, and no delivery is overdue.",
    figure="deliveries",
    table="verdicts",
)
WATCHED_CODES = Check(
    "watched_codes",
    lambda config: [REPEAT] if config.marking and config.marking.settings.own_inns else [],
    guards="Watches the codes of `marking.own_inns`. `ingest.marking_warnings` lists those that meet a rule.",
    all_clear="No code of ours meets a watch rule.",
    figure="warnings",
    table="products",
)
_DELIVERIES_SHOWN = 20
_PRODUCTS_NAMED = 9
"""Over all the rules, so that an alert has room for every rule's total."""
_RULE_WORDS = {
    "blocked": "Blocked",
    "owner_changed": "Changed owner",
    "status_changed": "Changed status",
    "expiring": "Expiring or expired",
}


@rule("codes_vanished", "vanishing", VANISHED_CODES, "marking codes are no longer held")
def find_vanished_codes(overview: Overview) -> Iterator[Problem]:
    if overview.config.marking and (held := overview.codes.backlog.held):
        yield Problem(
            subject=CODES,
            title="marking codes are vanishing from the registry",
            cause=f"The registry does not find {format_count(held, 'code')}, known or new, and may be at fault. "
            "Each is held as it was.",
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
        page=f"{links.CODES}#errors",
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


@rule("files_flawed", "bad lines", FAILED_FILES, "every dropped file with many bad lines has been seen to")
def find_flawed_files(overview: Overview) -> Iterator[Problem]:
    flawed = list(select_flawed_files(overview.failures).items())
    if not (overview.config.marking and flawed):
        return
    name, newest = flawed[0]
    yield Problem(
        subject=CODES,
        title=f"{format_count(len(flawed), 'dropped file')} had many lines that are not codes",
        cause=f"The good lines of {name} were imported, but {newest.message}",
        remedy="The view `ingest.marking_refusals` lists the lines. Drop a mended file under the same name, launch "
        "the job `dismiss_failed_files` or run `ingest codes dismiss`.",
        since=min(failure.first_failed_at for _, failure in flawed),
        assets=[IMPORTED],
        severity=Severity.WARNING,
        run_id=newest.run_id,
        job=Job("dismiss_failed_files"),
        page=f"{links.CODES}#refusals",
        figure=len(flawed),
        details=[{"file": file, "reason": failure.message} for file, failure in flawed[:_FILES_SHOWN]],
        gravity=_rank(newest.failed_at),
    )


def _find_run(overview: Overview, outcome: str) -> str | None:
    failure = overview.find_failure([name_codes(outcome)])
    return failure.run_id if failure else None


@rule("delivery_failed", "bad delivery", DELIVERIES, "every delivery that failed its check has been seen to")
def find_failed_deliveries(overview: Overview) -> Iterator[Problem]:
    """One problem for them all. A later one alerts again."""
    if not (overview.config.marking and (failed := overview.codes.failed_deliveries)):
        return
    newest = failed[0]
    retry = " Codes with no answer are asked about again." if newest.unchecked else ""
    others = f" Earlier deliveries that failed: {len(failed) - 1:,}." if len(failed) > 1 else ""
    yield Problem(
        subject=CODES,
        title="a delivery failed its check" if len(failed) == 1 else f"{len(failed):,} deliveries failed their check",
        cause=f"{_name_delivery(newest)}: {newest.verdict}.{retry}{others}",
        remedy="The view `ingest.marking_verdicts` has each code's verdict, and `ingest codes verify FILE --report "
        "FILE` writes them for the supplier. Drop the corrected UPD, or check this one again with the job "
        "`verify_delivery`. Once it is settled, launch the job `dismiss_failed_deliveries`.",
        since=failed[-1].verdict_changed_at,
        assets=[IMPORTED],
        run_id=newest.run_id,
        job=Job("dismiss_failed_deliveries"),
        page=links.to_delivery(newest.import_id) if len(failed) == 1 else links.DELIVERIES,
        figure=len(failed),
        details=[_tabulate(delivery, delivery.verdict) for delivery in failed[:_DELIVERIES_SHOWN]],
        gravity=_rank(newest.verdict_changed_at),
    )


@rule("delivery_overdue", "not accepted", DELIVERIES, "no delivery is overdue for acceptance")
def find_overdue_deliveries(overview: Overview) -> Iterator[Problem]:
    if not ((marking := overview.config.marking) and (overdue := overview.codes.overdue_deliveries)):
        return
    deliveries = "a delivery" if len(overdue) == 1 else f"{len(overdue):,} deliveries"
    others = f" Earlier deliveries that are overdue: {len(overdue) - 1:,}." if len(overdue) > 1 else ""
    yield Problem(
        subject=CODES,
        title=f"the codes of {deliveries} are still not ours",
        cause=f"{_name_delivery(overdue[0])} came over {marking.settings.acceptance_days:g} days ago, and the registry "
        f"has not given all of its codes to the buyer.{others}",
        remedy="Check that the document is signed, and that the registry has processed it. If it was refused, launch "
        "the job `dismiss_failed_deliveries`. `marking.acceptance_days` sets the limit.",
        since=overdue[-1].due_at,
        assets=[IMPORTED],
        severity=Severity.WARNING,
        job=Job("dismiss_failed_deliveries"),
        page=links.to_delivery(overdue[0].import_id) if len(overdue) == 1 else links.DELIVERIES,
        figure=len(overdue),
        details=[_tabulate(delivery, "not accepted") for delivery in overdue[:_DELIVERIES_SHOWN]],
        gravity=_rank(overdue[0].due_at),
    )


def _name_delivery(delivery: FailedDelivery | OverdueDelivery) -> str:
    number = f", {delivery.kind.upper()} {shorten(delivery.document_number, 40)}" if delivery.document_number else ""
    seller = f" from {shorten(delivery.seller_name, 80)}" if delivery.seller_name else ""
    return f"Import {delivery.import_id} ({shorten(delivery.name, 100)}){number}{seller}"


def _tabulate(delivery: FailedDelivery | OverdueDelivery, verdict: str) -> TableRow:
    name = printable(delivery.name)
    return {"import_id": delivery.import_id, "file": name, "upd": delivery.document_number, "verdict": verdict}


def _explain_end_of_watch(problem: Problem, overview: Overview) -> Ending | None:
    marking = overview.config.marking
    return None if marking and marking.settings.watch_rules else Ending("The watch is off.", is_recovery=False)


@rule("codes_watched", "watch", WATCHED_CODES, "no code of ours has a standing or a new warning", _explain_end_of_watch)
def find_watched_codes(overview: Overview) -> Iterator[Problem]:
    """One digest. It alerts again after each pass that has raised new warnings."""
    rules = overview.config.marking.settings.watch_rules if overview.config.marking else []
    rows = [row for row in overview.codes.digest if row.rule in rules]
    if not rows:
        return
    by_rule = {name: list(products) for name, products in groupby(rows, lambda row: row.rule)}
    warnings = sum(products[0].rule_codes for products in by_rule.values())
    named = _PRODUCTS_NAMED // len(by_rule)
    yield Problem(
        subject=CODES,
        title=f"{format_count(warnings, 'warning')} about our marking codes",
        cause=" ".join(_describe_rule(by_rule[name][:named]) for name in _RULE_WORDS if name in by_rule),
        remedy="The view `ingest.marking_warnings` lists the codes. `marking.alert_on` chooses the rules.",
        since=min(row.first_raised_at for row in rows),
        assets=[REPEAT],
        severity=Severity.WARNING,
        page=f"{links.CODES}#warnings",
        figure=warnings,
        details=[{"rule": r.rule, "product": r.product_name, "gtin": r.gtin, "codes": r.codes} for r in rows],
        gravity=_rank(max(row.digested_at for row in rows)),
    )


def _describe_rule(products: list[DigestRow]) -> str:
    whole = products[0]
    counts = [f"{shorten(p.product_name or p.gtin or 'no product', 45)}: {p.codes:,}" for p in products]
    if others := whole.rule_products - len(products):
        counts.append(f"{format_count(others, 'other product')}: {whole.rule_codes - sum(p.codes for p in products):,}")
    return (
        f"{_RULE_WORDS[whole.rule]}: {whole.rule_codes:,}, of which {whole.rule_new_codes:,} new ({'; '.join(counts)})."
    )


def _rank(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)
