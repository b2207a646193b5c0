"""The settings of ETM. The default rate is 90% of its published limit."""

from typing import ClassVar

from pydantic import Field

from resources.settings.common import BaseUrl, Keys, SourceSettings

ETM_WAREHOUSES = {
    "11": "Санкт-Петербург",
    "12": "Урал",
    "13": "Самара",
    "14": "Москва",
    "15": "Юг",
    "16": "Сибирь",
    "17": "Казань",
    "18": "Чехов",
    "19": "Малоярославец",
    "35": "Воронеж",
    "36": "Владивосток",
}


class EtmSettings(SourceSettings):
    published_rate_rps = 1
    asks_by_sku = True
    # The export job may take 3 hours, and 140,000 prices take 52 minutes.
    kind_defaults: ClassVar = {
        "catalog": {"stale_threshold_seconds": 21600, "stall_seconds": 3600},
        "commerce": {"stale_threshold_seconds": 7200},
    }

    base_url: BaseUrl = "https://ipro.etm.ru/api/v1"
    rate_rps: float = Field(0.9, ge=0.001)
    timeout_seconds: float = Field(180, gt=0, le=3600)
    warehouses: Keys = []
    """Codes from 11 to 19, 35 and 36. By default, all that ETM allows you."""
    batch_size: int = Field(50, ge=1, le=50)
    """Codes in a price call; 1 if batches fail."""
    page_size: int = Field(1000, ge=1, le=10_000)
    """Records in one commit."""
    product_cards: bool = False
    """Read each product's unit, barcode and pack, at one or two requests each."""
