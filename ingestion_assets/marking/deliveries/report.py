"""A verification in words, and as a workbook to send to the supplier."""

from collections import Counter
from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path

from msgspec.structs import astuple

from ingestion_assets.marking.deliveries.scan import Tally
from ingestion_assets.marking.deliveries.verdicts import NOW_YOURS, OK, RULES, Verdict, Verification
from resources.files.local import replacing
from resources.formats.writers import SheetColumn, Table, write_workbook
from resources.redaction import printable, shorten
from resources.text import format_count

_SHOWN = 20
_HEADER_FIELDS = ("document_number", "document_date", "seller_inn", "seller_name", "buyer_inn", "buyer_name")
_FAULT_FIELDS = ("line", "product_name", "cis", "box", "verdict")
_DIFFERENCES = ("missing", "surplus", "scanned_twice")


def describe(verification: Verification) -> Iterator[str]:
    """As lines for a terminal or a log. The last is the result."""
    faults = verification.faults
    yield printable(f"Verified {verification.subject.describe()}.")
    for fault in faults[:_SHOWN]:
        place = ", ".join(
            filter(None, (f"line {fault.line}" if fault.line else None, fault.cis and shorten(fault.cis, 80)))
        )
        yield "  " + printable(f"{place}: {fault.verdict}" if place else fault.verdict)
    if len(faults) > _SHOWN:
        yield f"  … and {len(faults) - _SHOWN:,} more. The view marking_verdicts has them all."
    if verification.tallies:
        yield from _describe_scan(verification)
    yield from map(printable, verification.notes)
    if faults:
        yield f"{verification.summary}."
    else:
        counts = Counter(verdict.verdict for verdict in verification.verdicts)
        passed = ", ".join(f"{format_count(count, 'code')} {verdict}" for verdict, count in counts.items())
        yield f"Passed: {passed or 'it leaves no codes'}."


def _describe_scan(verification: Verification) -> Iterator[str]:
    differing = [tally for tally in verification.tallies if tally.differs]
    outcome = "differs from it:" if differing else "has the same codes."
    yield printable(f"The scan {verification.scan_name} {outcome}")
    for tally in differing[:_SHOWN]:
        counts = ", ".join(f"{n:,} {name.replace('_', ' ')}" for name in _DIFFERENCES if (n := getattr(tally, name)))
        place = f"line {tally.line}, {shorten(tally.product_name or 'no name', 60)}" if tally.line else "on no line"
        yield f"  {printable(place)}: {tally.listed:,} listed, {tally.scanned:,} scanned; {counts}"
    if len(differing) > _SHOWN:
        yield f"  … and {format_count(len(differing) - _SHOWN, 'more line')}. --report has them all."


def write_report(path: Path, verifications: list[Verification]) -> None:
    """Sheets of the codes, the documents, the lines against a scan, the faults alone, and the rules."""
    codes = ((*astuple(verdict), _name(each)) for each in verifications for verdict in each.verdicts)
    documents = [
        (
            each.subject.name,
            *(getattr(each.subject.header, name) for name in _HEADER_FIELDS),
            *(each.owner_inn, each.verified_at, each.summary, " ".join(each.notes)),
            *(each.subject.header.revision, ", ".join(each.subject.header.corrects or ()) or None, each.scan_name),
        )
        for each in verifications
    ]
    outcome = ("expected_owner_inn", "verified_at", "verdict", "notes", "revision", "corrects", "scan")
    tables = [
        Table(
            "Codes", _title(*Verdict.__struct_fields__, "document"), codes, lambda row: row[1] not in (OK, NOW_YOURS)
        ),
        Table("Documents", _title("file", *_HEADER_FIELDS, *outcome), documents),
    ]
    if lines := [(*astuple(tally), _name(each)) for each in verifications for tally in each.tallies]:
        line, name, quantity, *counts = Tally.__struct_fields__
        titles = _title(line, name, quantity, *(f"codes_{count}" for count in counts), "document")
        tables.append(Table("Differences", titles, lines, lambda row: any(row[5:8])))
    if faults := [(*attrgetter(*_FAULT_FIELDS)(fault), _name(each)) for each in verifications for fault in each.faults]:
        tables.append(Table("Faults", _title(*_FAULT_FIELDS, "document"), faults))
    tables.append(Table("Rules", _title("verdict", "unless"), [(r.name, r.requires.replace("`", "")) for r in RULES]))
    with replacing(path) as draft:
        write_workbook(draft, *tables)


def _name(verification: Verification) -> str:
    return verification.subject.header.document_number or verification.subject.name


def _title(*titles: str) -> list[SheetColumn]:
    return [SheetColumn(title, wraps=title in ("verdict", "notes")) for title in titles]
