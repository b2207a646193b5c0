"""The `mail` block of a `file` source."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, Field, create_model

from resources.formats.mime import normalize_address
from resources.settings.common import OneOrMany, Settings

_ADDRESS = re.compile(r"(?:[^<>]*<)?\*?(?P<address>[a-zA-Z0-9.!#$%&'+/=^_`{|}~-]*@[\w-]+(?:\.[\w-]+)*)>?")


def _check_sender(text: str) -> str:
    if "${" in text:  # An unset variable is reported when the source is used.
        return text
    if not (match := _ADDRESS.fullmatch(text.strip())):
        raise ValueError(
            'is not an address. Write it like prices@supplier.example, or "@supplier.example" for a domain'
        )
    return normalize_address(match["address"])


# `from` is a word of Python's, so it cannot be declared in a class.
_Senders = Annotated[OneOrMany, AfterValidator(lambda senders: list(map(_check_sender, senders)))]
_FROM = Field(min_length=1, description="The sender's address, or a list. `@supplier.example` is a whole domain.")
_Sender: Any = create_model("_Sender", __base__=Settings, **{"from": (_Senders, _FROM)})  # type: ignore[call-overload]


class MailSettings(_Sender):
    subject: str | None = None
    """Text that the subject holds, in any case. It may have `*` and `?`."""
    attachment: str | None = None
    """The attachment's name or pattern, in any case. By default, any table, feed or archive."""
    poll_seconds: float = Field(60, ge=1, le=86400, exclude=True)
    """How often to look for a new message."""
