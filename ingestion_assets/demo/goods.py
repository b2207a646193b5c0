"""Invented electrical goods. Their prices and stock are a function of the clock, so they drift with no state kept."""

import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from random import Random

_BRANDS = ("Вольтера", "Norvolt", "ЭлектроЛад", "Ampera", "Светолит")
_LATIN_BRANDS = {"Вольтера": "Voltera", "ЭлектроЛад": "Elektrolad", "Светолит": "Svetolit"}
_LINES = (
    ("VA", "Выключатель автоматический {}", ("1P 10А C", "1P 16А C", "2P 25А C", "3P 40А D"), "шт", 310),
    ("UZ", "Устройство защитного отключения {}", ("2P 25А 30мА", "2P 40А 30мА", "4P 63А 100мА"), "шт", 1850),
    ("KB", "Кабель ВВГнг(А)-LS {}", ("3х1,5", "3х2,5", "5х4", "5х6"), "м", 96),
    ("SV", "Светильник светодиодный {}", ("18Вт 4000К IP40", "36Вт 4000К IP65", "50Вт 6500К IP65"), "шт", 1240),
    ("RZ", "Розетка с заземлением {}", ("16А белая", "16А графит", "16А IP54 серая"), "шт", 215),
    ("LT", "Лоток перфорированный {}", ("50х50х3000", "100х50х3000", "200х80х3000"), "м", 420),
    ("SH", "Щит распределительный {}", ("12 модулей IP41", "24 модуля IP41", "36 модулей IP65"), "шт", 2900),
)
WAREHOUSES = ("Москва", "Екатеринбург", "Новосибирск")
WITHOUT_VAT = 1 / Decimal("1.22")


@dataclass(frozen=True)
class Good:
    number: int
    article: str
    name: str
    brand: str
    barcode: str
    unit: str
    price: Decimal | None
    """With VAT. None is a price on request."""
    stock: tuple[int, ...]
    """For each of `WAREHOUSES`."""
    changed_at: datetime
    is_listed: bool

    @property
    def latin_brand(self) -> str:
        return _LATIN_BRANDS.get(self.brand, self.brand)

    def scale_price(self, factor: Decimal) -> Decimal | None:
        return self.price and round(self.price * factor, 2)


class Shop:
    """One supplier's range. Shops with overlapping `numbers` sell the same goods at their own prices."""

    def __init__(self, name: str, numbers: Sequence[int], clock: Callable[[], float] = time.time) -> None:
        self._name = name
        self._numbers = numbers
        self.clock = clock

    def list_all(self) -> list[Good]:
        """With the goods that are off the list for now."""
        return list(self._get_range().by_number.values())

    def list_goods(self, test: Callable[..., object] = bool, *arguments: Hashable) -> list[Good]:
        """Those for which `test(good, *arguments)` holds. The list is kept for the next page, so do not change it."""
        return _select(self._get_range(), test, *arguments)

    def find_goods(self, numbers: Iterable[int]) -> list[Good]:
        """Those of them that are listed, in order."""
        by_number = self._get_range().by_number
        return [good for number in sorted(set(numbers)) if (good := by_number.get(number)) and good.is_listed]

    def _get_range(self) -> "_Range":
        return _make_range(self._name, self._numbers, int(self.clock() // 60))


@dataclass(eq=False)
class _Range:
    by_number: dict[int, Good]


@lru_cache(maxsize=16)
def _make_range(shop: str, numbers: Sequence[int], minute: int) -> _Range:
    return _Range({number: _make_good(shop, number, minute) for number in numbers})


@lru_cache(maxsize=32)
def _select(goods: _Range, test: Callable[..., object], *arguments: Hashable) -> list[Good]:
    return [good for good in goods.by_number.values() if good.is_listed and test(good, *arguments)]


def read_numbers(codes: Iterable[str], first_code: int = 0) -> list[int]:
    """The numbers of the goods, if a supplier's codes count from `first_code`."""
    return [int(code) - first_code for code in codes if code.isdecimal()]


def _make_good(shop: str, number: int, minute: int) -> Good:
    fixed = Random(number)
    prefix, title, sizes, unit, base_price = fixed.choice(_LINES)
    size = fixed.randrange(len(sizes))
    period = fixed.randint(30, 600)
    changed_minute = minute - (minute + number) % period
    drift = Random(f"{shop}/{number}/{changed_minute}")
    kopecks = round(base_price * (1 + size * 0.6) * fixed.uniform(85, 115) * drift.uniform(0.95, 1.05))
    digits = f"200{number:09}"  # Prefixes from 200 are for in-house use, so no real product has these barcodes.
    check = -sum(int(digit) * (3 if place % 2 else 1) for place, digit in enumerate(digits)) % 10
    return Good(
        number=number,
        article=f"{prefix}{size + 1}0-{number:05}",
        name=f"{title.format(sizes[size])}, серия {fixed.choice(('Базис', 'Мастер', 'Профи'))}",
        brand=fixed.choice(_BRANDS),
        barcode=f"{digits}{check}",
        unit=unit,
        price=None if number % 97 == 0 else Decimal(kopecks).scaleb(-2),
        stock=tuple(max(drift.randint(-150, 600), 0) for _ in WAREHOUSES),
        changed_at=datetime.fromtimestamp(changed_minute * 60, UTC),
        is_listed=drift.random() > 0.01,
    )
