"""What a supplier added, removed, raised and lowered in a period: for its page, a workbook and the weekly digest."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple, Self

from sqlalchemy import Engine

from resources.config.loader import Config
from resources.database.queries import query
from resources.errors import ConfigError
from resources.formats.writers import UNIT_PRICE, SheetColumn, Table, write_workbook

SORTS = {
    "added": "products added",
    "removed": "products removed",
    "raised": "prices raised",
    "lowered": "prices lowered",
    "other": "other price changes",
}
MOST_IN_A_SHEET = 100_000
_YEARS = range(2000, 3000)


class Period(NamedTuple):
    """Whole days in the config's time zone, with both ends."""

    first: date
    last: date

    @classmethod
    def of_week(cls, last: date) -> Self:
        return cls(last - timedelta(days=6), last)

    def __str__(self) -> str:
        return f"{self.first} to {self.last}"

    def check(self, config: Config) -> None:
        if self.first > self.last or self.first.year not in _YEARS or self.last.year not in _YEARS:
            raise ConfigError(f"{self} is no period. Put the earlier day first, and check the years.")
        days = config.operations.settings.retention.history_days
        if days and self.first <= (pruned := (datetime.now(config.timezone) - timedelta(days=days)).date()):
            raise ConfigError(f"`retention.history_days` keeps no history of {pruned} or before. Begin after that day.")


class Movement(NamedTuple):
    credential: str
    sku: str
    name: str | None
    brand: str | None
    article: str | None
    price_type: str | None
    min_quantity: Decimal | None
    old_amount: Decimal | None
    new_amount: Decimal | None
    currency: str | None
    change_percent: Decimal | None
    note: str | None
    """Why the two amounts cannot be compared."""


@dataclass
class Movements:
    is_partial: bool = False
    """More changed than was weighed, so each count is the least that it can be."""
    counts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(SORTS, 0))
    rows: dict[str, list[Movement]] = field(default_factory=lambda: {sort: [] for sort in SORTS})
    """The largest moves first."""

    def describe(self) -> str:
        return ", ".join(f"{SORTS[sort]}: {count:,}" for sort, count in self.counts.items() if count) or "no change"


def read_movements(
    engine: Engine, config: Config, source: str, period: Period, *, shown: int, offset: int = 0, most: int | None = None
) -> Movements:
    """Gives `shown` of each sort. With `most`, it weighs only that many changes, which bounds its time."""
    period.check(config)
    since, until = (datetime.combine(day, time(), config.timezone) for day in period)
    values = {"since": since, "until": until + timedelta(days=1), "shown": shown, "offset": offset, "most": most}
    found = Movements()
    with engine.connect() as connection:
        ids = connection.scalar(query("movements/list_partitions"), {"source": source})
        for is_partial, sort, total, place, *row in connection.execute(query("movements/list"), values | {"ids": ids}):
            found.is_partial = is_partial
            if sort:
                found.counts[sort] = total
                found.rows[sort] += [Movement(*row)] * (place > offset)
    return found


def write_movements(path: Path, source: str, period: Period, movements: Movements) -> None:
    write_workbook(path, *_lay_out(source, period, movements))


def _lay_out(source: str, period: Period, movements: Movements) -> Iterator[Table]:
    titles = ("source", "from", "to", "what", "count", "rows_in_its_sheet")
    summary = [(source, *period, SORTS[s], count, len(movements.rows[s])) for s, count in movements.counts.items()]
    yield Table("Summary", list(map(SheetColumn, titles)), summary)
    columns = [SheetColumn(name, UNIT_PRICE if name.endswith("amount") else "General") for name in Movement._fields]
    for sort, rows in movements.rows.items():
        width = Movement._fields.index("price_type") if sort in ("added", "removed") else len(columns)
        yield Table(sort.capitalize(), columns[:width], [row[:width] for row in rows])
