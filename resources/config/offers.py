"""The `offers` block."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from resources.settings.common import OneOrMany, Ratio, Settings, VatRate
from resources.settings.scalars import KeyPath


def _check_product_name(name: str) -> str:
    source, _, sku = (part.strip() for part in name.partition("/"))
    if not (source and sku and sku.isprintable()):
        raise ValueError("does not name a product. Write it as source/sku, like etm/7000101")
    return f"{source}/{sku}"


def _check_rule(names: list[str]) -> list[str]:
    if len(set(names)) < max(len(names), 2):
        raise ValueError("must name two or more products, each once, like [etm/7000101, iek/PX10-1]")
    return names


def _check_currency(code: str) -> str:
    if not (code.isalpha() and len(code) == 3):
        raise ValueError("is not a currency's code. Write it like RUB or EUR")
    return code.upper()


_Currency = Annotated[str, AfterValidator(_check_currency)]
_Rule = Annotated[list[Annotated[str, AfterValidator(_check_product_name)]], AfterValidator(_check_rule)]


class OffersSettings(Settings):
    """For the assets downstream of the sweeps."""

    currency: _Currency | None = None
    exchange_rates: dict[_Currency, Annotated[Decimal, Field(ge=Decimal("1e-9"), le=10**9)]] = {}
    vat_rate: VatRate | None = None
    brand_aliases: dict[str, OneOrMany] = {}
    same: list[_Rule] = []
    different: list[_Rule] = []
    price_jump_ratio: float = Field(0.3, gt=0)
    max_jumped_ratio: Ratio = 0.2

    def list_named_products(self) -> Iterator[tuple[KeyPath, str]]:
        for key, rules in (("same", self.same), ("different", self.different)):
            yield from (((key, number), name) for number, rule in enumerate(rules) for name in rule)

    @model_validator(mode="after")
    def _check_rates(self) -> Self:
        if self.exchange_rates and not self.currency:
            raise ValueError("has exchange_rates, but no currency that they convert to. Add one, as in currency: RUB")
        return self

    @model_validator(mode="after")
    def _check_contradictions(self) -> Self:
        joined: dict[str, set[str]] = {}
        for rule in self.same:
            names = set(rule).union(*(joined.get(name, ()) for name in rule))
            joined.update(dict.fromkeys(names, names))
        for rule in self.different:
            for name in rule:
                if both := sorted(joined.get(name, set()).intersection(rule) - {name}):
                    raise ValueError(f"says that {name} and {both[0]} are both the same and different. Remove one rule")
        return self
