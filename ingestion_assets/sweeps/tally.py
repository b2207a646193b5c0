"""What a supplier said that a listing holds, beside what it has sent."""

import msgspec
from msgspec.structs import replace

from resources.cursors.boundary import PageBoundary, PageMarker


class Tally(msgspec.Struct, frozen=True, omit_defaults=True):
    is_feed: bool = False
    pages: int = 0
    filled_pages: int = 0
    last_filled_page: int = 0
    records: int = 0
    repeated: int = 0
    """Records that an earlier page had, with the same values."""
    relisted: int = 0
    """Records that an earlier page had, with any values."""
    first_total: int | None = None
    records_due: int | None = None
    """The greatest total of records that was claimed."""
    pages_due: int | None = None
    change: str | None = None
    """How a total last moved."""
    has_total_fallen: bool = False
    uncounted_pages: int = 0
    """Pages with records that did not state the whole list's total."""
    hollow_pages: int = 0
    """Pages of a feed that moved its revision on, and had no changes."""
    is_end_stated: bool = False
    """Whether the last page said that it was the last."""

    @classmethod
    def of_saved_pages(cls, boundary: PageBoundary) -> "Tally":
        """For a sweep that has just begun, or was begun by a release which kept no tally."""
        pages, total = boundary.page_number - 1, boundary.total_records
        return cls(boundary.is_feed, pages, pages, pages, boundary.offset, 0, 0, total, total, boundary.total_pages)

    @property
    def has_sound_total(self) -> bool:
        """A total that more records have passed is capped or wrong."""
        return self.records_due is not None and self.records - self.repeated <= self.records_due

    def add_page(self, boundary: PageBoundary, marker: PageMarker, *, repeated: int, relisted: int) -> "Tally":
        count = marker.record_count + (marker.removed_count if boundary.is_feed else 0)
        is_moving = marker.revision not in (None, boundary.revision)
        counted = replace(
            self,
            is_feed=boundary.is_feed,
            pages=self.pages + 1,
            filled_pages=self.filled_pages + bool(count),
            last_filled_page=self.pages + 1 if count else self.last_filled_page,
            records=self.records + count,
            repeated=self.repeated + (0 if boundary.is_feed else repeated),
            relisted=self.relisted + relisted,
            hollow_pages=self.hollow_pages + (is_moving and not count and not marker.is_last),
            is_end_stated=bool(marker.is_last),
        )
        if self.pages and boundary.is_feed:  # Only the first total says what is due. Later ones are what remains.
            return counted
        return counted._note_records_claimed(marker.total_records, count)._note_pages_claimed(marker.total_pages)

    def _note_records_claimed(self, claimed: int | None, on_page: int) -> "Tally":
        due = self.records_due
        uncounted = replace(self, uncounted_pages=self.uncounted_pages + bool(on_page))
        if claimed is None:
            return uncounted
        if due is None:
            return replace(self, first_total=claimed, records_due=claimed)
        if claimed == due:
            return self
        is_what_remains = due - claimed in (self.records, self.records - on_page)
        is_only_this_page = claimed == 0 or (claimed < self.records and claimed <= on_page)
        if is_what_remains or is_only_this_page:
            return uncounted
        return replace(self._note_change(due, claimed, "records"), records_due=max(due, claimed))

    def _note_pages_claimed(self, claimed: int | None) -> "Tally":
        due = self.pages_due
        if not claimed or claimed == due:
            return self
        if due is None:
            return replace(self, pages_due=claimed)
        changed = self if self.records_due is not None else self._note_change(due, claimed, "pages")
        return replace(changed, pages_due=max(due, claimed))

    def _note_change(self, old: int, new: int, unit: str) -> "Tally":
        change = f"The supplier's total changed from {old} to {new} {unit} during the sweep."
        return replace(self, change=change, has_total_fallen=self.has_total_fallen or new < old)


def estimate_records_left(following: PageBoundary) -> int | None:
    if following.done:
        return 0
    if following.total_records is not None:
        return max(following.total_records - following.offset, 0)
    if following.total_pages is not None:
        pages_read = following.page_number - 1
        return max(following.total_pages - pages_read, 0) * following.offset // pages_read
    return None
