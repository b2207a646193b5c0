"""The `celery` block, which sends runs to workers on other machines."""

from typing import Annotated

from pydantic import AfterValidator, Field

from resources.settings.common import Settings


def _check_broker(url: str) -> str:
    if not url.startswith(("redis://", "rediss://", "${")):
        raise ValueError("is not a Redis URL. Write it like redis://:PASSWORD@HOST:6379/0")
    return url


class CelerySettings(Settings):
    broker: Annotated[str, AfterValidator(_check_broker)] = Field(repr=False)
    marking_steps: int = Field(2, ge=1, le=4)
