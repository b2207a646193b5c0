"""Digests of a whole page, by which paging that goes round is noticed."""

from hashlib import blake2b

import numpy as np

from ingestion_assets.sweeps.known.index import Sightings
from resources.digests import compute_digest


class PageDigests:
    def __init__(self, listing: str) -> None:
        self._keys = blake2b(listing.encode())
        self._content = blake2b()

    def add_rows(self, sightings: Sightings) -> None:
        """The result is the same whichever of their records were read, and whichever were known."""
        in_order = sightings[np.lexsort((sightings["row_id"], sightings["place"]))]
        self._keys.update(in_order["row_id"].tobytes())
        self._content.update(in_order["fingerprint"].tobytes())

    def add_other(self, content: bytes) -> None:
        """Whatever has no row of its own, such as a bad record."""
        self._keys.update(content)
        self._content.update(content)

    def finish(self, *, is_empty: bool) -> dict[str, int | None]:
        """Of the page's keys and of all its values. None for an empty page."""
        hashes = {"keys_digest": self._keys, "content_digest": self._content}
        return {name: None if is_empty else compute_digest(each.digest()) for name, each in hashes.items()}
