"""The settings of DKC."""

from typing import ClassVar

from resources.settings.common import BaseUrl, SourceSettings


class DkcSettings(SourceSettings):
    # Whether a price change alone puts a material in a delta is unknown.
    kind_defaults: ClassVar = {"commerce": {"full_every_days": 0}}

    base_url: BaseUrl = "https://api.dkc.ru/v1"
