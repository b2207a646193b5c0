"""A sweep of several listings that are each paged in their own way, and of listings read once for each parent."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from enum import Enum, auto
from typing import Any, NamedTuple

from resources.cursors.boundary import PageBoundary, PageMarker
from resources.cursors.strategies import CursorStrategy

_PARENT_MARK = "parent "


class Role(Enum):
    RECORDS = auto()
    LOOKUP = auto()
    """Its entries are remembered, and later records refer to them."""
    PARENTS = auto()
    """Its entries are remembered, and the next stage is read once for each."""
    CHILDREN = auto()


class ListingStep(NamedTuple):
    name: str
    role: Role
    paging: CursorStrategy


class StagedStrategy(CursorStrategy):
    """The parents are in PostgreSQL, so a boundary holds only a parent's number, however many there are."""

    def __init__(self, stages: Sequence[ListingStep]) -> None:
        self.kind = stages[-1].paging.kind
        self._stages = stages
        self._places = {stage.name: place for place, stage in enumerate(stages)}

    def locate(self, listing: str) -> tuple[ListingStep, int]:
        """A listing's stage, and its parent's number, which counts from 1. Raises KeyError if it has no stage."""
        if listing in self._places:
            return self._stages[self._places[listing]], 0
        name, _, parent = listing.rpartition(_PARENT_MARK)
        return self._stages[self._places[name.strip()]], int(parent)

    def initial(self, watermark: str | None = None) -> PageBoundary:
        return self._enter(0, 1, {"since": watermark, "parents": 0})

    def advance(self, previous: PageBoundary, marker: PageMarker) -> PageBoundary:
        stage, parent = self.locate(previous.listing)
        following = stage.paging.advance(previous, marker)
        if stage.role is Role.PARENTS:
            parents = previous.extra["parents"] + marker.record_count
            following = replace(following, extra={**following.extra, "parents": parents})
        if not following.done:
            return following
        return self._enter_next_child(following, stage, parent) or self.leave_stage(following)

    def predict(self, boundary: PageBoundary) -> PageBoundary | None:
        stage, parent = self.locate(boundary.listing)
        return stage.paging.predict(boundary) or self._enter_next_child(boundary, stage, parent)

    def leave_stage(self, boundary: PageBoundary) -> PageBoundary:
        """The first page of the next stage that has any."""
        place = self._places[self.locate(boundary.listing)[0].name] + 1
        if place < len(self._stages) and self._stages[place].role is Role.CHILDREN and not boundary.extra["parents"]:
            place += 1
        if place == len(self._stages):
            return replace(boundary, done=True)
        return self._enter(place, 1, dict(boundary.extra))

    def compute_watermark(self, final: PageBoundary, started_at: datetime) -> str | None:
        return self._stages[-1].paging.compute_watermark(final, started_at)

    def _enter_next_child(self, boundary: PageBoundary, stage: ListingStep, parent: int) -> PageBoundary | None:
        if stage.role is not Role.CHILDREN or parent == boundary.extra["parents"]:
            return None
        return self._enter(self._places[stage.name], parent + 1, dict(boundary.extra))

    def _enter(self, place: int, parent: int, extra: dict[str, Any]) -> PageBoundary:
        stage = self._stages[place]
        is_child = stage.role is Role.CHILDREN
        parents = extra["parents"] if is_child else 0
        pending = len(self._stages) - place - 1 + (parents - parent if is_child else 0)
        return replace(
            stage.paging.initial(extra["since"]),
            listing=f"{stage.name} {_PARENT_MARK}{parent}".strip() if is_child else stage.name,
            extra=extra | {"parents": parents, "pending": pending},
        )
