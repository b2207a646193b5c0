"""Settings of the `iek` connector."""

from pydantic import Field

from resources.config.settings import BaseUrl, SourceSettings


class IekSettings(SourceSettings):
    base_url: BaseUrl = "https://lk.iek.ru/api"
    page_size: int = Field(500, ge=1, le=500)
