"""The settings of IEK."""

from pydantic import Field

from resources.settings.common import BaseUrl, SourceSettings


class IekSettings(SourceSettings):
    base_url: BaseUrl = "https://lk.iek.ru/api"
    page_size: int = Field(500, ge=1, le=500)
    """Products in a page, at most 500."""
    changed_since: bool = False
    """Sweep the catalog incrementally."""
