"""Short digests, to tell values apart without storing them."""

from hashlib import blake2b

_EMPTY = blake2b(digest_size=8)


def compute_digest(content: bytes) -> int:
    """64 bits, as a PostgreSQL bigint. Stored data holds these, so the function must never change."""
    digest = _EMPTY.copy()
    digest.update(content)
    return int.from_bytes(digest.digest(), signed=True)
