"""Who signs in, and how to tell later that their secret has changed without storing it."""

import json
import os
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import pbkdf2_hmac
from typing import Any

from ingestion_assets.runs.pauses import CODES
from resources.registry.settings import Marking
from resources.settings.common import KINDS, SweepSettings
from resources.settings.source import Source

_SALT_BYTES = 16
_HASH_ROUNDS = 600_000


@dataclass(frozen=True)
class Account:
    subjects: list[str]
    """All the work that signs in with it."""
    secret: str = field(repr=False)
    """Everything in the config that may decide whether it is let in."""

    @classmethod
    def at_supplier(cls, source: Source, credential: str) -> "Account":
        partitions = [partition for kind in source.kinds for partition in source.list_partitions(kind, credential)]
        # A key may also stand in a block's parameters or headers, so only what surely is none is left out.
        timing = set(SweepSettings.model_fields)
        left_out: dict[str, Any] = {"credentials": True, "description": True, **dict.fromkeys(KINDS, timing)}
        settings = source.settings.model_dump(exclude=left_out, exclude_defaults=True)
        values = {key: value.get_secret_value() for key, value in source.settings.credentials[credential] if value}
        return cls(list(map(str, partitions)), json.dumps([settings, values], sort_keys=True, default=str))

    @classmethod
    def at_registry(cls, marking: Marking) -> "Account":
        return cls([CODES], marking.settings.model_dump_json(include={"base_url", "auth", "pg"}))

    def make_seal(self) -> bytes:
        return _seal(self.secret, os.urandom(_SALT_BYTES))

    def matches(self, seal: bytes) -> bool:
        return _seal(self.secret, seal[:_SALT_BYTES]) == seal


@lru_cache(256)  # The sensors ask every few seconds, and the hash is slow on purpose.
def _seal(secret: str, salt: bytes) -> bytes:
    return salt + pbkdf2_hmac("sha256", secret.encode(), salt, _HASH_ROUNDS)
