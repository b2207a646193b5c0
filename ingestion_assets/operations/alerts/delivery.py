"""Sends one message to one Apprise URL."""

import logging
import re
from typing import Literal, NamedTuple
from urllib.parse import unquote

from resources.redaction import Secrets, shorten

_TIMEOUT_SECONDS = 15


class Message(NamedTuple):
    title: str
    body: str
    kind: Literal["failure", "warning", "success", "info"]


def check_target(url: str) -> str | None:
    """Why nothing can be sent to the URL, if that shows without sending."""
    import apprise  # It is slow to load, and most processes send nothing.

    logging.getLogger("apprise").propagate = False  # Its lines can quote the URL.
    if unset := re.search(r"\$\{(\w+)\}", url):
        return f"The variable {unset[1]} is not set. Export it, or add it to the .env beside the config."
    if not apprise.Apprise().add(url):
        return "It is not an Apprise URL. Write it like tgram://BOT_TOKEN/CHAT_ID, or jsons://HOST/PATH for a webhook."
    return None


def deliver(url: str, message: Message) -> str | None:
    """Returns why it failed, with no part of the URL in it, or None."""
    import apprise

    if mistake := check_target(url):
        return mistake
    result = apprise.Apprise(url).notify(
        message.body,
        message.title,
        message.kind,
        body_format=apprise.NotifyFormat.TEXT,
        timeout=_TIMEOUT_SECONDS,
        log_level=logging.WARNING,
    )
    if result:
        return None
    # Which part is the token differs from service to service.
    parts = re.split(r"[/:@?&=,#]+", url.partition("://")[2])
    secrets = Secrets({f"url{number}": unquote(part) for number, part in enumerate(parts)})
    return shorten(secrets.conceal(" ".join(entry.message for entry in result.logs()) or "The service gave no answer."))
