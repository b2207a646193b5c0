"""What is wrong with the goods, though the checking works: a delivery that failed, and our codes under watch."""

from collections.abc import Iterator
from datetime import datetime
from itertools import groupby

from ingestion_assets.marking.checking.watching import DigestRow
from ingestion_assets.operations.problems.assets import IMPORTED, REPEAT, if_marking
from ingestion_assets.operations.problems.model import Ending, Job, Problem, Severity
from ingestion_assets.operations.problems.overview import Overview
from ingestion_assets.operations.problems.rule import Check, rule
from ingestion_assets.runs.pauses import CODES
from ingestion_assets.runs.words import format_count
from resources.redaction import printable, shorten

DELIVERIES = Check(
    "deliveries",
    lambda config: if_marking(config, IMPORTED),
    guards="Watches the verdicts on dropped UPDs, each of which is verified as by `ingest codes verify`.",
    all_clear="No dropped UPD with a bad verdict is waiting to be seen to.",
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


@rule("delivery_failed", "bad delivery", DELIVERIES, "every delivery that failed its check has been seen to")
def find_failed_deliveries(overview: Overview) -> Iterator[Problem]:
    """One problem for them all. A later one alerts again."""
    if not (overview.config.marking and (failed := overview.codes.failed_deliveries)):
        return
    newest = failed[0]
    number = f", UPD {shorten(newest.document_number, 40)}" if newest.document_number else ""
    seller = f" from {shorten(newest.seller_name, 80)}" if newest.seller_name else ""
    retry = " Codes with no answer are asked about again." if newest.unchecked else ""
    others = f" Earlier deliveries that failed: {len(failed) - 1:,}." if len(failed) > 1 else ""
    yield Problem(
        subject=CODES,
        title="a delivery failed its check" if len(failed) == 1 else f"{len(failed):,} deliveries failed their check",
        cause=f"Import {newest.import_id} ({shorten(newest.name, 100)}){number}{seller}: "
        f"{newest.verdict}.{retry}{others}",
        remedy="The view `ingest.marking_verdicts` has each code's verdict, and `ingest codes verify FILE --report "
        "FILE` writes them for the supplier. Drop the corrected UPD, or check this one again with the job "
        "`verify_delivery`. Once it is settled, launch the job `dismiss_failed_deliveries`.",
        since=failed[-1].verdict_changed_at,
        assets=[IMPORTED],
        run_id=newest.run_id,
        job=Job("dismiss_failed_deliveries"),
        figure=len(failed),
        details=[
            {"import_id": d.import_id, "file": printable(d.name), "upd": d.document_number, "verdict": d.verdict}
            for d in failed[:_DELIVERIES_SHOWN]
        ],
        gravity=_rank(newest.verdict_changed_at),
    )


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
