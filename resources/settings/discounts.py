"""A rule of a contract, as the config or a purchaser's table gives it."""

import re
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator


def _read_day(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = re.split(r"[T ]|г", value.strip())[0].rstrip(".")
    for spelling in ("%Y-%m-%d", "%d.%m.%Y", "%d.%m.%y", "%Y/%m/%d"):
        try:
            return datetime.strptime(text, spelling).date()  # noqa: DTZ007
        except ValueError:
            continue
    raise ValueError("is not a date. Write it like 2026-03-31 or 31.03.2026")


def _read_percent(value: Any) -> Any:
    return value.strip().removesuffix("%").strip().replace(",", ".") if isinstance(value, str) else value


Day = Annotated[date, BeforeValidator(_read_day, str)]


class Discount(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True, allow_inf_nan=False)

    percent: Annotated[Decimal, BeforeValidator(_read_percent), Field(ge=0, lt=100)]
    """What is taken off the list price."""
    brand: str | None = None
    """Only for this brand, by any of its names."""
    article_prefix: str | None = None
    """Only for articles that begin so."""
    attribute: dict[str, str] = {}
    """Only for products with these `attributes`, such as a price group."""
    first_day: Day | None = Field(None, alias="from")
    """Its first day."""
    last_day: Day | None = Field(None, alias="to")
    """Its last day."""

    @model_validator(mode="after")
    def _check_period(self) -> Self:
        if (self.first_day or date.min) > (self.last_day or date.max):
            raise ValueError("ends before it begins. Swap `from` and `to`")
        return self
