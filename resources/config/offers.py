"""The `offers` block."""

from pydantic import Field

from resources.settings.common import OneOrMany, Ratio, Settings


class OffersSettings(Settings):
    """For the assets downstream of the sweeps."""

    brand_aliases: dict[str, OneOrMany] = {}
    price_jump_ratio: float = Field(0.3, gt=0)
    max_jumped_ratio: Ratio = 0.2
