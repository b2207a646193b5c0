"""Digests of records as they were sent. Two are equal only if the same mapping would make the same rows of them."""

import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jmespath
import msgspec
import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

import resources
from ingestion_assets.sweeps import encoding, records
from resources.digests import compute_digest
from resources.formats.json_cutting import CutRecords, decode_pieces
from resources.settings.common import KINDS
from resources.sources.connector import Connector
from resources.sources.shipped import SHIPPED
from resources.sources.values import omit

Numbers = NDArray[np.int64]

NO_DIGEST = 0

_ENCODER = msgspec.json.Encoder(decimal_format="number")


class Digester:
    def __init__(self, connector: Connector) -> None:
        self._unread_paths = connector.unread_paths
        # A plug-in's rows may depend on more than its record, and its code may change unseen.
        self._version = _digest_mapping(connector) if connector.settings.connector in SHIPPED else None

    def may_digest_as_sent(self, records: CutRecords) -> bool:
        """That is faster, and never wrong. But a record would then look new whenever an unread value had changed."""
        sample = decode_pieces(records.pieces[:1]) if self._unread_paths else []
        return not any(isinstance(first, dict) and omit(first, self._unread_paths) != first for first in sample)

    def spell(self, record: Any) -> bytes:
        """Without what no row is made of. Empty for a record that JSON cannot hold."""
        if self._unread_paths and isinstance(record, dict):
            record = omit(record, self._unread_paths)
        try:
            return _ENCODER.encode(record)
        except (TypeError, ValueError, RecursionError):
            return b""

    def digest(self, spellings: Sequence[Any], listing: str) -> Numbers:
        """Of records as JSON. None is negative."""
        if self._version is None:
            return np.full(len(spellings), NO_DIGEST, np.int64)
        salt = compute_digest(f"{self._version} {listing}".encode())
        hashes = np.fromiter(map(xxh3_64_intdigest, spellings), np.uint64, len(spellings))
        digests = (hashes.view(np.int64) ^ salt) & np.iinfo(np.int64).max
        return digests if all(spellings) else np.where(list(map(bool, spellings)), digests, NO_DIGEST)


def _digest_mapping(connector: Connector) -> int:
    """Both blocks count, as the catalog leaves out what commerce maps. So do the values of variables."""
    blocks = connector.settings.model_dump(include=set(KINDS))
    settings = connector.source.fingerprint_settings(connector.kind)
    return compute_digest(ascii([_digest_code(), connector.kind, blocks, sorted(settings.items())]).encode())


@cache
def _digest_code() -> int:
    """Of the code itself, so that no release can forget to say that it maps records differently."""
    files = [*sorted(Path(resources.__file__).parent.rglob("*.py")), Path(records.__file__), Path(encoding.__file__)]
    versions = f"{sys.version} {jmespath.__version__} {msgspec.__version__}"
    return compute_digest(b"".join([versions.encode(), *(file.read_bytes() for file in files)]))
