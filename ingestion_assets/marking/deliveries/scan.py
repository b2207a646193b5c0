"""What was scanned at the gate, against what the document lists. A scanned box counts as its contents.

A scan is not imported: a code that came by mistake is nobody's to track.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path

import msgspec

from ingestion_assets.marking.codes import QUANTITY_LINE, list_other_readings, read_quantity_line
from ingestion_assets.marking.deliveries.delivery import MAX_CODES, Delivery, Packing, RefusedLine
from ingestion_assets.marking.deliveries.lines import Finding, format_line_numbers
from ingestion_assets.marking.imports.chunks import read_chunks
from resources.errors import ConfigError
from resources.registry.settings import CodeRules


@dataclass
class Scan(Packing):
    """Its packing is that of the delivery, and of the scanned codes that the delivery lacks."""

    name: str
    lines: dict[str, list[int]] = field(default_factory=dict)
    """Each code, with the lines of the scanner's file that have it."""
    refusals: list[RefusedLine] = field(default_factory=list)
    had_caps_lock: bool = False

    def replace_codes(self, readings: Mapping[str, str]) -> None:
        for wrong, right in readings.items():
            self.lines.setdefault(right, []).extend(self.lines.pop(wrong))
            self.had_caps_lock |= not (right in wrong or wrong in right)

    def spell_like(self, delivery: Delivery, rules: CodeRules) -> None:
        """A scanner may glue a tail to a serial, and gives a box the `00` that a UPD may leave out."""
        readings = {}
        for cis in self.lines.keys() - delivery.answers.keys():
            others = [cis[2:], f"00{cis}"] if cis.isdigit() else list_other_readings(cis, rules)
            if listed := next(filter(delivery.answers.__contains__, others), None):
                readings[cis] = listed
        self.replace_codes(readings)


def read_scan(path: Path, rules: CodeRules, encoding: str | None = None, column: str | None = None) -> Scan:
    scan, size = Scan(""), 0
    for chunk in read_chunks(path, rules, encoding, column):
        scan.name = chunk.origin.name
        for cis, line in (*chunk.lines.items(), *chunk.repeats):
            scan.lines.setdefault(cis, []).append(line or 0)
        scan.refusals += [RefusedLine(entry.line, entry.text, entry.problem or "") for entry in chunk.refused]
        if (size := size + chunk.accepted + len(chunk.refused)) > MAX_CODES:
            raise ConfigError(f"{path} has over {MAX_CODES:,} lines, which is too many for one delivery. Check it.")
    if not scan.lines:
        line, _, reason = scan.refusals[0] if scan.refusals else (1, "", "no code")
        raise ConfigError(f"No line of {path} is a code. Line {line}: {reason}. Check that it is the scanner's file.")
    return scan


class Tally(msgspec.Struct, frozen=True):
    """A line of the document against the scan, in codes that hold no others. With no line, it is all the rest."""

    line: int | None
    product_name: str | None
    quantity: Decimal | None
    listed: int
    scanned: int
    missing: int
    surplus: int
    scanned_twice: int

    @property
    def differs(self) -> bool:
        return bool(self.missing or self.surplus or self.scanned_twice)


