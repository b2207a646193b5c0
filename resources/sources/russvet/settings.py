"""The settings of Russvet. The default rate is 90% of its published limit."""

from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field

from resources.settings.common import AnyCase, BaseUrl, Keys, SourceSettings


class RussvetSettings(SourceSettings):
    published_rate_rps = 5
    asks_by_sku = True
    # 150,000 prices and seven warehouses take about a quarter of an hour.
    kind_defaults: ClassVar = {"commerce": {"stale_threshold_seconds": 3600}}

    base_url: BaseUrl = "https://cdis.russvet.ru/rs"
    rate_rps: float = Field(4.5, ge=0.001)
    warehouses: Keys = []
    """Russvet's ids. By default, all."""
    categories: Annotated[
        list[Annotated[Literal["instock", "custom", "custcode", "all", "partnerwhstock"], AnyCase]],
        AfterValidator(lambda categories: list(dict.fromkeys(categories))),
    ] = Field(["instock", "custom"], min_length=1)
    """`instock`, `custom`, `custcode`, `all` or `partnerwhstock`. With `instock` alone, what sells out retires."""
