"""How a line of a quote came out."""

from enum import StrEnum


class Status(StrEnum):
    OK = "ok"
    CHECK = "check"
    """It is priced, but its note has a doubt that a person should settle."""
    UNREADABLE = "unreadable"
    UNKNOWN = "unknown"
    AMBIGUOUS = "ambiguous"
    NO_PRICE = "no price"
    SHORT = "short of stock"
    NOT_COMPARED = "not compared"


class NotQuotedError(Exception):
    """A line gets no supplier. The message is its note."""

    def __init__(self, status: Status, note: str) -> None:
        super().__init__(note)
        self.status = status
