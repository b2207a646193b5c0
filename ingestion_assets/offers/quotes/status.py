"""How a line of a quote came out."""

from enum import StrEnum


class Status(StrEnum):
    OK = "ok"
    TO_ORDER = "to order"
    """As sound as `ok`, from a supplier that never publishes its stock."""
    CHECK = "check"
    """It is priced, but its note has a doubt that a person should settle."""
    UNREADABLE = "unreadable"
    UNKNOWN = "unknown"
    AMBIGUOUS = "ambiguous"
    NO_PRICE = "no price"
    SHORT = "short of stock"
    NOT_COMPARED = "not compared"
    LEFT_OUT = "left out"

    @classmethod
    def is_priced(cls, status: str) -> bool:
        return status in (cls.OK, cls.TO_ORDER, cls.CHECK)


class NotQuotedError(Exception):
    """A line gets no supplier. The message is its note."""

    def __init__(self, status: Status, note: str) -> None:
        super().__init__(note)
        self.status = status
