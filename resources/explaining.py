"""Puts any exception into words that are safe to show and to store."""

import traceback

from resources.errors import IngestError
from resources.redaction import Secrets, printable


def explain_error(error: Exception, secrets: Secrets) -> str:
    """Ours are their message. Any other is a bug, most likely a plug-in's, so it keeps its traceback."""
    if isinstance(error, IngestError):
        return printable(secrets.conceal(str(error)))
    lines = secrets.conceal("".join(traceback.format_exception(error, chain=False))).splitlines()
    return "\n".join(["An unexpected error:", *map(printable, lines)])
