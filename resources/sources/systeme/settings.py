"""The settings of Systeme Electric."""

from typing import ClassVar

from pydantic import Field

from resources.settings.common import BaseUrl, Keys, SourceSettings


class SystemeSettings(SourceSettings):
    is_experimental = True
    asks_by_sku = True
    # Prices and stock for 200,000 articles take half an hour.
    kind_defaults: ClassVar = {"commerce": {"stale_threshold_seconds": 3600}}

    base_url: BaseUrl = "https://api.systeme.ru/new-api/JSON"
    articles: Keys = []
    batch_size: int = Field(45, ge=1, le=500)
    page_param: str = "page"
    page_size_param: str = "pageSize"
    page_size: int = Field(100, ge=1)
