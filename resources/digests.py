"""Short digests, to tell values apart without storing them."""

from hashlib import blake2b


def compute_digest(content: bytes) -> int:
    """64 bits, as a PostgreSQL bigint. Stored data holds these, so the function must never change."""
    return int.from_bytes(blake2b(content, digest_size=8).digest(), signed=True)