class ScanCheck:
    def __init__(self, delivery: Delivery, scan: Scan | None, line_of: Mapping[str, int | None]) -> None:
        self.missing: list[Finding] = []
        self.surplus: list[Finding] = []
        self.twice: list[Finding] = []
        self.unreadable: list[Finding] = []
        self.not_checked: list[Finding] = []
        self.tallies: list[Tally] = []
        self.notes = ["The scan was typed with Caps Lock on, which was undone."] * bool(scan and scan.had_caps_lock)
        if scan is None:
            return
        self._delivery, self._scan, self._line_of = delivery, scan, dict(line_of)
        self._counts: dict[int | None, Counter[str]] = defaultdict(Counter)
        self._lines = {line.line: line for line in delivery.lines}
        for line, text, reason in scan.refusals:
            self.unreadable.append(Finding(f"line {line} of the scan: {reason}", text or None))
        if any(isinstance(answer, str) and scan.is_transport_package(cis) for cis, answer in scan.answers.items()):
            self.not_checked.append(Finding("the scan was not compared, as it is unknown what a box holds"))
            return
        covered = scan.unpack(scan.lines)
        self._find_missing(covered)
        self._find_surplus(sorted(covered - delivery.answers.keys() - scan.contents.keys()))
        self._find_repeats()
        self.tallies = [self._tally(line) for line in sorted(self._counts, key=lambda line: (line is None, line))]

    def _add(self, cis: str, *columns: str) -> None:
        line = self._line_of.get(cis)
        self._counts[line if line in self._lines else None].update(columns)

    def _find_missing(self, covered: set[str]) -> None:
        delivery = self._delivery
        for cis in delivery.answers:
            is_missing = cis not in covered and covered.isdisjoint(delivery.unpack([cis]))
            if is_missing:
                self.missing.append(Finding("it was not scanned", cis))
            if cis not in delivery.contents:
                self._add(cis, "listed", "missing" if is_missing else "scanned")

    def _find_surplus(self, codes: list[str]) -> None:
        """Each is put on the line of its product. A line that gives only a count takes any codes of its product.

        If it names none, it takes those of the products that are on no line.
        """
        delivery, scan = self._delivery, self._scan
        by_gtin = {delivery.get_gtin(cis): self._line_of[cis] for cis in delivery.answers if delivery.lines}
        by_gtin |= {line.gtin: line.line for line in delivery.lines}
        by_count = self._list_counts()
        counted: Counter[str | None] = Counter()
        for cis in codes:
            gtin = scan.get_gtin(cis)
            product = gtin if gtin in by_count or gtin in by_gtin else None
            if gtin and product in by_count:
                self._line_of[cis] = by_count[product][0]
                counted[product] += 1
                continue
            line = self._line_of[cis] = by_gtin.get(gtin) if gtin else None
            place = f"line {scan.lines[cis][0]} of the scan" if cis in scan.lines else "a scanned box"
            hint = ". Was Caps Lock on?" if cis.swapcase() in delivery.answers else ""
            self.surplus.append(Finding(f"{place} has it, and the document does not{hint}", cis, line))
            self._add(cis, "scanned", "surplus")
        for product, (line, listed) in by_count.items():
            scanned = counted[product]
            self._counts[line].update(
                listed=listed, scanned=scanned, missing=max(listed - scanned, 0), surplus=max(scanned - listed, 0)
            )
            if scanned != listed:
                finding = Finding(f"line {line} counts {listed}, and the scan has {scanned}", line=line)
                (self.missing if scanned < listed else self.surplus).append(finding)

    def _list_counts(self) -> dict[str | None, tuple[int, int]]:
        """For each GTIN that is given by count: its first line, and the count."""
        counts: dict[str | None, tuple[int, int]] = {}
        for number, text, reason in self._delivery.refusals:
            if reason == QUANTITY_LINE and (line := self._lines.get(number)):
                gtin, count = read_quantity_line(text)
                first, so_far = counts.get(gtin or line.gtin, (number, 0))
                counts[gtin or line.gtin] = first, so_far + count
        return counts

    def _find_repeats(self) -> None:
        scan = self._scan
        holders = {cis: box for box in scan.lines if box in scan.contents for cis in scan.unpack([box]) - {box}}
        for cis, numbers in scan.lines.items():
            if len(numbers) > 1 or cis in holders:
                places = f"on line{'s' * (len(numbers) > 1)} {format_line_numbers(numbers)} of the scan"
                in_box = f", and in the box {holders[cis]}" if cis in holders else ""
                self.twice.append(Finding(places + in_box, cis, self._line_of.get(cis)))
        for cis in scan.unpack(finding.cis for finding in self.twice if finding.cis) - scan.contents.keys():
            self._add(cis, "scanned_twice")

    def _tally(self, number: int | None) -> Tally:
        line = self._lines[number] if number is not None else None
        counts = (self._counts[number][name] for name in ("listed", "scanned", "missing", "surplus", "scanned_twice"))
        return Tally(number, line.product_name if line else None, line.quantity if line else None, *counts)
