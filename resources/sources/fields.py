"""Reads what one key under `fields` selects, and the lists that `stock_records` and `price_records` select."""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import Any

from resources.errors import BadRecordError
from resources.formats.documents import Keys
from resources.formats.expressions import Expression
from resources.sources.mapping_settings import Constant


def select(expression: Expression | None, record: Any) -> Any:
    try:
        return expression.search(record) if expression else None
    except ValueError as error:
        raise BadRecordError(f"{error}. Correct the mapping.") from None


class Field:
    read: Callable[[Any], Any]

    def __init__(self, name: str, setting: str | Constant, *, is_for_xml: bool) -> None:
        self.name = name
        if isinstance(setting, Constant):
            value = setting.read_as(name.partition(".")[0])
            self.expression = None
            self.read = lambda record: value
            return
        self.expression = expression = Expression(setting, is_for_xml=is_for_xml)
        if expression.keys and len(expression.keys) == 1:  # Most are a single key, which is faster to read directly.
            (key,) = expression.keys
            self.read = lambda record: record.get(key) if isinstance(record, dict) else None
        else:
            self.read = lambda record: select(expression, record)

    def list_names(self) -> set[str]:
        return self.expression.list_names() if self.expression else set()

    def explain_unmatched(self, records: Iterable[Any], *, prefix: str = "fields.") -> list[str]:
        """One sentence if it selects nothing in any of the records."""
        if self.expression is None:
            return []
        for record in records:
            with suppress(BadRecordError):
                if self.read(record) not in (None, [], {}):
                    return []
        remedy = "Check its spelling, unless the supplier leaves it empty."
        return [f"{prefix}{self.name}: `{self.expression.text}` matches nothing in the sample. {remedy}"]


def select_unread(paths: Iterable[Keys], fields: Collection[Field]) -> list[Keys]:
    expressions = [field.expression for field in fields if field.expression]
    return [path for path in paths if not any(expression.may_read(path) for expression in expressions)]


class Entries:
    """A record's list of prices or of warehouses."""

    def __init__(self, field: Field, amounts: Iterable[Field], labels: Iterable[Field | None]) -> None:
        """`amounts` and `labels` are read from each entry. What they mention tells what an object stands for."""
        self.field = field
        names_in_amounts = {name for amount in amounts for name in amount.list_names()}
        self._names = names_in_amounts | {name for label in labels if label for name in label.list_names()}
        self._takes_bare_values = not names_in_amounts

    def read(self, record: dict[str, Any]) -> list[Any]:
        selected = self.field.read(record)
        if isinstance(selected, list):
            return selected
        if self._takes_bare_values and isinstance(selected, str) and selected:
            return [selected]
        if not selected:
            return []
        if not isinstance(selected, dict):
            raise BadRecordError(f"{self.field.name} is neither an array nor an object. Correct the mapping.")
        if self._is_keyed(selected):
            return [{"key": key, "value": value} for key, value in selected.items()]
        return [selected]

    def read_all(self, records: Iterable[dict[str, Any]]) -> list[Any]:
        entries = []
        for record in records:
            with suppress(BadRecordError):
                entries += self.read(record)
        return entries

    def _is_keyed(self, selected: dict[str, Any]) -> bool:
        """Whether it is like `{"msk": 3, "spb": 7}`, and not one entry alone, as XML gives a list of one."""
        if "key" in self._names:
            return "key" not in selected
        return "value" in self._names and self._names.isdisjoint(selected)
