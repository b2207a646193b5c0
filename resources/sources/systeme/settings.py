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
    """The articles to sweep. By default, the whole catalog."""
    batch_size: int = Field(45, ge=1, le=500)
    """Articles in one call."""
    page_param: str = "page"
    """The parameter for the page number; a guess."""
    page_size_param: str = "pageSize"
    """The parameter for the page size; a guess."""
    page_size: int = Field(100, ge=1)
    """Products in a page."""
