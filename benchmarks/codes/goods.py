"""The made-up codes and their states. Both follow from a code's number, so nothing has to be remembered.

Codes come in lots of one product and in boxes, and have random serials. Each changes once in 100 days, on a day of
its own, so 1% change daily. `history.py` spells the same in SQL.
"""

from collections.abc import Iterable
from hashlib import md5
from pathlib import Path

PRODUCTS = 500
LOT_CODES = 2400
BOX_CODES = 20
DAYS_BETWEEN_CHANGES = 100

# status, statusEx, ownerInn, ownerName, withdrawReason. Each differs from the one before.
STATES = (
    ("INTRODUCED", None, "0000000001", 'ООО "Световые системы"', None),
    ("INTRODUCED", "WAIT_SHIPMENT", "0000000001", 'ООО "Световые системы"', None),
    ("INTRODUCED", None, "0000000002", 'АО "Торговый дом Пример"', None),
    ("RETIRED", None, "0000000002", 'АО "Торговый дом Пример"', "RETAIL"),
)


def _add_check_digit(digits: str) -> str:
    return digits + str(-sum(int(digit) * (1 if place % 2 else 3) for place, digit in enumerate(digits[::-1])) % 10)


GTINS = [_add_check_digit(f"020{product * 7919 % 100_000:010}") for product in range(PRODUCTS)]


def make_code(number: int) -> str:
    """Its serial is five random hex digits, then the number."""
    noise = md5(str(number).encode(), usedforsecurity=False).hexdigest()[:5]
    return f"01{GTINS[number // LOT_CODES % PRODUCTS]}215{noise}{number:07x}"


def write_codes(path: Path, numbers: Iterable[int]) -> None:
    with path.open("w") as file:
        file.writelines(f"{make_code(number)}\n" for number in numbers)


def name_box(box: int) -> str:
    return f"00046{box:015}"


def name_product(gtin: str) -> str:
    return f"Светильник светодиодный ДПО {gtin[-6:]} 36 Вт"


def find_state(noise: int, day: int) -> int:
    """An index into STATES. A box holds codes in different states from the start."""
    return (noise % 3 + (day + noise % DAYS_BETWEEN_CHANGES) // DAYS_BETWEEN_CHANGES) % len(STATES)
