"""Tells a cursor that has gone stale, which a restart mends, from a fault that it would not."""

from enum import Enum, auto

from resources.cursors.boundary import PageBoundary
from resources.errors import CursorLoopError, RequestRefusedError


class CursorAge(Enum):
    """When the position that failed was given to us."""

    THIS_RUN = auto()
    EARLIER_RUN = auto()
    EARLIER_SWEEP = auto()
    """It is the sweep's first page, which may hold the last sweep's revision."""

    @classmethod
    def of(cls, boundary: PageBoundary, saved_pages: int) -> "CursorAge":
        """For the boundary that a run starts with."""
        if not saved_pages:
            return cls.EARLIER_SWEEP
        return cls.EARLIER_RUN if boundary.page_number > 1 else cls.THIS_RUN  # A first page has no position to lose.


_TOKEN_EXPIRES_WITH = {
    CursorAge.THIS_RUN: (410,),
    CursorAge.EARLIER_RUN: (400, 404, 410),
    CursorAge.EARLIER_SWEEP: (400, 404, 410),
}
_LIST_SHRANK_WITH = (404, 410)


def explain_expiry(boundary: PageBoundary, age: CursorAge, error: RequestRefusedError | CursorLoopError) -> str | None:
    """Why the error is down to the cursor's age, if it is."""
    list_may_have_moved = boundary.is_numbered and age is CursorAge.EARLIER_RUN
    if isinstance(error, CursorLoopError):
        return f"The saved cursor met a repeat. {error}" if list_may_have_moved else None
    has_token_expired = not boundary.is_numbered and error.status in _TOKEN_EXPIRES_WITH[age]
    has_list_shrunk = list_may_have_moved and boundary.token is None and error.status in _LIST_SHRANK_WITH
    if has_token_expired or has_list_shrunk:
        return f"The saved cursor has expired: page {boundary.page_number} answered {error.status}."
    return None
