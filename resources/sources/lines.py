"""Parses many records at once, a field at a time. Python runs such short loops much faster than one long one."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Any, Self

from resources.errors import BadRecordError
from resources.sources.rows import Row


@dataclass(frozen=True)
class RecordBatch:
    """Records, or the entries of a list in each. A bad value makes its own record bad, and no other."""

    skus: Sequence[str]
    records: Sequence[dict[str, Any]]
    entries: Sequence[Any]
    """The records themselves, until they are `spread`."""
    places: Sequence[int]
    """Of each line's record, in `rows` and `errors`."""
    rows: list[list[Row]]
    """Those of a record that has an error mean nothing."""
    errors: dict[int, BadRecordError]
    """The first of each bad record."""

    @classmethod
    def of(cls, skus: Sequence[str], records: Sequence[dict[str, Any]]) -> Self:
        return cls(skus, records, records, range(len(records)), [[] for _ in records], {})

    def __len__(self) -> int:
        return len(self.places)

    def apply(self, read: Callable[..., Any], values: Iterable[Any], *options: Any, failed: Any = None) -> list[Any]:
        """`read(value, *options)` for each line's value. Where it raises `BadRecordError`, the result is `failed`."""
        results: list[Any] = []
        remaining = map(read, values, *map(repeat, options))
        while True:
            try:
                results.extend(remaining)  # It keeps what came before an error, and `map` goes on after one.
                return results
            except BadRecordError as error:
                self.errors.setdefault(self.places[len(results)], error.with_traceback(None))
                results.append(failed)

    def spread(self, list_entries: Callable[[dict[str, Any]], list[Any]]) -> "RecordBatch":
        """A line for each entry of each record. Its rows and errors are that record's."""
        lists = self.apply(list_entries, self.records, failed=[])
        owners = [line for line, entries in enumerate(lists) for _ in entries]
        return RecordBatch(
            skus=[self.skus[line] for line in owners],
            records=[self.records[line] for line in owners],
            entries=list(chain.from_iterable(lists)),
            places=[self.places[line] for line in owners],
            rows=self.rows,
            errors=self.errors,
        )

    def add(self, rows: Iterable[Row]) -> None:
        """One for each line."""
        for place, row in zip(self.places, rows, strict=True):
            self.rows[place].append(row)

    def parse_each(self, parse: Callable[[str, dict[str, Any]], Iterable[Row]]) -> None:
        """For whatever takes one record at a time."""
        parsed = self.apply(lambda line: list(parse(*line)), zip(self.skus, self.records, strict=True), failed=[])
        for place, rows in zip(self.places, parsed, strict=True):
            self.rows[place] += rows


def parse_one(parse_lines: Callable[[RecordBatch], None], sku: str, record: dict[str, Any]) -> list[Row]:
    """Raises the record's `BadRecordError`."""
    lines = RecordBatch.of([sku], [record])
    parse_lines(lines)
    if lines.errors:
        raise lines.errors[0]
    return lines.rows[0]
