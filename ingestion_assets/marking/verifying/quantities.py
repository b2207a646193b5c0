"""Compares what an invoice's lines say has come with what their codes and boxes hold."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal

from ingestion_assets.marking.verifying.delivery import Delivery, DeliveryLine
from ingestion_assets.runs.words import format_count
from resources.registry.answers import NOT_FOUND, State

# By OKEI: a piece or a pair; and a set, a packet, a pack, a kit, a case, a bottle, a jar, a flask or a carton.
_PIECES = {None, "796", "715"}
_PACKS = {"704", "728", "778", "839", "812", "868", "881", "872", "8751"}
_TRANSPORT_PACKAGES = {"BOX", "ATK"}
_SOLD_WHOLE = {"GROUP", "BUNDLE", "SET"}


@dataclass
class Comparison:
    of_boxes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """What is wrong, by the box that is blamed."""
    of_lines: dict[int, str] = field(default_factory=dict)
    """What is wrong with a line that has no box to blame."""
    not_compared: list[int] = field(default_factory=list)


def compare_quantities(delivery: Delivery) -> Comparison:
    comparison = Comparison()
    refused = {refusal.line for refusal in delivery.refusals}
    for lines in _pool(delivery):
        named = {cis for line in lines for cis in line.codes if cis in delivery.answers}
        everything = delivery.unpack(named)
        expected = [_get_expected(line) for line in lines]
        is_countable = all(_is_countable(delivery, cis) for cis in everything)
        if None in expected or not is_countable or any(line.line in refused for line in lines):
            comparison.not_compared += [line.line for line in lines]
            continue
        total, units = sum(filter(None, expected), Decimal(0)), _count_units(delivery, everything)
        if total != units and total not in set(_count_in_packs(delivery, lines, named, everything)):
            _blame(comparison, delivery, lines, named, total, units)
    for box, missing in _count_missing(delivery):
        comparison.of_boxes[box].append(f"short box: it lacks {format_count(missing, 'code')} that the UPD puts in it")
    return comparison


def is_transport_package(cis: str, state: State) -> bool:
    package_type = state.facts.goods and state.facts.goods.package_type
    return package_type in _TRANSPORT_PACKAGES if package_type else bool(re.fullmatch("(00)?[0-9]{18}", cis))


def _pool(delivery: Delivery) -> list[list[DeliveryLine]]:
    """Lines that share a code, as those of a mixed box do, can only be counted together."""
    pools = {line.line: [line] for line in delivery.lines}
    first_lines: dict[str, int] = {}
    for line in delivery.lines:
        for other in {first_lines.setdefault(cis, line.line) for cis in delivery.unpack(line.codes)}:
            if (theirs := pools[other]) is not (ours := pools[line.line]):
                theirs += ours
                pools |= {member.line: theirs for member in ours}
    return [sorted(pool, key=lambda line: line.line) for number, pool in pools.items() if pool[0].line == number]


def _get_expected(line: DeliveryLine) -> Decimal | None:
    """Kilograms or metres say nothing of how many codes there are."""
    if line.unit_code in _PIECES and line.quantity is not None:
        return line.quantity
    if line.marked_quantity is None and line.unit_code in _PACKS:
        return line.quantity
    return line.marked_quantity


def _is_countable(delivery: Delivery, cis: str) -> bool:
    """One that is not has a bad verdict of its own."""
    answer = delivery.answers[cis]
    return isinstance(answer, State) and not (answer.status == NOT_FOUND and is_transport_package(cis, answer))


def _count_units(delivery: Delivery, codes: set[str]) -> int:
    answers = ((cis, delivery.answers[cis]) for cis in codes if cis not in delivery.contents)
    return sum(isinstance(answer, State) and not is_transport_package(cis, answer) for cis, answer in answers)


def _count_in_packs(
    delivery: Delivery, lines: list[DeliveryLine], named: set[str], everything: set[str]
) -> Iterator[int]:
    """The other counts that the quantity may rightly be: of sets and multipacks, or for a line in packs, of boxes."""
    boxes = everything & delivery.contents.keys()
    whole = {cis for cis in boxes if _get_package_type(delivery, cis) in _SOLD_WHOLE}
    inside = delivery.unpack(cis for box in whole for cis in delivery.contents[box])
    yield len(whole - inside) + _count_units(delivery, everything - inside)
    if boxes and all(line.unit_code in _PACKS and line.marked_quantity is None for line in lines):
        yield len(named - {cis for box in boxes for cis in delivery.contents[box]})
        yield sum(boxes.isdisjoint(delivery.contents[box]) for box in boxes)


def _get_package_type(delivery: Delivery, cis: str) -> str | None:
    answer = delivery.answers[cis]
    return answer.facts.goods.package_type if isinstance(answer, State) and answer.facts.goods else None


def _blame(
    comparison: Comparison, delivery: Delivery, lines: list[DeliveryLine], named: set[str], total: Decimal, units: int
) -> None:
    """Which of several boxes is the wrong one cannot be known, so each is told what it holds."""
    numbers = ", ".join(str(line.line) for line in lines[:5]) + "…" * (len(lines) > 5)
    says = f"line {numbers} says" if len(lines) == 1 else f"lines {numbers}, which share codes, say"
    gap = f"{says} {total.normalize():f}, and the codes make {units}"
    boxes = named & delivery.contents.keys()
    for box in boxes:
        held = _count_units(delivery, delivery.unpack([box]))
        comparison.of_boxes[box].append(f"{'short' if units < total else 'overfull'} box: it holds {held}; {gap}")
    if not boxes:
        comparison.of_lines[lines[0].line] = f"wrong quantity: {gap}"


def _count_missing(delivery: Delivery) -> Iterator[tuple[str, int]]:
    packed = defaultdict(set)
    for line in delivery.lines:
        for cis, box in line.codes.items():
            if box and box in delivery.contents:
                packed[box].add(cis)
    for box, codes in packed.items():
        held = delivery.unpack([box])
        if codes - held and all(_is_countable(delivery, cis) for cis in held):
            yield box, len(codes - held)
