"""Short digests, to tell values apart without storing them."""

from collections.abc import Iterable
from hashlib import blake2b

_EMPTY = blake2b(digest_size=8)


def compute_digest(content: bytes) -> int:
    """64 bits, as a PostgreSQL bigint. Stored data holds these, so the function must never change."""
    return int.from_bytes(compute_digests([content]), signed=True)


def compute_digests(contents: Iterable[bytes]) -> bytearray:
    """Eight bytes for each, the highest first."""
    digests = bytearray()
    for content in contents:
        digest = _EMPTY.copy()
        digest.update(content)
        digests += digest.digest()
    return digests
