"""A verification in words, and as a workbook to send to the supplier."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from ingestion_assets.marking.deliveries.verdicts import OK, Verdict, Verification
from resources.files.local import replacing
from resources.formats.writers import SheetColumn, Table, write_workbook
from resources.redaction import printable, shorten
from resources.text import format_count

_FAULTS_SHOWN = 20
_DOCUMENT_COLUMNS = ("file", "document_number", "document_date", "seller_inn", "seller_name", "buyer_inn", "buyer_name")


def describe(verification: Verification) -> Iterator[str]:
    """As lines for a terminal or a log. The last is the result."""
    subject, faults = verification.subject, verification.faults
    header = subject.header
    parts = (
        header.document_number and f", UPD {header.document_number}",
        header.document_date and f" of {header.document_date}",
        header.seller_name and f" from {header.seller_name}",
    )
    yield printable(f"Verified {subject}{''.join(part for part in parts if part)}.")
    for fault in faults[:_FAULTS_SHOWN]:
        place = ", ".join(
            filter(None, (f"line {fault.line}" if fault.line else None, fault.cis and shorten(fault.cis, 80)))
        )
        yield "  " + printable(f"{place}: {fault.verdict}" if place else fault.verdict)
    if len(faults) > _FAULTS_SHOWN:
        yield f"  … and {len(faults) - _FAULTS_SHOWN:,} more. The view marking_verdicts has them all."
    yield from verification.notes
    yield f"{verification.summary}." if faults else f"Passed: {format_count(len(verification.verdicts), 'code')} ok."


def write_report(path: Path, verifications: list[Verification]) -> None:
    """The first sheet has a row for each code, and the second one for each document."""
    columns = [SheetColumn(name, wraps=name == "verdict") for name in (*Verdict.__struct_fields__, "document")]
    rows = (
        (*msgspec.structs.astuple(verdict), each.subject.header.document_number or each.subject.name)
        for each in verifications
        for verdict in each.verdicts
    )
    titles = (*_DOCUMENT_COLUMNS, "expected_owner_inn", "verified_at", "verdict", "notes")
    documents = [
        (each.subject.name, *vars(each.subject.header).values(), *each.terms, each.summary, " ".join(each.notes))
        for each in verifications
    ]
    with replacing(path) as draft:
        write_workbook(
            draft,
            Table("Codes", columns, rows, is_flagged=lambda row: row[1] != OK),
            Table(
                "Documents", [SheetColumn(title, wraps=title in ("verdict", "notes")) for title in titles], documents
            ),
        )
