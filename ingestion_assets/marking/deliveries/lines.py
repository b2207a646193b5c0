"""Compares each line of a UPD with its codes: how many they are, and of what goods. It does no I/O."""

from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from ingestion_assets.marking.codes import QUANTITY_LINE, find_gtin
from ingestion_assets.marking.deliveries.delivery import Delivery, DeliveryLine
from resources.registry.answers import NOT_FOUND, State
from resources.text import format_count

# By OKEI: a piece or a pair; and a set, a packet, a pack, a kit, a case, a bottle, a jar, a flask or a carton.
_PIECES = {None, "796", "715"}
_PACKS = {"704", "728", "778", "839", "812", "868", "881", "872", "8751"}
_SOLD_WHOLE = {"GROUP", "BUNDLE", "SET"}
_SHOWN = 10


class Finding(NamedTuple):
    """How a rule is broken: by a code, or else by a line, or else by the whole document."""

    particulars: str
    cis: str | None = None
    line: int | None = None


def format_line_numbers(numbers: list[int]) -> str:
    distinct = sorted(set(numbers))
    return ", ".join(map(str, distinct[:_SHOWN])) + "…" * (len(distinct) > _SHOWN)


class LineCheck:
    def __init__(self, delivery: Delivery) -> None:
        self._delivery = delivery
        self.short_boxes: list[Finding] = []
        self.overfull_boxes: list[Finding] = []
        self.wrong_quantities: list[Finding] = []
        self.other_goods: list[Finding] = []
        self.line_of = dict(delivery.line_of)
        """As in the delivery, but what a mixed box holds is on the line with its GTIN."""
        self._doubts: dict[str, list[int]] = defaultdict(list)
        self._refused = {refusal.line for refusal in delivery.refusals}
        self._by_count = {refusal.line for refusal in delivery.refusals if refusal.reason == QUANTITY_LINE}
        self._stated_items = {_name_item(line.gtin) for line in delivery.lines if line.gtin}
        for lines in self._pool():
            if not (lines[0].codes or lines[0].codes_before or lines[0].line in self._refused):
                self._doubts["list no codes, and were not checked"].append(lines[0].line)
                continue
            named = {cis for line in lines for cis in line.codes if cis in delivery.answers}
            everything = delivery.unpack(named)
            self._compare_goods(lines, everything)
            self._compare_quantities(lines, named, everything)
        self._compare_boxes()
        if self._by_count:
            self._doubts["give a GTIN and a count in place of codes, which are not checked"] += self._by_count

    @property
    def notes(self) -> list[str]:
        return [f"Lines that {doubt}: {format_line_numbers(numbers)}." for doubt, numbers in self._doubts.items()]

    def _pool(self) -> list[list[DeliveryLine]]:
        """Lines that share a code, as those of a mixed box do, can only be counted together."""
        delivery = self._delivery
        pools = {line.line: [line] for line in delivery.lines}
        first_lines: dict[str, int] = {}
        for line in delivery.lines:
            for other in {first_lines.setdefault(cis, line.line) for cis in delivery.unpack(line.codes)}:
                if (theirs := pools[other]) is not (ours := pools[line.line]):
                    theirs += ours
                    pools |= {member.line: theirs for member in ours}
        return [sorted(pool, key=lambda line: line.line) for number, pool in pools.items() if pool[0].line == number]

    def _compare_goods(self, lines: list[DeliveryLine], everything: set[str]) -> None:
        delivery = self._delivery
        by_item = {_name_item(line.gtin): line.line for line in reversed(lines) if line.gtin}
        own_lines = {cis: line for line in lines for cis in line.codes}
        are_all_stated = all(line.gtin for line in lines)
        unstated: dict[int | None, set[str]] = defaultdict(set)
        for cis in everything:
            if cis in delivery.contents or delivery.is_transport_package(cis) or not (gtin := delivery.get_gtin(cis)):
                continue
            own = own_lines.get(cis)
            stated = by_item if own is None else {_name_item(own.gtin): own.line} if own.gtin else {}
            if stated and (item := next(filter(stated.__contains__, map(_name_item, self._list_gtins(cis))), None)):
                self.line_of[cis] = stated[item] if own is None else self.line_of[cis]
            elif not (stated if own else are_all_stated):
                if own or len(lines) == 1:
                    unstated[self.line_of[cis]].add(_name_item(gtin))
            elif self._is_closed_pack(cis) and _name_item(gtin) not in self._stated_items:
                self._doubts["have a pack with a GTIN of its own, whose goods are unknown"].append(
                    (own or lines[0]).line
                )
            else:
                line = own or lines[0]
                self.other_goods.append(Finding(f"its GTIN is {gtin}, and line {line.line} says {line.gtin}", cis))
        for number, items in unstated.items():
            if number and len(items) > 1 and not any(map(self._is_set, everything)):
                self._doubts["have codes of several GTINs"].append(number)

    def _list_gtins(self, cis: str) -> Iterator[str]:
        """Its own, and those of the packs that it is in. A line may give any of them."""
        delivery, seen = self._delivery, set()
        holder: str | None = cis
        while holder and holder not in seen:
            seen.add(holder)
            goods, answer = delivery.get_facts(holder).goods, delivery.answers.get(holder)
            # The registry may give a box the GTIN of most of what it holds.
            said = goods.gtin if goods and not delivery.is_transport_package(holder) else None
            yield from filter(None, (find_gtin(holder), said))
            holder = delivery.boxes.get(holder) or (answer.parent if isinstance(answer, State) else None)

    def _is_closed_pack(self, cis: str) -> bool:
        return self._delivery.get_facts(cis).pieces > 1 or self._delivery.get_package_type(cis) in _SOLD_WHOLE

    def _is_set(self, cis: str) -> bool:
        return self._delivery.get_package_type(cis) in ("BUNDLE", "SET")

    def _compare_quantities(self, lines: list[DeliveryLine], named: set[str], everything: set[str]) -> None:
        expected = [_get_expected(line) for line in lines]
        is_countable = all(map(self._is_countable, everything))
        if None in expected or not is_countable or any(line.line in self._refused for line in lines):
            if numbers := [line.line for line in lines if line.line not in self._by_count]:
                self._doubts["have a quantity which could not be compared with their codes"] += numbers
            return
        total = sum(filter(None, expected), Decimal(0))
        is_in_pieces = all(line.unit_code in _PIECES or line.marked_quantity is not None for line in lines)
        units = self._list_units(everything)
        count = self._count(units, is_in_pieces)
        if total not in (count, len(units)):
            if total not in set(self._count_in_packs(lines, named, everything)):
                self._blame(lines, named, total, count, is_in_pieces)
        elif len(lines) == 1:
            if total != count:
                self._doubts["count packs as pieces, though a code stands for several"].append(lines[0].line)
        elif named.issuperset(units) or len({_name_item(line.gtin) for line in lines if line.gtin}) == len(lines):
            by_line = defaultdict(list)
            for cis in units:
                by_line[self.line_of[cis]].append(cis)
            for line, quantity in zip(lines, expected, strict=True):
                if quantity not in (count := self._count(by_line[line.line], is_in_pieces), len(by_line[line.line])):
                    self._blame([line], set(), quantity or Decimal(0), count, is_in_pieces)
        else:
            self._doubts["share a box, so that only their sum was checked"] += [line.line for line in lines]

    def _is_countable(self, cis: str) -> bool:
        """One that is not has a bad verdict of its own."""
        answer = self._delivery.answers[cis]
        return isinstance(answer, State) and not (
            answer.status == NOT_FOUND and self._delivery.is_transport_package(cis)
        )

    def _list_units(self, codes: set[str]) -> list[str]:
        delivery = self._delivery
        return [cis for cis in codes if cis not in delivery.contents and not delivery.is_transport_package(cis)]

    def _count(self, units: list[str], is_in_pieces: bool) -> int:
        """One code may stand for a pack of small parts."""
        return sum(self._delivery.get_facts(cis).pieces for cis in units) if is_in_pieces else len(units)

    def _count_in_packs(self, lines: list[DeliveryLine], named: set[str], everything: set[str]) -> Iterator[int]:
        """The other counts that the quantity may rightly be: of sets and multipacks, or if it is in packs, of boxes."""
        delivery = self._delivery
        boxes = everything & delivery.contents.keys()
        whole = {cis for cis in boxes if delivery.get_package_type(cis) in _SOLD_WHOLE}
        inside = delivery.unpack(cis for box in whole for cis in delivery.contents[box])
        yield len(whole - inside) + len(self._list_units(everything - inside))
        if boxes and all(line.unit_code in _PACKS and line.marked_quantity is None for line in lines):
            yield len(named - {cis for box in boxes for cis in delivery.contents[box]})
            yield sum(boxes.isdisjoint(delivery.contents[box]) for box in boxes)

    def _blame(
        self, lines: list[DeliveryLine], named: set[str], total: Decimal, count: int, is_in_pieces: bool
    ) -> None:
        """Which of several boxes is the wrong one cannot be known, so each is told what it holds."""
        numbers = format_line_numbers([line.line for line in lines])
        says = f"line {numbers} says" if len(lines) == 1 else f"lines {numbers}, which share codes, say"
        gap = f"{says} {total.normalize():f}, and the codes make {count}"
        boxes = named & self._delivery.contents.keys()
        for box in boxes:
            held = self._count(self._list_units(self._delivery.unpack([box])), is_in_pieces)
            (self.short_boxes if count < total else self.overfull_boxes).append(Finding(f"it holds {held}; {gap}", box))
        if not boxes:
            self.wrong_quantities.append(Finding(gap, line=lines[0].line))

    def _compare_boxes(self) -> None:
        packed = defaultdict(set)
        for line in self._delivery.lines:
            for cis, box in line.codes.items():
                if box and box in self._delivery.contents:
                    packed[box].add(cis)
        for box, codes in packed.items():
            held = self._delivery.unpack([box])
            if codes - held and all(map(self._is_countable, held)):
                lacking = format_count(len(codes - held), "code")
                self.short_boxes.append(Finding(f"it lacks {lacking} that the UPD puts in it", box))


def _name_item(gtin: str) -> str:
    """A product's packs may share its GTIN, but for the first digit and the check digit."""
    return gtin[1:-1]


def _get_expected(line: DeliveryLine) -> Decimal | None:
    """Kilograms or metres say nothing of how many codes there are."""
    if line.unit_code in _PIECES and line.quantity is not None:
        return line.quantity
    if line.marked_quantity is None and line.unit_code in _PACKS:
        return line.quantity
    return line.marked_quantity
