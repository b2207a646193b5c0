"""Settings of the named connectors and of plug-ins. Default rates are 90% of a published limit, else 5."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field

from resources.config.document import restore_types
from resources.config.settings import AnyCase, BaseUrl, SourceSettings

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

Keys = Annotated[list[str], AfterValidator(lambda keys: list(dict.fromkeys(filter(None, map(str.strip, keys)))))]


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
    batch_size: int = Field(50, ge=1, le=50)
    page_size: int = Field(1000, ge=1, le=10_000)


class RussvetSettings(SourceSettings):
    published_rate_rps = 5
    asks_by_sku = True
    # 150,000 prices and seven warehouses take about a quarter of an hour.
    kind_defaults: ClassVar = {"commerce": {"stale_threshold_seconds": 3600}}

    base_url: BaseUrl = "https://cdis.russvet.ru/rs"
    rate_rps: float = Field(4.5, ge=0.001)
    warehouses: Keys = []
    categories: Annotated[
        list[Annotated[Literal["instock", "custom", "custcode", "all", "partnerwhstock"], AnyCase]],
        AfterValidator(lambda categories: list(dict.fromkeys(categories))),
    ] = Field(["instock", "custom"], min_length=1)


class DkcSettings(SourceSettings):
    # Whether a price change alone puts a material in a delta is unknown.
    kind_defaults: ClassVar = {"commerce": {"full_every_days": 0}}

    base_url: BaseUrl = "https://api.dkc.ru/v1"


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


class IekSettings(SourceSettings):
    base_url: BaseUrl = "https://lk.iek.ru/api"
    page_size: int = Field(500, ge=1, le=500)
    changed_since: bool = False


class PlugInSettings(SourceSettings):
    options: Annotated[dict[str, Any], AfterValidator(restore_types)] = {}
