"""The top-level keys that fit the product into a team's Dagster: `owners` and `definitions`."""

import re
from typing import Annotated

from pydantic import AfterValidator

from resources.settings.common import OneOrMany

# What Dagster accepts. It would refuse anything else only while loading, and take every source down.
_OWNER = re.compile(r"team:.+|\b[\w.%+-]+@[A-Za-z0-9.-]+\.[A-Za-z]{2,7}", re.ASCII)


def _check_owners(owners: list[str]) -> list[str]:
    if not all(map(_OWNER.fullmatch, owners)):
        raise ValueError('takes e-mail addresses and teams, as in [ann@shop.example, "team:data"]')
    return list(dict.fromkeys(owners))


Owners = Annotated[OneOrMany, AfterValidator(_check_owners)]
