"""What a supplier's totals say about progress, and about whether its list held still."""

from ingestion_assets.sweeps.fetching import FetchedPage


def estimate_records_left(page: FetchedPage) -> int | None:
    following = page.following
    if following.done:
        return 0
    if following.total_records is not None:
        return max(following.total_records - following.offset, 0)
    if following.total_pages is not None:
        pages_read = following.page_number - 1
        return max(following.total_pages - pages_read, 0) * following.offset // pages_read
    return None


def describe_total_change(page: FetchedPage) -> str | None:
    before, marker = page.boundary, page.result.marker
    if before.kind == "revision":  # Its total is what remains, and is meant to fall.
        return None
    for unit, old, new in (
        ("records", before.total_records, marker.total_records),
        ("pages", before.total_pages, marker.total_pages),
    ):
        if None not in (old, new) and old != new:
            return f"The supplier's total changed from {old} to {new} {unit} during the sweep."
    received = before.offset + marker.record_count
    is_end = page.following.done or page.following.listing != before.listing
    total = before.total_records if marker.total_records is None else marker.total_records
    if is_end and received < (total or 0):
        return f"The supplier's total is {total} records, but it sent {received}."
    return None
