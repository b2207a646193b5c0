"""The pages' server on a free port, and what a page says."""

import html
import re
import socket
from contextlib import contextmanager

import httpx

from ingestion_assets.web.server import serve_health
from resources.settings.environment import Environment


@contextmanager
def open_site():
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        serve_health(Environment.load(), listener),
        httpx.Client(base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=60) as client,
    ):
        yield client


def read_text(page):
    return " ".join(html.unescape(re.sub(r"(?s)<style>.*</style>|<[^>]+>", " ", page)).split())
